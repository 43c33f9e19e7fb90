"""Morphologika: bracketed sections, of which five describe the landmarks."""

import re
from collections.abc import Sequence

from ..frames import shape_frame
from ..specimen import Specimen, shared_names
from ..text import (
    CUSTOMARY_CODES,
    Line,
    encode,
    numbered_lines,
    point_lines,
    to_count,
    to_numbers,
    without_code,
)

SIGNATURE = re.compile(
    r"(?s:.*?)^[ \t]*+\[(individuals|rawpoints)\][ \t]*+\d*+$", re.IGNORECASE | re.MULTILINE
)
_HEADING = re.compile(r"\[\s*(\w+)\s*\]\s*(.*)")


def read(text: str, name: str) -> list[Specimen]:
    sections: dict[str, list[Line]] = {}
    lines: list[Line] = []
    for number, line in numbered_lines(text, comments=("'", '"')):
        if heading := _HEADING.fullmatch(line):
            lines = sections.setdefault(heading[1].lower(), [])
            line = heading[2]
        if line:
            lines.append((number, line))
    count, landmarks, ndim = (
        _count(sections, key) for key in ("individuals", "landmarks", "dimensions")
    )
    values = to_numbers((n, line.partition("'")[0]) for n, line in sections.get("rawpoints", []))
    if not len(values) or len(values) != count * landmarks * ndim:
        raise ValueError(
            f"[rawpoints] has {len(values)} values, for {count} individuals "
            f"of {landmarks} landmarks in {ndim} dimensions"
        )
    names = [line for _, line in sections.get("names", [])]
    names = names or ([str(row + 1) for row in range(count)] if count > 1 else [name])
    if len(names) != count:
        raise ValueError(f"[names] has {len(names)} lines for {count} individuals")
    points = without_code(values.reshape(count, landmarks, ndim), *CUSTOMARY_CODES)
    return [Specimen(*pair, frame=shape_frame(ndim)) for pair in zip(names, points, strict=True)]


def _count(sections: dict[str, list[Line]], key: str) -> int:
    if not sections.get(key):
        raise ValueError(f"the section [{key}] is absent or empty")
    number, line = sections[key][0]
    return to_count(line.partition("'")[0].strip(), number)


def write(specimens: Sequence[Specimen]) -> bytes:
    names = [re.sub(r"""^["'\[]|^$""", "_", specimen.name) for specimen in specimens]
    lines = [
        *("[individuals]", str(len(specimens))),
        *("[landmarks]", str(len(shared_names(specimens)))),
        *("[dimensions]", str(specimens[0].ndim)),
        *("[names]", *names),
        "[rawpoints]",
    ]
    for number, specimen in enumerate(specimens, 1):
        lines += [f"'#{number}", *point_lines(specimen.points)]
    return encode(lines)
