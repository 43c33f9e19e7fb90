"""Tables with a row per specimen, and columns such as ``x1, y1`` or ``tip_x, tip_y``."""

import re
from collections.abc import Sequence
from typing import Any

from ..frames import table_frame
from ..limits import check_points
from ..names import IMAGE_SUFFIXES, has_suffix, natural_key
from ..specimen import Specimen, shared_names
from ..tables import Table, write_rows
from .columns import IMAGE_KEYS, SPECIMEN_KEYS, VAGUE_KEYS, axis_columns, coordinate_columns, scales

_NUMBERED = re.compile(r"[xX][._ -]?\d*")


def is_header(headings: Sequence[str]) -> bool:
    return any(map(axis_columns, coordinate_columns(headings).values()))


def read(table: Table) -> list[Specimen]:
    groups = _landmark_columns(table.headings)
    columns = [column for group in groups.values() for column in group]
    check_points(len(table.rows), len(groups))
    table = table.without_units(columns)
    ndim = len(columns) // len(groups)
    points = table.numbers(columns).reshape(-1, len(groups), ndim)
    image, owner = table.column(*IMAGE_KEYS), table.column(*SPECIMEN_KEYS, *VAGUE_KEYS)
    if image is None and owner is None:
        others = sorted(set(range(len(table.headings))) - set(columns))
        others = [column for column in others if all(table.texts(column))]
        owner = min(others, key=lambda column: table.headings[column] != "", default=None)
    owners, images = table.texts(owner), table.texts(image)
    frames, sizes = table.texts(table.column("coordinates")), scales(table)
    return [
        Specimen(
            owners[row] or images[row] or str(row + 1),
            points[row],
            () if "" in groups else list(groups),
            image=images[row] or (owners[row] if has_suffix(owners[row], IMAGE_SUFFIXES) else None),
            frame=frames[row] or table_frame(ndim),
            scale=sizes[row],
        )
        for row in range(len(points))
    ]


def _landmark_columns(headings: Sequence[str]) -> dict[str, list[int]]:
    found = coordinate_columns(headings)
    groups = {name: axis_columns(axes) for name, axes in found.items() if axis_columns(axes)}
    ndim = max(map(len, groups.values()))
    for name, axes in found.items():
        if len(axes) < ndim and (name in groups or name.isdecimal()):
            absent = next(axis for axis in "xyz" if axis not in axes)
            raise ValueError(f"landmark {name!r} has no {absent} column")
    numbered = [name for name, (x, *_) in groups.items() if _NUMBERED.fullmatch(headings[x])]
    if len(numbered) < min(2, len(groups)):
        return groups
    # Beside x1 and x2, a pair such as centroid_x and centroid_y is no landmark.
    return {name: groups[name] for name in sorted(numbered, key=natural_key)}


def numbered_headings(count: int, ndim: int) -> list[str]:
    return [f"{axis}{number}" for number in range(1, count + 1) for axis in "xyz"[:ndim]]


def write(specimens: Sequence[Specimen]) -> bytes:
    first, names = specimens[0], shared_names(specimens)
    headings = [f"{name}_{axis}" for name in names for axis in "xyz"[: first.ndim]]
    headings = numbered_headings(len(names), first.ndim) if first.is_numbered else headings
    plain_frame = table_frame(first.ndim)
    optional: dict[str, list[Any]] = {}
    if any(s.image not in (None, s.name) for s in specimens):
        optional["image"] = [s.image for s in specimens]
    if any(s.scale for s in specimens):
        optional["scale"] = [s.scale for s in specimens]
    if any(s.frame != plain_frame for s in specimens):
        optional["coordinates"] = [s.frame for s in specimens]
    for heading in dict.fromkeys(heading for s in specimens for heading in s.columns):
        for row, name in enumerate(names):
            values = [s.columns[heading][row] if heading in s.columns else None for s in specimens]
            optional[f"{heading} ({name})"] = values
    rows = (
        [specimen.name, *specimen.points.flat, *(values[row] for values in optional.values())]
        for row, specimen in enumerate(specimens)
    )
    return write_rows([["id", *headings, *optional], *rows])
