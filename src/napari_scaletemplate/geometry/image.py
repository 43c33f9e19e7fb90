"""An array together with its place in the world."""

import copy
import os
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MOST_GUESSED_CHANNELS = 4
UNNAMED = "the image"


def transform(affine: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Apply a homogeneous matrix to points of shape ``(..., ndim)``."""
    return np.asarray(points, float) @ affine[:-1, :-1].T + affine[:-1, -1]


def unit_name(unit: str | None, affine: np.ndarray) -> str:
    """What to call a world unit: "px" if an image has no spacing, "unit" if its file names none."""
    return unit or ("px" if np.allclose(np.linalg.norm(affine[:-1, :-1], axis=0), 1) else "unit")


class Image:
    """A 2D or 3D image.

    Parameters
    ----------
    array
        The pixels: a NumPy array, or a lazy one such as dask's or Zarr's, which is not read.
    affine
        Homogeneous matrix from array indices to world positions.
    spacing
        World size of a pixel along each spatial axis, instead of `affine`.
    channel_axis
        The axis that holds colours or channels, if there is one.
    name
        What error messages call the image.
    unit
        The world unit, such as ``"mm"``, if it is known.
    """

    def __init__(
        self,
        array: Any,
        affine: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        channel_axis: int | None = None,
        *,
        name: str = UNNAMED,
        unit: str | None = None,
    ) -> None:
        self.array = array if hasattr(array, "dtype") else np.asarray(array)
        self.name, self.unit = name, unit
        axes = len(self.array.shape)
        if np.dtype(self.array.dtype).kind not in "biuf":
            raise ValueError(f"{name} holds {self.array.dtype} values, not real numbers")
        if channel_axis is not None and not -axes <= channel_axis < axes:
            raise ValueError(f"{name} has {axes} axes, so channel_axis cannot be {channel_axis}")
        self.channel_axis = None if channel_axis is None else channel_axis % axes
        self.shape: tuple[int, ...] = tuple(
            int(length) for axis, length in enumerate(self.array.shape) if axis != self.channel_axis
        )
        if self.ndim not in (2, 3) or 0 in self.array.shape:
            raise ValueError(f"{name} has shape {self.array.shape}, not that of a 2D or 3D image")
        self.affine = self._checked_affine(affine, spacing)

    def _checked_affine(self, affine: ArrayLike | None, spacing: ArrayLike | None) -> np.ndarray:
        if affine is not None and spacing is not None:
            raise ValueError(f"give {self.name} an affine or a spacing, not both")
        if affine is None:
            steps = np.ones(self.ndim) if spacing is None else np.asarray(spacing, float)
            if steps.shape not in ((), (self.ndim,)):
                raise ValueError(
                    f"{self.name} has {self.ndim} spatial axes but {steps.size} spacings"
                )
            if not (np.isfinite(steps) & (steps > 0)).all():
                raise ValueError(
                    f"the spacing of {self.name} must be positive, not {steps.tolist()}"
                )
            return np.diag([*np.broadcast_to(steps, self.ndim), 1.0])
        matrix, side = np.array(affine, float), self.ndim + 1
        if matrix.shape != (side, side):
            raise ValueError(f"the affine of {self.name} must be {side} x {side}: {matrix.shape}")
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:-1, :-1]) < self.ndim:
            raise ValueError(f"the affine of {self.name} cannot be inverted")
        return matrix

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return len(self.shape)

    @property
    def spacing(self) -> np.ndarray:
        """World distance between neighbouring pixels along each spatial axis."""
        return np.linalg.norm(self.affine[:-1, :-1], axis=0)

    @property
    def pixel_size(self) -> float:
        """World area of a pixel, or volume of a voxel."""
        return float(abs(np.linalg.det(self.affine[:-1, :-1])))

    @property
    def centre(self) -> np.ndarray:
        """The world position of the image's middle."""
        return self.to_world((np.array(self.shape) - 1) / 2)

    def channels_last(self) -> np.ndarray:
        """The pixels in memory, with shape ``(*self.shape, channels)``."""
        pixels = np.asarray(self.array)
        if self.channel_axis is None:
            return pixels[..., None]
        return np.moveaxis(pixels, self.channel_axis, -1)

    def checksum(self) -> int:
        """Recognises the same pixels under another name."""
        return zlib.crc32(np.ascontiguousarray(self.channels_last()).data)

    def to_world(self, indices: ArrayLike) -> np.ndarray:
        return transform(self.affine, indices)

    def to_indices(self, world: ArrayLike) -> np.ndarray:
        return transform(np.linalg.inv(self.affine), world)

    def contains(self, indices: ArrayLike, margin: float = 0.0) -> np.ndarray:
        """Whether each point lies on a pixel, or within `margin` pixels of one."""
        half = np.array(self.shape) / 2
        return (np.abs(np.asarray(indices) + 0.5 - half) <= half + margin).all(-1)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Image({self.name!r}, shape={self.shape}, channel_axis={self.channel_axis})"


def as_image(image: Any, ndim: int, name: str = UNNAMED) -> Image:
    """Take an `Image` or a bare array as an image with `ndim` spatial axes.

    One extra axis of length four at most, if it is the last, holds channels.
    """
    if isinstance(image, str | os.PathLike):
        raise ValueError(f"{image} is a path, not an image: open it with read_image")
    if not isinstance(image, Image):
        image = Image(image, channel_axis=_guess_channel_axis(np.shape(image), ndim), name=name)
    elif image.name == UNNAMED != name:
        image = copy.copy(image)
        image.name = name
    if image.ndim != ndim:
        raise ValueError(
            f"{image.name} is {image.ndim}D, with shape {image.shape}, where {ndim}D is needed"
        )
    return image


def _guess_channel_axis(shape: tuple[int, ...], ndim: int) -> int | None:
    return -1 if len(shape) == ndim + 1 and shape[-1] <= MOST_GUESSED_CHANNELS else None
