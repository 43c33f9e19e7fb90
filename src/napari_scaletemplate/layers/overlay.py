"""A template drawn over an image: its nodes as Points, and what joins them as Vectors."""

from itertools import pairwise
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points, Vectors

from ..geometry.mesh import cross_section, edges_of
from ..template.outlines import outline_cells
from ..template.template import Template
from .frames import place_over, placement, unproxied
from .stage import assign, raise_layers, update
from .style import (
    CURVE_COLOUR,
    EDGE_COLOUR,
    MOST_NAMES,
    NODE_COLOUR,
    label_colours,
    line_vectors,
    name_offset,
    name_text,
    pen_width,
)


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
        return line_vectors(np.concatenate(ends)), np.concatenate(colours)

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


class TemplateOverlay:
    """Layers that show a template's nodes at any positions on an image.

    Attributes
    ----------
    points
        The Points layer of the nodes, in the image's array indices.
    wires
        What joins them. It may be given, to use another overlay's layer again.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        image_layer: Layer,
        template: Template,
        prefix: str,
        wires: Wires | None = None,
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
        self.wires = wires or Wires(self._viewer, image_layer, ndim, "lines")
        self.wires.describe(template)
        self.wires.show(template.points)
        self.wires.layer.name, self.wires.layer.edge_width = f"{prefix} lines", pen
        place_over(self.wires.layer, image_layer)
        self.layers = (self.wires.layer, self.points) if self.wires.needed else (self.points,)
        raise_layers(self._viewer, *self.layers)

    def show(self, points: np.ndarray) -> None:
        """Move the nodes to ``(K, ndim)`` array indices."""
        assign(self.points, np.array(points))
        if self.wires.needed:
            self.wires.show(points)
