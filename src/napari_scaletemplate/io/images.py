"""Reading images of every supported format, and writing label images."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..geometry.image import Image
from ..storage import PathLike, replacing
from .errors import naming
from .names import (
    DICOM_SUFFIXES,
    IMAGE_SUFFIXES,
    LANDMARK_SUFFIXES,
    NIBABEL_SUFFIXES,
    NRRD_SUFFIXES,
    TIFF_SUFFIXES,
    ZARR_SUFFIXES,
    has_suffix,
    stem,
    walk,
)

# Each format's module imports a large library, so it is imported only when it is needed.


def read_image(path: PathLike) -> Image:
    """Read a PNG, JPEG, BMP, TIFF, NIfTI, MGZ, NRRD, DICOM or OME-Zarr image.

    Photographs are turned upright by their EXIF orientation. The affine of a NIfTI, MGZ, NRRD
    or DICOM volume leads to RAS. A DICOM series is given as its folder.
    """
    return _read(Path(path), keep_palette=False)


def read_labels(path: PathLike) -> Image:
    """Read a label image. A palette's indices are the labels, not its colours."""
    image = _read(Path(path), keep_palette=True)
    channels = image.channels_last()
    if (channels[..., 1:] != channels[..., :1]).any():
        raise ValueError(f"{path} is in colour; a label image has one whole number per pixel")
    return Image(channels[..., 0], image.affine, name=image.name, unit=image.unit)


def _read(path: Path, keep_palette: bool) -> Image:
    if not path.exists():
        raise FileNotFoundError(f"{path}: there is no such file")
    # The libraries meet damaged files with errors of every type.
    with naming(path, Exception):
        if _is_zarr(path):
            from .pixels import ome_zarr

            return ome_zarr.read(path)
        if path.is_dir() or _is_dicom(path):
            from .pixels import dicom

            return dicom.read(dicom_files(path) if path.is_dir() else [path], str(path))
        if path.stat().st_size == 0:
            raise ValueError("the file is empty")
        if has_suffix(path, NIBABEL_SUFFIXES):
            from .pixels import nifti

            return nifti.read(path)
        if has_suffix(path, NRRD_SUFFIXES):
            from .pixels import nrrd

            return nrrd.read(path)
        if has_suffix(path, TIFF_SUFFIXES):
            from .pixels import tiff

            return tiff.read(path, keep_palette)
        from .pixels import picture

        return picture.read(path, keep_palette)


def _is_zarr(path: Path) -> bool:
    marks = ("zarr.json", ".zgroup", ".zarray")
    return path.is_dir() and any((path / mark).exists() for mark in marks)


def _is_dicom(path: Path) -> bool:
    """Scanners often name their files with no suffix, so those are told by content."""
    if has_suffix(path, IMAGE_SUFFIXES + LANDMARK_SUFFIXES):
        return has_suffix(path, DICOM_SUFFIXES)
    if path.name.upper() == "DICOMDIR" or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def dicom_files(folder: Path) -> list[Path]:
    """The DICOM files directly in `folder`."""
    return [folder / name for name in next(walk(folder))[1] if _is_dicom(folder / name)]


def find_images(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The images among `paths` and anywhere below those that are folders, each once.

    A folder's images come in natural order. A Zarr store, or a folder that holds one DICOM
    series, is a single image. A file that is named outright is taken whatever its suffix.
    """
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    found: dict[Path, Path] = {}
    for path in given:
        if not path.exists():
            raise FileNotFoundError(f"{path}: there is no such file or folder")
        is_image = not path.is_dir() or has_suffix(path, ZARR_SUFFIXES) or _is_zarr(path)
        for image in [path] if is_image else images_below(path):
            found.setdefault(image.absolute(), image)
    if not found:
        raise FileNotFoundError(f"{', '.join(map(str, given))}: there are no images here")
    return list(found.values())


def images_below(root: Path, depth: float = math.inf) -> Iterator[Path]:
    for folder, names in walk(root, depth):
        files = [folder / name for name in names]
        slices = {file for file in files if _is_dicom(file)}
        if len(slices) > 1:
            from .pixels import dicom

            if dicom.are_slices(sorted(slices)):
                yield folder
                files = [file for file in files if file not in slices]
        yield from (file for file in files if file in slices or has_suffix(file, IMAGE_SUFFIXES))


def labels_name(image_path: PathLike, ndim: int) -> str:
    """A file name for an image's labels, in a lossless format that keeps its geometry."""
    for suffix in (*NIBABEL_SUFFIXES, ".nrrd", ".tif", ".tiff"):
        if has_suffix(image_path, suffix):
            return stem(image_path) + suffix
    if has_suffix(image_path, ZARR_SUFFIXES):
        return stem(image_path) + ".tif"
    return stem(image_path) + (".png" if ndim == 2 else ".nii.gz")


def write_labels(path: PathLike, labels: np.ndarray, like: Image) -> None:
    """Write a label image as PNG, TIFF, NIfTI, MGZ or NRRD, with the geometry of `like`."""
    labels = np.asarray(labels)
    if labels.shape != like.shape:
        raise ValueError(f"{path}: the labels have shape {labels.shape}, not {like.shape}")
    if labels.min() < 0 or labels.max() >= 2**31 or (labels != labels.astype(np.int32)).any():
        raise ValueError(f"{path}: labels must be whole numbers from 0 up to 2**31")
    dtype = np.int32 if labels.max() >= 2**16 else np.min_scalar_type(int(labels.max()))
    image = Image(labels.astype(dtype), like.affine, unit=like.unit)
    with naming(path), replacing(path) as scratch:
        if has_suffix(path, NIBABEL_SUFFIXES):
            from .pixels.nifti import write
        elif has_suffix(path, ".nrrd"):
            from .pixels.nrrd import write
        elif has_suffix(path, TIFF_SUFFIXES):
            from .pixels.tiff import write
        elif has_suffix(path, ".png"):
            from .pixels.picture import write
        else:
            raise ValueError("label images are written as .png, .tif, .nii, .nii.gz, .mgz or .nrrd")
        write(scratch, image)
