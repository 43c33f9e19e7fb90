"""The walker for graph priors: from the pose search's start to draws from the posterior."""

from collections.abc import Collection

import numpy as np

from ..geometry.metric import transport
from ..priors.graph import GraphPrior
from ..template.figures import generations
from .sampler import USUAL_MOVES, Sampler
from .target import Target, Walker, walker_for

# A node's scale stays within this factor of the template's, which the pose has already zoomed.
SCALE_RANGE = 2.5
# The shares of the power given to the finest nodes on the way up. The coarsest start with all.
RAMP = (0.25, 0.5, 0.75)
RAMP_SWEEPS = 20
BURN_IN_SWEEPS = 120
SWEEPS_PER_DRAW = 16
COOLING = (2.0, 5.0, 20.0, 100.0)


class Metropolis:
    """Metropolis-Hastings chains on a `Target`. `moves` are as for `Sampler`."""

    chains = 4

    def __init__(
        self,
        prior: GraphPrior,
        target: Target,
        start: np.ndarray,
        rng: np.random.Generator,
        moves: Collection[str] = USUAL_MOVES,
    ) -> None:
        if target.regions:
            raise ValueError(
                f"the prior {prior.potential!r} moves one node at a time, so it needs evidence "
                "that scores nodes, such as 'invariants' or 'filters', and not regions"
            )
        self._prior, self._target, self._start, self._rng = prior, target, start, rng
        self.sampler = Sampler(prior, target.tables, start, rng, self.chains, moves)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest ``(K, ndim + 1)`` coordinates, which make the posterior proper."""
        pins, scales = self._target.pins, self._prior.nodes[:, -1]
        known = np.vstack([self._start[:, :-1], pins])
        least, most = np.nanmin(known, 0), np.nanmax(known, 0)
        margin = (most - least).max() / 2 + 4 * scales.max()
        low = np.where(np.isnan(pins), least - margin, pins)
        high = np.where(np.isnan(pins), most + margin, pins)
        return np.c_[low, scales / SCALE_RANGE], np.c_[high, scales * SCALE_RANGE]

    def _follow_target(self, sampler: Sampler) -> None:
        sampler.power = np.where(self._target.hidden, 0.0, self._target.power)
        sampler.stiffness = self._target.stiffness
        sampler.confine(*self.bounds())

    def settle(self) -> np.ndarray:
        """Fit parent figures before their children, and coarse nodes before fine ones."""
        sampler, depths = self.sampler, generations(self._prior.template)
        self._follow_target(sampler)
        power, scales = sampler.power, self._prior.nodes[:, -1]
        for depth in range(depths.max() + 1):
            if depth:
                sampler.nodes = self._transported(sampler.nodes, depths, depth)
            for share in RAMP:
                ramp = share ** np.sqrt(scales.min() / scales)
                sampler.power = power * np.where(depths == depth, ramp, depths < depth)
                sampler.run(1, RAMP_SWEEPS, tuning=0.3)
        sampler.power = power
        sampler.burn_in(BURN_IN_SWEEPS)
        return self._climbed(max(sampler.nodes, key=self._target.log_density))

    def _transported(self, nodes: np.ndarray, depths: np.ndarray, depth: int) -> np.ndarray:
        """Place each figure of one generation as the template does, from the nodes it hangs on."""
        template, edges = (
            self._prior.nodes,
            np.vstack([self._prior.edges, self._prior.edges[:, ::-1]]),
        )
        figures = np.array([node.figure for node in self._prior.template.nodes])
        for figure in np.unique(figures[depths == depth]):
            own = figures == figure
            anchors = edges[own[edges[:, 1]] & (depths[edges[:, 0]] < depth), 0]
            if len(anchors):
                guesses = [transport(nodes[:, [i]], template[i], template[own]) for i in anchors]
                nodes[:, own] = np.mean(guesses, axis=0)
        return nodes

    def _climbed(self, nodes: np.ndarray) -> np.ndarray:
        """The peak above `nodes`, found by cooling a chain of its own."""
        climber = Sampler(self._prior, self._target.tables, nodes, self._rng, 1, ["node"])
        self._follow_target(climber)
        power, stiffness = climber.power, climber.stiffness
        for factor in COOLING:
            climber.power, climber.stiffness = power * factor, stiffness * factor
            climber.run(1, RAMP_SWEEPS, tuning=0.3)
        return climber.nodes[0]

    def advance(self, draws: int) -> np.ndarray:
        self._follow_target(self.sampler)
        states = self.sampler.run(draws // self.chains, SWEEPS_PER_DRAW)
        return states.swapaxes(0, 1).reshape(-1, *self._start.shape)

    def acceptance(self) -> dict[str, float]:
        return self.sampler.acceptance()


@walker_for.register
def _(prior: GraphPrior, target: Target, start: np.ndarray, rng: np.random.Generator) -> Walker:
    return Metropolis(prior, target, start, rng)
