"""Points in order along a line, ``(n, ndim)``: its length, and places on it."""

import numpy as np
from numpy.typing import ArrayLike


def arc_lengths(points: np.ndarray) -> np.ndarray:
    """How far along the line each of its points lies."""
    return np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1).cumsum()


def places_along(
    points: np.ndarray, shares: ArrayLike, lengths: np.ndarray | None = None
) -> np.ndarray:
    """The places at `shares` of the way, as measured by `lengths` or else by `arc_lengths`."""
    lengths = arc_lengths(points) if lengths is None else lengths
    stops = np.multiply(shares, lengths[-1])
    return np.column_stack([np.interp(stops, lengths, axis) for axis in points.T])


def circle(corners: int, closed: bool = False) -> np.ndarray:
    """A regular polygon of radius one. If `closed`, its first corner comes again at the end."""
    turns = 2 * np.pi / corners * np.arange(corners + closed)
    return np.column_stack([np.cos(turns), np.sin(turns)])
