"""NTS (NTSYSpc) matrices, and the ``.dta`` files of Landmark Editor."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ..frames import shape_frame
from ..specimen import Specimen, shared_names
from ..text import (
    Line,
    encode,
    numbered_lines,
    point_lines,
    to_count,
    to_number,
    with_code,
    words,
)

SIGNATURE = re.compile(
    r"""(?:[ \t]*(?:["'].*)?\n)*+[ \t]*1[ \t]+
    (?P<rows>\d+)(?P<row_labels>[LBE]?)[ \t]+(?P<columns>\d+)(?P<column_labels>L?)[ \t]+
    (?P<has_missing>[01])(?:[ \t]+(?P<code>[-+.\d][-+.\deE]*|NA))?
    (?:[ \t]+DIM[ \t]*=[ \t]*(?P<ndim>\d+))?[ \t]*\n""",
    re.IGNORECASE | re.VERBOSE,
)
MISSING_CODE = -9999


def read(text: str, name: str) -> list[Specimen]:
    header = SIGNATURE.match(text)
    if header is None:
        raise ValueError("there is no NTS header")
    at = text.count("\n", 0, header.end())
    rows, columns = to_count(header["rows"], at), to_count(header["columns"], at)
    ndim = to_count(header["ndim"], at) if header["ndim"] else 2 + columns % 2
    if ndim not in (2, 3) or columns % ndim or not rows * columns:
        raise ValueError(f"line {at}: {rows} rows of {columns} values are not {ndim}D landmarks")
    (_, header_line), *lines = numbered_lines(text, comments=('"', "'"))
    # A file may hold a matrix for each specimen, each under the same header.
    runs = groupby(lines, key=lambda line: columns == ndim and line[1] == header_line)
    matrices = [list(run) for is_header, run in runs if not is_header] or [[]]
    names = [name] if len(matrices) == 1 else map(str, range(1, len(matrices) + 1))
    pairs = zip(matrices, names, strict=True)
    return [specimen for pair in pairs for specimen in _specimens(*pair, header, ndim, at)]


def _specimens(
    lines: list[Line], name: str, header: re.Match[str], ndim: int, at: int
) -> list[Specimen]:
    rows, columns = int(header["rows"]), int(header["columns"])
    place = header["row_labels"].upper()
    labels, values = _matrix(lines, rows, columns, place, bool(header["column_labels"]))
    points = values.reshape(rows, -1, ndim)
    if header["has_missing"] == "1" and header["code"]:
        points = np.where(points == to_number(header["code"], at), np.nan, points)
    if columns == ndim:
        return [Specimen(name, points[:, 0], labels, frame=shape_frame(ndim))]
    labels = labels or ([str(row + 1) for row in range(rows)] if rows > 1 else [name])
    return [Specimen(*pair, frame=shape_frame(ndim)) for pair in zip(labels, points, strict=True)]


def _matrix(
    lines: list[Line], rows: int, columns: int, place: str, has_column_labels: bool
) -> tuple[list[str], np.ndarray]:
    """Row labels and values. The labels come in a List, or Begin or End each row."""
    tokens = [(number, word) for number, line in lines for word in words(line)]
    width = columns + (place in ("B", "E"))
    expected = (rows if place == "L" else 0) + (columns if has_column_labels else 0)
    start = len(tokens) - rows * width
    labels = [word for _, word in tokens[:rows]] if place == "L" else []
    if start != expected:
        # Labels with spaces in them stand one to a line.
        spaced = sum(len(words(line)) for _, line in lines[:rows])
        if place != "L" or len(lines) <= rows or start != expected - rows + spaced:
            raise ValueError(
                f"the header promises {rows * width + expected} entries, but {len(tokens)} follow"
            )
        labels = [line for _, line in lines[:rows]]
    body = tokens[start:]
    if place in ("B", "E"):
        label_cells = slice(0 if place == "B" else columns, None, width)
        labels = [word for _, word in body[label_cells]]
        del body[label_cells]
    return labels, np.array([to_number(word, number) for number, word in body])


def write(specimens: Sequence[Specimen]) -> bytes:
    count, ndim = len(shared_names(specimens)), specimens[0].ndim
    if count == 1:
        raise ValueError("NTS cannot hold specimens of a single landmark")
    missing = f"1 {MISSING_CODE}" if any(s.missing.any() for s in specimens) else "0"
    lines = [f"1 {len(specimens)}L {count * ndim} {missing} DIM={ndim}"]
    lines += [re.sub(r"""[\s,]|^["']|^$""", "_", specimen.name) for specimen in specimens]
    for specimen in specimens:
        lines += point_lines(with_code(specimen.points, MISSING_CODE))
    return encode(lines)
