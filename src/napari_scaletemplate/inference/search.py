"""The pose search that starts every method: where the object is, and roughly how it is bent."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from ..evidence.filters import FilterEvidence
from ..geometry.image import Image
from ..geometry.pose import Pose, fit_pose, turn_by
from ..geometry.pyramid import Pyramid
from ..priors.shape import ShapePrior
from ..storage import stored
from ..template.alignment import extent
from .placing import Placement, place
from .voting import Ballot, Candidate, quarter_turns

# By dimension. Zooms are logarithms and turns are radians.
ZOOM_STEP = {2: 0.16, 3: 0.26}
NEAR_ZOOM = {2: 0.3, 3: 0.1}
NEAR_TURN = {2: 0.22, 3: 0.45}
WIDE_ZOOMS = np.log([0.4, 2.5])
# Quarter turns of these reach every orientation to within 8 degrees in 2D, and about 25 in 3D.
WIDE_TURNS = {
    2: np.radians([[0], [15], [30], [45], [60], [75]]),
    3: np.radians([a for a in itertools.product((0, -30, 30), repeat=3) if a.count(0) != 1]),
}
# Zooms are skipped at which the image has more cells than this, or is narrower than this in radii.
LEAST_IMAGE = 0.7
MOST_CELLS = {2: 40_000, 3: 12_000}
# A pose must match this much better for each way in which it is unlike the examples'. Among so
# many poses some match by chance, and a symmetric object must not be flipped without cause.
TURN_GAIN, MIRROR_GAIN, PLACE_GAIN, ZOOM_GAIN = 1.12, 1.18, 1.2, 1.1
# Where that begins: for the difference of the rotations (41 degrees), in radii, and in log zoom.
ODD_TURN, ODD_PLACE, ODD_ZOOM = 1.0, 1.0, 0.5
# By whether all turns are tried: the least share of the most votes, and how many times the usual
# number of rivals are kept. A wide search meets more clutter.
HOPEFUL, BREADTH = {False: 0.85, True: 0.75}, {False: 1, True: 2}
MOST_SPECIMENS, MISSES = 200, 4


def place_in(image: Image, pose: Pose) -> np.ndarray:
    """Where a pose puts the object: from the image's centre, as a share of its extent."""
    return (pose.shift - image.centre) / extent(image)


@stored("pose-search")
@dataclass(frozen=True, eq=False)
class PoseSearch:
    """Finds poses, preferring those of the examples.

    `linears` are their poses less the shifts, `extents` their images' sizes, and `places` their
    shifts by `place_in`. An object declared `symmetric` looks the same in a mirror, so its
    reflections are not tried.
    """

    prior: ShapePrior
    filters: FilterEvidence
    linears: np.ndarray
    extents: np.ndarray
    symmetric: bool = False
    places: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))

    @property
    def ndim(self) -> int:
        return self.prior.mean.shape[1]

    def find(self, pyramid: Pyramid, good: float, fair: float) -> Placement:
        """The best placement.

        Every turn and both sides are tried unless a pose like the examples' matches as well as
        `good`, and every zoom unless one of those matches as well as `fair`.
        """
        found: list[Placement] = []
        most_votes, merit = 0.0, partial(self.merit, pyramid.image)
        for all_turns, candidates in self._rings(pyramid, peaks=4):
            most_votes = max([most_votes, *(c.votes for c in candidates[:1])])
            least = HOPEFUL[all_turns] * most_votes
            hopeful = [c.pose for c in candidates[:400] if c.votes >= least]
            for mirrored in (False, True):
                side = [pose for pose in hopeful if pose.mirrored == mirrored]
                found += [self.near(pyramid, side, BREADTH[all_turns])] if side else []
            found = found or [self.near(pyramid, [self._centred(pyramid)])]
            best = max(found, key=merit)
            if best.match >= (fair if all_turns else good):
                break
        if self._on_unseen_side(best):
            axes = np.linalg.eigh(self.prior.mean.T @ self.prior.mean)[1].T
            flips = [Pose(np.eye(self.ndim) - 2 * np.outer(a, a), 0 * a) for a in axes]
            best = max(best, self.near(pyramid, [best.pose @ f for f in flips]), key=merit)
        return best

    def near(self, pyramid: Pyramid, poses: Sequence[Pose], breadth: int = 1) -> Placement:
        """The best placement that can be reached from the first few distinct `poses`."""
        rivals = [Placement(pose, self.prior.mean) for pose in poses]
        return place(self.prior, self.filters, pyramid, rivals, breadth=breadth)

    def guided(self, pyramid: Pyramid, before: Placement, pins: np.ndarray) -> Placement:
        """Follow pins, which are world positions with NaN for free nodes."""
        pinned, wanted = np.isfinite(pins[:, 0]), before.pose.inverse()(pins)
        gaps = np.linalg.norm(wanted - before.points, axis=1)[pinned]
        if (gaps < self.filters.step * self.filters.reach).all():
            return replace(before, points=np.where(pinned[:, None], wanted, before.points))
        # Either the object is bent, or it lies elsewhere; three pins can also show a mirror image.
        sides = {before.pose.mirrored, before.pose.mirrored ^ (pinned.sum() > self.ndim)}
        rivals, pull = [before], (0.05 * self.filters.radius) ** 2
        for side in sides:
            pose = fit_pose(
                self.prior.mean, pins, mirrored=side, near=before.pose.linear, pull=pull
            )
            rivals.append(Placement(pose, self.prior.mean))
        guided = place(self.prior, self.filters, pyramid, rivals, pins)
        # Moving a point does not make the object any less present.
        return replace(guided, match=max(guided.match, before.match))

    def find_all(self, pyramid: Pyramid, least: float) -> list[Placement]:
        """Every placement that matches at least `least` and overlaps no better one."""
        candidates = [c for _, ring in self._rings(pyramid, peaks=32) for c in ring]
        candidates.sort(key=lambda candidate: -candidate.votes)
        centres = np.array([candidate.pose.shift for candidate in candidates])
        waiting, misses = np.ones(len(centres), bool), 0
        found: list[Placement] = []
        while waiting.any() and misses < MISSES and len(found) < MOST_SPECIMENS:
            lead = Placement(candidates[waiting.argmax()].pose, self.prior.mean)
            group = waiting & self._covers(lead, centres)
            placement = self.near(pyramid, [candidates[i].pose for i in np.flatnonzero(group)])
            waiting &= ~group
            if placement.match >= least:
                found.append(placement)
                waiting &= ~self._covers(placement, centres)
            misses = 0 if placement.match >= least else misses + 1
        kept: list[Placement] = []
        for placement in sorted(found, key=lambda placement: -placement.match):
            if not any(
                self._covers(a, b.pose.shift)
                for k in kept
                for a, b in ((k, placement), (placement, k))
            ):
                kept.append(placement)
        return kept

    def _covers(self, placement: Placement, world: np.ndarray) -> np.ndarray:
        """Whether world positions lie within the ellipse that a placement's nodes outline."""
        mean = self.prior.mean
        scatter = mean.T @ mean / len(mean) + (0.2 * self.filters.radius) ** 2 * np.eye(self.ndim)
        offsets = placement.pose.inverse()(world)
        return (offsets @ np.linalg.inv(scatter) * offsets).sum(-1) < self.ndim

    def _centred(self, pyramid: Pyramid) -> Pose:
        return Pose(self.linears[0], pyramid.image.centre)

    def _on_unseen_side(self, placement: Placement) -> bool:
        return placement.pose.mirrored not in (np.linalg.det(self.linears) < 0)

    def merit(self, image: Image, placement: Placement) -> float:
        """A placement's match, discounted for whatever is unusual about its pose."""
        pose = placement.pose
        turns = np.linalg.norm(self._rotations - pose.rotation, axis=(1, 2))
        shifts = extent(image) * np.linalg.norm(self.places - place_in(image, pose), axis=1)
        zooms = np.abs(np.concatenate(self._usual_zooms(image)) - np.log(pose.zoom))
        mirrored = self._on_unseen_side(placement)
        gains = [
            (MIRROR_GAIN, mirrored),
            (TURN_GAIN, not mirrored and turns.min() > ODD_TURN),
            (PLACE_GAIN, (shifts > ODD_PLACE * self.filters.radius * pose.zoom).all()),
            (ZOOM_GAIN, zooms.min() > ODD_ZOOM),
        ]
        return placement.match / math.prod(gain for gain, applies in gains if applies)

    def _usual_zooms(self, image: Image) -> tuple[np.ndarray, np.ndarray]:
        """In logarithms. An object may keep its size in the world, or its share of the picture."""
        absolute = np.log(np.linalg.norm(self.linears[:, 0], axis=1))
        return absolute, absolute + np.log(extent(image) / self.extents)

    def _rings(self, pyramid: Pyramid, peaks: int) -> Iterator[tuple[bool, list[Candidate]]]:
        """Candidates ever further from the examples' poses, and whether all turns are now tried."""
        absolute, relative = self._usual_zooms(pyramid.image)
        step, margin = ZOOM_STEP[self.ndim], NEAR_ZOOM[self.ndim]
        tried: list[float] = []

        def zooms(low: float, high: float) -> list[float]:
            cells = extent(pyramid.image) / self.filters.octaves[0].channels.cell
            least = np.log(cells) - np.log(MOST_CELLS[self.ndim]) / self.ndim
            most = np.log(extent(pyramid.image) / (LEAST_IMAGE * self.filters.radius))
            steps = (np.array([max(low, least), min(high, most)]) - np.median(relative)) / step
            ladder = np.median(relative) + step * np.arange(round(steps[0]), round(steps[1]) + 1)
            fresh = [float(zoom) for zoom in ladder if zoom not in tried]
            tried.extend(fresh)
            return fresh

        def count(
            ballot: Ballot, logs: Sequence[float], turns: Sequence[np.ndarray]
        ) -> list[Candidate]:
            return ballot.candidates(pyramid, [np.exp(z) * t for z in logs for t in turns], peaks)

        usual = zooms(relative.min() - margin, relative.max() + margin)
        upright = self._near_turns
        if len(upright) <= 2 * len(WIDE_TURNS[self.ndim]):
            yield False, count(self._near, usual, upright)
        turns = [turn_by(angles) for angles in WIDE_TURNS[self.ndim]]
        usual += zooms(absolute.min() - margin, absolute.max() + margin)
        yield True, count(self._wide, usual, turns)
        middles = np.median(absolute), np.median(relative)
        unusual = zooms(min(middles) + WIDE_ZOOMS[0], max(middles) + WIDE_ZOOMS[1])
        yield True, count(self._wide, unusual, turns)

    @cached_property
    def _rotations(self) -> np.ndarray:
        return self.linears / np.linalg.norm(self.linears[:, :1], axis=2, keepdims=True)

    @cached_property
    def _near_turns(self) -> list[np.ndarray]:
        """Rotations a step apart that cover the examples', and in 2D a step beyond."""
        step = NEAR_TURN[self.ndim]
        nudges = [turn_by([angle]) for angle in (0, step, -step)] if self.ndim == 2 else [np.eye(3)]
        central = np.linalg.norm(self._rotations - self._rotations.mean(0), axis=(1, 2)).argsort()
        turns: list[np.ndarray] = []
        for rotation, nudge in itertools.product(self._rotations[central], nudges):
            if all(np.linalg.norm(rotation @ nudge - other) > 1.2 * step for other in turns):
                turns.append(rotation @ nudge)
        return turns

    @cached_property
    def _near(self) -> Ballot:
        return Ballot(self.filters.octaves[0], self.prior.mean, quarter_turns(self.ndim)[:1])

    @cached_property
    def _wide(self) -> Ballot:
        turns = quarter_turns(self.ndim)
        turns = turns[np.linalg.det(turns) > 0] if self.symmetric else turns
        return Ballot(self.filters.octaves[0], self.prior.mean, turns)
