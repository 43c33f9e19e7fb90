"""The three layouts called ``.pts``: ibug's, elastix's and Landmark Editor's."""

import re
from collections.abc import Sequence

from ..specimen import Specimen
from ..text import (
    CUSTOMARY_CODES,
    Line,
    encode,
    numbered_lines,
    point_lines,
    to_count,
    to_points,
    without_code,
)

SIGNATURE = re.compile(
    r"\s*+(version\s*:.*+\s*+)?n_points\s*:"
    r"|\s*+(index|point|version [\d.]+)[ \t]*\n\s*+\d+[ \t]*\n",
    re.IGNORECASE,
)


def read(text: str, name: str) -> list[Specimen]:
    lines = numbered_lines(text, comments=("//", "#"))
    opening = lines[0][1].lower()
    if opening in ("index", "point"):
        return [_elastix(lines, name)]
    if re.fullmatch(r"version [\d.]+", opening):
        return [_landmark_editor(lines, name)]
    counts = [(n, line.partition(":")[2]) for n, line in lines if line.lower().startswith("n_p")]
    rows = [(n, bare) for n, line in lines if ":" not in line and (bare := line.strip("{} \t"))]
    if not counts:
        raise ValueError("n_points is absent")
    count = to_count(counts[0][1].strip("{ \t"), counts[0][0])
    return [Specimen(name, to_points(rows, count, "n_points") - 1)]


def _elastix(lines: list[Line], name: str) -> Specimen:
    points = to_points(lines[2:], to_count(lines[1][1], lines[1][0]), "the count")
    pixel_frame = "y-down" if points.shape[1] == 2 else "indices"
    return Specimen(name, points, frame="LPS" if lines[0][1].lower() == "point" else pixel_frame)


def _landmark_editor(lines: list[Line], name: str) -> Specimen:
    """Each row opens with a label. The count at the top can leave out curves and patches."""
    labels = [line.split()[0] for _, line in lines[2:]]
    rows = [(n, line[len(label) :]) for (n, line), label in zip(lines[2:], labels, strict=True)]
    count = max(len(rows), to_count(lines[1][1], lines[1][0]))
    points = without_code(to_points(rows, count, "the count", 3), *CUSTOMARY_CODES)
    return Specimen(name, points, labels, frame="world")


def write(specimens: Sequence[Specimen]) -> bytes:
    (specimen,) = specimens
    rows = [line.replace("NA", "nan") for line in point_lines(specimen.points + 1)]
    return encode(["version: 1", f"n_points: {len(rows)}", "{", *rows, "}"])
