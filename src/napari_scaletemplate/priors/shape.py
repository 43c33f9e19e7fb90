"""A Gaussian prior on node positions: smooth deformations blended with the examples' own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, eigh

from ..geometry.flows import similarity_flows
from ..storage import stored
from ..template.examples import Examples, Subsets

# Deviations and widths are shares of the object's radius.
SMOOTH_DEVIATION = 0.07
SMOOTH_WIDTHS = ((1.0, 1.0), (0.3, 0.3))  # (width, share of the variance)
STRETCH_DEVIATION = 0.05
POSE_DEVIATION, SHIFT_DEVIATION = 0.06, 0.09
NODE_DEVIATION = 0.02
LEAST_DEVIATION = 0.7  # frame units
# The smooth deformations count as this many examples; the examples' own are widened a little.
SMOOTH_EXAMPLES, EXAMPLE_WEIGHT = 3.0, 1.5
SLIDE = 0.25  # of the gap between a sliding node's neighbours
MOST_MODES = 64


@stored("shape-prior")
@dataclass(frozen=True, eq=False)
class ShapePrior:
    """Positions are ``mean + modes @ z`` for standard normal ``z``, plus noise of each node's own.

    `mean` is ``(K, ndim)``, `modes` ``(K, ndim, modes)`` and `noise` ``(K, ndim, ndim)``, all in
    frame units. Scales stay as they are in the template.
    """

    mean: np.ndarray
    modes: np.ndarray
    noise: np.ndarray

    @cached_property
    def covariance(self) -> np.ndarray:
        flat = self.modes.reshape(self.mean.size, -1)
        return flat @ flat.T + block_diag(*self.noise)

    @cached_property
    def precision_parts(self) -> tuple[np.ndarray, np.ndarray]:
        """Blocks and a factor such that the precision is ``blocks - factor @ factor.T``."""
        blocks = np.linalg.inv(self.noise)
        scaled = (blocks @ self.modes).reshape(self.mean.size, -1)
        inner = np.eye(scaled.shape[1]) + self.modes.reshape(scaled.shape).T @ scaled
        factor = np.linalg.solve(np.linalg.cholesky(inner), scaled.T).T
        return blocks, np.ascontiguousarray(factor).reshape(self.modes.shape)

    def energy(self, nodes: np.ndarray) -> float:
        offsets = nodes[:, : self.mean.shape[1]] - self.mean
        blocks, factor = self.precision_parts
        explained = offsets.ravel() @ factor.reshape(offsets.size, -1)
        return float(np.einsum("ki,kij,kj", offsets, blocks, offsets) - explained @ explained) / 2


def learn_shape(examples: Examples) -> Subsets[ShapePrior]:
    shapes, radius, template = examples.shapes, examples.radius, examples.template
    count, ndim = shapes.shape[1:]
    smooth, pose = _generic_modes(template.points, radius)
    own = np.tile(max(NODE_DEVIATION * radius, LEAST_DEVIATION) ** 2 * np.eye(ndim), (count, 1, 1))
    for curve in template.curves:
        rows = template.indices(curve.nodes)
        tangents = SLIDE * (template.points[rows[2:]] - template.points[rows[:-2]])
        own[rows[1:-1]] += tangents[:, :, None] * tangents[:, None]

    def fitted(chosen: Sequence[int]) -> ShapePrior:
        mean = shapes[list(chosen)].mean(0)
        residues = (shapes[list(chosen)] - mean).reshape(len(chosen), -1).T
        total = SMOOTH_EXAMPLES + len(chosen) - 1
        modes = np.hstack(
            [
                np.sqrt(SMOOTH_EXAMPLES / total) * smooth,
                np.sqrt(EXAMPLE_WEIGHT / total) * residues,
                pose,
            ]
        )
        kept = modes @ eigh(modes.T @ modes)[1][:, -min(MOST_MODES, mean.size) :]
        modes, kept = modes.reshape(count, ndim, -1), kept.reshape(count, ndim, -1)
        dropped = modes @ modes.transpose(0, 2, 1) - kept @ kept.transpose(0, 2, 1)
        return ShapePrior(mean, kept, own + dropped)

    return fitted


def _generic_modes(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Columns of displacements that any object may show: deformations, then changes of pose."""
    count, ndim = points.shape
    gaps = (((points[:, None] - points) / radius) ** 2).sum(-1)
    gram = sum(share * np.exp(-gaps / (2 * width**2)) for width, share in SMOOTH_WIDTHS)
    gram = (SMOOTH_DEVIATION * radius) ** 2 * gram + STRETCH_DEVIATION**2 * points @ points.T
    variances, fields = eigh(gram, subset_by_index=(max(count - MOST_MODES, 0), count - 1))
    smooth = np.kron(fields * np.sqrt(np.maximum(variances, 0)), np.eye(ndim))

    pose = POSE_DEVIATION * similarity_flows(points, SHIFT_DEVIATION / POSE_DEVIATION * radius)
    return smooth, np.reshape(pose, (len(pose), -1)).T
