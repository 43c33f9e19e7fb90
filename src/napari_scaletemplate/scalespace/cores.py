"""Cores: the ridges of medialness, which give an object's middle and width with no segmentation."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import polar

from ..compute import Progress, unwatched
from ..geometry.polyline import circle
from .features import feature_plan
from .ridges import Ridges, Survey
from .separable import run
from .space import ScaleSpace
from .tracing import SHEET_STEP, STEP_CLIMB, Claims, trace_curve, trace_sheet
from .window import Window, gaussian_level

SEED_CLIMB = 16
MOST_SEEDS, SEED_BATCH = 20_000, 64
# Beside a lone edge runs a ridge on which the image's slope equals its medialness.
MOST_SEED_SLOPE = 0.7
LEAST_FOUND_POINTS = 5
LAZY_MARGIN = {2: 2048, 3: 160}  # pixels around a seed in a lazy image
SEED_SCALE_RATIO = math.sqrt(2)


@dataclass(frozen=True, eq=False)
class Core:
    """A curve or a sheet through the middle of an object.

    Attributes
    ----------
    points
        ``(n, ndim)`` array indices; in order along a curve, in no order on a sheet.
    scales
        ``(n,)`` in world units.
    radii
        ``(n,)`` half-widths in world units: about the scale for a bar or slab, and root two times
        it for a tube.
    strengths
        ``(n,)`` medialness, times the polarity.
    normals
        ``(n, ndim - dimension, ndim)``: steps in array indices that cross the core at right
        angles, each one world unit long.
    polarity
        1 for a bright object, -1 for a dark one.
    closed
        Whether a curve ends where it began.
    """

    points: np.ndarray
    scales: np.ndarray
    radii: np.ndarray
    strengths: np.ndarray
    normals: np.ndarray
    polarity: int
    closed: bool

    @property
    def dimension(self) -> int:
        """1 for a curve, 2 for a sheet."""
        return self.points.shape[1] - self.normals.shape[1]

    def boundary(self, spokes: int = 12) -> np.ndarray:
        """The boundary that the core implies, in array indices.

        Its shape is ``(n, 2, ndim)`` for the two sides of a bar or slab, and ``(n, spokes, 3)``
        for the rings of a tube.
        """
        crossings = self.normals.shape[1]
        mixes = circle(2 if crossings == 1 else spokes)[:, :crossings]
        return self.points[:, None] + self.radii[:, None, None] * (mixes @ self.normals)


def _normals(ridge: Survey, dimension: int) -> np.ndarray:
    """Orthonormal directions across the core, which turn as little as they can along a curve."""
    normals = np.linalg.svd(ridge.frames[:, -dimension:, :-1])[2][:, dimension:]
    if dimension == 1:
        for previous, current in itertools.pairwise(normals):
            current[:] = polar(previous @ current.T)[0] @ current
    return normals


def _radii(ridge: Survey, normals: np.ndarray) -> np.ndarray:
    """Half-widths, from the ratio of the fourth to the second derivative across the core.

    That ratio gives the width of a uniform bar or tube at any scale. The scale itself would
    overstate it by a seventh near an end, where medialness also sees along the object.
    """
    crossings, across = normals.shape[1], normals.swapaxes(1, 2) @ normals
    second = np.einsum("nab,nab->n", ridge.tensor(2), across)
    fourth = np.einsum("nabcd,nab,ncd->n", ridge.tensor(4), across, across)
    squared = np.clip(crossings + 2 + fourth / second, crossings / 2, crossings * 2)
    return ridge.points[:, -1] * np.sqrt(squared)


def _grow(ridges: Ridges, seed: Survey, claims: Claims, progress: Progress) -> Core:
    if ridges.dimension == 1:
        ridge, closed = trace_curve(ridges, seed, claims)
    else:
        ridge, closed = trace_sheet(ridges, seed, progress), False
    claims.add(ridge.points)
    points, scales = ridge.points[:, :-1] / ridges.spacing, ridge.points[:, -1]
    normals = _normals(ridge, ridges.dimension)
    radii = _radii(ridge, normals)
    return Core(
        points, scales, radii, ridge.heights, normals / ridges.spacing, ridges.polarity, closed
    )


def _ridges(space: ScaleSpace, window: Window, polarity: int, dimension: int) -> Ridges:
    scales = space.sigmas.min(), space.sigmas.max()
    if scales[0] == scales[1]:
        raise ValueError("a core moves through scale, so it needs a range of scales")
    if polarity not in (1, -1):
        raise ValueError(f"polarity must be 1 (bright) or -1 (dark), not {polarity}")
    if dimension not in range(1, space.image.ndim):
        raise ValueError(f"a {space.image.ndim}D image has no cores of dimension {dimension}")
    return Ridges(window, space.image.spacing, scales, polarity, dimension)


def _seed_scales(space: ScaleSpace) -> np.ndarray:
    """The middles of equal steps in log scale that cover those of `space`."""
    least, most = space.sigmas.min(), space.sigmas.max()
    count = math.ceil(math.log(most / least, SEED_SCALE_RATIO))
    return np.geomspace(least, most, 2 * count + 1)[1::2]


def trace_core(
    space: ScaleSpace,
    seed: ArrayLike,
    scale: float | None = None,
    polarity: int | None = None,
    dimension: int | None = None,
    progress: Progress = unwatched,
) -> Core:
    """Trace the core that passes near a point.

    Parameters
    ----------
    space
        The core stays between the least and the greatest of its sigmas.
    seed
        A point inside the object, in array indices.
    scale
        Where to start climbing. By default, the scales are tried from the strongest response down.
    polarity
        1 for a bright object, -1 for a dark one; by default either.
    dimension
        1 for a curve, 2 for a sheet in a volume; by default either.
    progress
        Called now and then while a sheet grows. It may raise to cancel.
    """
    ndim = space.image.ndim
    window = space.source.window(space.source.pixel_at(seed), [LAZY_MARGIN[ndim]] * ndim)
    signs = (1, -1) if polarity is None else (polarity,)
    dimensions = range(1, ndim) if dimension is None else (dimension,)
    kinds = [_ridges(space, window, *kind) for kind in itertools.product(signs, dimensions)]
    if scale is not None and not space.sigmas.min() <= scale <= space.sigmas.max():
        raise ValueError(f"the scale {scale:g} is outside those of the scale space")
    position = np.asarray(seed, float) * space.image.spacing
    starts = np.array([[*position, s] for s in (_seed_scales(space) if scale is None else [scale])])
    tries = [
        (height, ridges, start)
        for ridges in kinds
        for height, start in zip(ridges.survey(starts).heights, starts, strict=True)
    ]
    for _, ridges, start in sorted(tries, key=lambda attempt: -attempt[0]):
        crest = ridges.climb(start[None], SEED_CLIMB)
        if (
            np.linalg.norm(crest.points[:, :-1] - position, axis=1) < 2 * crest.points[:, -1]
        ).any():
            return _grow(ridges, crest, Claims(), progress)
    raise ValueError(
        f"no core of {space.image.name} passes near {np.round(np.asarray(seed), 1).tolist()} "
        f"at scales from {space.sigmas.min():g} to {space.sigmas.max():g}"
    )


def _seeds(ridges: Ridges, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points where medialness peaks over scale and across the object, and their medialness."""
    window, ndim = ridges.window, len(ridges.spacing)
    plan, points, heights = feature_plan("medialness", ndim), [], []
    for scale in scales:
        sigmas = scale / ridges.spacing
        steps = np.maximum(0.7 * sigmas, 1).astype(int)
        grid = [range(0, n, step) for n, step in zip(window.pixels.shape, steps, strict=True)]
        stack = np.empty((3, *map(len, grid)), np.float32)
        nearby = np.outer(SEED_SCALE_RATIO ** np.arange(-1, 2), sigmas).tolist()
        run([gaussian_level(plan, window, nearby[i], grid, stack[i]) for i in range(3)])
        stack *= ridges.polarity
        level, crests = stack[1], np.zeros(stack[1].shape, np.uint8)
        for axis in range(ndim):
            along, count = np.moveaxis(level, axis, 0), np.moveaxis(crests, axis, 0)
            count[1:-1] += (along[1:-1] > along[:-2]) & (along[1:-1] >= along[2:])
        peaks = (crests >= ndim - ridges.dimension) & (level == stack.max(0)) & (level > 0)
        positions = np.argwhere(peaks) * steps * ridges.spacing
        points.append(np.column_stack([positions, np.full(len(positions), scale)]))
        heights.append(level[peaks])
    return np.concatenate(points), np.concatenate(heights)


def find_cores(
    space: ScaleSpace,
    polarity: int = 1,
    dimension: int = 1,
    threshold: float = 0.25,
    most: int = 100,
    progress: Progress = unwatched,
) -> list[Core]:
    """Find the cores of an image, the strongest first. A lazy image is read into memory.

    Parameters
    ----------
    space
        Cores stay between the least and the greatest of its sigmas.
    polarity
        1 for bright objects, -1 for dark ones.
    dimension
        1 for curves, 2 for sheets in a volume.
    threshold
        A core must reach this share of the greatest medialness.
    most
        The search stops at this many cores.
    progress
        Called with the seeds tried and their total. It may raise to cancel.
    """
    ridges = _ridges(space, space.source.whole()[0], polarity, dimension)
    seeds, heights = _seeds(ridges, _seed_scales(space))
    order = np.argsort(-heights, kind="stable")[:MOST_SEEDS]
    seeds = seeds[order[heights[order] >= threshold * heights.max(initial=0)]]
    cores: list[Core] = []
    claims = Claims()
    for done in range(0, len(seeds), SEED_BATCH):
        batch = seeds[done : done + SEED_BATCH]
        crests = ridges.climb(batch[~claims.within(1.0, batch)], STEP_CLIMB)
        slopes = np.linalg.norm(crests.tensor(1), axis=1)
        crests = crests.pick(slopes < MOST_SEED_SLOPE * crests.heights)
        progress(done, len(seeds))
        for index in np.argsort(-crests.heights, kind="stable"):
            crest = crests.pick([index])
            if len(cores) < most and not claims.within(SHEET_STEP, crest.points)[0]:
                core = _grow(ridges, crest, claims, lambda *_, n=done: progress(n, len(seeds)))
                if len(core.points) >= LEAST_FOUND_POINTS:
                    cores.append(core)
        if len(cores) >= most:
            break
    return sorted(cores, key=lambda core: -core.strengths.max())
