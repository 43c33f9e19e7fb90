"""Learning filters: each node's mean patch, whitened by the statistics of all patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve

from ..compute import in_threads
from ..geometry.pose import Pose, turn_by
from ..geometry.view import View
from ..template.examples import Example, Examples, Subsets
from .filters import FilterEvidence, Octave, cells_around, unbending

# By dimension: cell widths in frame units, coarsest first, and a patch's width in cells.
CELLS = {2: (16.0, 8.0, 4.0, 2.0), 3: (4.0, 2.0, 1.0)}
PATCH = {2: 9, 3: 5}
TABLE = {2: (1.0, 14), 3: (1.0, 4)}
POWER = 1.2
VIEWS, JITTER, SHAPE_JITTER = 12, 0.05, 0.0
BACKGROUND_PATCHES, BACKGROUND_SPREAD, RIDGE = 4000, 5.0, 0.7


@dataclass(frozen=True, eq=False)
class OctaveSums:
    """What one octave has seen. `patches` is ``(examples, K, features)``, less the background's mean;
    `whitened` is the same through the inverse covariance.
    """

    cell: float
    shape: tuple[int, ...]
    planes: int
    background: np.ndarray
    patches: np.ndarray
    whitened: np.ndarray
    ridge: float

    def octave(self, shares: np.ndarray) -> Octave:
        """Filters from the examples, each weighted per node by `shares`, ``(examples, K)``."""
        weights = np.einsum("ek,ekf->kf", shares, self.whitened)
        peak = np.einsum("kf,kf->k", weights, np.einsum("ek,ekf->kf", shares, self.patches))
        deviation = np.sqrt(np.maximum(peak - self.ridge * (weights**2).sum(1), 1e-12))
        weights /= deviation[:, None]
        bias = weights @ self.background
        filters = weights.reshape(-1, *self.shape)
        return Octave(self.cell, filters, bias, peak / deviation, self.planes)


def learn_filters(examples: Examples) -> Subsets[FilterEvidence]:
    ndim = examples.template.ndim
    sums = in_threads(lambda cell: _sum_octave(examples, cell), CELLS[ndim][::-1])[::-1]
    placed = np.array([example.placed for example in examples.items])
    mean = examples.template.points

    def fitted(chosen: Sequence[int]) -> FilterEvidence:
        # A node that none of the chosen placed falls back on its predicted positions.
        shares = np.zeros(placed.shape, np.float32)
        shares[list(chosen)] = placed[list(chosen)] + 1e-6
        octaves = tuple(octave.octave(shares / shares.sum(0)) for octave in sums)
        return FilterEvidence(octaves, mean, examples.radius, *TABLE[ndim], POWER)

    return fitted


def _sum_octave(examples: Examples, cell: float) -> OctaveSums:
    rng = np.random.default_rng(0)
    count, (nodes, ndim) = len(examples.items), examples.template.points.shape
    planes = min(example.view.pyramid.planes for example in examples.items)
    repeats, side = max(round(VIEWS / count), 1), PATCH[ndim]
    patches, background = [], []
    for example in examples.items:
        seen = []
        for repeat in range(repeats):
            view, points = _jittered(example, JITTER * (repeat > 0), rng)
            guess = example.points + rng.normal(
                0, SHAPE_JITTER * examples.radius * (repeat > 0), points.shape
            )
            bend, centres = unbending(examples.template.points, guess, examples.radius)
            centres += points - guess
            cells = cells_around(view, bend, centres, side // 2 + 3, cell, planes)
            position = (centres - cells.origin) / cell - side // 2
            seen.append(_interpolated_patches(cells.stack, position, side))
            near = position[rng.integers(nodes, size=-(-BACKGROUND_PATCHES // (count * repeats)))]
            near = near + rng.normal(0, BACKGROUND_SPREAD * side / 9, near.shape)
            background.append(_patches(cells.stack, np.round(near).astype(int), side))
        patches.append(np.mean(seen, axis=0))

    others = np.concatenate(background)
    centre = others.mean(0)
    others -= centre
    covariance = others.T @ others / len(others)
    ridge = RIDGE * float(np.trace(covariance)) / len(covariance) + 1e-6
    covariance[np.diag_indices_from(covariance)] += ridge
    centred = np.array(patches) - centre
    factor = cho_factor(covariance, overwrite_a=True, check_finite=False)
    whitened = cho_solve(factor, centred.reshape(-1, len(centre)).T, check_finite=False)
    shape = (*[side] * ndim, cells.stack.shape[-1])
    return OctaveSums(
        cell, shape, planes, centre, centred, whitened.T.reshape(centred.shape), ridge
    )


def _jittered(example: Example, size: float, rng: np.random.Generator) -> tuple[View, np.ndarray]:
    """The example seen slightly turned and zoomed, and where its nodes then lie."""
    ndim = example.points.shape[1]
    turn = turn_by(rng.normal(0, size, ndim * (ndim - 1) // 2))
    change = Pose(np.exp(rng.normal(0, size)) * turn, np.zeros(ndim))
    return View(example.view.pyramid, example.view.pose @ change), change.inverse()(example.points)


def _patches(stack: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """Flattened patches whose first cells are at whole-numbered `corners`."""
    ndim = corners.shape[1]
    windows = sliding_window_view(stack, (*[side] * ndim, stack.shape[-1]))
    corners = np.clip(corners, 0, np.array(windows.shape[:ndim]) - 1)
    return windows[tuple(corners.T)].reshape(len(corners), -1)


def _interpolated_patches(stack: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    low = np.floor(corners).astype(int)
    fraction = (corners - low).astype(np.float32)
    return sum(
        np.where(step, fraction, 1 - fraction).prod(1)[:, None] * _patches(stack, low + step, side)
        for step in map(np.array, np.ndindex(*[2] * corners.shape[1]))
    )
