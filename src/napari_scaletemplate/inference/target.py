"""The one posterior, on one image, and what it takes to sample it."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Protocol

import numpy as np

from ..evidence.base import NodeTable, RegionScores, node_scores
from ..geometry.view import View


class Prior(Protocol):
    def energy(self, nodes: np.ndarray) -> float:
        """Minus the log density of ``(K, ndim + 1)`` frame positions and scales."""


@dataclass(eq=False)
class Target:
    """``prior ** stiffness * evidence ** power`` over nodes in the frame of `view`.

    The chain may change `power`, `stiffness`, `pins` and `hidden` between a walker's calls.
    A row of `pins`, ``(K, ndim)``, is NaN unless that node is held there. A `hidden` node has
    no node evidence and follows the prior.
    """

    view: View
    prior: Prior
    tables: tuple[NodeTable, ...]
    regions: tuple[RegionScores, ...]
    pins: np.ndarray
    hidden: np.ndarray
    power: float = 1.0
    stiffness: float = 1.0

    @property
    def settings(self) -> bytes:
        """Equal for as long as the chain has changed nothing."""
        return np.r_[self.power, self.stiffness, self.pins.ravel(), self.hidden].tobytes()

    @property
    def pinned(self) -> np.ndarray:
        return np.isfinite(self.pins[:, 0])

    def region_evidence(self, nodes: np.ndarray) -> float:
        return sum(float(scores(nodes).sum()) for scores in self.regions)

    def log_evidence(self, nodes: np.ndarray) -> float:
        seen = sum(node_scores(table, nodes)[~self.hidden].sum() for table in self.tables)
        return float(seen) + self.region_evidence(nodes)

    def log_density(self, nodes: np.ndarray) -> float:
        return self.power * self.log_evidence(nodes) - self.stiffness * self.prior.energy(nodes)


class Walker(Protocol):
    """The moves that suit one kind of prior, and their state."""

    # Independent chains. Draws take turns: draw i comes from chain ``i % chains``.
    chains: int

    def settle(self) -> np.ndarray:
        """Search, burn in and tune. Returns the best ``(K, ndim + 1)`` nodes so far."""

    def advance(self, draws: int) -> np.ndarray:
        """The next ``(draws, K, ndim + 1)`` states; `draws` is a multiple of `chains`."""

    def acceptance(self) -> dict[str, float]:
        """The share of proposals accepted since settling, by kind of move."""


@singledispatch
def walker_for(prior: Prior, target: Target, start: np.ndarray, rng: np.random.Generator) -> Walker:
    """Start a walker at `start`. Each module of moves registers the priors that it serves."""
    raise TypeError(f"there are no moves for a {type(prior).__name__}")


def has_moves(prior: Prior) -> bool:
    return walker_for.dispatch(type(prior)) is not walker_for.dispatch(object)


def with_scales(points: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """``(..., K, ndim)`` positions and ``(K,)`` scales as nodes, for priors that move no scale."""
    return np.concatenate([points, np.broadcast_to(scales[:, None], (*points.shape[:-1], 1))], -1)
