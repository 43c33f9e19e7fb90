"""Several Metropolis-Hastings chains over the positions and scales of a graph prior's nodes."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import linalg

from ..compute import in_threads, serial_blas
from ..evidence.base import NodeTable
from ..priors.cliques import padded
from ..priors.graph import GraphPrior
from .proposals import (
    EVERY_GROUP,
    JOINT,
    MOVES,
    NODE,
    SHIFT,
    SWELL,
    TURN,
    WILSON,
    ZOOM,
    Moves,
)
from .sweeps import Density, State, run_chain

USUAL_MOVES = tuple(name for name in MOVES if name != "wilson")
SMOOTH_FIELDS = 4
TUNING_RATES = (0.3, 0.1, 0.03)


class Sampler:
    """Chains on ``prior ** stiffness * evidence ** power``, confined to a box for each node.

    Parameters
    ----------
    prior, tables
        The density. Without tables it is the prior alone.
    start
        ``(K, ndim + 1)`` positions and scales, where every chain begins.
    moves
        Names from `MOVES`. ``"wilson"``, the thesis's own proposal, takes the place of ``"node"``.

    Attributes
    ----------
    power : (K,) array
    stiffness : float
        These may be changed between runs.
    """

    def __init__(
        self,
        prior: GraphPrior,
        tables: Sequence[NodeTable],
        start: np.ndarray,
        rng: np.random.Generator,
        chains: int = 4,
        moves: Collection[str] = USUAL_MOVES,
    ) -> None:
        if unknown := set(moves) - set(MOVES):
            raise ValueError(f"the moves are {', '.join(MOVES)}, not {min(unknown)!r}")
        count, self.prior = len(start), prior
        self.power, self.stiffness = np.ones(count), 1.0
        self._tables = tuple(map(_standard, tables or [_no_evidence(count)]))
        self._moves = _moves(prior, [MOVES.index(name) for name in moves])
        self._kinds = np.concatenate([np.full(count, self._moves.single), self._moves.whole[:, 0]])
        steps = np.where(self._kinds > WILSON, 0.2 / np.sqrt(count), 0.3)
        steps[self._kinds == SHIFT] *= np.median(start[:, -1])
        self._rngs = rng.spawn(chains)
        self.states = [
            State(padded(start), prior.rotations(start), steps.copy(), np.zeros((len(steps), 2)))
            for _ in range(chains)
        ]
        self.confine(np.append(np.full(start.shape[1] - 1, -np.inf), 0), np.array(np.inf))

    @property
    def nodes(self) -> np.ndarray:
        """Where each chain stands, ``(chains, K, ndim + 1)``."""
        return np.array([state.nodes[:, -self._moves.ndim - 1 :] for state in self.states])

    @nodes.setter
    def nodes(self, nodes: np.ndarray) -> None:
        for state, new in zip(self.states, padded(nodes), strict=True):
            np.clip(new, self._moves.low, self._moves.high, out=state.nodes)

    def confine(self, low: np.ndarray, high: np.ndarray) -> None:
        """Bound the ``(K, ndim + 1)`` coordinates. Equal bounds hold a position, or a scale."""
        self._moves.low[:] = padded(np.broadcast_to(low, self.prior.nodes.shape))
        self._moves.high[:] = padded(np.broadcast_to(high, self.prior.nodes.shape))
        self.nodes = self.nodes

    def burn_in(self, sweeps: int) -> None:
        """Tune the steps, ever more gently, and start counting acceptances afresh."""
        for rate in TUNING_RATES:
            self.run(1, max(sweeps // len(TUNING_RATES), 1), rate)
        for state in self.states:
            state.counts[:] = 0

    def run(self, draws: int, thin: int = 1, tuning: float = 0.0) -> np.ndarray:
        """The next ``(chains, draws, K, ndim + 1)`` states, `thin` sweeps apart."""
        ndim = self._moves.ndim
        volume = ndim + 1.0 if self.prior.measure == "invariant" else 0.0
        density = Density(self.prior.cliques, self.power, float(self.stiffness), volume)
        out = np.empty((len(self.states), draws, len(self.power), 4))

        def advance(chain: int) -> None:
            state, rng = self.states[chain], self._rngs[chain]
            run_chain(density, self._tables, self._moves, state, thin, tuning, rng, out[chain])

        in_threads(advance, range(len(self.states)))
        return out[..., -ndim - 1 :]

    def acceptance(self) -> dict[str, float]:
        """The share of each kind of proposal that was accepted since burn-in."""
        counts = np.sum([state.counts for state in self.states], axis=0)
        totals = {name: counts[self._kinds == kind].sum(0) for kind, name in enumerate(MOVES)}
        return {name: float(taken / tried) for name, (tried, taken) in totals.items() if tried}


def _moves(prior: GraphPrior, kinds: list[int]) -> Moves:
    fields, turning = _smooth_fields(prior), bool(prior.form.turns)
    groups = range(prior.groups.max() + 1 if turning else 0)
    whole = [(kind, field) for kind in (SHIFT, SWELL) for field in range(len(fields))]
    whole += [(ZOOM, EVERY_GROUP), (TURN, EVERY_GROUP)]
    whole += [(JOINT, group) for group in groups]
    whole += [(TURN, group) for group in groups if len(groups) > 1]
    return Moves(
        WILSON if WILSON in kinds else NODE if NODE in kinds else -1,
        np.array([move for move in whole if move[0] in kinds], np.int64).reshape(-1, 2),
        fields,
        prior.groups.astype(np.int64),
        turning,
        prior.template.ndim,
        *np.zeros((2, len(prior.nodes), 4)),
    )


def _smooth_fields(prior: GraphPrior) -> np.ndarray:
    """The graph's softest vibrations, which single nodes explore slowly. The first is constant."""
    count, (first, second) = len(prior.nodes), prior.edges.T
    springs = np.zeros((count, count))
    springs[first, second] = springs[second, first] = [e.stiffness for e in prior.template.edges]
    with serial_blas():
        softest = [0, min(SMOOTH_FIELDS, count) - 1]
        vectors = linalg.eigh(np.diag(springs.sum(1)) - springs, subset_by_index=softest)[1]
    return np.ascontiguousarray(vectors.T * np.sqrt(count))


def _no_evidence(count: int) -> NodeTable:
    zeros = np.zeros(count)
    return NodeTable(np.zeros((1,) * 5), zeros, np.zeros((count, 3)), 1, 0, 1, zeros, zeros)


def _standard(table: NodeTable) -> NodeTable:
    """The table in exactly the types that its fields declare, so that one signature serves all."""
    types = np.float32, np.int64, float, float, float, float, float, float
    fields = [np.require(field, kind, ["C", "W"]) for field, kind in zip(table, types, strict=True)]
    return NodeTable._make(field if field.ndim else field.item() for field in fields)
