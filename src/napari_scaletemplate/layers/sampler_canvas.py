"""The Sampler's layers: moving points, their fading cloud, and results."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer, Points
from napari.utils.colormaps import Colormap

from ..template.template import Template
from .belonging import bring_forward
from .frames import LayerData, on_moved, place_over, placement
from .notices import notifying
from .outcome import Outcome
from .overlay import TemplateOverlay
from .sheet import Sheet
from .stage import add_below, assign, look_at, raise_layers, remove_layers, set_visible
from .style import pen_width

if TYPE_CHECKING:
    from .sampler import SamplerSession

CLOUD_POINTS = 800
MOST_CLOUD_DRAWS = 40
# From sure to doubtful. The middle colour is the median landmark's spread.
DOUBT = Colormap(["#35c4ff", "#ffd23f", "#ff3d6e"], name="doubt")


class SamplerCanvas:
    """Shows draws of one template on one image, and turns drags into pins.

    Attributes
    ----------
    points, cloud
        The current draw or the best estimate, and the last few draws.
    results
        Result layers, by their short names.
    """

    def __init__(self, session: "SamplerSession", sheet: Sheet, template: Template) -> None:
        self._session, self._viewer = session, session.viewer
        self.image_layer, self.template = sheet.layer, template
        self.results: dict[str, Layer] = {}
        self._held: list[int] = []
        count, ndim = len(template.nodes), template.ndim
        self._pen = pen_width(sheet.layer, ndim)
        ages = int(np.clip(CLOUD_POINTS // count, 2, MOST_CLOUD_DRAWS))
        self._recent = np.tile(template.points, (ages, 1, 1))
        self.cloud = Points(
            self._recent.reshape(-1, ndim),
            name=f"{sheet.layer.name} cloud",
            size=1.5 * self._pen,
            face_color=np.repeat(
                np.linspace((1, 0.2, 0.7, 0.05), (1, 0.2, 0.7, 0.7), ages), count, 0
            ),
            border_width=0,
            canvas_size_limits=(2, 5),
            blending="translucent_no_depth",
            metadata={"derived": True},
            **placement(sheet.layer, ndim),
        )
        self._viewer.add_layer(self.cloud)
        self.overlay = TemplateOverlay(self._viewer, sheet.layer, template, sheet.layer.name)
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
        self._recent[:] = points
        self._raise()
        look_at(self._viewer, self.points, points.mean(0) if self.template.outlines else points[0])
        self.points.mode = "select"

    def show_draw(self, points: np.ndarray) -> None:
        self._set_running(True)
        self._recent = np.concatenate([self._recent[1:], points[None]])
        assign(self.cloud, self._recent.reshape(-1, points.shape[1]))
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

    def retire(self, keep_results: bool) -> None:
        """Make way for another run. Points and results that are kept are hidden."""
        self.points.events.data.disconnect(self._on_points_edited)
        self.points.events.set_data.disconnect(self._on_points_refreshed)
        self.points.keymap.clear()
        remove_layers(self._viewer, self.cloud, self.overlay.wires.layer)
        for layer in (self.points, *self.results.values()):
            layer.visible = False
            if not keep_results:
                remove_layers(self._viewer, layer)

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
        for layer in (self.cloud, *self.overlay.layers, *self.results.values()):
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
