"""Cores, symmetric axes and geodesics as layers. Points are indices of the image they lie on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..geometry.image import Image
from ..geometry.metric import geodesic
from ..geometry.polyline import circle
from ..scalespace.axis import SymmetricAxis
from ..scalespace.cores import Core
from .frames import LayerData
from .style import line_vectors

MIDDLE_COLOUR, BOUNDARY_COLOUR = (0.2, 1.0, 0.45, 1.0), (0.85, 0.3, 1.0, 1.0)
GEODESIC_CIRCLES, CIRCLE_CORNERS, SPOKES = 7, 48, 32

# Each mark is a polyline, or several of one length: ``(..., corner, ndim)``.
Marks = Sequence[np.ndarray]


def _colours(parts: Marks, middles: int) -> np.ndarray:
    colours = [MIDDLE_COLOUR] * middles + [BOUNDARY_COLOUR] * (len(parts) - middles)
    return np.repeat(colours, [len(part) for part in parts], axis=0)


def _lines(middles: Marks, boundaries: Marks = ()) -> LayerData:
    vectors = [line_vectors(line) for line in (*middles, *boundaries)]
    settings: dict[str, Any] = {
        "edge_color": _colours(vectors, len(middles)),
        "vector_style": "line",
        "opacity": 1.0,
    }
    return np.concatenate(vectors).astype(float), settings, "vectors"


def _dots(middles: Marks, boundaries: Marks) -> LayerData:
    """For a volume, where every slice holds some dots but few whole lines."""
    points = [part.reshape(-1, 3) for part in (*middles, *boundaries)]
    colours = _colours(points, len(middles))
    return np.concatenate(points), {"face_color": colours, "size": 1, "border_width": 0}, "points"


def core_marks(cores: Sequence[Core], image: Image) -> LayerData:
    """Cores with the boundaries that they imply."""
    if image.ndim == 3:
        return _dots([core.points for core in cores], [core.boundary(SPOKES) for core in cores])
    paths = [np.arange(-core.closed, len(core.points)) for core in cores]
    return _lines(
        [core.points[path] for core, path in zip(cores, paths, strict=True)],
        [core.boundary()[path].swapaxes(0, 1) for core, path in zip(cores, paths, strict=True)],
    )


def axis_marks(axis: SymmetricAxis) -> LayerData:
    """The graph of a symmetric axis; a point with no neighbour shows as a short dash."""
    lone = axis.points[axis.degrees == 0, None] + np.outer([-1, 1], np.eye(len(axis.shape))[-1])
    return _lines([axis.points[axis.edges], lone])


def geodesic_marks(ends: np.ndarray, image: Image) -> LayerData:
    """The path between two scale-space points, with circles whose radii are its scales."""
    stops = geodesic(ends[0], ends[1], GEODESIC_CIRCLES)
    ring = circle(CIRCLE_CORNERS, closed=True) @ np.eye(image.ndim)[-2:]
    circles = stops[:, None, :-1] + stops[:, None, -1:] * ring
    # Seen from above, a geodesic is straight.
    path = np.linspace(ends[0, :-1], ends[1, :-1], CIRCLE_CORNERS + 1)
    return _lines([image.to_indices(path)], [image.to_indices(circles)])
