"""Lines, paths and polygons drawn by hand, read as edges, curves and outlines.

Vertices are ``(n, ndim)`` array indices. One that lies within `reach` of a node *is* that node.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from skimage.measure import approximate_polygon

from ..geometry.polyline import circle
from . import edits
from .template import Curve, Outline, Template

MOST_VERTICES = 64
ELLIPSE_VERTICES = 12
# napari keeps vertices as float32, so smaller differences are not movements.
ROUNDING = 1e-2


def strokes(template: Template) -> list[Outline | Curve]:
    """The parts of a template that can be drawn as one line: polygons, then curves."""
    return [*(outline for outline in template.outlines if not outline.faces), *template.curves]


def add_stroke(
    template: Template, kind: str, vertices: np.ndarray, reach: float, **traits: Any
) -> Template:
    """Add a shape of one of napari's kinds. New nodes get `traits`."""
    if kind == "ellipse":
        axes = (vertices[[1, 3]] - vertices[0]) / 2
        vertices = vertices.mean(0) + circle(ELLIPSE_VERTICES) @ axes
    template, names = _nodes_at(template, _thinned(vertices), reach, traits)
    if kind == "line":
        return edits.join(template, names)
    return (edits.add_curve if kind == "path" else edits.add_outline)(template, names)


def redraw_stroke(template: Template, index: int, vertices: np.ndarray, **traits: Any) -> Template:
    """Follow one of the `strokes` after a vertex was added to it or taken from it."""
    stroke = strokes(template)[index]
    template, names = _nodes_at(template, vertices, ROUNDING, traits)
    return _swapped(template, {id(stroke): replace(stroke, nodes=tuple(names))})


def moved_vertices(template: Template, index: int, vertices: np.ndarray) -> dict[str, np.ndarray]:
    """The nodes of one of the `strokes` that are no longer where its vertices are."""
    names = strokes(template)[index].nodes
    shifts = np.abs(vertices - template.points[template.indices(names)]).max(1)
    return {names[row]: vertices[row] for row in np.flatnonzero(shifts > ROUNDING)}


def remove_strokes(template: Template, indices: list[int]) -> Template:
    """Remove some of the `strokes`, and leave their nodes."""
    return _swapped(template, {id(strokes(template)[index]): None for index in indices})


def set_label(template: Template, indices: list[int], label: int, hole: bool) -> Template:
    """Say which label the outlines among some of the `strokes` enclose, or are cut out of."""
    chosen = [strokes(template)[index] for index in indices]
    outlines = [stroke for stroke in chosen if isinstance(stroke, Outline)]
    if not outlines:
        raise ValueError("select an outline first")
    return _swapped(template, {id(o): replace(o, label=label, hole=hole) for o in outlines})


def _swapped(template: Template, swaps: dict[int, Any]) -> Template:
    """Strokes are told apart by identity, since two may be equal."""
    outlines, curves = (
        tuple(filter(None, (swaps.get(id(stroke), stroke) for stroke in kind)))
        for kind in (template.outlines, template.curves)
    )
    return replace(template, outlines=outlines, curves=curves)


def _thinned(vertices: np.ndarray) -> np.ndarray:
    """A lasso gives far more vertices than its shape needs."""
    thinned, tolerance = vertices, 0.25
    while len(thinned) > MOST_VERTICES:
        thinned = (
            approximate_polygon(vertices, tolerance) if vertices.shape[1] == 2 else thinned[::2]
        )
        tolerance *= 1.3
    return thinned


def _nodes_at(
    template: Template, vertices: np.ndarray, reach: float, traits: dict[str, Any]
) -> tuple[Template, list[str]]:
    known, points, names = template.names, template.points, []
    for vertex in vertices:
        distances = np.linalg.norm(points - vertex, axis=1) if known else np.array([np.inf])
        if distances.min() <= reach:
            names.append(known[distances.argmin()])
        else:
            template = edits.add_nodes(template, [vertex], **traits)
            names.append(template.names[-1])
    return template, list(dict.fromkeys(names))
