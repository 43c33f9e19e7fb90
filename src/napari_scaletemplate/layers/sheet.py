"""One image among the layers."""

from dataclasses import dataclass

from napari.components import ViewerModel
from napari.layers import Layer

from ..geometry.image import Image
from .frames import layer_image, leading_index, require_axes, unproxied


@dataclass(frozen=True)
class Sheet:
    """One image to mark: a layer, at one `index` of its leading axes."""

    layer: Layer
    index: tuple[int, ...] = ()

    @classmethod
    def on_show(cls, viewer: ViewerModel, layer: Layer, ndim: int) -> "Sheet":
        """The last `ndim` axes of a layer, at the time point that the sliders select."""
        layer = unproxied(layer)
        require_axes(layer, ndim)
        return cls(layer, leading_index(layer, viewer, ndim))

    @property
    def ndim(self) -> int:
        return self.layer.ndim - len(self.index)

    @property
    def name(self) -> str:
        return f"{self.layer.name} {list(self.index)}" if self.index else self.layer.name

    def image(self) -> Image:
        image = layer_image(self.layer, ndim=self.ndim, index=self.index)
        image.name = self.name
        return image
