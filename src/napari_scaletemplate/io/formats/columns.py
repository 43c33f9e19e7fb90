"""What the columns of a landmark table mean, judged by their headings."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..tables import Table, unguard

IMAGE_KEYS = (
    *("image", "imagename", "imagefile", "imagepath", "img", "photo", "picture"),
    *("file", "filename", "filepath", "path"),
)
SPECIMEN_KEYS = (
    *("specimen", "specimenid", "specimenname", "spec", "individual", "individualid", "ind"),
    *("sample", "sampleid", "subject", "subjectid", "case", "caseid", "imageid"),
)
LANDMARK_KEYS = (
    *("landmark", "landmarkname", "landmarkid", "landmarknumber", "landmarkindex", "lm", "lmid"),
    *("point", "pointname", "pointid", "coordid", "keypoint", "bodypart", "node", "part"),
)
VAGUE_KEYS = ("name", "label", "id", "identifier")

_UNIT = re.compile(r"\s?[(\[](px|pixels?|[mcuµμn]m|microns?)[)\]]$", re.IGNORECASE)
_COORDINATE_PATTERNS = (
    re.compile(r"(?P<axis>[xyzXYZ])(?P<name>\d*)"),
    re.compile(r"(?P<name>.+)[._ -](?P<axis>[xyzXYZ])"),
    re.compile(r"(?P<axis>[xyzXYZ])[._ -](?P<name>.*[^)])"),
    re.compile(r"(?P<name>.*\d)(?P<axis>[xyzXYZ])"),
    re.compile(r"(?P<name>.*[a-z])(?P<axis>[XYZ])"),
)


def coordinate_columns(headings: Sequence[str]) -> dict[str, dict[str, int]]:
    """Columns such as ``X0``, ``y_01`` or ``tip_x``, as ``{landmark: {axis: column}}``.

    Plain ``x``, ``y`` and ``z`` belong to the landmark "", and their repeats to "2", "3" and so on.
    """
    groups: dict[str, dict[str, int]] = {}
    plain: Counter[str] = Counter()
    for column, heading in enumerate(headings):
        bare = _UNIT.sub("", unguard(heading))
        match = next(filter(None, (form.fullmatch(bare) for form in _COORDINATE_PATTERNS)), None)
        if match:
            name, axis = match["name"], match["axis"].lower()
            if not name:
                plain[axis] += 1
                name = str(plain[axis]) if plain[axis] > 1 else ""
            groups.setdefault(name, {}).setdefault(axis, column)
    return groups


def axis_columns(axes: dict[str, int]) -> list[int]:
    """The columns of x, y and perhaps z; none unless both x and y are there."""
    return [axes[axis] for axis in "xyz" if axis in axes] if {"x", "y"} <= set(axes) else []


def scales(table: Table) -> list[float | None]:
    """Each row's scale, where a column of that name holds a positive number."""
    column = table.column("scale")
    try:
        values = np.zeros(len(table.rows)) if column is None else table.numbers([column])[:, 0]
    except ValueError:  # a column of words that happens to be called "scale"
        values = np.zeros(len(table.rows))
    return [value if 0 < value < np.inf else None for value in values.tolist()]
