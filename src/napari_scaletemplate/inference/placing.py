"""Placing the nodes roughly from candidate poses, coarse to fine, and keeping the best fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..compute import in_threads
from ..evidence.base import node_scores
from ..evidence.filters import FilterEvidence
from ..geometry.pose import Pose, fit_pose
from ..geometry.pyramid import Pyramid
from ..geometry.view import View
from ..priors.shape import ShapePrior
from .propagation import propagate

# By dimension, for each round: the rivals kept, the octaves used, the tables' step and reach.
ROUNDS = {
    2: ((4, 2, 6.0, 15), (2, 3, 3.0, 14), (1, 4, 2.0, 10)),
    3: ((3, 2, 2.0, 4), (1, 3, 1.0, 5)),
}
# Here the shape prior has Student's tails: it loosens for an object unlike the examples.
FIRST_STIFFNESS, TAIL, MOST_FREEDOM = 0.3, 4.0, 40
# Rivals whose nodes lie closer than this, in radii, are the same; so much weaker, they have lost.
SAME_PLACE, LOST = 0.15, 0.7
# How firmly a pose keeps the turn that a few or collinear nodes leave open.
POSE_PULL = 0.3


@dataclass(frozen=True, eq=False)
class Placement:
    """A pose, and the nodes' frame positions under it.

    `match` is how well they fit, from 0 to about 1 for an example itself. `stiffness` is what
    the shape prior should be multiplied by, for an object bent this much.
    """

    pose: Pose
    points: np.ndarray
    match: float = 0.0
    stiffness: float = FIRST_STIFFNESS


def place(
    prior: ShapePrior,
    filters: FilterEvidence,
    pyramid: Pyramid,
    rivals: Sequence[Placement],
    pins: np.ndarray | None = None,
    breadth: int = 1,
) -> Placement:
    """Improve the leading rivals, dropping the worse after each round.

    `pins` are in the world. `breadth` multiplies the number of rivals, until one is left.
    """
    pins = np.full(prior.mean.shape, np.nan) if pins is None else pins
    for kept, octaves, step, reach in ROUNDS[prior.mean.shape[1]]:
        coarse = replace(filters, octaves=filters.octaves[:octaves], step=step, reach=reach)
        improve = partial(_improved, prior, coarse, pyramid, pins)
        rivals = in_threads(
            improve, _distinct(rivals, kept * breadth if kept > 1 else 1, filters.radius)
        )
        rivals.sort(key=lambda rival: -rival.match)
        rivals = [rivals[0], *(r for r in rivals[1:] if r.match > LOST * rivals[0].match)]
    return rivals[0]


def _distinct(rivals: Sequence[Placement], count: int, radius: float) -> list[Placement]:
    kept: list[Placement] = []
    places: list[np.ndarray] = []
    for rival in rivals:
        world, apart = rival.pose(rival.points), SAME_PLACE * radius * rival.pose.zoom
        if all(np.linalg.norm(world - other, axis=1).mean() > apart for other in places):
            kept.append(rival)
            places.append(world)
        if len(kept) == count:
            break
    return kept


def _improved(
    prior: ShapePrior, filters: FilterEvidence, pyramid: Pyramid, pins: np.ndarray, start: Placement
) -> Placement:
    view = View(pyramid, start.pose)
    table = filters.tabulate(view, start.points)
    points = propagate(prior, table, start.pose.inverse()(pins), stiffness=start.stiffness).mean
    response = (node_scores(table, np.c_[points, np.ones(len(points))]) * view.inside(points)).sum()
    change = fit_pose(prior.mean, points, pull=POSE_PULL * filters.radius**2 / len(points))
    points = change.inverse()(points)

    energy, freedom = prior.energy(points), TAIL + min(points.size, MOST_FREEDOM)
    score = float(response - freedom / 2 * np.log1p(2 * energy / TAIL))
    stiffness = min(0.7 * freedom / (TAIL + 2 * energy), 1.0)
    return Placement(start.pose @ change, points, score / filters.peak.sum(), stiffness)
