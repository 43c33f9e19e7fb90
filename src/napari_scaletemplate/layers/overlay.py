"""A template drawn over an image: its nodes as Points, and what joins them as Vectors."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Points, Vectors
from napari.utils.colormaps import label_colormap
from skimage.color import hsv2rgb, rgb2hsv

from ..geometry.mesh import edges_of
from ..template.outlines import outline_cells
from ..template.template import Template
from .frames import finest, place_over, placement, unproxied

# These show on dark images and on bright ones.
NODE_COLOUR = "#ff8000"
EDGE_COLOUR = (0.1, 0.65, 1.0)
CURVE_COLOUR = (0.1, 0.8, 0.4, 1.0)
# More names than this hide the image, and are slow to draw.
MOST_NAMES = 30


@cache
def _label_palette() -> Any:
    return label_colormap(49)  # as a new Labels layer has


def label_colours(labels: Any) -> np.ndarray:
    """RGBA for some labels: a Labels layer's own hues, made vivid enough for thin lines."""
    hues = rgb2hsv(_label_palette().map(np.asarray(labels, np.int32))[:, :3])[:, :1]
    return np.c_[hsv2rgb(np.c_[hues, np.full((len(hues), 2), 0.95)]), np.ones(len(hues))]


def pen_width(image_layer: Layer, ndim: int) -> float:
    """A line width, in last-axis pixels, that looks thin with the whole image in view."""
    sides = np.abs(image_layer.scale) * finest(image_layer).shape[: image_layer.ndim]
    return float(sides[-ndim:].max() / abs(image_layer.scale[-1]) / 350)


def name_text(count: int) -> dict[str, Any]:
    """The `text` of a Points layer that has a "name" feature."""
    shown = count <= MOST_NAMES
    return {
        "string": "{name}",
        "color": NODE_COLOUR,
        "size": 10,
        "anchor": "upper_left",
        "visible": shown,
    }


def name_offset(pen: float, ndim: int) -> list[float]:
    """Moves a name off its marker."""
    return [0.0] * (ndim - 2) + [-2 * pen, 3 * pen]


def set_visible(visible: bool, *layers: Layer) -> None:
    """Even an idle assignment to `visible` would reset a layer's mode."""
    for layer in layers:
        if layer.visible != visible:
            layer.visible = visible


def reveal(viewer: ViewerModel, image_layer: Layer, index: tuple[int, ...] = ()) -> None:
    """Show an image at the `index` of its leading axes, hiding the images that overlap it."""
    set_visible(True, image_layer)
    corner = image_layer.data_to_world([*index, *[0] * (image_layer.ndim - len(index))])
    for axis, position in enumerate(corner[: len(index)], viewer.dims.ndim - image_layer.ndim):
        viewer.dims.set_point(axis, position)
    for other in viewer.layers:
        # Layers that add up are the channels of one image.
        apart = (
            other is not image_layer and not other.blending == image_layer.blending == "additive"
        )
        if isinstance(other, Image) and apart and overlap(other, image_layer):
            set_visible(False, other)


def overlap(first: Layer, second: Layer) -> bool:
    (low, high), (other_low, other_high) = (x.extent.world[:, -2:] for x in (first, second))
    return bool((other_low <= high).all() and (low <= other_high).all())


def look_at(viewer: ViewerModel, layer: Layer, point: np.ndarray) -> None:
    """Move the sliders to the slice that holds a point of `layer`."""
    for axis, position in enumerate(layer.data_to_world(point), viewer.dims.ndim - layer.ndim):
        if axis in viewer.dims.not_displayed:
            viewer.dims.set_point(axis, position)


def raise_layers(viewer: ViewerModel, *layers: Layer) -> None:
    """Put layers on top of the others, in this order, adding any that are not in the viewer."""
    if list(viewer.layers)[-len(layers) :] == list(layers):
        return
    for layer in layers:
        if layer in viewer.layers:
            viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))
        else:
            viewer.add_layer(layer)


def remove_layers(viewer: ViewerModel, *layers: Layer | None) -> None:
    for layer in layers:
        if layer in viewer.layers:
            viewer.layers.remove(layer)


def cross_section(triangles: np.ndarray, axis: int, level: float) -> np.ndarray:
    """The ``(n, 2, 3)`` segments in which a plane cuts ``(F, 3, 3)`` triangles."""
    heights = triangles[..., axis] - level
    crossed = (heights > 0) != np.roll(heights > 0, -1, axis=1)
    rows, corners = np.nonzero(crossed)
    following = (corners + 1) % 3
    shares = heights[rows, corners] / (heights[rows, corners] - heights[rows, following])
    starts, ends = triangles[rows, corners], triangles[rows, following]
    return (starts + shares[:, None] * (ends - starts)).reshape(-1, 2, 3)


class Wires:
    """A template's edges, curves and outlines as one Vectors layer, the quickest kind to update.

    In a slice of a volume, meshes show as their cross-sections.
    """

    def __init__(self, viewer: ViewerModel, image_layer: Layer, ndim: int, name: str) -> None:
        self._viewer = viewer
        self.layer = Vectors(
            ndim=ndim,
            name=name,
            vector_style="line",
            metadata={"derived": True},
            edge_width=pen_width(image_layer, ndim),
            opacity=1.0,
            blending="translucent_no_depth",
            **placement(image_layer, ndim),
        )
        self._points = np.empty((0, ndim))
        self.describe(Template())
        self.layer.events.visible.connect(self._show_again)
        for event in ("point", "order", "ndisplay"):
            viewer.dims.events[event].connect(self._on_slice_changed)

    def describe(self, template: Template, strokes: bool = True) -> None:
        """Take the connections from `template`; without `strokes`, only edges and meshes."""
        lines = [template.indices((edge.first, edge.second)) for edge in template.edges]
        # The denser the web, the fainter each edge, so that the image shows through.
        opacity = np.clip(len(template.nodes) / max(len(lines), 1), 0.3, 0.8)
        colours: list[Any] = [(*EDGE_COLOUR, opacity)] * len(lines)
        for curve in template.curves if strokes else ():
            lines.extend(map(np.array, pairwise(template.indices(curve.nodes))))
            colours.extend([CURVE_COLOUR] * (len(curve.nodes) - 1))
        self._meshes = []
        for outline in template.outlines:
            cells, colour = outline_cells(template, outline), label_colours([outline.label])[0]
            if outline.faces:
                self._meshes.append((cells, edges_of(cells), colour))
            elif strokes:
                lines.extend(cells)
                colours.extend([colour] * len(cells))
        self._lines = np.array(lines, int).reshape(-1, 2)
        self._colours = np.array(colours, float).reshape(-1, 4)

    @property
    def needed(self) -> bool:
        return bool(len(self._lines) or self._meshes)

    def segments(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``(n, 2, ndim)`` starts and displacements for nodes at `points`, and their colours."""
        dims, ndim = self._viewer.dims, self.layer.ndim
        sliced = [
            axis - dims.ndim + ndim for axis in dims.not_displayed if axis >= dims.ndim - ndim
        ]
        ends, colours = [points[self._lines]], [self._colours]
        for faces, edges, colour in self._meshes:
            if sliced:
                level = self.layer.world_to_data(dims.point)[sliced[0]]
                ends.append(cross_section(points[faces], sliced[0], level))
            else:
                ends.append(points[edges])
            colours.append(np.tile(colour, (len(ends[-1]), 1)))
        vectors = np.concatenate(ends)
        vectors[:, 1] -= vectors[:, 0]
        return vectors, np.concatenate(colours)

    def show(self, points: np.ndarray) -> None:
        self._points = points
        # napari does not slice a hidden layer, and then fails if its colours change.
        if not self.layer.visible:
            return
        vectors, colours = self.segments(points)
        assign(self.layer, vectors)
        if len(colours):
            update(self.layer, edge_color=colours.astype(np.float32))

    def _on_slice_changed(self) -> None:
        if self._meshes and self.layer in self._viewer.layers:
            self._show_again()

    def _show_again(self) -> None:
        self.show(self._points)


def update(layer: Layer, **values: Any) -> None:
    """Set those of a layer's arrays that differ, since each assignment redraws it."""
    for name, value in values.items():
        if not np.array_equal(getattr(layer, name), value):
            setattr(layer, name, value)


def assign(layer: Layer, data: Any) -> None:
    """Redraw a layer with new data, without the events that stand for a person's edit."""
    with layer.events.data.blocker():
        layer.data = data


class TemplateOverlay:
    """Layers that show a template's nodes at any positions on an image.

    Attributes
    ----------
    points
        The Points layer of the nodes, in the image's array indices.
    wires
        What joins them.
    """

    def __init__(
        self, viewer: ViewerModel, image_layer: Layer, template: Template, prefix: str
    ) -> None:
        self._viewer = unproxied(viewer)
        count, ndim = len(template.nodes), template.ndim
        pen = pen_width(image_layer, ndim)
        self.points = Points(
            template.points,
            name=f"{prefix} points",
            features={"name": list(template.names)},
            text=name_text(count) | {"translation": name_offset(pen, ndim)},
            size=pen * (5 if count <= MOST_NAMES else 3),
            canvas_size_limits=(4, 11),
            face_color=NODE_COLOUR,
            border_color="black",
            border_width=0.12,
            metadata={"derived": True},
            blending="translucent_no_depth",
            **placement(image_layer, ndim),
        )
        self.wires = Wires(self._viewer, image_layer, ndim, f"{prefix} lines")
        self.wires.describe(template)
        self.layers = (self.wires.layer, self.points) if self.wires.needed else (self.points,)
        raise_layers(self._viewer, *self.layers)
        self.wires.show(template.points)

    def show(self, points: np.ndarray) -> None:
        """Move the nodes to ``(K, ndim)`` array indices."""
        assign(self.points, np.array(points))
        if self.wires.needed:
            self.wires.show(points)

    def place_over(self, image_layer: Layer) -> None:
        for layer in self.layers:
            place_over(layer, image_layer)

    def remove(self) -> None:
        remove_layers(self._viewer, *self.layers)
