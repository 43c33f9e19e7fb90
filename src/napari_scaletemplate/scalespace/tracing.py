"""Follow a ridge of medialness from a point on its crest."""

import math

import numpy as np
from scipy.spatial import KDTree

from ..compute import Progress
from ..geometry.metric import exp_map
from ..geometry.polyline import circle
from .ridges import Ridges, Survey, joined

CURVE_STEP, SHEET_STEP = 0.25, 0.7  # scale-space distances
STRIDES = 1, 3, 5  # in steps: the longer ones cross a blemish or a junction
STEP_CLIMB = 6
END_STEPS = 8
FADED = 0.3  # of the seed's medialness
MOST_POINTS = 20_000


class Claims:
    """Points that are already on a core."""

    def __init__(self) -> None:
        self._points: list[np.ndarray] = []
        self._tree: KDTree | None = None

    def add(self, points: np.ndarray) -> None:
        self._points.append(points)
        self._tree = KDTree(np.concatenate(self._points))

    def within(self, reach: float, points: np.ndarray) -> np.ndarray:
        """A ball of the scale-space metric is a Euclidean ball about a higher centre."""
        if self._tree is None:
            return np.zeros(len(points), bool)
        centres = np.column_stack([points[:, :-1], points[:, -1] * math.cosh(reach)])
        return self._tree.query(centres)[0] < points[:, -1] * math.sinh(reach)


def _step(ridges: Ridges, here: Survey, heading: np.ndarray, least: float) -> Survey | None:
    """The next point ahead, if the ridge goes on there, above `least` and without a kink."""
    for stride in STRIDES:
        ahead = ridges.climb(exp_map(here.points, stride * CURVE_STEP * heading), STEP_CLIMB)
        if (ahead.heights > least).any():
            move = (ahead.points - here.points)[0]
            turns = abs(ahead.frames[0, -1] @ heading), move @ heading / np.linalg.norm(move)
            if min(turns) > math.sqrt(0.5):
                return ahead
    return None


def _walk(ridges: Ridges, seed: Survey, sign: int, claims: Claims) -> tuple[list[Survey], bool]:
    """Follow a curve one way, starting with `seed`, and say whether it came back there."""
    path, heading = [seed], sign * seed.frames[0, -1]
    visited = np.empty((MOST_POINTS // 2, len(heading)))
    for count in range(1, len(visited)):
        visited[count - 1] = path[-1].points
        here = _step(ridges, path[-1], heading, FADED * seed.heights[0])
        if here is None:
            return _without_cap(path), False
        gaps = np.linalg.norm(visited[: count - 1] - here.points, axis=1) / here.points[0, -1]
        if (gaps < 0.75 * CURVE_STEP).any():
            return path, bool(gaps.argmin() < max(STRIDES))
        if claims.within(CURVE_STEP, here.points)[0]:
            break
        heading = here.frames[0, -1] * np.sign(here.frames[0, -1] @ heading)
        path.append(here)
    return path, False


def _without_cap(path: list[Survey]) -> list[Survey]:
    """Medialness peaks at the middle of an object's end, but its ridge runs on towards the rim."""
    tail = np.array([here.heights[0] for here in path[-END_STEPS:]])
    # An object that runs out of the image has no peak, and rounding must not make one.
    peak = np.flatnonzero(tail >= (1 - 1e-4) * tail.max())[-1]
    return path[: len(path) - len(tail) + 1 + peak]


def trace_curve(ridges: Ridges, seed: Survey, claims: Claims) -> tuple[Survey, bool]:
    """The curve through `seed`, up to any claimed point, and whether it is closed."""
    ahead, closed = _walk(ridges, seed, 1, claims)
    behind = [] if closed else _walk(ridges, seed, -1, claims)[0][:0:-1]
    return joined([*behind, *ahead]), closed


def trace_sheet(ridges: Ridges, seed: Survey, progress: Progress) -> Survey:
    """Spread from `seed` in waves, keeping the points about a step apart."""
    waves, taken = [seed], Claims()
    steps = SHEET_STEP * circle(6)
    while len(waves[-1].points) and sum(len(wave.points) for wave in waves) < MOST_POINTS:
        progress(0, 0)
        front = waves[-1]
        taken.add(front.points)
        tries = exp_map(front.points[:, None], steps @ front.frames[:, -2:]).reshape(-1, 4)
        tries = tries[~taken.within(0.7 * SHEET_STEP, tries)]
        wave = ridges.climb(tries[_spread_out(tries, 0.7 * SHEET_STEP)], STEP_CLIMB)
        fresh = ~taken.within(0.5 * SHEET_STEP, wave.points)
        waves.append(wave.pick(fresh & (wave.heights > FADED * seed.heights)))
    return joined(waves)


def _spread_out(points: np.ndarray, gap: float) -> np.ndarray:
    """Which points to keep, so that none is within `gap` scales of an earlier one."""
    keep = np.ones(len(points), bool)
    for index, near in enumerate(KDTree(points).query_ball_point(points, gap * points[:, -1])):
        if keep[index]:
            keep[[other for other in near if other > index]] = False
    return keep
