"""The features that a node may have, on a lattice in a view's frame."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..geometry.lattice import lattice
from ..geometry.view import View
from ..scalespace.features import FEATURES
from ..scalespace.space import ScaleSpace

MOST_CELLS = {2: 300**2, 3: 64**3}
CELLS_PER_SCALE = 1.5
LEVEL_RATIO = np.sqrt(2)
# The peak responses to a bar, a step and a right-angled corner of unit contrast.
IDEAL_RESPONSE = {"medialness": 0.4839, "boundariness": 0.1592, "cornerness": 0.02997}


def levels(finest: float, coarsest: float) -> np.ndarray:
    """Geometrically spaced scales from `finest` to at least `coarsest`."""
    count = np.ceil(np.log(coarsest / finest) / np.log(LEVEL_RATIO) - 1e-9)
    return finest * LEVEL_RATIO ** np.arange(max(count, 0) + 1)


def lattice_step(points: np.ndarray, margin: float, finest: float) -> float:
    """The step that resolves the scale `finest` around `points`, or the least affordable one."""
    ndim, volume = points.shape[1], np.prod(np.ptp(points, axis=0) + 2 * margin)
    return float(max(finest / CELLS_PER_SCALE, (volume / MOST_CELLS[ndim]) ** (1 / ndim)))


@cache
def stencil(ndim: int, reach: float) -> np.ndarray:
    """``(count, ndim)`` offsets that fill a ball, in units of a node's scale."""
    step = 0.25 if ndim == 2 else 0.5
    side = 2 * round(reach / step) + 1
    offsets = lattice(np.full(ndim, -step * (side // 2)), (side,) * ndim, step).reshape(-1, ndim)
    return offsets[np.linalg.norm(offsets, axis=1) <= reach]


def log_contrast(feature: str, responses: np.ndarray, least: float) -> np.ndarray:
    """The log of the contrast, `least` at least, that an ideal pattern needs to respond so.

    This puts features of different degrees on one footing.
    """
    degree = FEATURES[feature].degree
    return np.log(np.maximum(responses / IDEAL_RESPONSE[feature], least**degree)) / degree


class Responses:
    """Features of a view's luminance within `margin` of the box around `points`, in frame units."""

    def __init__(
        self, view: View, points: np.ndarray, margin: float, step: float, sigmas: np.ndarray
    ) -> None:
        counts = np.ceil((np.ptp(points, axis=0) + 2 * margin) / step).astype(int) + 1
        self.origin = (points.min(0) + points.max(0) - (counts - 1) * step) / 2
        self.shape, self.step, self.sigmas = tuple(counts), step, sigmas
        space = ScaleSpace(view.grid(self.origin, self.shape, step)[0], sigmas / step)
        self.feature = cache(space.feature)

    def at(self, feature: str, points: np.ndarray, scales: ArrayLike) -> np.ndarray:
        """Interpolate at ``(..., ndim)`` positions, and at scales that broadcast to ``(...)``."""
        level = np.log(np.asarray(scales) / self.sigmas[0]) / np.log(LEVEL_RATIO)
        cells = np.moveaxis((points - self.origin) / self.step, -1, 0)
        where = np.broadcast_arrays(level, *cells)
        return ndimage.map_coordinates(self.feature(feature), where, order=1, mode="nearest")
