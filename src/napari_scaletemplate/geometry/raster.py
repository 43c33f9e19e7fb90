"""From boundaries to pixels, and from pixels to distances."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..compute import kernel

# Keeps vertices and edges off the rays through pixel centres, which would count them twice.
_NUDGE = np.array([1.13e-6, 2.71e-6, 1.77e-6])


def fill(points: np.ndarray, cells: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Which pixels have their centres inside a closed boundary, given in array indices."""
    if len(shape) == 2:
        # A polygon is the cross-section of a tube.
        rims = [np.insert(points, 0, height, axis=1) for height in (-1, 1)]
        walls = [
            np.c_[cells, cells[:, 1] + len(points)],
            np.c_[cells[:, ::-1] + len(points), cells[:, 0]],
        ]
        return fill(np.vstack(rims), np.vstack(walls), (1, *shape))[0]
    crossings = np.zeros(shape, np.int8)
    _count_crossings(np.ascontiguousarray(points[cells] + _NUDGE), crossings)
    return np.cumsum(crossings, 2, out=crossings) != 0


@kernel
def _count_crossings(triangles: np.ndarray, crossings: np.ndarray) -> None:
    """Mark where rays along the last axis enter (+1) and leave (-1) the surface."""
    rows, columns, depth = crossings.shape
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if area == 0:
            continue
        top, bottom = max(min(a[0], b[0], c[0]), 0.0), min(max(a[0], b[0], c[0]) + 1, rows)
        left, right = max(min(a[1], b[1], c[1]), 0.0), min(max(a[1], b[1], c[1]) + 1, columns)
        for i in range(int(top), int(bottom)):
            for j in range(int(left), int(right)):
                u = ((b[0] - i) * (c[1] - j) - (b[1] - j) * (c[0] - i)) / area
                v = ((c[0] - i) * (a[1] - j) - (c[1] - j) * (a[0] - i)) / area
                if u >= 0 and v >= 0 and u + v <= 1:
                    k = int(max(u * a[2] + v * b[2] + (1 - u - v) * c[2] + 1, 0.0))
                    if k < depth:
                        crossings[i, j, k] += 1 if area > 0 else -1


def signed_distance(mask: np.ndarray, spacing: ArrayLike | None = None) -> np.ndarray:
    """Distance to the edge of `mask`, negative inside, in the units of `spacing`.

    A mask with no edge is everywhere as far from one as the array's diagonal is long.
    """
    steps = np.broadcast_to(np.asarray(1.0 if spacing is None else spacing, float), mask.ndim)
    if mask.all() or not mask.any():
        distance = np.full(mask.shape, np.linalg.norm(steps * mask.shape))
    else:
        both = sum(ndimage.distance_transform_edt(side, steps) for side in (mask, ~mask))
        distance = both - steps.min() / 2
    return np.where(mask, -distance, distance).astype(np.float32)


def nearest_known(missing: np.ndarray) -> tuple[np.ndarray, ...]:
    """An index that gives each `missing` pixel the value of the nearest one that is not."""
    return tuple(
        ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    )
