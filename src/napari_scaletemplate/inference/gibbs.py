"""Moves for the Gaussian shape prior.

Expectation propagation supplies the proposals, and Metropolis-Hastings makes them exact. Each
node jumps to a draw from its own belief, and the whole shape moves within the joint Gaussian fit.
"""

import numpy as np

from ..compute import kernel
from ..evidence.base import NodeTable, node_score, windows
from ..geometry.lattice import as_3d
from ..priors.shape import ShapePrior
from .gibbs_sweep import Proposals, accumulate_beliefs, sweep
from .propagation import Beliefs, propagate
from .target import Target, walker_for, with_scales

BURN_IN = 10
# For evidence that is not already in windows, by dimension: their step and reach in steps.
WINDOW = {2: (1.0, 14), 3: (1.0, 4)}
REGION_BURN_IN = 300


class GibbsWalker:
    chains = 1

    def __init__(
        self, prior: ShapePrior, target: Target, start: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._prior, self._target, self._rng = prior, target, rng
        self._scales, self._ndim = start[:, -1], start.shape[1] - 1
        self._windows = _windows(target.tables, start)
        self._settings: bytes | None = None
        self._unit_sites = np.zeros((len(start), self._ndim, self._ndim)), 0 * start[:, :-1]
        self._accepted, self._tried, self._stride = np.zeros(2), np.zeros(2), 0.5

    def settle(self) -> np.ndarray:
        self._propagate(guess=None)
        best = self._nodes(self._beliefs.mean)
        if self._target.regions:
            for _ in range(REGION_BURN_IN // 10):
                before = self._accepted[1]
                self.advance(10)
                self._stride = min(self._stride * np.exp((self._accepted[1] - before - 3) / 5), 1)
            best = self.advance(REGION_BURN_IN // 2).mean(0)
        self._accepted[:], self._tried[:] = 0, 0
        return best

    def advance(self, draws: int) -> np.ndarray:
        if self._settings != self._target.settings:
            self._refit()
        if not self._target.regions:
            return self._nodes(self._sweeps(draws, jump=True))
        return np.array([self._step_under_regions() for _ in range(draws)])

    def acceptance(self) -> dict[str, float]:
        kinds = zip(("node", "shape"), self._accepted, self._tried, strict=True)
        return {kind: float(accepted / tried) for kind, accepted, tried in kinds if tried}

    def _nodes(self, points: np.ndarray) -> np.ndarray:
        return with_scales(points, self._scales)

    def _propagate(self, guess: tuple[np.ndarray, np.ndarray] | None) -> None:
        target = self._target
        free = ~target.hidden & ~target.pinned
        self._table = self._windows._replace(weight=self._windows.weight * target.power * free)
        self._beliefs = propagate(
            self._prior, self._table, target.pins, stiffness=target.stiffness, guess=guess
        )
        # Sites grow about in proportion to the power, so these are a good start under another.
        share = free / max(target.power, 1e-9)
        self._unit_sites = (
            self._beliefs.site_precision * share[:, None, None],
            self._beliefs.site_pull * share[:, None],
        )

    def _refit(self) -> None:
        """Fit the proposals to the target as it now stands, and restart from their centre."""
        target, prior, (site, pull) = self._target, self._prior, self._unit_sites
        self._propagate((target.power * site, target.power * pull))
        beliefs, weight, pinned = self._beliefs, self._table.weight, target.pinned
        self._gaussian = _GaussianFit(prior, beliefs, target.stiffness, target.pins)
        blocks, factor = prior.precision_parts
        cumulative = np.empty((len(weight), self._table.values[0].size), np.float32)
        starts = self._table.origin - as_3d(beliefs.cavity_mean)
        accumulate_beliefs(self._table, starts, _padded(beliefs.cavity_precision), cumulative)
        self._proposals = Proposals(
            as_3d(prior.mean),
            _padded(target.stiffness * blocks),
            _padded(np.sqrt(target.stiffness) * factor, axes=(1,)),
            _padded(beliefs.site_precision * ~pinned[:, None, None]),
            as_3d(beliefs.site_pull * ~pinned[:, None]),
            cumulative,
            weight > 0,
        )
        self._state = as_3d(beliefs.mean - prior.mean)
        self._settings = self._target.settings
        if target.regions:
            self._region_score = target.region_evidence(self._nodes(beliefs.mean))
        else:
            self._sweeps(BURN_IN, jump=True)

    def _sweeps(self, draws: int, *, jump: bool) -> np.ndarray:
        count = len(self._state)
        # Mixed strides: long ones mix at once where the fit is good, and short ones always move.
        strides = self._rng.uniform(0.1, 1, draws) ** 2 if jump else np.full(draws, self._stride)
        shapes = as_3d(self._gaussian.deviations(draws, self._rng))
        uniforms = self._rng.random((draws, count + 1, 5))
        centre, out = as_3d(self._gaussian.centre), np.empty((draws, count, 3))
        moves = (centre, shapes, strides, uniforms, jump)
        sweep(self._table, self._proposals, *moves, self._state, out, self._accepted)
        self._tried += draws * jump * self._proposals.free.sum(), draws
        return out[..., -self._ndim :] + self._prior.mean

    def _step_under_regions(self) -> np.ndarray:
        """A shape move is reversible without the regions, so their ratio alone completes it."""
        before, accepted = self._state.copy(), self._accepted[1]
        points = self._sweeps(1, jump=False)[0]
        if self._accepted[1] > accepted:
            score = self._target.region_evidence(self._nodes(points))
            if np.log(self._rng.random()) < self._target.power * (score - self._region_score):
                self._region_score = score
            else:
                self._state, self._accepted[1] = before, accepted
        return self._nodes(self._state[:, -self._ndim :] + self._prior.mean)


walker_for.register(ShapePrior, GibbsWalker)


class _GaussianFit:
    """The prior times the sites, as offsets from the prior's mean. Pinned nodes do not vary."""

    def __init__(
        self, prior: ShapePrior, beliefs: Beliefs, stiffness: float, pins: np.ndarray
    ) -> None:
        modes, blocks = prior.modes / np.sqrt(stiffness), prior.precision_parts[0] * stiffness
        pinned = np.isfinite(pins[:, 0])
        own = np.linalg.inv(blocks + beliefs.site_precision)
        follow, pushed = own @ blocks, own @ beliefs.site_pull[..., None]
        flat = modes.reshape(prior.mean.size, -1)
        felt = (beliefs.site_precision @ follow @ modes).reshape(flat.shape)
        root = np.linalg.inv(np.linalg.cholesky(np.eye(flat.shape[1]) + flat.T @ felt))
        self._modes = follow @ modes @ root.T * ~pinned[:, None, None]
        self._own = np.linalg.cholesky(own) * ~pinned[:, None, None]
        centre = self._modes @ (root @ flat.T @ (blocks @ pushed).ravel()) + pushed[..., 0]
        self.centre = np.where(pinned[:, None], pins - prior.mean, centre)

    def deviations(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        count, ndim, rank = self._modes.shape
        shared = self._modes.reshape(-1, rank) @ rng.standard_normal((rank, draws))
        own = self._own @ rng.standard_normal((count, ndim, draws))
        return np.moveaxis(shared.reshape(own.shape) + own, -1, 0)


def _padded(array: np.ndarray, axes: tuple[int, ...] = (1, 2)) -> np.ndarray:
    widths = [(3 - length if axis in axes else 0, 0) for axis, length in enumerate(array.shape)]
    return np.pad(array, widths)


def _windows(tables: tuple[NodeTable, ...], start: np.ndarray) -> NodeTable:
    """All node evidence as one window of scores for each node, at that node's scale."""
    count, ndim = len(start), start.shape[1] - 1
    if len(tables) == 1 and tables[0].values.shape[:2] == (count, 1) and not tables[0].floor.any():
        return tables[0]._replace(values=tables[0].values[tables[0].table], table=np.arange(count))
    step, reach = WINDOW[ndim]
    values = np.zeros((count, 1, *as_3d([2 * reach + 1] * ndim, 1)), np.float32)
    total = windows(values, start[:, :-1] - step * reach, step)
    for table in tables:
        _add_scores(table, total.origin, step, start[:, -1].copy(), values)
    return total._replace(weight=total.weight * bool(tables))


@kernel
def _add_scores(
    table: NodeTable, origin: np.ndarray, step: float, scales: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(out)):
        for z in range(out.shape[2]):
            for y in range(out.shape[3]):
                for x in range(out.shape[4]):
                    at = origin[k, 0] + z * step, origin[k, 1] + y * step, origin[k, 2] + x * step
                    out[k, 0, z, y, x] += node_score(table, k, at[0], at[1], at[2], scales[k])
