"""DeepLabCut's tables, whose header takes three rows, or four with several animals."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..frames import table_frame
from ..specimen import Specimen, shared_names
from ..tables import Table, unguard, write_rows
from .columns import axis_columns


def is_header(cells: Sequence[str]) -> bool:
    return {"coords", "x"} <= {cell.lower() for cell in cells}


def read(table: Table, header: int) -> list[Specimen]:
    coords = [cell.lower() for cell in table.rows[header][1]]
    corner = coords.index("coords")
    above = {
        cells[corner].lower(): [*map(unguard, cells), *[""] * (len(coords) - len(cells))]
        for _, cells in table.rows[:header]
        if len(cells) > corner
    }
    if "bodyparts" not in above:
        raise ValueError("the row of bodyparts is absent")
    animals = _animals(above.get("individuals", [""] * len(coords)), above["bodyparts"], coords)
    table = table.below(header)
    # Newer versions spread the path over three columns, headed only at the first.
    spread = [n for n, heading in enumerate(table.headings) if n == corner or not heading]
    images = [
        "/".join(filter(None, parts)) for parts in zip(*map(table.texts, spread), strict=True)
    ]
    points = {
        animal: table.numbers([n for columns in parts.values() for n in columns])
        for animal, parts in animals.items()
    }
    specimens = []
    for row, image in enumerate(images):
        for animal, parts in animals.items():
            values = points[animal][row].reshape(len(parts), -1)
            name, frame = f"{image} {animal}", table_frame(values.shape[1])
            specimens.append(Specimen(name, values, list(parts), image=image, frame=frame))
    return specimens


def _animals(
    individuals: list[str], bodyparts: list[str], coords: list[str]
) -> dict[str, dict[str, list[int]]]:
    """The coordinate columns of each body part of each animal."""
    found: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for column, axis in enumerate(coords):
        if axis in ("x", "y", "z"):
            found[individuals[column], bodyparts[column]][axis] = column
    animals: dict[str, dict[str, list[int]]] = defaultdict(dict)
    ndim = max(2, *map(len, found.values()))
    for (animal, part), axes in found.items():
        if len(axis_columns(axes)) != ndim:
            raise ValueError(f"the body part {part[:40]!r} lacks a coordinate column")
        animals[animal][part] = axis_columns(axes)
    return animals


def write(specimens: Sequence[Specimen]) -> bytes:
    names = shared_names(specimens)
    header = [
        ["scorer", *["scaletemplate"] * (2 * len(names))],
        ["bodyparts", *np.repeat(names, 2).tolist()],
        ["coords", *"xy" * len(names)],
    ]
    return write_rows([*header, *([s.image or s.name, *s.points.flat] for s in specimens)])
