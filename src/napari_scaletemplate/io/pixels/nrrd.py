"""NRRD, through pynrrd."""

import bz2
import gzip
import math
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from ...geometry.image import Image
from ..frames import LPS_TO_RAS
from ..limits import check_pixels

_SPATIAL_KINDS = ("domain", "space", "???", "none")
_SIGNS_TO_RAS = {
    "lps": (-1, -1, 1),
    "left-posterior-superior": (-1, -1, 1),
    "las": (-1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
}
_DECOMPRESSORS: dict[str, Any] = {
    "gz": gzip.open,
    "gzip": gzip.open,
    "bz2": bz2.open,
    "bzip2": bz2.open,
}
_WIDEST_VALUE_BYTES = 8
_CHUNK_BYTES = 2**24


def read(path: Path) -> Image:
    """The fastest axis comes first, as in pynrrd and nibabel."""
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        check_pixels(header["sizes"])
        _check_expansion(path, header, file.tell())
        pixels = nrrd.read_data(header, file, str(path))
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    spatial = _spatial_axes(header)
    channels = [axis for axis in range(pixels.ndim) if axis not in spatial]
    if len(channels) > 1:
        raise ValueError(f"shape {pixels.shape} has more than one axis that is not spatial")
    default_unit = "mm" if "space" in header else None
    return Image(
        pixels,
        _affine(header, spatial),
        channel_axis=channels[0] if channels else None,
        name=str(path),
        unit=header.get("space units", [default_unit])[0],
    )


def _check_expansion(path: Path, header: dict[str, Any], start: int) -> None:
    """pynrrd unpacks everything before it compares the size with the header's."""
    if header.get("encoding") not in _DECOMPRESSORS:
        return
    if detached := header.get("data file", header.get("datafile")):
        path, start = path.parent / detached, 0
    room = math.prod(map(int, header["sizes"])) * _WIDEST_VALUE_BYTES + _CHUNK_BYTES
    with path.open("rb") as file:
        file.seek(start)
        for _ in range(header.get("line skip", 0)):
            if not file.readline():
                break
        with _DECOMPRESSORS[header["encoding"]](file) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                room -= len(chunk)
                if room < 0:
                    raise ValueError("the data unpack to far more than the header's sizes")


def _spatial_axes(header: dict[str, Any]) -> list[int]:
    if "space directions" in header:
        directions = enumerate(header["space directions"])
        return [axis for axis, step in directions if step is not None and np.isfinite(step).all()]
    kinds = header.get("kinds", ["domain"] * header["dimension"])
    return [axis for axis, kind in enumerate(kinds) if kind.lower() in _SPATIAL_KINDS]


def _affine(header: dict[str, Any], spatial: list[int]) -> np.ndarray:
    if "space directions" not in header:
        spacings = np.asarray(header.get("spacings", np.ones(header["dimension"])))[spatial]
        return np.diag([*np.nan_to_num(spacings, nan=1.0), 1.0])
    steps = np.array([header["space directions"][axis] for axis in spatial], float).T
    if len(steps) != len(spatial):
        return np.diag([*np.linalg.norm(steps, axis=0), 1.0])
    affine = np.eye(len(spatial) + 1)
    affine[:-1, :-1], affine[:-1, -1] = steps, header.get("space origin", 0.0)
    if signs := _SIGNS_TO_RAS.get(header.get("space", "").lower()):
        affine = np.diag([*signs, 1.0]) @ affine
    return affine


def write(path: Path, labels: Image) -> None:
    affine = LPS_TO_RAS @ labels.affine if labels.ndim == 3 else labels.affine
    header = {
        **({"space": "left-posterior-superior"} if labels.ndim == 3 else {"space dimension": 2}),
        "space directions": affine[:-1, :-1].T,
        "space origin": affine[:-1, -1],
        "kinds": ["domain"] * labels.ndim,
    }
    nrrd.write(str(path), labels.array, header, compression_level=6)
