"""Similarity transforms, and fitting them to points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm

from .image import transform


@dataclass(frozen=True, eq=False)
class Pose:
    """A turn, zoom, shift and perhaps a reflection: ``x -> linear @ x + shift``."""

    linear: np.ndarray
    shift: np.ndarray

    @property
    def matrix(self) -> np.ndarray:
        matrix = np.eye(len(self.shift) + 1)
        matrix[:-1, :-1], matrix[:-1, -1] = self.linear, self.shift
        return matrix

    @property
    def zoom(self) -> float:
        return float(np.linalg.norm(self.linear[0]))

    @property
    def rotation(self) -> np.ndarray:
        """The orthogonal part, which includes any reflection."""
        return self.linear / self.zoom

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.linear) < 0)

    def __call__(self, points: ArrayLike) -> np.ndarray:
        return transform(self.matrix, points)

    def inverse(self) -> "Pose":
        linear = np.linalg.inv(self.linear)
        return Pose(linear, -linear @ self.shift)

    def __matmul__(self, first: "Pose") -> "Pose":
        return Pose(self.linear @ first.linear, self(first.shift))


def fit_pose(
    source: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    mirrored: bool = False,
    near: np.ndarray | None = None,
    pull: float = 1e-9,
) -> Pose:
    """The least-squares similarity from `source` to `target`, ignoring rows with NaN.

    What the points leave open (the turn of one point, the roll of a line) is taken from the
    linear map `near`, which counts as a spread of `pull` square source units per point.
    """
    ndim = source.shape[1]
    near = np.eye(ndim) if near is None else near
    known = np.isfinite(source + target).all(1)
    share = np.ones(known.sum()) if weights is None else weights[known] + 1e-12
    share = share / share.sum()
    source, target = source[known], target[known]
    source_centre, target_centre = share @ source, share @ target
    offsets = source - source_centre
    moments = (target - target_centre).T * share @ offsets + pull * near
    rotation = nearest_rotation(moments, mirrored)
    zoom = np.vdot(rotation, moments) / (share @ (offsets**2).sum(1) + pull * ndim)
    linear = max(zoom, 1e-3 * np.linalg.norm(near[0])) * rotation
    return Pose(linear, target_centre - linear @ source_centre)


def turn_by(angles: ArrayLike) -> np.ndarray:
    """The rotation by `angles`, in radians: one in 2D, and one for each pair of axes in 3D."""
    ndim = 2 if np.size(angles) == 1 else 3
    generator = np.zeros((ndim, ndim))
    generator[np.triu_indices(ndim, 1)] = angles
    return expm(generator - generator.T)


def nearest_rotation(matrix: np.ndarray, mirrored: bool = False) -> np.ndarray:
    """The rotation, or the `mirrored` rotation, that is most like `matrix` (Kabsch)."""
    left, _, right = np.linalg.svd(matrix)
    left[:, -1] *= np.sign(np.linalg.det(left @ right)) * (-1 if mirrored else 1)
    return left @ right
