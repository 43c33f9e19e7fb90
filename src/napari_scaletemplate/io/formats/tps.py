"""TPS, the format of tpsDig and geomorph: x and y in pixels from the bottom left."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..frames import shape_frame
from ..names import stem
from ..specimen import Specimen
from ..text import (
    Line,
    encode,
    numbered_lines,
    point_lines,
    spelled,
    to_count,
    to_number,
    to_points,
    with_code,
    without_code,
)

SIGNATURE = re.compile(r"""(\s*+["'#].*+)*+\s*+LM3?[ \t]*=""", re.IGNORECASE)
MISSING_CODE = -1.0
_KEY = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")


@dataclass
class _Entry:
    """A ``KEY=value`` line and the lines up to the next one."""

    line: int
    key: str
    value: str
    rows: list[Line] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.key}= on line {self.line}"

    @property
    def first_word(self) -> str:
        return (self.value.split() or [""])[0]

    @property
    def count(self) -> int:
        return to_count(self.first_word, self.line)

    def points(self) -> np.ndarray:
        points = to_points(self.rows, self.count, str(self), 3 if self.key == "LM3" else 2)
        return without_code(points, MISSING_CODE)


def read(text: str, name: str) -> list[Specimen]:
    records: list[list[_Entry]] = []
    for number, line in numbered_lines(text, comments=("#", '"', "'")):
        match = _KEY.fullmatch(line)
        if match and match[1].upper() in ("LM", "LM3"):
            records.append([])
        if records and match:
            records[-1].append(_Entry(number, match[1].upper(), match[2]))
        elif records:
            records[-1][-1].rows.append((number, line))
    return [_specimen(record, number) for number, record in enumerate(records, 1)]


def _specimen(record: list[_Entry], number: int) -> Specimen:
    opening = record[0]
    entries: dict[str, _Entry] = {}
    for entry in record:
        if entry.key in ("IMAGE", "ID", "SCALE"):
            if entry.rows:
                raise ValueError(f"line {entry.rows[0][0]} belongs to no LM= or POINTS=")
            entries[entry.key] = entry
    values = {key: entry.value for key, entry in entries.items()}
    scale = (
        to_number(entries["SCALE"].first_word, entries["SCALE"].line) if "SCALE" in values else 0
    )
    image = values.get("IMAGE", "")
    name_after_count = "".join(opening.value.split(maxsplit=1)[1:])
    points, (curves, closed) = opening.points(), _curves(record)
    return Specimen(
        values.get("ID") or name_after_count or stem(image) or str(number),
        np.empty((0, curves[0].shape[1])) if curves and not len(points) else points,
        curves=curves,
        closed=closed,
        image=image,
        frame=shape_frame((curves or [points])[0].shape[1]),
        scale=scale if scale > 0 else None,
    )


def _curves(record: list[_Entry]) -> tuple[list[np.ndarray], list[bool]]:
    curves, closed, is_outline, declared = [], [], False, 0
    for entry in record:
        if entry.key in ("CURVES", "OUTLINES"):
            is_outline, declared = entry.key == "OUTLINES", declared + entry.count
        elif entry.key in ("POINTS", "CHAIN", "RADII"):
            declared -= 1
            if entry.key == "POINTS" and len(points := entry.points()):
                curves.append(points)
                closed.append(is_outline)
    if declared > 0:
        raise ValueError(f"the record at line {record[0].line} lacks {declared} of its curves")
    return curves, closed


def write(specimens: Sequence[Specimen]) -> bytes:
    # geomorph can only take -1 as missing by taking every negative value so. Where some are
    # real it needs NA, which tpsDig cannot read.
    coded = not any((part < 0).any() for s in specimens for part in (s.points, *s.curves))
    return encode(line for specimen in specimens for line in _record(specimen, coded))


def _record(specimen: Specimen, coded: bool) -> list[str]:
    def block(key: str, points: np.ndarray) -> list[str]:
        values = with_code(points, MISSING_CODE)
        values = values if coded else np.where(np.isnan(points), np.nan, values)
        return [f"{key}={len(points)}", *point_lines(values)]

    lines = block("LM" if specimen.ndim == 2 else "LM3", specimen.points)
    for key, closed in (("CURVES", False), ("OUTLINES", True)):
        curves = [
            c
            for c, is_closed in zip(specimen.curves, specimen.closed, strict=True)
            if is_closed == closed
        ]
        if curves:
            lines.append(f"{key}={len(curves)}")
            lines += [line for curve in curves for line in block("POINTS", curve)]
    if specimen.image:
        lines.append(f"IMAGE={specimen.image}")
    lines.append(f"ID={specimen.name}")
    if specimen.scale:
        lines.append(f"SCALE={spelled(specimen.scale)}")
    return lines
