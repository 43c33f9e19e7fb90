"""File names: their kinds, their order, and finding them below a folder."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from ..storage import PathLike

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp")
TIFF_SUFFIXES = (".ome.tif", ".ome.tiff", ".tif", ".tiff")
ZARR_SUFFIXES = (".ome.zarr", ".zarr")
NIBABEL_SUFFIXES = (".nii", ".nii.gz", ".mgz", ".mgh")
NRRD_SUFFIXES = (".seg.nrrd", ".nrrd", ".nhdr")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
IMAGE_SUFFIXES = (
    *PICTURE_SUFFIXES,
    *TIFF_SUFFIXES,
    *ZARR_SUFFIXES,
    *NIBABEL_SUFFIXES,
    *NRRD_SUFFIXES,
    *DICOM_SUFFIXES,
)
LANDMARK_SUFFIXES = (
    *(".tps", ".nts", ".dta", ".morphologika.txt", ".txt", ".fcsv", ".mrk.json", ".json"),
    *(".pts", ".xml", ".roi", ".zip", ".wide.csv", ".dlc.csv", ".csv", ".tsv"),
)


def has_suffix(path: PathLike, suffixes: str | tuple[str, ...]) -> bool:
    return os.fspath(path).rstrip("/\\").lower().endswith(suffixes)


def parts(path: PathLike) -> tuple[str, ...]:
    """The folders and file name of a path, whichever system it was written on."""
    return PureWindowsPath(path).parts or ("",)


def stem(path: PathLike) -> str:
    """The file name without an image or landmark suffix. Other dots belong to the name."""
    name = parts(path)[-1]
    for suffix in (*IMAGE_SUFFIXES, *LANDMARK_SUFFIXES):
        if has_suffix(name, suffix):
            return name[: -len(suffix)]
    return name


def folded(text: str) -> str:
    """A name without the differences that file systems ignore."""
    return unicodedata.normalize("NFC", text).casefold()


def likeness(first: PathLike, second: PathLike) -> tuple[int, bool]:
    """Ranks paths of one stem: how many enclosing folders agree, then whether the suffixes do."""
    ours, theirs = (parts(folded(os.fspath(path)))[::-1] for path in (first, second))
    agreeing = takewhile(bool, map(str.__eq__, ours[1:], theirs[1:]))
    return len(list(agreeing)), ours[0] == theirs[0]


def natural_key(text: PathLike) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts "2" before "10"."""
    pieces = re.split(r"([0-9]+)", os.fspath(text).casefold())
    numbers = [piece.lstrip("0") for piece in pieces]
    key = [(len(numbers[n]), numbers[n]) if n % 2 else (0, p) for n, p in enumerate(pieces)]
    return key, os.fspath(text)


def walk(folder: Path, depth: float = math.inf) -> Iterator[tuple[Path, list[str]]]:
    """Each folder down to `depth` levels below `folder` with its files' names, in natural order.

    Hidden entries are left out, and a Zarr store is listed as a file.
    """
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # a link has led back
            folders.clear()
            continue
        visited.add(real)
        stores = [name for name in folders if has_suffix(name, ZARR_SUFFIXES)]
        is_deepest = len(Path(parent).relative_to(folder).parts) >= depth
        folders[:] = [] if is_deepest else _visible(list(set(folders) - set(stores)))
        yield Path(parent), _visible(files + stores)


def _visible(names: list[str]) -> list[str]:
    return sorted((name for name in names if not name.startswith(".")), key=natural_key)


def _raise(error: OSError) -> None:
    raise error
