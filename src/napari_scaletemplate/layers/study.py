"""One image of a study in the viewer, with its landmarks as points that can be dragged."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer

from ..geometry.image import Image
from ..study.record import Record
from ..study.study import Study
from ..template.template import Template
from .ellipses import quick_ellipse_layer
from .frames import LayerData, placement
from .image_layers import image_layers, upright, upright_order
from .overlay import TemplateOverlay
from .stage import add_below, look_at, remove_layers
from .style import MOST_NAMES, NODE_COLOUR, pen_width

PERSON_COLOUR, MISSING_COLOUR = "#3ddc84", "#ff3d6e"


class Case(NamedTuple):
    """Everything that is read from disk to show an image."""

    image: Image
    record: Record
    labels: np.ndarray | None
    changed: bool


def read_case(study: Study, name: str, image: Image | None = None) -> Case:
    record = study.record(name)
    image = study.image(name) if image is None else image
    labels = None if study.model.labeller is None else study.labels(name)
    return Case(image, record, labels, image.checksum() != record.checksum)


class StudyCanvas:
    """Shows a `Case`. The study is the truth, and these layers are only a view of it.

    Parameters
    ----------
    marked
        Called when a person drags or deletes points, with their rows and new array indices, or
        None for those deleted.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        template: Template,
        case: Case,
        marked: Callable[[dict[int, np.ndarray | None]], object],
    ) -> None:
        self._viewer, self._names, self._marked = viewer, template.names, marked
        self.case = case
        shown = upright(case.image)
        # Axis a of the layers is axis `_axes[a]` of the image's array.
        self._axes = upright_order(case.image)
        self._images = [
            viewer.add_layer(Layer.create(data, settings | {"name": case.record.name}, kind))
            for data, settings, kind in image_layers(shown)
        ]
        self._regions: Layer | None = None
        self._template = template
        self.labels: Labels | None = None
        if case.labels is not None:
            pixels = np.zeros(shown.shape, case.labels.dtype)
            self.labels = self._add((pixels, {"name": "labels", "opacity": 0.35}, "labels"))
        self._overlay = TemplateOverlay(viewer, self._images[0], template, "study")
        self.points = self._overlay.points
        self.points.events.data.connect(self._on_points_edited)
        self.show(case)
        viewer.reset_view()
        self.points.mode = "select"
        self.select_next()

    @property
    def layers(self) -> list[Layer]:
        layers = (*self._images, self.labels, self._regions, *self._overlay.layers)
        return [layer for layer in layers if layer is not None]

    @property
    def selection(self) -> list[int]:
        return sorted(self.points.selected_data)

    def turn_to(self, case: Case, template: Template) -> bool:
        """Show another image in these layers if it suits them; new ones are far slower to make."""
        old, new = self.case.image, case.image
        suits = (
            template.names == self._names
            and template.outlines == self._template.outlines
            and all(layer in self._viewer.layers for layer in self.layers)
            and np.array_equal(old.affine, new.affine)
            and (old.unit, old.channel_axis) == (new.unit, new.channel_axis)
            and old.channels_last().shape[-1] == new.channels_last().shape[-1]
            and 0.7 < max(new.shape) / max(old.shape) < 1.4
        )
        if not suits:
            return False
        for layer, (data, _, _) in zip(self._images, image_layers(upright(new)), strict=True):
            layer.data, layer.name = data, case.record.name
            layer.reset_contrast_limits_range()
            layer.reset_contrast_limits()
        self.points.selected_data = set()
        self.show(case)
        self._viewer.reset_view()
        self.select_next()
        return True

    def show(self, case: Case) -> None:
        """Redraw the same image after its record or labels have changed."""
        if self.labels is not None and case.labels is not None:
            self.labels.data = case.labels.transpose(self._axes).copy()
        self.case = case
        self.show_record(case.record)

    def show_record(self, record: Record) -> None:
        self.case = self.case._replace(record=record)
        points, selected = record.points[:, self._axes], self.selection
        self._overlay.show(points)
        self.points.selected_data = set()
        self.points.features = {"name": list(self._names)}
        colours = np.where(record.by_person, PERSON_COLOUR, NODE_COLOUR)
        self.points.face_color = np.where(record.missing, MISSING_COLOUR, colours)
        self.points.symbol = np.where(record.missing, "x", "disc")
        if len(points) <= MOST_NAMES:
            regions = quick_ellipse_layer(
                points, record.covariances[:, self._axes][:, :, self._axes]
            )
            if self._regions is None:
                self._regions = self._add(regions, below=self._overlay.layers[0])
            else:
                self._regions.data = regions[0]
        if self.labels is None or self._viewer.layers.selection.active is not self.labels:
            self._viewer.layers.selection.active = self.points
        self.points.selected_data = set(selected)

    def select_next(self) -> None:
        """Select the most doubtful landmark, or else the next one in order of doubt."""
        order = np.argsort(-self.case.record.doubts, kind="stable").tolist()
        row = order[(order.index(self.selection[0]) + 1) % len(order) if self.selection else 0]
        self.points.selected_data = {row}
        look_at(self._viewer, self.points, self.points.data[row])

    def cursor(self) -> np.ndarray:
        """Where the mouse is, in the image's array indices."""
        return self._to_indices(self.points.world_to_data(self._viewer.cursor.position))

    def take_painting(self) -> np.ndarray | None:
        """The label image, if a person has changed it since this was last asked."""
        if self.labels is None or self.case.labels is None:
            return None
        labels = self.labels.data.transpose(np.argsort(self._axes))
        if np.array_equal(labels, self.case.labels):
            return None
        self.case = self.case._replace(labels=labels.copy())
        return self.case.labels

    def remove(self) -> None:
        remove_layers(self._viewer, *reversed(self.layers))

    def _add(self, layer_data: LayerData, below: Layer | None = None) -> Layer:
        data, settings, kind = layer_data
        image = self._images[0]
        own = {"name": f"study {settings['name']}", "metadata": {"derived": True}}
        pen = {"edge_width": 0.6 * pen_width(image, 2)} if kind == "vectors" else {}
        layer = Layer.create(data, placement(image) | settings | own | pen, kind)
        add_below(self._viewer, layer, below)
        return layer

    def _to_indices(self, point: np.ndarray) -> np.ndarray:
        return np.asarray(point, float)[np.argsort(self._axes)]

    def _on_points_edited(self, event: Any) -> None:
        if event.action not in ("added", "removed", "changed"):
            return
        record, data = self.case.record, self.points.data
        marks: dict[int, np.ndarray | None] = {}
        if event.action == "removed":
            marks = dict.fromkeys(map(int, event.data_indices))
        elif len(data) == len(record.points):
            moved = np.flatnonzero((data != record.points[:, self._axes]).any(1)).tolist()
            marks = {row: self._to_indices(data[row]) for row in moved}
        if len(data) != len(record.points):
            self.points.selected_data = set()
        self.show_record(record)  # There is always one point for each landmark.
        if marks:
            self._marked(marks)
