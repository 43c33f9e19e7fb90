"""ImageJ's ``.roi`` files and ``RoiSet.zip`` archives, through roifile."""

import io
import json
import re
import zipfile
from collections.abc import Sequence

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from ..errors import naming
from ..limits import MOST_ARCHIVE_BYTES, MOST_ARCHIVE_MEMBERS, check_limit, check_points
from ..names import has_suffix
from ..specimen import Specimen

_LINES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)
_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)
_AUTOMATIC_NAME = re.compile(r"\d{4,}(-\d+)+")


def read(data: bytes, name: str) -> list[Specimen]:
    # roifile and zipfile meet damaged bytes with errors of many types.
    with naming("the ROI data", Exception):
        rois = [ImagejRoi.frombytes(member) for member in _members(data)]
        marks = [roi for roi in rois if roi.roitype == ROI_TYPE.POINT]
        curves = [roi for roi in rois if roi.roitype in _LINES + _AREAS]
        points = np.concatenate([np.empty((0, 3)), *map(_positions, marks)])
        vertices = [_positions(roi) for roi in curves]
        names = [label for roi in marks for label in _names(roi)]
        notes = json.loads(rois[0].properties.get("landmarks", "{}"))
        is_stack = notes.get("ndim") == 3 or len(set(points[:, 2])) > 1
        if notes and len(notes["names"]) - len(notes["missing"]) == len(points):
            names, placed = notes["names"], points
            points = np.full((len(names), 3), np.nan)
            points[np.delete(np.arange(len(names)), notes["missing"])] = placed
        ndim = 3 if is_stack else 2
        specimen = Specimen(
            name,
            points[:, :ndim],
            names,
            curves=[curve[:, :ndim] for curve in vertices],
            closed=[roi.roitype in _AREAS for roi in curves],
        )
    return [specimen]


def _members(data: bytes) -> list[bytes]:
    if not data.startswith(b"PK"):
        return [data]
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = [
            entry
            for entry in archive.infolist()
            if has_suffix(entry.filename, ".roi") and not entry.filename.startswith("__MACOSX")
        ]
        if not entries:
            raise ValueError("the archive holds no .roi file")
        check_limit(len(entries), MOST_ARCHIVE_MEMBERS, "files in an archive")
        check_limit(sum(e.file_size for e in entries), MOST_ARCHIVE_BYTES, "unpacked bytes")
        if any(entry.compress_type > zipfile.ZIP_DEFLATED for entry in entries):
            raise ValueError("the archive is packed in a way that ImageJ does not use")
        # Reading only the declared size bounds a member that understates it.
        return [archive.open(entry).read(entry.file_size) for entry in entries]


def _positions(roi: ImagejRoi) -> np.ndarray:
    """x, y and plane. Areas count from pixel corners; points and lines from centres."""
    xy = np.asarray(roi.coordinates(), float) - 0.5 * (roi.roitype in _AREAS)
    check_points(1, len(xy))
    slices = np.full(len(xy), roi.z_position or roi.position)
    if roi.counter_positions is not None and not roi.z_position:
        slices = np.where(roi.counter_positions > 0, roi.counter_positions, slices)
    return np.column_stack([xy, np.maximum(slices, 1) - 1])


def _names(roi: ImagejRoi) -> list[str]:
    """A single point has the name that a person gave it in the ROI Manager."""
    is_named = roi.n_coordinates == 1 and not _AUTOMATIC_NAME.fullmatch(roi.name)
    return [roi.name if is_named else ""] * roi.n_coordinates


def write_roi(specimens: Sequence[Specimen]) -> bytes:
    """One multi-point ROI. Names and missing points go in a property that ImageJ keeps."""
    (specimen,) = specimens
    placed = specimen.points[~specimen.missing]
    roi = _roi(placed, ROI_TYPE.POINT, "landmarks")
    if specimen.ndim == 3 and len(placed):
        roi.counters = np.zeros(len(placed), np.uint8)
        roi.counter_positions = np.round(placed[:, 2]).clip(0).astype(np.uint32) + 1
    missing = np.flatnonzero(specimen.missing).tolist()
    notes = {"names": specimen.names, "missing": missing, "ndim": specimen.ndim}
    roi.props = f"landmarks: {json.dumps(notes)}\n"
    return bytes(roi.tobytes())


def write(specimens: Sequence[Specimen]) -> bytes:
    (specimen,) = specimens
    members = {"landmarks": write_roi(specimens)}
    for number, (curve, closed) in enumerate(zip(specimen.curves, specimen.closed, strict=True)):
        name, kind = f"curve-{number + 1}", ROI_TYPE.POLYGON if closed else ROI_TYPE.POLYLINE
        placed = curve[~np.isnan(curve[:, 0])]
        roi = _roi(placed + 0.5 * closed, kind, name)
        if specimen.ndim == 3 and len(placed):
            roi.position = round(placed[:, 2].mean()) + 1
        members[name] = roi.tobytes()
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.roi"), member, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _roi(points: np.ndarray, kind: ROI_TYPE, name: str) -> ImagejRoi:
    if not len(points):
        return ImagejRoi(roitype=kind, name=name, integer_coordinates=np.empty((0, 2), np.int32))
    if points.min() < -5000 or points.max() > 60_000:
        raise ValueError("an ImageJ ROI holds coordinates only from -5000 to 60000")
    roi = ImagejRoi.frompoints(points[:, :2], name=name)
    roi.roitype = kind
    return roi
