"""Similarity, affine and thin-plate maps fitted to matched points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from ..compute import serial_blas
from .image import transform
from .pose import fit_pose

WARP_KINDS = ("similarity", "affine", "thin-plate")
_BLOCK = 1 << 20  # distances held at once
_RIDGE = 1e-9  # settles what flat or coincident points leave open


def _radial(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The kernel of least bending: ``r^2 log r`` in 2D, and ``-r`` in 3D."""
    squares = cdist(points, centres, "sqeuclidean")
    return xlogy(squares, squares) / 2 if points.shape[1] == 2 else -np.sqrt(squares)


@dataclass(frozen=True, eq=False)
class Warp:
    """A homogeneous `matrix`, plus `bends` about `centres`, with distances in units of `size`."""

    matrix: np.ndarray
    centres: np.ndarray
    bends: np.ndarray
    size: float = 1.0

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """Map points of shape ``(..., ndim)``."""
        flat = np.asarray(points, float).reshape(-1, len(self.matrix) - 1)
        with serial_blas():
            moved = transform(self.matrix, flat)
            if len(self.centres):
                count, centres = _BLOCK // len(self.centres) + 1, self.centres / self.size
                for first in range(0, len(flat), count):
                    rows = slice(first, first + count)
                    moved[rows] += _radial(flat[rows] / self.size, centres) @ self.bends
        return moved.reshape(np.shape(points))


def fit_warp(
    source: ArrayLike,
    target: ArrayLike,
    kind: str = "thin-plate",
    weights: ArrayLike | None = None,
    *,
    smoothing: float = 0.0,
    mirrored: bool = False,
) -> Warp:
    """Fit the map that carries `source` to `target`.

    Parameters
    ----------
    source, target
        ``(K, ndim)`` matched points. Rows with NaN are ignored.
    kind
        ``"similarity"``, ``"affine"`` or ``"thin-plate"``.
    weights
        How much each match counts, such as its inverse variance. Only ratios matter.
    smoothing
        The price of bending a thin plate, for a source of unit RMS radius and weights of mean
        one. At zero the plate passes through every point; when large, it becomes affine.
    mirrored
        Whether the similarity reflects. The other kinds follow that similarity in directions
        that the points do not span, so any number of points gives a map.
    """
    if kind not in WARP_KINDS:
        raise ValueError(f"a warp is one of {', '.join(WARP_KINDS)}, not {kind!r}")
    source, target = np.asarray(source, float), np.asarray(target, float)
    if source.ndim != 2 or source.shape != target.shape:
        raise ValueError(f"cannot match points of shapes {source.shape} and {target.shape}")
    shares = np.ones(len(source)) if weights is None else np.asarray(weights, float)
    known = np.isfinite(source + target).all(1) & (shares > 0)
    if not known.any():
        raise ValueError("a warp needs at least one pair of finite points with positive weight")
    source, target, shares = source[known], target[known], shares[known] / shares[known].mean()
    pose = fit_pose(source, target, shares, mirrored=mirrored)
    if kind == "similarity":
        return Warp(pose.matrix, source[:0], source[:0])

    centre = source.mean(0)
    size = float(np.sqrt(source.var(0).sum())) or 1.0
    unit = (source - centre) / size
    design = np.column_stack([unit, np.ones(len(unit))])
    bending = _radial(unit, unit) if kind == "thin-plate" else 0.0
    slack = (smoothing + _RIDGE if kind == "thin-plate" else 1.0) / shares
    corner = -_RIDGE / (1 + smoothing) * np.eye(design.shape[1])
    system = np.block([[bending + np.diag(slack), design], [design.T, corner]])
    residuals = np.vstack([target - pose(source), np.zeros((design.shape[1], len(centre)))])
    with serial_blas():
        bends, linear, shift = np.split(np.linalg.solve(system, residuals), [len(unit), -1])
    matrix = pose.matrix
    matrix[:-1, :-1] += linear.T / size
    matrix[:-1, -1] += shift[0] - centre @ linear / size
    kept = len(source) if kind == "thin-plate" else 0
    return Warp(matrix, source[:kept], bends[:kept], size)
