"""3D Slicer's older markups format, ``.fcsv``."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np

from ..limits import check_points
from ..specimen import Specimen
from ..tables import Table, cell, split_rows
from ..text import point_lines

SIGNATURE = re.compile(
    r'\s*+"?#[ \t]*(Markups fiducial|Fiducial List|columns[ \t]*=|CoordinateSystem)', re.IGNORECASE
)
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_SLICER_3_COLUMNS = "label,x,y,z,sel,vis"
_FRAMES = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS", "2": "indices", "IJK": "indices"}
_UNDEFINED, _DEFINED = "0", "2"
_UNPLACED = (_UNDEFINED, "1", "3")


def read(text: str, name: str) -> list[Specimen]:
    # A stray carriage return in the last named column can push the status onto its own line.
    lines = re.sub(r"\n(?=,\d,\d$)", "", text, flags=re.MULTILINE).split("\n")
    comments = (line.strip('#" \t,').partition("=") for line in lines if _is_comment(line))
    settings = {key.strip().lower(): value.strip() for key, _, value in comments}
    system = settings.get("coordinatesystem", "RAS").upper()
    if system not in _FRAMES:
        raise ValueError(f"the CoordinateSystem is {system[:40]!r}, not RAS or LPS")
    rows = list(split_rows("\n".join("" if _is_comment(line) else line for line in lines), ","))
    default = _SLICER_3_COLUMNS if rows and len(rows[0][1]) <= 6 else _COLUMNS
    headings = [heading.strip().lower() for heading in settings.get("columns", default).split(",")]
    if not {"x", "y", "z"} <= set(headings):
        raise ValueError("the columns line lacks x, y or z")
    check_points(len(headings), len(rows))
    axes = [headings.index(axis) for axis in "xyz"]
    for line, cells in rows:
        if len(cells) <= max(axes):
            raise ValueError(f"line {line} ends before its coordinates do")
        cells += [""] * (len(headings) + 1 - len(cells))
    table = Table(rows, ",", headings)
    points = table.numbers(axes)
    # Slicer 5 adds the status after the named columns; unplaced points keep stale positions.
    points[[status in _UNPLACED for status in table.texts(len(headings))]] = np.nan
    return [Specimen(name, points, table.texts(table.column("label")), frame=_FRAMES[system])]


def _is_comment(line: str) -> bool:
    return line.lstrip('" \t').startswith("#")


def descriptions(specimen: Specimen) -> list[str]:
    """Each landmark's further columns, as Slicer's one free text."""
    return [
        " ".join(f"{heading}={cell(values[row])}" for heading, values in specimen.columns.items())
        for row in range(len(specimen.points))
    ]


def write(specimens: Sequence[Specimen]) -> bytes:
    (specimen,) = specimens
    text = io.StringIO()
    text.write("# Markups fiducial file version = 5.0\n")
    text.write(f"# CoordinateSystem = {specimen.frame}\n# columns = {_COLUMNS}\n")
    writer = csv.writer(text, lineterminator="\n")
    positions, notes = point_lines(np.nan_to_num(specimen.points)), descriptions(specimen)
    for row, (name, is_missing) in enumerate(zip(specimen.names, specimen.missing, strict=True)):
        look = [0, 0, 0, 1, int(not is_missing), 1, 0]
        status = [_UNDEFINED if is_missing else _DEFINED, 0]
        writer.writerow(
            [row + 1, *positions[row].split(), *look, cell(name), notes[row], "", *status]
        )
    return text.getvalue().encode()
