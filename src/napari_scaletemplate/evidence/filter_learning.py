"""Learning filters: each node's mean patch, whitened by the statistics of the patches around."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve

from ..compute import in_threads
from ..geometry.pose import Pose, turn_by
from ..geometry.view import View
from ..template.examples import Example, Examples, Subsets
from .channels import Channels
from .filters import FilterEvidence, Octave, cells_around, unbending

# By dimension, coarsest first: a cell's width in frame units, a patch's in cells, and whether
# lines are among the channels.
OCTAVES = {
    2: ((16.0, 7, False), (8.0, 7, False), (4.0, 7, True), (2.0, 7, True), (1.0, 7, True)),
    3: ((6.0, 3, False), (4.0, 3, False), (2.0, 5, False), (1.2, 5, False)),
}
TABLE = {2: (1.0, 12), 3: (1.0, 3)}  # step and reach
# Few examples are seen again, turned and zoomed by about JITTER, to make up this many views.
VIEWS, JITTER = 12, 0.06
BACKGROUND_PATCHES = 4000
# The ridge, as a share of the mean variance, grows by exp(TAPER) from a patch's centre to its side.
RIDGE, TAPER = {2: 0.45, 3: 0.2}, 1.0
# A node's weight is one over the number of nodes within about this many cells of it.
CROWDING_CELLS = 1.0


@dataclass(frozen=True, eq=False)
class OctaveLesson:
    """What one octave has seen.

    `patches` is ``(examples, K, features)``, less the `background` mean, and `whitened` is the same
    through the inverse of the background's covariance plus `ridge`. Nodes whose patches overlap
    repeat one another's evidence, so each has a `discount`.
    """

    channels: Channels
    shape: tuple[int, ...]
    background: np.ndarray
    patches: np.ndarray
    whitened: np.ndarray
    ridge: np.ndarray
    discount: np.ndarray

    def octave(self, shares: np.ndarray) -> Octave:
        """Filters from the examples, each weighted per node by `shares`, ``(examples, K)``."""
        weights = np.einsum("ek,ekf->kf", shares, self.whitened)
        peak = np.einsum("kf,kf->k", weights, np.einsum("ek,ekf->kf", shares, self.patches))
        deviation = np.sqrt(np.maximum(peak - weights**2 @ self.ridge, 1e-3 * peak + 1e-12))
        deviation /= self.discount
        weights /= deviation[:, None]
        filters = weights.reshape(-1, *self.shape)
        return Octave(self.channels, filters, weights @ self.background, peak / deviation)


def learn_filters(examples: Examples) -> Subsets[FilterEvidence]:
    mean, ndim = examples.template.points, examples.template.ndim
    planes = min(example.view.pyramid.planes for example in examples.items)
    designs = [(Channels(cell, planes, lines), side) for cell, side, lines in OCTAVES[ndim]]
    lessons = in_threads(lambda design: _study(examples, *design), designs[::-1])[::-1]
    placed = np.array([example.placed for example in examples.items])

    def fitted(chosen: Sequence[int]) -> FilterEvidence:
        # A node that none of the chosen placed falls back on its predicted positions.
        shares = np.zeros(placed.shape, np.float32)
        shares[list(chosen)] = placed[list(chosen)] + 1e-6
        octaves = tuple(lesson.octave(shares / shares.sum(0)) for lesson in lessons)
        return FilterEvidence(octaves, mean, examples.radius, *TABLE[ndim])

    return fitted


def _study(examples: Examples, channels: Channels, side: int) -> OctaveLesson:
    rng = np.random.default_rng(0)
    mean, count = examples.template.points, len(examples.items)
    repeats, reach = max(round(VIEWS / count), 1), side if mean.shape[1] == 2 else side // 2 + 1
    each = -(-BACKGROUND_PATCHES // (count * repeats))
    patches, background = [], []
    for example in examples.items:
        bend, centres = unbending(mean, example.points, examples.radius)
        seen = []
        for repeat in range(repeats):
            view, points = _jittered(example, JITTER * (repeat > 0), rng)
            moved = centres + points - example.points
            stack, places = cells_around(channels, view, bend, moved, side // 2 + reach)
            corners = places - side // 2
            seen.append(_interpolated_patches(stack, corners, side))
            near = np.round(corners[rng.integers(len(mean), size=each)]).astype(int)
            background.append(
                _patches(stack, near + rng.integers(-reach, reach + 1, near.shape), side)
            )
        patches.append(np.mean(seen, axis=0))

    others = np.concatenate(background)
    centre = others.mean(0)
    others -= centre
    covariance = others.T @ others
    covariance /= len(others)
    shape = (*[side] * mean.shape[1], stack.shape[-1])
    outwards = ((np.indices(shape)[:-1] / (side // 2) - 1) ** 2).sum(0).ravel()
    ridge = (RIDGE[len(shape) - 1] * covariance.diagonal().mean() + 1e-6) * np.exp(
        TAPER * outwards, dtype=np.float32
    )
    covariance[np.diag_indices_from(covariance)] += ridge
    centred = np.array(patches) - centre
    factor = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
    whitened = cho_solve(factor, centred.reshape(-1, len(centre)).T, check_finite=False).T
    gaps = ((mean[:, None] - mean) ** 2).sum(-1) / (CROWDING_CELLS * channels.cell) ** 2
    discount = 1 / np.exp(-gaps / 2).sum(1).astype(np.float32)
    whitened = whitened.reshape(centred.shape)
    return OctaveLesson(channels, shape, centre, centred, whitened, ridge, discount)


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
    return windows[tuple(corners.T)].reshape(len(corners), -1)


def _interpolated_patches(stack: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    low = np.floor(corners).astype(int)
    fraction = (corners - low).astype(np.float32)
    total = np.zeros((len(low), side ** low.shape[1] * stack.shape[-1]), np.float32)
    for step in map(np.array, np.ndindex(*[2] * low.shape[1])):
        share = np.where(step, fraction, 1 - fraction).prod(1)
        total += share[:, None] * _patches(stack, low + step, side)
    return total
