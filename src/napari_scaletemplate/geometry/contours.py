"""The closed boundaries of a region in an array: polygons in 2D, and meshes in 3D."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from skimage import measure

from .mesh import Boundary, compact, neighbour_mean, polygon_cells


def boundaries(field: np.ndarray, level: float = 0.0) -> list[Boundary]:
    """The closed boundaries of ``field < level``, in array indices, facing out of that region.

    The boundary of a hole therefore encloses a negative size. Polygons' points are in order.
    """
    depth = np.asarray(field, np.float32) - np.float32(level)
    if depth.min() >= 0:
        return []
    # Values at the level itself would give cells of no size.
    least = -1e-3 * depth.min()
    depth = np.pad(np.where(np.abs(depth) < least, np.copysign(least, depth), depth), 1, "edge")
    for axis in range(depth.ndim):
        rim = np.moveaxis(depth, axis, 0)
        rim[[0, -1]] = np.abs(rim[[0, -1]])
    if depth.ndim == 2:
        loops = measure.find_contours(depth, 0, fully_connected="low", positive_orientation="low")
        return [(loop[:-1] - 1, polygon_cells(len(loop) - 1)) for loop in loops]
    points, cells = measure.marching_cubes(depth, 0)[:2]
    pieces = connected_components(neighbour_mean(cells, len(points)), directed=False)[1]
    return [
        compact(points.astype(float) - 1, cells[pieces[cells[:, 0]] == piece])
        for piece in np.unique(pieces)
    ]
