"""NIfTI and MGZ, through nibabel."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ...geometry.image import MOST_GUESSED_CHANNELS, Image
from ..limits import check_pixels
from ..names import has_suffix

_UNITS = {"meter": "m", "micron": "µm"}
_PLANE = np.ix_([0, 1, 3], [0, 1, 3])


def read(path: Path) -> Image:
    """A volume of one slice is a 2D image, and a short fourth axis holds channels."""
    file: Any = nibabel.load(path, mmap=False)
    check_pixels(file.shape)
    shape = (*file.shape, 1)[:3]
    if np.prod(file.shape[3:]) > MOST_GUESSED_CHANNELS:
        raise ValueError(f"shape {tuple(map(int, file.shape))} is a series of volumes, not one")
    pixels = np.asarray(file.dataobj)
    if pixels.dtype.names:
        pixels = structured_to_unstructured(pixels)[..., :3]
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False).reshape(*shape, -1)
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    has_channels = pixels.shape[-1] > 1
    unit = file.header.get_xyzt_units()[0] if hasattr(file.header, "get_xyzt_units") else "mm"
    return Image(
        pixels.squeeze(),
        file.affine if len(axes) == 3 else _in_plane(file.affine, axes),
        channel_axis=-1 if has_channels else None,
        name=str(path),
        unit=_UNITS.get(unit, "mm"),
    )


def _in_plane(affine: np.ndarray, axes: list[int]) -> np.ndarray:
    """The 2D part of the affine of a slice that lies in the x-y plane; of others, the spacing."""
    if axes == [0, 1] and not affine[2, :2].any():
        return affine[_PLANE]
    return np.diag([*np.linalg.norm(affine[:3, axes], axis=0), 1.0])


def write(path: Path, labels: Image) -> None:
    affine = labels.affine
    if labels.ndim == 2:
        affine = np.eye(4)
        affine[_PLANE] = labels.affine
    if has_suffix(path, (".mgz", ".mgh")):
        values = labels.array if labels.array.itemsize == 1 else labels.array.astype(np.int32)
        nibabel.MGHImage(np.atleast_3d(values), affine).to_filename(path)
        return
    file = nibabel.Nifti1Image(labels.array, affine)
    file.header.set_xyzt_units({"m": "meter", "µm": "micron", "mm": "mm"}.get(labels.unit or ""))
    file.to_filename(path)
