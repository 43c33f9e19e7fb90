"""The Sampler's layers: moving points, their fading cloud, and results."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from ..template.template import Template
from .belonging import bring_forward
from .cloud import Cloud
from .frames import LayerData, on_moved, place_over, placement
from .notices import notifying
from .outcome import Outcome
from .overlay import TemplateOverlay
from .sheet import Sheet
from .stage import add_below, look_at, raise_layers, remove_layers, set_visible
from .style import pen_width

if TYPE_CHECKING:
    from .sampler import SamplerSession

# From sure to doubtful. The middle colour is the median landmark's spread.
DOUBT = Colormap(["#35c4ff", "#ffd23f", "#ff3d6e"], name="doubt")


class SamplerCanvas:
    """Shows draws of one template on one image, and turns drags into pins.

    It takes over the cloud and lines of an `earlier` one: napari is slow to add and remove layers.

    Attributes
    ----------
    points, cloud
        The current draw or the best estimate, and the last few draws.
    results
        Result layers, by their short names.
    """

    def __init__(
        self,
        session: "SamplerSession",
        sheet: Sheet,
        template: Template,
        earlier: "SamplerCanvas | None",
    ) -> None:
        self._session, self._viewer = session, session.viewer
        self.image_layer, self.template = sheet.layer, template
        self.results: dict[str, Layer] = {}
        self._held: list[int] = []
        self._pen = pen_width(sheet.layer, template.ndim)
        heir = earlier if earlier and earlier.template.ndim == template.ndim else None
        self._cloud: Cloud = heir._cloud if heir else Cloud(template.ndim)
        self.cloud = self._cloud.layer
        raise_layers(self._viewer, self.cloud)
        wires = heir.overlay.wires if heir else None
        leftovers = (
            earlier._retire(keep_results=earlier.image_layer is not sheet.layer) if earlier else []
        )
        self.overlay: TemplateOverlay = TemplateOverlay(
            self._viewer, sheet.layer, template, sheet.layer.name, wires
        )
        own = self.cloud, *self.overlay.layers
        remove_layers(self._viewer, *(layer for layer in leftovers if layer not in own))
        self.points = self.overlay.points
        self._shown = template.points
        self.points.events.data.connect(self._on_points_edited)
        self.points.events.set_data.connect(self._on_points_refreshed)
        for key, action in {"R": session.release, "M": session.hide}.items():
            self.points.bind_key(
                key, lambda _, action=action: action(*self.selection), overwrite=True
            )
        on_moved(sheet.layer, self._on_image_moved)

    @property
    def selection(self) -> list[str]:
        return [self.template.names[row] for row in sorted(self.points.selected_data)]

    def select(self, name: str) -> None:
        (row,) = self.template.indices([name]).tolist()
        look_at(self._viewer, self.points, self._shown[row])
        self._viewer.layers.selection.active = self.points
        self.points.selected_data = {row}

    def suits(self, image_layer: Layer, template: Template) -> bool:
        """Whether another run can use these layers."""
        mine = self.template
        alike = image_layer is self.image_layer and template.names == mine.names
        return alike and template.moved(mine.points, mine.scales) == mine

    def begin(self, sheet: Sheet, points: np.ndarray) -> None:
        """Bring everything into view for the first draw of a run."""
        bring_forward(self._viewer, sheet, (self.cloud, *self.overlay.layers))
        set_visible(True, self.cloud)
        self._cloud.begin(sheet, points)
        self._raise()
        look_at(self._viewer, self.points, points.mean(0) if self.template.outlines else points[0])
        self.points.mode = "select"

    def show_draw(self, points: np.ndarray) -> None:
        self._set_running(True)
        self._cloud.add(points)
        self.show(points)

    def show(self, points: np.ndarray) -> None:
        """Move the nodes, except those that the mouse is holding."""
        self._shown = points.copy()
        self._shown[self._held] = self.points.data[self._held]
        self.overlay.show(self._shown)

    def show_steering(self, pinned: Collection[str], hidden: Collection[str]) -> None:
        names = self.template.names
        self.points.symbol = [
            "square" if n in pinned else "x" if n in hidden else "disc" for n in names
        ]

    def show_outcome(self, outcome: Outcome) -> None:
        typical = max(float(np.median(outcome.spread)), 1e-9)
        doubt = 0.5 + np.log2(np.maximum(outcome.spread / typical, 1e-3)) / 3
        self.points.face_color = DOUBT.map(doubt.clip(0, 1))
        if not outcome.complete:
            return
        columns = {"spread": outcome.spread, "visible": outcome.visible}
        self.points.features = {"name": list(self.template.names), **columns}
        self.show(outcome.posterior.points)
        self._set_running(False)

    def put(self, layer_data: LayerData, ndim: int | None = None) -> Layer:
        """Show a result, in place of the last one of its name. `ndim` counts a time axis too."""
        data, settings, kind = layer_data
        name, old = settings["name"], self.results.get(settings["name"])
        if (
            old is not None
            and old in self._viewer.layers
            and (kind == "labels" or name.endswith("regions"))
        ):
            old.data = data
            set_visible(True, old)
            return old
        remove_layers(self._viewer, old)
        extras = {"edge_width": 0.6 * self._pen} if kind == "shapes" else {}
        place = placement(self.image_layer, ndim or self.template.ndim)
        own = {"name": f"{self.image_layer.name} {name}", "metadata": {"derived": True}}
        layer = self.results[name] = Layer.create(data, place | extras | settings | own, kind)
        if kind == "labels":
            layer.events.paint.connect(self._on_labels_painted)
        add_below(self._viewer, layer, self.cloud)
        self._raise()
        if name == "warped":  # It is another picture, on which the points do not belong.
            raise_layers(self._viewer, layer)
        if name == "surface" and "labels" in self.results:  # They would fight for pixels.
            self._viewer.dims.ndisplay = 3
            set_visible(False, self.results["labels"])
        return layer

    def _retire(self, keep_results: bool) -> list[Layer]:
        """Make way for another run, and return the layers that are of no more use."""
        self.points.events.data.disconnect(self._on_points_edited)
        self.points.events.set_data.disconnect(self._on_points_refreshed)
        self.points.keymap.clear()
        results = [self.points, *self.results.values()]
        set_visible(False, *results)
        return [self.cloud, self.overlay.wires.layer, *([] if keep_results else results)]

    def _raise(self) -> None:
        raise_layers(self._viewer, self.cloud, *self.overlay.layers)
        set_visible(True, *self.overlay.layers)
        self._viewer.layers.selection.active = self.points

    def _set_running(self, running: bool) -> None:
        """The cloud belongs to a running chain, which leaves earlier results out of date."""
        set_visible(running, self.cloud)
        if running:
            set_visible(False, *self.results.values())

    def _on_labels_painted(self) -> None:
        """Labels that a person has corrected are theirs, and are never overwritten."""
        if (layer := self.results.pop("labels", None)) is not None:
            layer.events.paint.disconnect(self._on_labels_painted)
            layer.metadata["derived"] = False

    def _on_image_moved(self) -> None:
        shared = (self.cloud, *self.overlay.layers) if self._session.canvas is self else ()
        for layer in (*shared, self.points, *self.results.values()):
            place_over(layer, self.image_layer)

    def _on_points_edited(self, event: Any) -> None:
        names, data = self.template.names, self.points.data
        if event.action == "changing":
            self._held = list(event.data_indices)
        elif event.action == "changed" and len(data) == len(names):
            self._pin_moved()
            self._held = []
        elif event.action in ("added", "removed", "changed"):
            self._held = []
            self._restore()
            if event.action == "removed":
                self._session.hide(*(names[row] for row in event.data_indices))

    def _on_points_refreshed(self) -> None:
        """A drag sends no data events until it ends, but redraws at each step."""
        if self._held and len(self.points.data) == len(self._shown):
            self._pin_moved()

    def _pin_moved(self) -> None:
        data = self.points.data.copy()
        rows = np.flatnonzero((data != self._shown).any(1))
        self._shown = data
        if len(rows):
            self.overlay.wires.show(data)
        with notifying():
            for row in rows:
                self._session.pin(self.template.names[row], data[row])

    def _restore(self) -> None:
        """There is always one point for each node."""
        self.points.selected_data = set()
        self.overlay.show(self._shown)
        self.points.features = {"name": list(self.template.names)}
