"""Scale-space levels of pixels that are in memory: a whole image, or a window on one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compute import in_threads, kernel
from ..geometry.raster import nearest_known
from .bands import parabola_band
from .features import Plan
from .octaves import Octaves, gaussian_bands
from .separable import Filtering, run
from .tiles import MAXIMUM

Region = Sequence[range]


class Window:
    """Pixels as finite float32, with their channels averaged.

    Parameters
    ----------
    channels
        ``(*shape, channel)``, of any real dtype.
    origin
        The index of the first pixel in the whole image. Regions are in those indices too.
    """

    def __init__(self, channels: np.ndarray, origin: Sequence[int]) -> None:
        self.origin = origin
        self.pixels = grey(channels)
        self.missing: np.ndarray | None = None
        if channels.dtype.kind == "f" and not np.isfinite(self.pixels).all():
            self.missing = ~np.isfinite(self.pixels)

    @cached_property
    def octaves(self) -> Octaves:
        """Holes are treated as borders are: each missing pixel copies the nearest known one."""
        if self.missing is None:
            return Octaves(self.pixels, self.origin)
        known = np.where(self.missing, 0, self.pixels)
        return Octaves(known[nearest_known(self.missing)], self.origin)

    def local(self, region: Region) -> list[range]:
        """A region in the indices of `pixels`."""
        return [range(r.start - a, r.stop - a) for r, a in zip(region, self.origin, strict=True)]


def grey(channels: np.ndarray) -> np.ndarray:
    """The mean over the last axis, as contiguous float32."""
    first, *others = np.moveaxis(channels, -1, 0)
    if not others:
        return np.require(first, np.float32, ["C", "W", "A", "E"])
    total = np.array(first, np.float32, order="C")
    for channel in others:
        total += channel
    total /= channels.shape[-1]
    return total


def slices(region: Region) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop) for span in region)


class Operator(NamedTuple):
    """A way to compute one level.

    `filtering` takes a window, a sigma in pixels for each axis, a region and the array to fill.
    A level depends on the pixels within `reach` sigmas, or `reach_with_holes` if some are missing.
    """

    filtering: Callable[[Window, Sequence[float], Region, np.ndarray], Filtering]
    reach: float
    reach_with_holes: float

    def margins(self, sigmas: np.ndarray, holes: bool = False) -> list[int]:
        """The pixels needed around a region along each axis, for `sigmas` ``(level, axis)``."""
        reach = self.reach_with_holes if holes else self.reach
        return [int(reach * sigma) + 3 for sigma in sigmas.max(0)]


def gaussian_level(
    plan: Plan, window: Window, sigmas: Sequence[float], region: Region, out: np.ndarray
) -> Filtering:
    octave = window.octaves.serving(sigmas)
    bands = gaussian_bands(octave.grids, tuple(region), tuple(sigmas), plan.order, plan.negated)
    return Filtering(octave.cells, bands, out, plan.terms, plan.formula)


def morphological_level(
    mode: int,
    contrast: float,
    reach: float,
    window: Window,
    sigmas: Sequence[float],
    region: Region,
    out: np.ndarray,
) -> Filtering:
    sign, pixels = -1 if mode == MAXIMUM else 1, window.pixels
    if window.missing is not None:
        pixels = np.where(window.missing, sign * np.inf, pixels)
    bands = [
        parabola_band(
            length,
            span,
            sign * contrast / sigma**2,
            min(int(reach * sigma), length),
            mode,
            axis == pixels.ndim - 1,
        )
        for axis, (length, span, sigma) in enumerate(
            zip(pixels.shape, window.local(region), sigmas, strict=True)
        )
    ]
    return Filtering(pixels, bands, out, mode=mode)


def levels(operator: Operator, sigmas: np.ndarray, window: Window, region: Region) -> np.ndarray:
    """The stack ``(level, *region)`` for `sigmas` ``(level, axis)``, which are in pixels."""
    stack = np.empty((len(sigmas), *map(len, region)), np.float32)
    pairs = zip(sigmas.tolist(), stack, strict=True)
    run([operator.filtering(window, sigma, region, out) for sigma, out in pairs])
    if window.missing is not None:
        np.copyto(stack, np.nan, where=window.missing[slices(window.local(region))])
    return stack


@kernel
def _keep_stronger(
    level: np.ndarray, scale: float, polarity: int, best: np.ndarray, scales: np.ndarray
) -> None:
    for index in range(len(level)):
        new, old = level[index], best[index]
        stronger = abs(new) > abs(old) if polarity == 0 else polarity * (new - old) > 0
        best[index] = new if stronger else old
        scales[index] = scale if stronger else scales[index]


def strongest_level(
    operator: Operator,
    scales: np.ndarray,
    polarity: int,
    sigmas: np.ndarray,
    window: Window,
    region: Region,
) -> np.ndarray:
    """The strongest response and its entry in `scales`, as ``(2, *region)``, level by level."""
    result = np.empty((2, *map(len, region)), np.float32)
    result[0] = levels(operator, sigmas[:1], window, region)[0]
    result[1] = np.where(np.isnan(result[0]), np.nan, scales[0])
    parts = np.array_split(result.reshape(2, -1), 1 + result.size // 2**21, axis=1)
    for scale, sigma in zip(scales[1:], sigmas[1:, None], strict=True):
        pieces = np.array_split(levels(operator, sigma, window, region).ravel(), len(parts))
        calls = [(piece, scale, polarity, *part) for piece, part in zip(pieces, parts, strict=True)]
        in_threads(lambda arguments: _keep_stronger(*arguments), calls)
    return result
