"""Regular grids, and reading a stack of planes along a smooth map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.lattice import as_3d, as_stack, lattice, resample


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells `stride` pixels apart in an image, the first at the array indices `corner`."""

    corner: np.ndarray
    stride: np.ndarray
    shape: tuple[int, ...]

    def to_indices(self, cells: np.ndarray) -> np.ndarray:
        return self.corner + self.stride * cells


def pulled(
    planes: np.ndarray, shape: Sequence[int], source: Callable[[np.ndarray], np.ndarray], every: int
) -> np.ndarray:
    """``(planes, *shape)``: each cell reads `planes` at the indices that `source` maps it to.

    The map is asked about one cell in `every` along each axis, and interpolated between.
    """
    knots = lattice(np.zeros(len(shape)), [(n + every - 2) // every + 1 for n in shape], every)
    control = as_3d(source(knots)).astype(np.float32)
    out = np.empty((len(planes), *as_3d(shape, 1)), np.float32)
    resample(as_stack(planes), control.reshape(*as_3d(knots.shape[:-1], 1), 3), every, out)
    return out.reshape(-1, *shape)


def classes_at(labels: np.ndarray, indices: np.ndarray, values: Sequence[int]) -> np.ndarray:
    """The nearest pixel's class at ``(ndim, ...)`` indices: 0, or 1 + its place in `values`."""
    nearest = np.ravel_multi_index(tuple(np.rint(indices).astype(int)), labels.shape, mode="clip")
    return np.searchsorted((0, *values), labels.take(nearest))
