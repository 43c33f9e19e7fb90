"""DICOM files and series, through pydicom."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut

from ...geometry.image import Image
from ..errors import naming
from ..frames import LPS_TO_RAS
from ..limits import check_pixels

# How far a slice may lie from its place on an even grid, as a share of the slice spacing.
_SLICE_TOLERANCE = 0.1


def are_slices(paths: Sequence[Path]) -> bool:
    """Whether the files are slices of volumes, rather than separate pictures."""
    series = []
    for path in paths:
        try:
            header = _header(path)
            if "ImagePositionPatient" in header and _frames(header) == 1:
                series.append(header.get("SeriesInstanceUID"))
        except Exception:  # a damaged file is reported when its image is read
            continue
    return len(set(series)) < len(series)


def read(paths: Sequence[Path], name: str) -> Image:
    """One picture as (row, column); slices or frames as (slice, row, column), placed in RAS."""
    headers = {}
    for path in paths:
        with naming(path, Exception):
            headers[path] = _header(path)
    headers = {path: header for path, header in headers.items() if "Rows" in header}
    if not headers:
        raise ValueError("there is no DICOM image here")
    series = {header.get("SeriesInstanceUID") for header in headers.values()}
    if len(series) > 1:
        raise ValueError(f"the folder holds {len(series)} DICOM series; give each its own folder")
    frames = [(header, n) for header in headers.values() for n in range(_checked_frames(header))]
    first = frames[0][0]
    check_pixels([len(frames), first.Rows, first.Columns, first.get("SamplesPerPixel", 1)])
    if any((header.Rows, header.Columns) != (first.Rows, first.Columns) for header, _ in frames):
        raise ValueError("the slices differ in size")
    planes = [plane for path in headers for plane in _planes(path)]
    spacing = _attribute(first, 0, "PixelMeasuresSequence", "PixelSpacing")
    spacing = spacing or first.get("ImagerPixelSpacing")
    steps = np.array(spacing or (1.0, 1.0), float)
    if len(planes) == 1:
        pixels, affine = planes[0], np.diag([*steps, 1.0])
    else:
        order, affine = _geometry(frames, steps)
        pixels = np.stack([planes[number] for number in order])
    if first.get("PhotometricInterpretation") == "MONOCHROME1":
        pixels = pixels.max() - pixels.astype(np.float32) + pixels.min()
    channel_axis = -1 if planes[0].ndim == 3 else None
    return Image(pixels, affine, None, channel_axis, name=name, unit="mm" if spacing else None)


def _header(path: Path) -> Any:
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def _frames(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _checked_frames(header: Any) -> int:
    check_pixels([_frames(header), max(header.Rows * header.Columns, 2**12)])
    return _frames(header)


def _planes(path: Path) -> list[np.ndarray]:
    """Each frame in the modality's units."""
    with naming(path, Exception):
        dataset = pydicom.dcmread(path, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:  # old files have no preamble
            dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
        pixels = dataset.pixel_array
    frames = list(pixels) if _frames(dataset) > 1 else [pixels]
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        return [apply_color_lut(frame, dataset)[..., :3] for frame in frames]
    planes = []
    for number, frame in enumerate(frames):
        rescale = _group(dataset, number, "PixelValueTransformationSequence")
        values = apply_modality_lut(frame, rescale)
        planes.append(values.astype(np.float32) if values.dtype.kind == "f" else values)
    return planes


def _group(header: Any, frame: int, sequence: str) -> Any:
    """Where a frame's attributes are: enhanced files keep them in functional groups."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for groups in (*own, *header.get("SharedFunctionalGroupsSequence", [])):
        if groups.get(sequence):
            return groups.get(sequence)[0]
    return header


def _attribute(header: Any, frame: int, sequence: str, keyword: str) -> Any:
    return _group(header, frame, sequence).get(keyword)


def _geometry(frames: list[tuple[Any, int]], steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames' order along their normal, and the affine of the volume that they make."""
    first = frames[0][0]
    cosines = _attribute(first, 0, "PlaneOrientationSequence", "ImageOrientationPatient")
    across, down = np.array(cosines or (1, 0, 0, 0, 1, 0), float).reshape(2, 3)
    normal = np.cross(across, down)
    places = [
        _attribute(*frame, "PlanePositionSequence", "ImagePositionPatient") for frame in frames
    ]
    is_plain_multiframe = _frames(first) > 1 and "PerFrameFunctionalGroupsSequence" not in first
    if all(places) and not is_plain_multiframe:
        positions = np.array(places, float)
        order = np.argsort(positions @ normal, kind="stable")
        origin, step = positions[order[0]], _even_step(positions[order])
    else:
        order = np.argsort([int(h.get("InstanceNumber") or 0) for h, _ in frames], kind="stable")
        gap = first.get("SpacingBetweenSlices") or first.get("SliceThickness") or 1.0
        origin, step = np.array(places[0] or (0, 0, 0), float), normal * float(gap)
    affine = np.eye(4)
    affine[:3] = np.column_stack([step, down * steps[0], across * steps[1], origin])
    return order, LPS_TO_RAS @ affine


def _even_step(positions: np.ndarray) -> np.ndarray:
    even, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    if np.linalg.norm(positions - even, axis=1).max() >= _SLICE_TOLERANCE * np.linalg.norm(step):
        raise ValueError("the slices are unevenly spaced: some are absent or repeated")
    return np.asarray(step)
