"""The pixels behind a scale space: which of them to hold in memory, and their range."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import psutil
from numpy.typing import ArrayLike

from ..geometry.image import Image
from .chunks import lazy_channels, widened
from .window import Region, Window, grey, slices

ALWAYS_FITS = 2**27  # bytes
WORKING_LAYERS = 2  # the pixels as float32, and their pyramid
CONTRAST_SHARES = 0.005, 0.995
CONTRAST_SAMPLES = 2**13


def _refuse_unless_free(image: Image, needed: int, advice: str) -> None:
    if needed > ALWAYS_FITS and needed > (free := psutil.virtual_memory().available):
        raise ValueError(
            f"the scale space of {image.name} needs {needed / 1e9:.1f} GB of memory and "
            f"{free / 1e9:.1f} GB is free; {advice}"
        )


def check_memory(image: Image, layers: int) -> None:
    """Refuse a result of so many float32 layers if it cannot fit."""
    needed = 4 * (layers + WORKING_LAYERS) * math.prod(image.shape)
    _refuse_unless_free(image, needed, "use the lazy form: call .lazy(), or pass a dask array")


class Source:
    """An image that is converted once if it is in memory, and read in parts if it is lazy."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.is_lazy = not isinstance(image.array, np.ndarray)

    def pixel_at(self, point: ArrayLike) -> Region:
        """The region that holds just the pixel nearest to `point`."""
        point, shape = np.asarray(point, float), self.image.shape
        if point.shape != (len(shape),) or not self.image.contains(point):
            raise ValueError(f"{point.tolist()} lies outside {self.image.name}, of shape {shape}")
        indices = np.clip(np.rint(point), 0, np.subtract(shape, 1)).astype(int).tolist()
        return [range(index, index + 1) for index in indices]

    def window(self, region: Region, margins: Sequence[int]) -> Window:
        """Pixels in memory that cover `region` and `margins` around it."""
        if not self.is_lazy:
            return self._in_memory
        wanted = widened(region, margins, self.image.shape)
        needed = 4 * (1 + WORKING_LAYERS) * math.prod(map(len, wanted))
        _refuse_unless_free(self.image, needed, "work on a part of it")
        channels = np.asarray(lazy_channels(self.image)[slices(wanted)])
        return Window(channels, [span.start for span in wanted])

    def whole(self) -> tuple[Window, Region]:
        region = [range(length) for length in self.image.shape]
        return self.window(region, [0] * len(region)), region

    @cached_property
    def _in_memory(self) -> Window:
        check_memory(self.image, 0)
        return Window(self.image.channels_last(), (0,) * self.image.ndim)

    @cached_property
    def ranges(self) -> tuple[float, float]:
        """The whole range of the finite pixels, and the robust range of a sample of them."""
        ndim = self.image.ndim
        if self.is_lazy:
            channels = lazy_channels(self.image)
            pixels = channels.map_blocks(grey, drop_axis=ndim, meta=np.empty(0, np.float32))
        else:
            pixels = self._in_memory.pixels
        if self.is_lazy or self._in_memory.missing is not None:
            finite = np.isfinite(pixels)
            ends = np.where(finite, pixels, np.inf).min(), np.where(finite, pixels, -np.inf).max()
        else:
            ends = pixels.min(), pixels.max()
        step = math.ceil((pixels.size / CONTRAST_SAMPLES) ** (1 / ndim))
        sample = pixels[(slice(None, None, step),) * ndim].ravel()
        values = np.asarray(np.concatenate([np.stack(ends), sample]))  # one read of a lazy image
        whole = max(float(values[1] - values[0]), 0.0)
        sample = np.sort(values[2:][np.isfinite(values[2:])])
        if not len(sample):
            return whole, 0.0
        low, high = (sample[round(share * (len(sample) - 1))] for share in CONTRAST_SHARES)
        return whole, float(high - low)
