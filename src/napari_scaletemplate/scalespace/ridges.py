"""Medialness as a smooth function of position and scale, and the climb to its ridges.

Points here are ``(..., ndim + 1)``: array indices times the spacing, then the scale.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..compute import kernel
from ..geometry.metric import exp_map
from .window import Window

ORDERS = 7  # the curvature of medialness over scale is a sixth derivative of the image
# Such derivatives need finer cells and longer tails than the features do.
CELLS_PER_SIGMA, LEAST_SIGMA, REACH = 2.0, 0.9, 5.5
LONGEST_STEP, ARRIVED = 0.3, 5e-3  # scale-space distances
# Across a ridge, medialness must bend by this share of its height (an ideal bar's share is 2),
# and along it by no more than this share of that bending: a blob has no direction.
LEAST_BEND, MOST_BEND_ALONG = 0.4, 0.6
ROUNDING = 1e-5


@kernel
def _hermite_weights(
    centre: float, sigma: float, gain: float, length: int
) -> tuple[int, np.ndarray]:
    """The first cell, and the weights ``(cell, order)`` of Gaussian derivatives at `centre`."""
    low, high = math.ceil(centre - REACH * sigma), math.floor(centre + REACH * sigma)
    first, last = min(max(low, 0), length - 1), min(max(high, 0), length - 1)
    weights = np.zeros((last - first + 1, ORDERS))
    for cell in range(low, high + 1):
        u = (cell - centre) / sigma
        previous, hermite = 0.0, 1.0
        size = math.exp(-u * u / 2) / (sigma * math.sqrt(2 * math.pi))
        for order in range(ORDERS):
            weights[min(max(cell, first), last) - first, order] += hermite * size
            previous, hermite = hermite, u * hermite - order * previous
            size *= gain / sigma
    return first, weights


@kernel
def _contract(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum out the leading axis of flat `values`, and put the orders on a new last axis."""
    rest = len(values) // len(weights)
    out, total = np.empty(rest * ORDERS), np.empty(rest)
    for order in range(ORDERS):
        for index in range(rest):
            total[index] = 0.0
        for cell in range(len(weights)):
            weight, part = weights[cell, order], values[cell * rest :]
            for index in range(rest):
                total[index] += weight * part[index]
        for index in range(rest):
            out[index * ORDERS + order] = total[index]
    return out


class Survey(NamedTuple):
    """Medialness at some points, with its metric gradient and its covariant Hessian.

    `bends` are the Hessian's eigenvalues, ascending, and the rows of `frames` its eigenvectors.
    `derivatives` are the image's, scale-normalised and indexed by their order along each axis.
    """

    points: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray
    bends: np.ndarray
    frames: np.ndarray
    derivatives: np.ndarray

    def pick(self, which: np.ndarray | slice | list[int]) -> "Survey":
        return Survey(*(part[which] for part in self))

    def tensor(self, order: int) -> np.ndarray:
        """The image's derivatives of one order, with shape ``(point, *[ndim] * order)``."""
        return _tensor(self.derivatives, order)


def joined(surveys: list[Survey]) -> Survey:
    return Survey(*map(np.concatenate, zip(*surveys, strict=True)))


@cache
def _orders(ndim: int, order: int) -> tuple[np.ndarray, ...]:
    """How often each axis occurs in every index of a tensor."""
    indices = np.indices((ndim,) * order)
    return tuple((indices == axis).sum(0) for axis in range(ndim))


def _tensor(derivatives: np.ndarray, order: int) -> np.ndarray:
    index: tuple[slice | np.ndarray, ...] = (slice(None), *_orders(derivatives.ndim - 1, order))
    return derivatives[index]


def _laplacian(derivatives: np.ndarray) -> np.ndarray:
    """From the table ``(point, *orders)`` of a function's derivatives to its Laplacian's."""
    axes = range(derivatives.ndim - 1)
    shifts = ([slice(2, None) if a == axis else slice(-2) for a in axes] for axis in axes)
    return np.add.reduce([derivatives[:, *shift] for shift in shifts])


class Ridges:
    """The ridges of a given `dimension` (1 for curves, 2 for sheets) and `polarity` in a window.

    `scales` holds the least and the greatest scale, in the units of `spacing`.
    """

    def __init__(
        self,
        window: Window,
        spacing: np.ndarray,
        scales: tuple[float, float],
        polarity: int,
        dimension: int,
    ) -> None:
        self.window, self.spacing, self.scales = window, spacing, scales
        self.polarity, self.dimension = polarity, dimension
        self.across = len(spacing) + 1 - dimension

    def _derivatives(self, point: np.ndarray) -> np.ndarray:
        """Scale-normalised derivatives at one point, indexed by their order along each axis."""
        gains = (point[-1] / self.spacing).tolist()
        sigmas = [max(gain, LEAST_SIGMA) for gain in gains]
        cells, grids = self.window.octaves.serving(sigmas, CELLS_PER_SIGMA)
        firsts, weights = zip(
            *(
                _hermite_weights((x - g.first) / g.step, g.remaining(s), gain / g.step, g.length)
                for x, s, gain, g in zip(
                    point[:-1] / self.spacing, sigmas, gains, grids, strict=True
                )
            ),
            strict=True,
        )
        patch = cells[tuple(slice(a, a + len(w)) for a, w in zip(firsts, weights, strict=True))]
        # Without its offset, a flat patch has no derivatives however the weights are rounded.
        offset = cells[tuple(a + len(w) // 2 for a, w in zip(firsts, weights, strict=True))]
        values = np.subtract(patch, offset, dtype=float).ravel()
        for along in weights:
            values = _contract(values, along)
        values[0] += offset
        return values.reshape((ORDERS,) * len(grids))

    def survey(self, points: np.ndarray) -> Survey:
        """Derivatives over scale come from the heat equation, ``s dL/ds = s^2 Laplacian(L)``."""
        ndim = len(self.spacing)
        image = np.reshape([self._derivatives(point) for point in points], (-1, *[ORDERS] * ndim))
        once = -self.polarity * _laplacian(image)
        twice = _laplacian(once)
        thrice = _laplacian(twice)
        value, height, second, third = (_tensor(t, 0) for t in (image, once, twice, thrice))
        slope, rise = _tensor(once, 1), 2 * height + second
        hessians = np.empty((len(points), ndim + 1, ndim + 1))
        hessians[:, :-1, :-1] = _tensor(once, 2) - rise[:, None, None] * np.eye(ndim)
        hessians[:, -1, :-1] = hessians[:, :-1, -1] = 3 * slope + _tensor(twice, 1)
        hessians[:, -1, -1] = 4 * height + 6 * second + third
        bends, vectors = np.linalg.eigh(hessians)
        heights = np.where(height > ROUNDING * np.abs(value), height, 0)
        slopes = np.column_stack([slope, rise])
        return Survey(points, heights, slopes, bends, vectors.swapaxes(1, 2), image)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether points lie within the scales, and on a known pixel of the window."""
        pixels = np.rint(points[:, :-1] / self.spacing - self.window.origin).astype(int)
        inside = ((pixels >= 0) & (pixels < self.window.pixels.shape)).all(1)
        inside &= (self.scales[0] <= points[:, -1]) & (points[:, -1] <= self.scales[1])
        if self.window.missing is not None:
            inside[inside] = ~self.window.missing[tuple(pixels[inside].T)]
        return inside

    def climb(self, points: np.ndarray, steps: int) -> Survey:
        """Move points across the ridge to its crest; return those that get there in time."""
        arrivals = []
        for _ in range(steps):
            here = self.survey(points[self.contains(points)])
            here = here.pick(here.heights > 0)
            across = here.frames[:, : self.across]
            # Newton's step, made to point uphill even where medialness is not yet concave.
            bends = np.maximum(-here.bends[:, : self.across], LEAST_BEND * here.heights[:, None])
            moves = np.einsum("nkj,nj,nk,nki->ni", across, here.slopes, 1 / bends, across)
            lengths = np.linalg.norm(moves, axis=1)
            arrived = lengths < ARRIVED
            arrivals.append(here.pick(arrived & self._is_ridge(here)))
            if arrived.all():
                break
            moves *= (LONGEST_STEP / np.maximum(lengths, LONGEST_STEP))[:, None]
            points = exp_map(here.points, moves)[~arrived]
        return joined(arrivals)

    def _is_ridge(self, here: Survey) -> np.ndarray:
        across, along = -here.bends[:, self.across - 1], -here.bends[:, self.across]
        # An object cannot widen faster than it runs on.
        mostly_spatial = np.square(here.frames[:, self.across :, -1]).sum(1) < 0.5
        bent = (across > LEAST_BEND * here.heights) & (along < MOST_BEND_ALONG * across)
        return bent & mostly_spatial
