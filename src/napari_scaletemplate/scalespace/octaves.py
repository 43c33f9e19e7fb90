"""Gaussian blurs of any width at nearly constant cost, from a pyramid of octaves.

Octave ``k`` of an axis has cells of ``2**k`` pixels, and is blurred by one cell; octave zero is the
image. A scale is computed from the coarsest octave that does not alias it, by one filter that
finishes the blur, differentiates and returns to the pixel grid. So no scale depends on another.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .bands import GAUSSIAN_REACH, Band, gaussian_band
from .separable import Filtering, run

# With a whole cell of blur both before and after sampling, aliasing is below one part in 10,000.
LEAST_CELLS_PER_SIGMA = math.sqrt(2)


class Grid(NamedTuple):
    """The cells of an octave along one axis, in pixels of the whole image."""

    first: int
    step: int
    length: int
    blur: int

    def remaining(self, sigma: float) -> float:
        """The blur, in cells, that brings these cells to `sigma` pixels."""
        return math.sqrt(sigma**2 - self.blur**2) / self.step


@lru_cache(maxsize=128)
def gaussian_bands(
    grids: tuple[Grid, ...],
    region: tuple[range, ...],
    sigmas: tuple[float, ...],
    order: int = 0,
    negated: bool = False,
) -> tuple[Band, ...]:
    """The filters from an octave to scale-normalised derivatives at the pixels of `region`."""
    bands = []
    for axis, (grid, span, sigma) in enumerate(zip(grids, region, sigmas, strict=True)):
        positions = (np.asarray(span) - grid.first) / grid.step
        gains = (sigma / grid.step) ** np.arange(order + 1) * (-1 if negated and axis == 0 else 1)
        last = axis == len(grids) - 1
        bands.append(gaussian_band(grid.length, positions, grid.remaining(sigma), gains, last))
    return tuple(bands)


class Octave(NamedTuple):
    cells: np.ndarray
    grids: tuple[Grid, ...]


class Octaves:
    """The pyramid of some finite float32 `pixels`, built as far as it is asked for.

    `origin` is where they start in the whole image. Cells are laid out from the whole image's
    corner, so a part of an image gives the same numbers as the whole.
    """

    def __init__(self, pixels: np.ndarray, origin: Sequence[int]) -> None:
        grids = tuple(Grid(a, 1, n, 0) for a, n in zip(origin, pixels.shape, strict=True))
        self._image = Octave(pixels, grids)
        self._built = {(0,) * pixels.ndim: self._image}

    def serving(self, sigmas: Sequence[float], cells: float = LEAST_CELLS_PER_SIGMA) -> Octave:
        """The coarsest octave in which each axis's sigma, in pixels, spans so many `cells`."""
        return self._octave(tuple(int(math.log2(max(sigma / cells, 1))) for sigma in sigmas))

    def _octave(self, numbers: tuple[int, ...]) -> Octave:
        if numbers not in self._built:
            finer = self._octave(tuple(max(number - 1, 0) for number in numbers))
            grids = tuple(map(_coarsened, self._image.grids, numbers))
            region = tuple(range(g.first, g.first + g.step * g.length, g.step) for g in grids)
            cells = np.empty([grid.length for grid in grids], np.float32)
            bands = gaussian_bands(finer.grids, region, tuple(grid.blur for grid in grids))
            run([Filtering(finer.cells, bands, cells)])
            self._built[numbers] = Octave(cells, grids)
        return self._built[numbers]


def _coarsened(pixels: Grid, number: int) -> Grid:
    """Cells reach past the border as far as their blur, beyond which replicating them is exact."""
    if number == 0:
        return pixels
    step, margin = 2**number, int(GAUSSIAN_REACH)
    first = pixels.first // step - margin
    last = math.ceil((pixels.first + pixels.length - 1) / step) + margin
    return Grid(first * step, step, last - first + 1, step)
