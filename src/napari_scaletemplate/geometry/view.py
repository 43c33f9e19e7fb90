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
        row = points.reshape(-1, points.shape[-1])
        return self._resample(row, 1, (len(row),), step).reshape(-1, *points.shape[:-1])

    def grid(
        self, origin: ArrayLike, shape: Sequence[int], step: float = 1.0, bend: Bend | None = None
    ) -> np.ndarray:
        """The planes on a grid, ``(planes, *shape)``, each position first moved by `bend`."""
        stride = (
            int(max(shape)) if bend is None else max(int(max(shape)) // 4 ** (4 - len(shape)), 2)
        )
        knots = [(int(length) + stride - 2) // stride + 1 for length in shape]
        control = lattice(np.asarray(origin, float), knots, stride * step)
        return self._resample(control if bend is None else bend(control), stride, shape, step)

    def _resample(
        self, control: np.ndarray, stride: int, shape: Sequence[int], step: float
    ) -> np.ndarray:
        level = self.pyramid.level_for(step * self.pose.zoom)
        cells = self.pyramid.cells(self.pose(control), level)
        out = np.empty((self.pyramid.planes, *as_3d(shape, 1)), np.float32)
        resample(self.pyramid[level], cells.reshape(*as_3d(cells.shape[:-1], 1), 3), stride, out)
        return out.reshape(len(out), *shape)
