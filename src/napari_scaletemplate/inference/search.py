"""The pose search that starts every method: where the object is, and roughly where its nodes are."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compute import in_threads
from ..evidence.base import node_scores
from ..evidence.filters import FilterEvidence
from ..geometry.pose import Pose, fit_pose, turn_by
from ..geometry.pyramid import Pyramid
from ..geometry.view import View
from ..priors.shape import ShapePrior
from ..storage import stored
from ..template.alignment import extent
from .propagation import propagate
from .voting import Ballot, Candidate, quarter_turns

ZOOM_STEP = 0.15
NEAR_ZOOMS = {2: 2, 3: 1}  # steps to each side of the examples'
WIDE_ZOOMS = (0.4, 2.5)
NEAR_TURN = {2: 0.2, 3: 0.3}
MOST_CELLS = 60_000
# Each round of placing: the octaves that it uses, and its tables' step and reach.
ROUNDS = {
    2: ((2, 4.0, 14), (3, 2.0, 18), (3, 2.0, 12)),
    3: ((1, 2.0, 4), (2, 1.0, 5)),
}
KEPT = (4, 2, 1)
POSE_PULL = 0.3
FAR_COST = 0.03


class Placement(NamedTuple):
    """A pose, the nodes' frame positions under it, and how well they fit, from 0 to about 1."""

    pose: Pose
    points: np.ndarray
    match: float


@stored("pose-search")
@dataclass(frozen=True, eq=False)
class PoseSearch:
    """`linears` are the examples' poses less their shifts, and `extents` their images' sizes."""

    prior: ShapePrior
    filters: FilterEvidence
    linears: np.ndarray
    extents: np.ndarray

    @property
    def ndim(self) -> int:
        return self.prior.mean.shape[1]

    def find(self, pyramid: Pyramid, pins: np.ndarray, good: float) -> Placement:
        """The best placement. The search widens until one matches at least as well as `good`.

        `pins` are ``(K, ndim)`` world positions, NaN for free nodes.
        """
        best = None
        for cost, candidates in self._rings(pyramid, 2):
            found = self.best_of(pyramid, candidates, pins)
            if best is None or found.match - cost > best.match:
                best = found
            if best.match >= good:
                break
        assert best is not None
        return best

    def near(self, pyramid: Pyramid, pose: Pose, pins: np.ndarray) -> Placement:
        """The best placement that can be reached from `pose`."""
        return self.best_of(pyramid, [Candidate(0.0, pose)], pins)

    def guided(self, pyramid: Pyramid, before: Placement, pins: np.ndarray) -> Placement:
        """Follow pins that were set after a placement was found."""
        if np.isnan(pins).all():
            return before
        return self.near(pyramid, before.pose, pins)

    def find_all(self, pyramid: Pyramid, good: float) -> list[Placement]:
        return [self.find(pyramid, np.full(self.prior.mean.shape, np.nan), good)]

    def _rings(self, pyramid: Pyramid, peaks: int) -> Iterator[tuple[float, list[Candidate]]]:
        """Candidates ever further from the examples' poses, with the match that they must gain."""
        zooms = np.linalg.norm(self.linears[:, 0], axis=1)
        turns = self._near_turns(self.linears / zooms[:, None, None])
        relative = np.log(zooms / self.extents * extent(pyramid.image))
        margin = NEAR_ZOOMS[self.ndim] * ZOOM_STEP
        near = self._zooms(pyramid, relative.min() - margin, relative.max() + margin)
        yield 0.0, self._near.candidates(pyramid, [z * t for z in near for t in turns], peaks)

        usual = np.median(relative), np.median(np.log(zooms))
        low, high = np.log(WIDE_ZOOMS)
        wide = self._zooms(pyramid, min(usual) + low, max(usual) + high)
        steps = np.radians([-30, -15, 0, 15, 30, 45] if self.ndim == 2 else [-30, 0, 30])
        turns = [turn_by(a) for a in itertools.product(steps, repeat=2 * self.ndim - 3)]
        yield FAR_COST, self._wide.candidates(pyramid, [z * t for z in wide for t in turns], peaks)

    def _near_turns(self, rotations: np.ndarray) -> list[np.ndarray]:
        step, axes = NEAR_TURN[self.ndim], np.eye(2 * self.ndim - 3)
        nudges = [turn_by(step * angles) for angles in (0 * axes[0], *axes, *-axes)]
        turns: list[np.ndarray] = []
        for nudge, rotation in itertools.product(nudges, [np.eye(self.ndim), *rotations]):
            turn = rotation @ nudge
            if all(np.linalg.norm(turn - other) > 1.2 * step for other in turns):
                turns.append(turn)
        return turns

    def _zooms(self, pyramid: Pyramid, low: float, high: float) -> np.ndarray:
        """Zooms between two logarithms, leaving out those at which the image is too vast."""
        least = (
            np.log(extent(pyramid.image) / self.filters.octaves[0].cell)
            - np.log(MOST_CELLS) / self.ndim
        )
        low = min(max(low, least), high)
        count = round((high - low) / ZOOM_STEP)
        return np.exp((low + high) / 2 + ZOOM_STEP * (np.arange(count + 1) - count / 2))

    @cached_property
    def _near(self) -> Ballot:
        return Ballot(self.filters.octaves[0], self.prior.mean, quarter_turns(self.ndim)[:1])

    @cached_property
    def _wide(self) -> Ballot:
        return Ballot(self.filters.octaves[0], self.prior.mean, quarter_turns(self.ndim))

    def best_of(
        self, pyramid: Pyramid, candidates: Sequence[Candidate], pins: np.ndarray
    ) -> Placement:
        """Place the nodes under the leading candidates, dropping the worse after each round."""
        rivals = [Placement(c.pose, self.prior.mean, c.votes) for c in candidates[:200]]
        for kept, (octaves, step, reach) in zip(KEPT, ROUNDS[self.ndim], strict=False):
            filters = replace(
                self.filters, octaves=self.filters.octaves[:octaves], step=step, reach=reach
            )
            rivals = in_threads(
                lambda rival, filters=filters: self._improved(pyramid, rival, filters, pins),
                self._distinct(rivals, kept),
            )
            rivals.sort(key=lambda rival: -rival.match)
        return rivals[0]

    def _distinct(self, rivals: Sequence[Placement], count: int) -> list[Placement]:
        kept: list[Placement] = []
        places: list[np.ndarray] = []
        for rival in rivals:
            place, apart = rival.pose(rival.points), 0.15 * self.filters.radius * rival.pose.zoom
            if all(np.linalg.norm(place - other, axis=1).mean() > apart for other in places):
                kept.append(rival)
                places.append(place)
            if len(kept) == count:
                break
        return kept

    def _improved(
        self, pyramid: Pyramid, start: Placement, filters: FilterEvidence, pins: np.ndarray
    ) -> Placement:
        table = filters.tabulate(View(pyramid, start.pose), start.points)
        points = propagate(self.prior, table, start.pose.inverse()(pins)).mean
        scores = node_scores(table, np.c_[points, np.ones(len(points))])
        change = fit_pose(self.prior.mean, points, pull=POSE_PULL * filters.radius**2 / len(points))
        points = change.inverse()(points)
        peak = filters.power * sum(octave.peak.sum() for octave in filters.octaves)
        match = (scores.sum() - self.prior.energy(points)) / max(peak, 1e-3)
        return Placement(start.pose @ change, points, float(match))
