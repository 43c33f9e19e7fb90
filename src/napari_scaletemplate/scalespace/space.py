"""An image at many scales."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from ..geometry.image import Image
from .chunks import lazy_channels, lazy_stack, read_window, widened
from .features import Plan, derivative_plan, feature_plan
from .tiles import MAXIMUM, MINIMUM
from .window import (
    Operator,
    Region,
    Window,
    gaussian_level,
    grey,
    levels,
    morphological_level,
    strongest_level,
)

MOST_SCALES = 1000
SIGMA_LIMITS = 1e-6, 1e6  # pixels
ALWAYS_FITS = 2**26  # bytes
# In sigmas. A missing pixel that is near enough to matter may copy one from twice as far away.
REACH, REACH_WITH_HOLES = 5.0, 8.0
CONTRAST_PERCENTILES = 0.5, 99.5
CONTRAST_SAMPLES = 2**13


def default_sigmas(image: Image, count: int = 12) -> np.ndarray:
    """Geometric scales from one pixel to a sixteenth of the image, within 4 to 32 pixels."""
    finest = image.spacing.min()
    extent = np.median(image.spacing * image.shape)
    return np.geomspace(finest, np.clip(extent / 16, 4 * finest, 32 * finest), count)


class ScaleSpace:
    """The Gaussian and morphological scale spaces of a 2D or 3D image.

    Stacks are float32, with shape ``(scale, *image.shape)``. Those of a lazy image (dask, Zarr) are
    dask arrays with one scale to a chunk. Borders are replicated, channels are averaged, and pixels
    that are not finite are masked out and come back as NaN.

    Parameters
    ----------
    image
        An `Image`, or a bare array whose axes are all spatial.
    sigmas
        The scales, as standard deviations in world units.
    spacing
        World size of a pixel along each axis. It replaces that of an `Image`.

    Examples
    --------
    >>> y, x = np.mgrid[-32:33, -32:33]
    >>> space = ScaleSpace(np.hypot(y, x) <= 12, sigmas=[4, 8, 16])
    >>> space.feature("medialness")[:, 32, 32].argmax().item()
    1
    """

    def __init__(self, image: Any, sigmas: ArrayLike, spacing: ArrayLike | None = None) -> None:
        if not isinstance(image, Image):
            image = Image(image, spacing=spacing)
        elif spacing is not None:
            image = Image(image.array, None, spacing, image.channel_axis, name=image.name)
        self.image: Image = image
        self.sigmas = np.array(sigmas, float, ndmin=1)
        if self.sigmas.ndim != 1 or not 0 < len(self.sigmas) <= MOST_SCALES:
            raise ValueError(
                f"sigmas must list 1 to {MOST_SCALES} scales, not have shape {self.sigmas.shape}"
            )
        if not (self.sigmas > 0).all():
            raise ValueError(f"every scale (sigma) must be positive, not {self.sigmas.min():g}")
        self._pixel_sigmas = self.sigmas[:, None] / image.spacing
        least, most = SIGMA_LIMITS
        if self._pixel_sigmas.min() < least or self._pixel_sigmas.max() > most:
            raise ValueError(f"every scale (sigma) must be between {least:g} and {most:g} pixels")

    @property
    def is_lazy(self) -> bool:
        """Whether stacks are dask arrays."""
        return not isinstance(self.image.array, np.ndarray)

    def lazy(self) -> "ScaleSpace":
        """The same scale space, with stacks that are computed chunk by chunk when needed."""
        image = self.image
        lazy = Image(lazy_channels(image), image.affine, None, -1, name=image.name, unit=image.unit)
        return ScaleSpace(lazy, self.sigmas)

    def feature(self, name: str) -> Any:
        """The stack of a scale-normalised feature; `features.FEATURES` describes them."""
        return self._stack(self._gaussian(feature_plan(name, self.image.ndim)))

    def derivative(self, orders: Sequence[int]) -> Any:
        """The stack of a derivative, of the given order along each axis, times sigma per order."""
        return self._stack(self._gaussian(derivative_plan(orders, self.image.ndim)))

    def dilation(self, contrast: float | None = None) -> Any:
        """The stack of ``max over y of image(y) - contrast * |x - y|**2 / sigma**2``.

        `contrast` defaults to the image's range without its extreme half per cent at each end.
        A lazy image is read through once, to find its range.
        """
        return self._stack(self._morphological(MAXIMUM, contrast))

    def erosion(self, contrast: float | None = None) -> Any:
        """The stack of ``min over y of image(y) + contrast * |x - y|**2 / sigma**2``.

        `contrast` is as for `dilation`.
        """
        return self._stack(self._morphological(MINIMUM, contrast))

    def strongest(self, name: str, polarity: int = 0) -> tuple[Any, Any]:
        """The strongest response of a feature at each pixel, and the sigma at which it occurs.

        `polarity` is 1 for the greatest value, -1 for the least and 0 for the largest in size.
        The whole stack is never held.
        """
        if polarity not in (-1, 0, 1):
            raise ValueError(f"polarity must be -1, 0 or 1, not {polarity}")
        operator = self._gaussian(feature_plan(name, self.image.ndim))
        stacker = partial(strongest_level, operator, self.sigmas, polarity)
        if self.is_lazy:
            both = lazy_stack(self.image, operator, stacker, self._pixel_sigmas[None], 2)
        else:
            self._check_memory(3)
            both = stacker(self._pixel_sigmas, *self._whole())
        return both[0], both[1]

    def response(self, name: str, point: ArrayLike) -> np.ndarray:
        """A feature against scale at the pixel nearest to `point`, which is in array indices."""
        operator = self._gaussian(feature_plan(name, self.image.ndim))
        region = self.pixel_at(point)
        window = self.window(region, operator.margins(self._pixel_sigmas))
        return levels(operator, self._pixel_sigmas, window, region).ravel()

    def pixel_at(self, point: ArrayLike) -> Region:
        """The region that holds just the pixel nearest to `point`."""
        point, shape = np.asarray(point, float), self.image.shape
        if point.shape != (len(shape),) or not self.image.contains(point):
            raise ValueError(f"{point.tolist()} is not a point in {self.image.name}, of {shape}")
        indices = np.clip(np.rint(point), 0, np.subtract(shape, 1)).astype(int).tolist()
        return [range(index, index + 1) for index in indices]

    def window(self, region: Region, margins: Sequence[int]) -> Window:
        """Pixels in memory that cover `region` and `margins` around it."""
        if not self.is_lazy:
            return self._in_memory
        wanted = widened(region, margins, self.image.shape)
        self._check_memory(2, [len(span) for span in wanted], "work on a part of it")
        return read_window(self.image, wanted)

    @cached_property
    def _in_memory(self) -> Window:
        return Window(self.image.channels_last(), (0,) * self.image.ndim)

    def _whole(self) -> tuple[Window, Region]:
        return self._in_memory, [range(length) for length in self.image.shape]

    def _stack(self, operator: Operator) -> Any:
        stacker = partial(levels, operator)
        if self.is_lazy:
            return lazy_stack(self.image, operator, stacker, self._pixel_sigmas[:, None], 1)
        self._check_memory(len(self.sigmas))
        return stacker(self._pixel_sigmas, *self._whole())

    def _check_memory(
        self,
        layers: int,
        shape: Sequence[int] | None = None,
        advice: str = "use the lazy form: call .lazy() first, or pass a dask array",
    ) -> None:
        needed = 4 * (layers + 2) * math.prod(shape or self.image.shape)  # with the pyramid
        if needed > ALWAYS_FITS and needed > (free := psutil.virtual_memory().available):
            raise ValueError(
                f"the scale space of {self.image.name} needs {needed / 1e9:.1f} GB of memory and "
                f"{free / 1e9:.1f} GB is free; {advice}"
            )

    def _gaussian(self, plan: Plan) -> Operator:
        may_have_holes = np.dtype(self.image.array.dtype).kind == "f"
        reach = REACH_WITH_HOLES if may_have_holes else REACH
        return Operator(partial(gaussian_level, plan), reach)

    def _morphological(self, mode: int, contrast: float | None) -> Operator:
        if contrast is not None and not 0 < contrast < math.inf:
            raise ValueError(f"contrast must be positive, not {contrast}")
        if not self.is_lazy:
            self._check_memory(len(self.sigmas))
        whole, robust = self._ranges
        contrast = contrast or robust or whole or 1.0
        # Further away, the parabola has fallen by more than any two pixels differ.
        reach = math.sqrt(whole / contrast)
        return Operator(partial(morphological_level, mode, contrast, reach), reach)

    @cached_property
    def _ranges(self) -> tuple[float, float]:
        """The whole range of the finite pixels, and the robust range of a sample of them."""
        shape = self.image.shape
        step = math.ceil((math.prod(shape) / CONTRAST_SAMPLES) ** (1 / len(shape)))
        if self.is_lazy:
            channels = lazy_channels(self.image)
            pixels = channels.map_blocks(grey, drop_axis=len(shape), meta=np.empty(0, np.float32))
        else:
            pixels = self._in_memory.pixels
        if self.is_lazy or self._in_memory.missing is not None:
            finite = np.isfinite(pixels)
            ends = np.where(finite, pixels, np.inf).min(), np.where(finite, pixels, -np.inf).max()
        else:
            ends = pixels.min(), pixels.max()
        sample = pixels[(slice(None, None, step),) * len(shape)].ravel()
        values = np.asarray(np.concatenate([np.stack(ends), sample]))  # one read of a lazy image
        sample = np.sort(values[2:][np.isfinite(values[2:])])
        if not len(sample):
            return max(float(values[1] - values[0]), 0.0), 0.0
        low, high = (sample[round(p / 100 * (len(sample) - 1))] for p in CONTRAST_PERCENTILES)
        return float(values[1] - values[0]), float(high - low)
