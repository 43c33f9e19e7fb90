"""The geometry of scale space: the hyperbolic half-space ``(|dx|^2 + w^2 ds^2) / s^2``.

A point is a world position followed by a positive scale, so arrays have shape ``(..., ndim + 1)``
and broadcast against each other. `weight` is ``w``, the price of scale against space. Tangents are
given in an orthonormal frame: their Euclidean lengths and angles are those of the metric.
"""

import numpy as np
from numpy.typing import ArrayLike


def _split(points: ArrayLike, weight: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Positions, and heights in the half-space whose weight is one."""
    points = np.asarray(points, float)
    if not weight > 0:
        raise ValueError(f"the weight of scale must be positive, not {weight}")
    if points.ndim == 0 or points.shape[-1] < 2 or (points[..., -1] <= 0).any():
        raise ValueError("a scale-space point is a position followed by a positive scale")
    return points[..., :-1], weight * points[..., -1:]


def _squared(vectors: np.ndarray) -> np.ndarray:
    return np.square(vectors).sum(-1, keepdims=True)


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(_squared(vectors))
    return vectors / np.where(lengths > 0, lengths, 1)


def distance(a: ArrayLike, b: ArrayLike, weight: float = 1.0) -> np.ndarray:
    """The length of the geodesic from `a` to `b`, with shape ``(...)``."""
    (x1, s1), (x2, s2) = _split(a, weight), _split(b, weight)
    chord = np.sqrt((_squared(x2 - x1) + (s2 - s1) ** 2) / (s1 * s2))
    return 2 * weight * np.arcsinh(chord[..., 0] / 2)


def direction(a: ArrayLike, b: ArrayLike, weight: float = 1.0) -> np.ndarray:
    """The unit tangent with which the geodesic leaves `a` for `b`; zero where they coincide."""
    (x1, s1), (x2, s2) = _split(a, weight), _split(b, weight)
    rise = _squared(x2 - x1) + (s2 - s1) * (s2 + s1)
    return _unit(np.concatenate([2 * s1 * (x2 - x1), rise], -1))


def log_map(a: ArrayLike, b: ArrayLike, weight: float = 1.0) -> np.ndarray:
    """The tangent at `a` that `exp_map` takes to `b`. Its length is their distance."""
    return distance(a, b, weight)[..., None] * direction(a, b, weight)


def exp_map(a: ArrayLike, tangent: ArrayLike, weight: float = 1.0) -> np.ndarray:
    """Walk from `a` along the geodesic that `tangent` starts, as far as `tangent` is long."""
    x, s = _split(a, weight)
    tangent = np.asarray(tangent, float) / weight
    length, heading = np.sqrt(_squared(tangent)), _unit(tangent)
    across, up = heading[..., :-1], heading[..., -1:]
    # 1 - |up| loses all its digits on a nearly vertical path, unless it comes from `across`.
    large = 1 + np.abs(up)
    small = np.where(length > 0, _squared(across) / large, 1)
    climb = np.copysign(length, up)
    shrink = (small * np.exp(climb) + large * np.exp(-climb)) / 2
    return np.concatenate([x + s * across * np.sinh(length) / shrink, s / shrink / weight], -1)


def geodesic(a: ArrayLike, b: ArrayLike, count: int = 65, weight: float = 1.0) -> np.ndarray:
    """Evenly spaced points on the shortest path, with shape ``(..., count, ndim + 1)``."""
    tangents = log_map(a, b, weight)[..., None, :] * np.linspace(0, 1, count)[:, None]
    return exp_map(np.asarray(a, float)[..., None, :], tangents, weight)


def midpoint(a: ArrayLike, b: ArrayLike, weight: float = 1.0) -> np.ndarray:
    """The point half way along the geodesic."""
    return exp_map(a, log_map(a, b, weight) / 2, weight)


def angle(apex: ArrayLike, a: ArrayLike, b: ArrayLike, weight: float = 1.0) -> np.ndarray:
    """The angle in radians between the geodesics from `apex` to `a` and to `b`."""
    u, v = direction(apex, a, weight), direction(apex, b, weight)
    return 2 * np.arctan2(np.linalg.norm(u - v, axis=-1), np.linalg.norm(u + v, axis=-1))


def transport(point: ArrayLike, source: ArrayLike, target: ArrayLike) -> np.ndarray:
    """The point that is related to `point` as `target` is to `source`, by shift and zoom."""
    zoom = _split(point)[1] / _split(source)[1]
    return np.asarray(point, float) + zoom * (np.asarray(target, float) - np.asarray(source, float))
