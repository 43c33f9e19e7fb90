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

    def settle(
        self,
        pyramid: Pyramid,
        placement: Placement,
        pins: np.ndarray,
        hidden: np.ndarray,
        rng: np.random.Generator,
        power: float = 1.0,
        stiffness: float = 1.0,
    ) -> Run:
        """Start from a rough placement. `pins` are world positions, NaN for free nodes."""
        view, start = View(pyramid, placement.pose), np.c_[placement.points, self.scales]
        by_node = [part for part in self.evidence if isinstance(part, NodeEvidence)]
        tables = tuple(part.tabulate(view, start) for part in by_node)
        regions = tuple(p.bind(view) for p in self.evidence if isinstance(p, RegionEvidence))
        target = Target(
            view,
            self.prior,
            tables,
            regions,
            view.pose.inverse()(pins),
            hidden.copy(),
            power,
            stiffness,
        )
        walker = walker_for(self.prior, target, start, rng)
        nodes = walker.settle()
        target.power *= self.temper
        seen = [part.visibility(table, nodes) for part, table in zip(by_node, tables, strict=True)]
        visible = np.mean(seen, axis=0) if seen else np.ones(len(nodes))
        return Run(placement, target, walker, nodes, visible)
