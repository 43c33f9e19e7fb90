"""An image as seen from a model's frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .image import Image
from .lattice import as_3d, lattice, resample
from .pose import Pose
from .pyramid import Pyramid

# A smooth map of ``(..., ndim)`` frame positions to others.
Bend = Callable[[np.ndarray], np.ndarray]
BEND_SPANS = {2: 12, 3: 5}


@dataclass(frozen=True, eq=False)
class View:
    """A pyramid, and the pose that takes frame positions to its world."""

    pyramid: Pyramid
    pose: Pose

    @property
    def image(self) -> Image:
        return self.pyramid.image

    def to_indices(self, points: ArrayLike) -> np.ndarray:
        return self.image.to_indices(self.pose(points))

    def from_indices(self, indices: ArrayLike) -> np.ndarray:
        return self.pose.inverse()(self.image.to_world(indices))

    def inside(self, points: ArrayLike) -> np.ndarray:
        return self.image.contains(self.to_indices(points))

    def sample(self, points: np.ndarray, step: float = 1.0) -> np.ndarray:
        """The planes at frame positions, ``(planes, ...)``, smoothed for samples `step` apart."""
        row = points.reshape(1, -1, points.shape[-1])
        return self._resample(row, 1, row.shape[1:2], step).reshape(-1, *points.shape[:-1])

    def grid(self, origin: ArrayLike, shape: Sequence[int], step: float = 1.0) -> np.ndarray:
        """The planes on a regular grid, ``(planes, *shape)``."""
        return self.mosaic(np.array([origin], float), shape, step)

    def mosaic(
        self, origins: np.ndarray, shape: Sequence[int], step: float, bend: Bend | None = None
    ) -> np.ndarray:
        """A grid at each origin, joined along the first spatial axis.

        Each position is first moved by `bend`, which is evaluated on a few knots only.
        """
        spans = 1 if bend is None else 2 if len(origins) > 1 else BEND_SPANS[len(shape)]
        stride = -(-int(max(shape)) // spans)
        knots = [(int(length) + stride - 2) // stride + 1 for length in shape]
        control = lattice(
            np.expand_dims(origins, tuple(range(1, len(shape) + 1))), knots, stride * step
        )
        return self._resample(control if bend is None else bend(control), stride, shape, step)

    def _resample(
        self, control: np.ndarray, stride: int, shape: Sequence[int], step: float
    ) -> np.ndarray:
        level = self.pyramid.level_for(step * self.pose.zoom)
        stack, cells = self.pyramid[level], self.pyramid.cells(self.pose(control), level)
        cells = cells.reshape(len(cells), *as_3d(cells.shape[1:-1], 1), 3)
        out = np.empty((len(cells), len(stack), *as_3d(shape, 1)), np.float32)
        for knots, tile in zip(cells, out, strict=True):
            resample(stack, knots, stride, tile)
        return np.ascontiguousarray(out.swapaxes(0, 1)).reshape(len(stack), -1, *shape[1:])
