"""A segmentation held as class probabilities on a grid."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...geometry.image import Image
from ...template.outlines import label_dtype
from ..segmentation import Segmentation
from .grid import Grid, pulled

Counts = dict[int, tuple[int, float]]

_SLAB_VALUES = 1 << 20  # interpolated at once


class SettledPixels(Segmentation):
    """`shares` are ``(1 + labels, *grid.shape)`` probabilities, the background's first.

    `deviates` are ``(labels, S, 2)`` errors in size, in units of each of a label's `counts`.
    """

    def __init__(
        self,
        image: Image,
        values: tuple[int, ...],
        grid: Grid,
        shares: np.ndarray,
        deviates: np.ndarray,
    ) -> None:
        self.image, self.values = image, values
        self._grid, self._shares, self._deviates = grid, shares, deviates

    def _slabs(self) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
        """Boxes of the image that the grid covers, each with the probabilities at its pixels."""
        grid = self._grid
        start = grid.corner.astype(int)
        stop = np.minimum(
            grid.to_indices(np.array(grid.shape) - 1).astype(int) + 1, self.image.shape
        )
        rows = _SLAB_VALUES // (len(self._shares) * int(np.prod((stop - start)[1:]))) + 1
        for first in range(start[0], stop[0], rows):
            low, high = np.r_[first, start[1:]], np.r_[min(first + rows, stop[0]), stop[1:]]
            yield tuple(map(slice, low, high)), self._between(low, high)

    def _between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        shift, stride = low - self._grid.corner, self._grid.stride
        shape = (high - low).tolist()
        return pulled(self._shares, shape, lambda pixels: (pixels + shift) / stride, max(shape))

    @cached_property
    def _labels(self) -> np.ndarray:
        labels = np.zeros(self.image.shape, label_dtype(self.values))
        for box, (best, *shares) in self._slabs():
            for value, share in zip(self.values, shares, strict=True):
                np.copyto(labels[box], labels.dtype.type(value), where=share > best)
                np.maximum(best, share, out=best)
        return labels

    def labels(self) -> np.ndarray:
        return self._labels.copy()

    def probabilities(self) -> dict[int, np.ndarray]:
        maps = {value: np.zeros(self.image.shape, np.float32) for value in self.values}
        for box, shares in self._slabs():
            for value, share in zip(self.values, shares[1:], strict=True):
                maps[value][box] = share.clip(0, 1)
        return maps

    @cached_property
    def counts(self) -> Counts:
        """Each label's pixels, and its doubtful pixels: the sum of their variances, at least 1."""
        cell = self._grid.stride.prod()
        return {
            value: (
                int(np.count_nonzero(self._labels == value)),
                max(float((share * (1 - share)).sum() * cell), 1.0),
            )
            for value, share in zip(self.values, self._shares[1:], strict=True)
        }

    @cached_property
    def sizes(self) -> dict[int, np.ndarray]:
        return {
            value: np.maximum(count + deviates @ (count, doubtful), 0) * (count > 0)
            for (value, (count, doubtful)), deviates in zip(
                self.counts.items(), self._deviates, strict=True
            )
        }
