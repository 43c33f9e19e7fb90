"""The motions that change a pose and leave a shape as it is."""

from itertools import combinations

import numpy as np


def similarity_flows(points: np.ndarray, shift: float = 1.0) -> np.ndarray:
    """The velocities of ``(K, ndim)`` points under each kind of similarity, ``(kinds, K, ndim)``.

    These are a `shift` along each axis, a zoom about the origin, and a turn in each plane.
    """
    axes = np.eye(points.shape[1])
    turns = [np.outer(a, b) - np.outer(b, a) for a, b in combinations(axes, 2)]
    shifts = [np.broadcast_to(shift * axis, points.shape) for axis in axes]
    return np.array(shifts + [points @ linear for linear in (axes, *turns)])
