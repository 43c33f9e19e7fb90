"""3D Slicer's markups format, ``.mrk.json``."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..specimen import Specimen
from .documents import Record, as_points, checked, dump, keyword, plain
from .fcsv import descriptions

# Slicer refuses a file without this identifier. It is never fetched.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_STATUSES = ("defined", "undefined", "preview", "missing")
_CURVES = ("curve", "closedcurve", "line", "angle")


class _ControlPoint(Record):
    label: str | None = None
    position: tuple[float, float, float] | Literal[""] | None = None
    positionStatus: str = "defined"

    @property
    def is_placed(self) -> bool:
        if (status := keyword(self.positionStatus)) not in _STATUSES:
            raise ValueError(
                f"the positionStatus {self.positionStatus[:40]!r} is none of {', '.join(_STATUSES)}"
            )
        return status == "defined"


class _Markup(Record):
    type: str
    coordinateSystem: str = "LPS"
    controlPoints: tuple[_ControlPoint, ...] = ()

    @property
    def kind(self) -> str:
        return keyword(self.type)

    @property
    def frame(self) -> str:
        if keyword(self.coordinateSystem) not in ("lps", "ras"):
            raise ValueError(
                f"the coordinateSystem is {self.coordinateSystem[:40]!r}, not LPS or RAS"
            )
        return keyword(self.coordinateSystem).upper()

    def points(self, frame: str) -> np.ndarray:
        rows = [point.is_placed and point.position for point in self.controlPoints]
        points = as_points([row or (np.nan,) * 3 for row in rows], 3)
        return points if frame == self.frame else points * (-1, -1, 1)


class _Document(Record):
    markups: tuple[_Markup, ...]


def read(document: dict[str, Any], name: str) -> list[Specimen]:
    """Point lists, one after another, and curves. Planes and regions are left out."""
    markups = checked(_Document, document).markups
    curves = [markup for markup in markups if markup.kind in _CURVES]
    lists = [markup for markup in markups if markup.kind == "fiducial"]
    if not lists and not curves:
        raise ValueError("the file holds no point list and no curve")
    frame = markups[0].frame
    specimen = Specimen(
        name,
        np.concatenate([np.empty((0, 3)), *(markup.points(frame) for markup in lists)]),
        [point.label or "" for markup in lists for point in markup.controlPoints],
        curves=[markup.points(frame) for markup in curves],
        closed=[markup.kind == "closedcurve" for markup in curves],
        frame=frame,
    )
    return [specimen]


def write(specimens: Sequence[Specimen]) -> bytes:
    (specimen,) = specimens
    fiducials = _markup("Fiducial", specimen.points, specimen.frame)
    notes = zip(fiducials["controlPoints"], specimen.names, descriptions(specimen), strict=True)
    for point, name, description in notes:
        point.update(label=name, description=description)
    markups = [fiducials] if len(specimen.points) or not specimen.curves else []
    for curve, closed in zip(specimen.curves, specimen.closed, strict=True):
        markups.append(_markup("ClosedCurve" if closed else "Curve", curve, specimen.frame))
    return dump({"@schema": _SCHEMA, "markups": markups})


def _markup(kind: str, points: np.ndarray, frame: str) -> dict[str, Any]:
    controls = [
        {
            "id": str(number),
            "position": plain(point),
            "positionStatus": "undefined" if np.isnan(point[0]) else "defined",
        }
        for number, point in enumerate(points, 1)
    ]
    return {"type": kind, "coordinateSystem": frame, "controlPoints": controls}
