"""The parts of a model that turn an image into a posterior over its nodes."""

from dataclasses import dataclass

import numpy as np

from ..evidence.base import NodeEvidence, RegionEvidence
from ..geometry.pyramid import Pyramid
from ..geometry.view import View
from ..inference.placing import Placement
from ..inference.search import PoseSearch
from ..inference.target import Prior, Target, Walker, walker_for
from ..storage import stored


@dataclass(frozen=True, eq=False)
class Run:
    """A walker that has settled on one image, at the ``(K, ndim + 1)`` frame `nodes`.

    `visible` is the evidence's own, uncalibrated, belief that each can be seen.
    """

    placement: Placement
    target: Target
    walker: Walker
    nodes: np.ndarray
    visible: np.ndarray


@stored("locator")
@dataclass(frozen=True, eq=False)
class Locator:
    """The best estimate is found at full power, and the chain then runs at `temper` times that."""

    search: PoseSearch
    prior: Prior
    evidence: tuple[NodeEvidence | RegionEvidence, ...]
    scales: np.ndarray
    temper: float

    def target(self, pyramid: Pyramid, placement: Placement) -> Target:
        """Gather the evidence around a rough placement. No node is pinned or hidden yet."""
        view, start = View(pyramid, placement.pose), np.c_[placement.points, self.scales]
        tables = tuple(part.tabulate(view, start) for part in self._by_node)
        regions = tuple(p.bind(view) for p in self.evidence if isinstance(p, RegionEvidence))
        free = np.full(placement.points.shape, np.nan)
        return Target(view, self.prior, tables, regions, free, np.zeros(len(free), bool))

    def settle(self, placement: Placement, target: Target, rng: np.random.Generator) -> Run:
        start = np.c_[placement.points, self.scales]
        walker = walker_for(self.prior, target, start, rng)
        nodes = walker.settle()
        target.power *= self.temper
        seen = [
            part.visibility(table, nodes)
            for part, table in zip(self._by_node, target.tables, strict=True)
        ]
        visible = np.mean(seen, axis=0) if seen else np.ones(len(nodes))
        return Run(placement, target, walker, nodes, visible)

    @property
    def _by_node(self) -> list[NodeEvidence]:
        return [part for part in self.evidence if isinstance(part, NodeEvidence)]
