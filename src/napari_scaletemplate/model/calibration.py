"""Making the spread honest, from how the model fares on examples that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from ..storage import stored
from ..template.examples import Example, Examples
from .locator import Run

COVERAGE = 0.9
TAIL = 6.0  # degrees of freedom of the errors' Student distribution

# What is assumed before any example is held out, and how many held-out examples that is worth.
USUAL_MATCH, USUAL_GAIN, USUAL_WEIGHT = 0.5, {2: 1.6, 3: 1.1}, 0.4
# A landmark's own record counts against the shared gain as its number of trials does to this.
SHARED_WEIGHT = 5.0
# Shares of the usual match: see `PoseSearch.find` for the first two.
GOOD_SHARE, FAIR_SHARE, FOUND_SHARE = 0.86, 0.72, 0.57
# Unrelated images match by chance, and better as more examples make the filters smoother: about
# this well with one example, and with five or more. No match above the last is doubted.
CHANCE_MATCHES, SURE_MATCH = (0.28, 0.34), 0.48
# Deviations that the chain does not know of: of a click, in frame units; of a hidden landmark and
# of an object that was not found, in radii.
CLICK, HIDDEN, LOST = 0.3, 0.06, 0.4
POOR_FIT_POWER, POOR_FIT_RANGE = 0.7, (0.9, 2.5)


class Trial(NamedTuple):
    """An example, and the run that located it without having learned from it."""

    example: Example
    run: Run

    @property
    def truth(self) -> np.ndarray:
        """The example's nodes in the run's frame."""
        return self.run.target.view.pose.inverse()(self.example.view.pose(self.example.points))


@stored("calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """`gains` multiply each node's spread, and `usual_match` is how well unseen examples match.

    `distinct` is how far a weak response shows that a node is hidden: one in a featureless
    region responds weakly in plain view.
    """

    gains: np.ndarray
    distinct: np.ndarray
    usual_match: float
    radius: float
    chance_match: float = CHANCE_MATCHES[0]

    @property
    def good_match(self) -> float:
        return GOOD_SHARE * max(self.usual_match, USUAL_MATCH)

    @property
    def fair_match(self) -> float:
        return FAIR_SHARE * max(self.usual_match, USUAL_MATCH)

    def found(self, run: Run) -> bool:
        least = np.clip(FOUND_SHARE * self.usual_match, self.chance_match, SURE_MATCH)
        return bool(run.placement.match > least)

    def visible(self, run: Run) -> np.ndarray:
        """The probability that each node can be seen."""
        shown = run.target.view.inside(run.nodes[:, :-1]) & ~run.target.hidden
        seen = shown * self.found(run) * (1 - self.distinct * (1 - run.visible))
        return np.where(run.target.pinned, 1.0, seen)

    def widened(self, run: Run, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Turn a chain's ``(S, K, ndim + 1)`` states into positions with the true spread."""
        best, free = run.nodes[:, :-1], np.isnan(run.target.pins)
        offsets = self._offsets(run, states, rng) * self.gains[:, None]
        lost = LOST * (free.all() and not self.found(run))
        unseen = self.radius * (HIDDEN * (1 - self.visible(run)[:, None]) + lost)
        offsets += unseen * rng.standard_normal(offsets.shape)
        # Evenly spaced quantiles, so that a few draws already show the whole tail.
        shares = (rng.permutation(len(states)) + 0.5) / len(states)
        tails = np.sqrt(TAIL / special.chdtri(TAIL, shares))
        return best + tails[:, None, None] * offsets * free

    def _offsets(self, run: Run, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        offsets = (states - run.nodes)[..., :-1]
        poorness = (self.usual_match / max(run.placement.match, 1e-3)) ** POOR_FIT_POWER
        return np.clip(poorness, *POOR_FIT_RANGE) * (
            offsets + CLICK * rng.standard_normal(offsets.shape)
        )


def calibrate(examples: Examples, held_out: Sequence[Run | None], draws: int) -> Calibration:
    """Choose gains that put the held-out errors inside their ellipses as often as promised.

    Each ellipse comes from so many `draws`.
    """
    (nodes, ndim), radius = examples.template.points.shape, examples.radius
    trials = [Trial(e, run) for e, run in zip(examples.items, held_out, strict=True) if run]
    if not trials:
        return Calibration(np.full(nodes, USUAL_GAIN[ndim]), np.ones(nodes), USUAL_MATCH, radius)
    usual = float(np.median([trial.run.placement.match for trial in trials]))
    distinct = np.mean([np.where(t.example.placed, t.run.visible, 1) for t in trials], axis=0) ** 2
    plain, rng = Calibration(np.ones(nodes), distinct, usual, radius), np.random.default_rng(0)
    distances = np.full((len(trials), nodes), np.nan)
    for row, trial in zip(distances, trials, strict=True):
        run, placed = trial.run, trial.example.placed
        offsets = plain._offsets(run, run.walker.advance(draws), rng)
        row[placed] = standard_distance(offsets, trial.truth - run.nodes[:, :-1])[placed]

    seen = np.isfinite(distances)
    logs = np.log(distances + 0.3 * np.nanmedian(distances) + 1e-9)
    own = np.exp(np.nansum(logs - np.nanmean(logs), axis=0) / (seen.sum(0) + SHARED_WEIGHT))
    # Each trial is judged by the gains that the other trials would have chosen.
    others = np.log(own) * (seen.sum(0) + SHARED_WEIGHT) - (logs - np.nanmean(logs))
    judged = distances / np.exp(others / (seen.sum(0) - 1 + SHARED_WEIGHT))
    needed = np.nanquantile(judged, COVERAGE) / _covering_distance(ndim)
    trust = len(trials) / (len(trials) + USUAL_WEIGHT)
    gains = own * max(needed, 0.2) ** trust * USUAL_GAIN[ndim] ** (1 - trust)
    chance = float(np.interp(len(trials), (1, 5), CHANCE_MATCHES))
    return Calibration(gains, distinct, usual, radius, chance)


def standard_distance(offsets: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The Mahalanobis length of ``(..., K, ndim)`` errors under ``(S, K, ndim)`` offsets."""
    moments = np.einsum("ski,skj->kij", offsets, offsets) / len(offsets)
    return np.sqrt(np.einsum("...ki,kij,...kj->...k", errors, np.linalg.pinv(moments), errors))


@cache
def _covering_distance(ndim: int) -> float:
    return float(np.sqrt(ndim * special.fdtri(ndim, TAIL, COVERAGE)))
