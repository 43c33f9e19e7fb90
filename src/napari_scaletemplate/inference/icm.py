"""Iterated conditional modes over the coefficients of a medial prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import lsq_linear

from ..priors.medial import BOUND, MedialPrior
from .target import Target, with_scales

# Each sweep's level, and how far it probes, in the prior's tolerances. Finer levels free the
# coarser ones to move again, so the levels are visited twice.
COARSE_SWEEPS = ((0, 4.0), (0, 2.0), (1, 2.0))
FINE_SWEEPS = ((1, 1.5), (2, 1.5), (0, 1.0), (1, 1.0), (2, 1.0))
# A sweep is repeated, up to so many times, while it gains this much for each coefficient.
REPEATS, WORTHWHILE = 4, 0.3
LONGEST_MOVE = 3.0  # in probes
# Regions notice a node's move along the boundary this much, beside one across it.
SLIDING = 0.2


class Mode(NamedTuple):
    """Coefficients, their cost, and directions along which the cost has unit curvature."""

    coefficients: np.ndarray  # (M,)
    cost: float
    axes: np.ndarray  # (directions, M)


@dataclass(frozen=True, eq=False)
class Landscape:
    """The target's cost, minus its log density, as a function of the prior's coefficients."""

    prior: MedialPrior
    target: Target

    def evaluate(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The costs of ``(N, M)`` coefficients, and their ``(N, K, ndim + 1)`` nodes.

        A pinned node stands exactly at its pin, and pulls the implied boundary after it.
        """
        prior, target, pinned = self.prior, self.target, self.target.pinned
        points = prior.decode(coefficients)
        costs = target.stiffness * prior.energies(coefficients, points)
        costs += ((points - target.pins)[:, pinned] ** 2).sum((1, 2)) / (2 * prior.tolerance**2)
        points[:, pinned] = target.pins[pinned]
        nodes = with_scales(points, prior.scales)
        if target.power:
            costs -= target.power * np.array([target.log_evidence(each) for each in nodes])
        return costs, nodes

    def improve(self, coefficients: np.ndarray, block: np.ndarray, probe: float) -> Mode:
        """A Newton step in the coefficients `block`, with the others held. The cost never rises.

        Evidence depends on where nodes lie. So along directions that are orthogonal both for the
        prior and as moves of the nodes, the cost nearly separates into parabolas.
        """
        prior = self.prior
        slopes = prior.slopes[block]
        across = (slopes * prior.normals).sum(-1, keepdims=True) * prior.normals
        noticed = slopes if self.target.tables else across + SLIDING * (slopes - across)
        moves, held = (m.reshape(len(block), -1) for m in (noticed, slopes[:, self.target.pinned]))
        known = max(self.target.stiffness, 1e-3) * prior.precision[np.ix_(block, block)]
        vectors = eigh(moves @ moves.T, known + held @ held.T / prior.tolerance**2)[1].T
        furthest = np.abs(vectors @ slopes.reshape(len(block), -1)).max(1) / prior.tolerance
        lengths = np.minimum(probe / np.maximum(furthest, 1e-9), 1)
        probes = np.zeros((len(block), prior.size))
        probes[:, block] = vectors * lengths[:, None]

        trials = coefficients + np.vstack([np.zeros(prior.size), probes, -probes])
        costs = self.evaluate(trials)[0]
        ahead, behind = costs[1:].reshape(2, -1)
        curvatures = np.maximum(ahead + behind - 2 * costs[0], lengths**2)
        step = np.clip((behind - ahead) / (2 * curvatures), -LONGEST_MOVE, LONGEST_MOVE) @ probes
        axes = probes / np.sqrt(curvatures)[:, None]
        goal = coefficients + step
        goal[block] = _within_bounds(goal[block], axes[:, block])
        steps = coefficients + np.outer([1, 0.5, 0.2], goal - coefficients)
        steps = np.clip(np.vstack([steps, trials[costs.argmin()]]), -BOUND, BOUND)
        trials, costs = np.vstack([coefficients, steps]), np.r_[costs[0], self.evaluate(steps)[0]]
        return Mode(trials[costs.argmin()], float(costs.min()), axes)

    def conditional_modes(self, starts: np.ndarray) -> np.ndarray:
        """Improve each region in turn, coarse to fine, against the whole posterior.

        Of the ``(N, M)`` `starts`, only the best after the coarse sweeps goes on to the fine ones.
        """
        rivals = [self._swept(start, COARSE_SWEEPS) for start in starts]
        return self._swept(min(rivals, key=lambda rival: rival[1])[0], FINE_SWEEPS)[0]

    def _swept(
        self, coefficients: np.ndarray, sweeps: Sequence[tuple[int, float]]
    ) -> tuple[np.ndarray, float]:
        regions, cost = self.prior.regions, self.evaluate(coefficients[None])[0][0]
        for level, probe in sweeps:
            blocks = regions[min(level, len(regions) - 1)]
            for _ in range(REPEATS):
                before = cost
                for block in blocks:
                    coefficients, cost, _ = self.improve(coefficients, block, probe)
                if before - cost < WORTHWHILE * sum(map(len, blocks)):
                    break
        return coefficients, cost

    def polish(self, coefficients: np.ndarray) -> Mode:
        """Move all regions together, as no conditional step can, and measure the mode's width."""
        return self.improve(coefficients, np.arange(self.prior.size), 1.0)


def _within_bounds(goal: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The allowed coefficients that cost least, near a minimum at `goal` with these `axes`."""
    if np.abs(goal).max() <= BOUND:
        return goal
    whitening = np.linalg.inv(axes).T
    return lsq_linear(whitening, whitening @ goal, (-BOUND, BOUND), method="bvls").x
