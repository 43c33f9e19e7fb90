"""An image at many scales."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.image import Image
from .chunks import lazy_channels, lazy_stack
from .features import Plan, derivative_plan, feature_plan
from .source import Source, check_memory
from .tiles import MAXIMUM, MINIMUM
from .window import Operator, gaussian_level, levels, morphological_level, strongest_level

MORPHOLOGY = {"dilation": MAXIMUM, "erosion": MINIMUM}
LEAST_CONTRAST = 1 / 64  # of the whole range, so that one hot pixel spreads eight sigmas at most
MOST_SCALES = 1000
SIGMA_LIMITS = 1e-6, 1e6  # pixels
# In sigmas. A missing pixel that is near enough to matter may copy one from twice as far away.
REACH, REACH_WITH_HOLES = 5.0, 8.0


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
        self.source = Source(image)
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

    def with_sigmas(self, sigmas: ArrayLike) -> "ScaleSpace":
        """The same image at other scales, reusing what has been worked out about it."""
        space = ScaleSpace(self.image, sigmas)
        space.source = self.source
        return space

    def lazy(self) -> "ScaleSpace":
        """The same scale space, with stacks that are computed chunk by chunk when needed."""
        image = self.image
        lazy = Image(lazy_channels(image), image.affine, None, -1, name=image.name, unit=image.unit)
        return ScaleSpace(lazy, self.sigmas)

    def feature(self, name: str) -> Any:
        """The stack of a scale-normalised feature, or of "dilation" or "erosion".

        `features.FEATURES` describes the features.
        """
        return self._stack(self._operator, name)

    def derivative(self, orders: Sequence[int]) -> Any:
        """The stack of a derivative, of the given order along each axis, times sigma per order."""
        return self._stack(self._gaussian, derivative_plan(orders, self.image.ndim))

    def dilation(self, contrast: float | None = None) -> Any:
        """The stack of ``max over y of image(y) - contrast * |x - y|**2 / sigma**2``.

        `contrast` defaults to the image's range without its extreme half per cent at each end,
        but to no less than a 64th of its whole range. A lazy image is read once, to find these.
        """
        return self._stack(self._morphological, "dilation", contrast)

    def erosion(self, contrast: float | None = None) -> Any:
        """The stack of ``min over y of image(y) + contrast * |x - y|**2 / sigma**2``.

        `contrast` is as for `dilation`.
        """
        return self._stack(self._morphological, "erosion", contrast)

    def strongest(self, name: str, polarity: int = 0) -> tuple[Any, Any]:
        """The strongest response of a feature at each pixel, and the sigma at which it occurs.

        `polarity` is 1 for the greatest value, -1 for the least and 0 for the largest in size.
        The whole stack is never held.
        """
        if polarity not in (-1, 0, 1):
            raise ValueError(f"polarity must be -1, 0 or 1, not {polarity}")
        operator = self._operator(name)
        stacker = partial(strongest_level, operator, self.sigmas, polarity)
        if self.source.is_lazy:
            both = lazy_stack(self.image, operator, stacker, self._pixel_sigmas[None], 2)
        else:
            check_memory(self.image, 3)
            both = stacker(self._pixel_sigmas, *self.source.whole())
        return both[0], both[1]

    def response(self, name: str, point: ArrayLike) -> np.ndarray:
        """A feature against scale at the pixel nearest to `point`, which is in array indices."""
        operator = self._operator(name)
        region = self.source.pixel_at(point)
        window = self.source.window(region, operator.margins(self._pixel_sigmas, holes=True))
        return levels(operator, self._pixel_sigmas, window, region).ravel()

    def _stack(self, make: Callable[..., Operator], *arguments: Any) -> Any:
        """The memory check comes first, because making an operator may convert the image."""
        if not self.source.is_lazy:
            check_memory(self.image, len(self.sigmas))
            return levels(make(*arguments), self._pixel_sigmas, *self.source.whole())
        operator, groups = make(*arguments), self._pixel_sigmas[:, None]
        return lazy_stack(self.image, operator, partial(levels, operator), groups, 1)

    def _operator(self, name: str) -> Operator:
        if name in MORPHOLOGY:
            return self._morphological(name, None)
        return self._gaussian(feature_plan(name, self.image.ndim))

    def _gaussian(self, plan: Plan) -> Operator:
        return Operator(partial(gaussian_level, plan), REACH, REACH_WITH_HOLES)

    def _morphological(self, name: str, contrast: float | None) -> Operator:
        if contrast is not None and not 0 < contrast < math.inf:
            raise ValueError(f"contrast must be positive, not {contrast}")
        whole, robust = self.source.ranges
        contrast = contrast or max(robust or whole, LEAST_CONTRAST * whole) or 1.0
        # Further away, the parabola has fallen by more than any two pixels differ.
        reach = math.sqrt(whole / contrast)
        return Operator(
            partial(morphological_level, MORPHOLOGY[name], contrast, reach), reach, reach
        )
