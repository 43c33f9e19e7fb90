"""MorphoJ's rows and columns, an identifier and then coordinates."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..frames import shape_frame
from ..specimen import Specimen, shared_names
from ..tables import Table, write_rows
from ..text import CUSTOMARY_CODES, is_value, without_code
from . import wide

_EXPORTED = re.compile(r"(Raw|Proc)Coord\d+", re.IGNORECASE)
_FEWEST_COLUMNS = 6


def read_named(table: Table) -> list[Specimen]:
    """A file headed ``x1, y1`` is a wide table that follows MorphoJ's conventions."""
    specimens = wide.read(table)
    if table.column("coordinates") is not None:
        return specimens
    return [
        replace(s, points=without_code(s.points, *CUSTOMARY_CODES), frame=shape_frame(s.ndim))
        for s in specimens
    ]


def read(table: Table, any_header: bool) -> list[Specimen]:
    """Rows whose headings, if any, do not name axes. An even count is taken to be 2D.

    Unless `any_header`, the headings must be numbered, lest any table of numbers be accepted.
    """
    first = table.rows[0][1]
    if all(map(is_value, first[1:])):
        last = max(n for _, cells in table.rows for n, entry in enumerate(cells) if entry)
        table = Table([(0, ["column"] * (last + 1)), *table.rows], table.delimiter)
        columns = list(range(1, last + 1))
    else:
        exported = [n for n, heading in enumerate(first) if _EXPORTED.fullmatch(heading)]
        columns = [n for n in exported if first[n][0] == first[exported[0]][0]]
        is_numbered = all(re.search(r"\d$|^$", heading) for heading in first[1:])
        if not columns and (is_numbered or any_header):
            columns = [n for n, heading in enumerate(first) if n and heading]
    if len(columns) < _FEWEST_COLUMNS:
        raise ValueError("this is no known landmark format, nor a table with x and y columns")
    ndim = 2 + len(columns) % 2
    if len(columns) % ndim:
        raise ValueError(f"{len(columns)} coordinates a row make neither 2D nor 3D landmarks")
    table = table.below(0)
    points = without_code(
        table.numbers(columns).reshape(len(table.rows), -1, ndim), *CUSTOMARY_CODES
    )
    pairs = zip(table.texts(0), points, strict=True)
    return [Specimen(*pair, frame=shape_frame(ndim)) for pair in pairs]


def write(specimens: Sequence[Specimen]) -> bytes:
    headings = wide.numbered_headings(len(shared_names(specimens)), specimens[0].ndim)
    # MorphoJ splits at commas and semicolons too, and knows no quoting.
    rows = ([re.sub('[,;"]', "_", s.name), *s.points.flat] for s in specimens)
    return write_rows([["ID", *headings], *rows], delimiter="\t", missing="NA")
