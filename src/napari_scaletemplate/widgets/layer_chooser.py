"""A drop-down list of the viewer's layers."""

from collections.abc import Callable

from napari.components import ViewerModel
from napari.layers import Image, Layer
from qtpy.QtCore import QSignalBlocker, Signal
from qtpy.QtWidgets import QComboBox

from ..layers.frames import unproxied
from .controls import narrow


class LayerChooser(QComboBox):
    """Chooses among the viewer's layers of some `kinds`, following additions and renaming.

    `changed` gives the new layer, or None, whenever the choice changes, by removal too.
    """

    changed = Signal(object)

    def __init__(
        self,
        viewer: ViewerModel,
        tooltip: str,
        kinds: type | tuple[type, ...] = Image,
        accept: Callable[[Layer], bool] = lambda layer: True,
    ) -> None:
        super().__init__()
        narrow(self).setToolTip(tooltip)
        self._all = unproxied(viewer).layers
        self._kinds, self._accept = kinds, accept
        self._layers: list[Layer] = []
        self._layer: Layer | None = None
        self._list_layers()
        self.choose_likely()
        self.currentIndexChanged.connect(self._on_index_changed)
        self._on_index_changed()
        for name in ("inserted", "removed", "renamed", "reordered"):
            self._all.events[name].connect(self._list_layers)

    @property
    def layer(self) -> Layer | None:
        return self._layer

    @layer.setter
    def layer(self, layer: Layer | None) -> None:
        if layer is not None and unproxied(layer) not in self._layers:
            raise ValueError(f"{layer.name} is not a layer that can be chosen here")
        self.setCurrentIndex(-1 if layer is None else self._layers.index(unproxied(layer)))

    def offers(self, layer: Layer) -> bool:
        return layer in self._layers

    def choose_likely(self) -> None:
        """Choose what a person is looking at: the active layer, or else the uppermost in view."""
        ranked = sorted(self._layers, key=lambda x: (x.visible, x is self._all.selection.active))
        self.layer = ranked[-1] if ranked else None

    def required(self, what: str = "an image") -> Layer:
        """The chosen layer, or a `ValueError` that asks for one."""
        if self._layer is None:
            raise ValueError(f"Open {what} first")
        return self._layer

    def _list_layers(self) -> None:
        self._layers = [x for x in self._all if isinstance(x, self._kinds) and self._accept(x)]
        with QSignalBlocker(self):
            self.clear()
            self.addItems([layer.name for layer in self._layers])
            if self._layer in self._layers:
                self.setCurrentIndex(self._layers.index(self._layer))
        self._on_index_changed()

    def _on_index_changed(self) -> None:
        layer = self._layers[self.currentIndex()] if self.currentIndex() >= 0 else None
        if layer is not self._layer:
            self._layer = layer
            self.changed.emit(layer)
