"""A template's outlines as boundaries, and as a label image."""

from collections.abc import Sequence

import numpy as np

from ..geometry.mesh import enclosed_size, polygon_cells
from ..geometry.raster import fill
from .template import Outline, Template


def outline_cells(template: Template, outline: Outline) -> np.ndarray:
    """Segments or triangles, ``(F, ndim)``, as rows of the template's nodes.

    At the template's own positions they face away from what they enclose, even around a hole.
    """
    rows = template.indices(outline.nodes)
    cells = rows[np.array(outline.faces) if outline.faces else polygon_cells(len(rows))]
    return cells if enclosed_size(template.points, cells) >= 0 else cells[:, ::-1]


def label_values(template: Template) -> tuple[int, ...]:
    """The labels that the outlines enclose, in rising order."""
    return tuple(sorted({outline.label for outline in template.outlines}))


def label_dtype(values: Sequence[int]) -> np.dtype:
    """The smallest type of a label image that holds `values`."""
    return np.min_scalar_type(max(values))


def fill_outlines(template: Template, points: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The label image of outlines whose nodes lie at `points`, ``(K, ndim)`` array indices.

    Where labels overlap, the smaller wins, so that one drawn inside another shows. An outline
    with a node at NaN is left out.
    """
    values = label_values(template)
    masks = {value: np.zeros(shape, np.int8) for value in values}
    for outline in template.outlines:
        cells = outline_cells(template, outline)
        if np.isfinite(points[cells]).all():
            inside = fill(points, cells, shape).view(np.int8)
            masks[outline.label] += -inside if outline.hole else inside
    labels = np.zeros(shape, label_dtype(values))
    for value in sorted(values, key=lambda value: -np.count_nonzero(masks[value])):
        labels[masks[value] > 0] = value
    return labels
