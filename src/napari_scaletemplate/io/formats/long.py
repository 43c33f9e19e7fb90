"""Tables with a row per point: our own, ImageJ's Results, napari's and Slicer's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from ..frames import table_frame
from ..limits import check_points
from ..names import IMAGE_SUFFIXES, has_suffix, natural_key
from ..specimen import Specimen
from ..tables import Table, heading_key, write_rows
from .columns import (
    IMAGE_KEYS,
    LANDMARK_KEYS,
    SPECIMEN_KEYS,
    VAGUE_KEYS,
    axis_columns,
    coordinate_columns,
    scales,
)

_NAMED_AXES = (
    (("i", "j", "k"), "indices"),
    (("axis0", "axis1", "axis2"), "indices"),
    (("axis0", "axis1"), "indices"),
    (("r", "a", "s"), "RAS"),
    (("l", "p", "s"), "LPS"),
)
_POSITION_WORDS = ("", "px", "pixel", "pixels", "coord", "coordinate", "pos", "position")
_FALSE_WORDS = ("0", "0.0", "false", "no")
_IMAGEJ_SUMMARIES = ("Mean", "SD", "Min", "Max")
_IMAGEJ_KEYS = {"slice", "label", "area", "mean", "counter"}
_CLOSED_KINDS = ("outline", "polygon", "rectangle")


@dataclass
class _Group:
    """The rows of one specimen."""

    first: int
    landmarks: dict[str, int] = field(default_factory=dict)
    curves: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


def axes(headings: Sequence[str]) -> tuple[list[int], str] | None:
    """The coordinate columns and their frame, if `headings` are those of a long table."""
    keys = [heading_key(heading) for heading in headings]
    for wanted, frame in _NAMED_AXES:
        if set(wanted) <= set(keys):
            return [keys.index(key) for key in wanted], frame
    groups = {name.lower(): axis_columns(a) for name, a in coordinate_columns(headings).items()}
    groups = {name: columns for name, columns in groups.items() if columns}
    could_be_wide = any(map(str.isdecimal, groups)) if "" in groups else len(groups) > 1
    if could_be_wide and not set(keys) & set(LANDMARK_KEYS):
        return None
    columns = next((groups[word] for word in _POSITION_WORDS if word in groups), None)
    return (columns, table_frame(len(columns))) if columns else None


def read(table: Table, columns: list[int], frame: str, name: str) -> list[Specimen]:
    if table.column("axis3") is not None:
        raise ValueError("the points have more than three axes")
    table = table.without_units(columns)
    if frame == "y-down" and _is_imagej(table):
        return _read_imagej(table, columns, name)
    points = table.numbers(columns)
    for flag in ("found", "defined"):
        points[[word.lower() in _FALSE_WORDS for word in table.texts(table.column(flag))]] = np.nan
    if table.column("axis0") is not None and table.column("shapetype") is None:
        # A napari layer is one specimen, whatever its features look like.
        labels = table.texts(table.column(*LANDMARK_KEYS, "name", "label"))
        return [Specimen(name, points, labels, frame=frame)]
    images = table.texts(table.column(*IMAGE_KEYS))
    owners, landmarks = _identities(table, columns)
    groups = _grouped(table, list(zip(images, owners, strict=True)), landmarks)
    names = _ordered_names(groups)
    check_points(len(groups), len(names))
    points = np.vstack([points, np.full(len(columns), np.nan)])
    frames, sizes = table.texts(table.column("coordinates")), scales(table)
    specimens = []
    for group in groups:
        owner, image = owners[group.first], images[group.first]
        specimens.append(
            Specimen(
                owner or image or name,
                points[[group.landmarks.get(landmark, -1) for landmark in names]],
                names,
                curves=[points[rows] for rows in group.curves.values()],
                closed=[curve.startswith(_CLOSED_KINDS) for curve in group.curves],
                image=image or (owner if has_suffix(owner, IMAGE_SUFFIXES) else None),
                frame=frames[group.first] or frame,
                scale=sizes[group.first],
            )
        )
    return specimens


def _identities(table: Table, coordinates: list[int]) -> tuple[list[str], list[str]]:
    """Each row's specimen and landmark. A column such as "id" is judged by how it repeats."""
    owner, landmark = table.column(*SPECIMEN_KEYS), table.column(*LANDMARK_KEYS)
    images = table.texts(table.column(*IMAGE_KEYS))
    for key in VAGUE_KEYS:
        if (column := table.column(key)) is None:
            continue
        values = table.texts(column)
        repeats = len(set(values)) < len(values)
        comes_in_runs = repeats and values[0] == values[1]
        is_single = len(set(zip(images, table.texts(owner), strict=True))) == 1
        if owner is None and (comes_in_runs or (repeats and landmark is not None)):
            owner = column
        elif landmark is None and not comes_in_runs and (repeats or is_single):
            landmark = column
    if owner is None and not any(images) and not any(_curves(table)):
        others = (n for n in range(len(table.headings)) if n not in coordinates)
        owner = next((n for n in others if _has_equal_runs(table.texts(n))), None)
    return _whole(table.texts(owner)), _whole(table.texts(landmark))


def _has_equal_runs(values: list[str]) -> bool:
    """Whether each of several values fills one block of rows, all of one size."""
    lengths = [len(list(run)) for _, run in groupby(values)]
    return len(set(values)) == len(lengths) > 1 and min(lengths) == max(lengths) >= 3


def _whole(entries: list[str]) -> list[str]:
    """Numbers that identify something, without the ".0" that pandas gives them."""
    if all(re.fullmatch(r"\d+\.0", entry) for entry in entries):
        return [entry.removesuffix(".0") for entry in entries]
    return entries


def _grouped(table: Table, owners: list[tuple[str, str]], landmarks: list[str]) -> list[_Group]:
    groups: list[_Group] = []
    latest: dict[tuple[str, str], _Group] = {}
    is_named = any(landmarks)
    for row, (owner, landmark, curve) in enumerate(
        zip(owners, landmarks, _curves(table), strict=True)
    ):
        group, line = latest.get(owner), table.rows[row][0]
        if not any(owner) and any(owners[0]):
            raise ValueError(f"line {line} names no image or specimen")
        # Identifiers may repeat, so the return of a first landmark opens another specimen.
        if group is None or (not curve and landmark == next(iter(group.landmarks), None)):
            group = latest[owner] = _Group(row)
            groups.append(group)
        if curve:
            group.curves[curve].append(row)
        elif is_named and not landmark:
            raise ValueError(f"line {line} names no landmark")
        elif landmark in group.landmarks:
            raise ValueError(f"line {line} repeats landmark {landmark!r}")
        else:
            group.landmarks[landmark or str(len(group.landmarks) + 1)] = row
    if not is_named and len({len(group.landmarks) for group in groups}) > 1:
        raise ValueError("the specimens have unequal numbers of rows, and no landmark column")
    return groups


def _curves(table: Table) -> list[str]:
    """The curve that each row lies on, if any: in our own column, or as a napari shape."""
    if table.column("shapetype") is None:
        return table.texts(table.column("oncurve"))
    kinds, numbers = table.texts(table.column("shapetype")), table.texts(table.column("index"))
    return [f"{kind} {number}" for kind, number in zip(kinds, numbers, strict=True)]


def _ordered_names(groups: list[_Group]) -> list[str]:
    """The file's order, unless its landmarks are numbers that were shuffled or sorted as text."""
    orders = sorted(dict.fromkeys(tuple(g.landmarks) for g in groups), key=len, reverse=True)
    names = list(dict.fromkeys(name for order in orders for name in order))
    if all(map(str.isdecimal, names)) and (len(orders) > 1 or names == sorted(names)):
        names.sort(key=natural_key)
    return names


def _is_imagej(table: Table) -> bool:
    """ImageJ's Results number their rows in a column without a heading."""
    if table.column(*IMAGE_KEYS, *SPECIMEN_KEYS, *LANDMARK_KEYS, "name", "id") is not None:
        return False
    known = {heading_key(heading) for heading in table.headings} & _IMAGEJ_KEYS
    unheaded = table.texts(table.headings.index("") if "" in table.headings else None)
    is_plain = not any(_has_equal_runs(table.texts(n)) for n in range(len(table.headings)))
    is_numbered = 2 * sum(entry[:1].isdecimal() for entry in unheaded) > len(unheaded)
    return "slice" in known or (is_numbered and (is_plain or bool(known)))


def _read_imagej(table: Table, columns: list[int], name: str) -> list[Specimen]:
    points = table.numbers(columns)
    if (column := table.column("slice")) is not None:
        planes = table.numbers([column]) - 1
        points = np.hstack([points, planes]) if (planes > 0).any() else points
    rows = defaultdict(list)
    for row, label in enumerate(table.texts(table.column("label"))):
        if label not in _IMAGEJ_SUMMARIES:
            image = label.partition(":")[0]  # the ROI's or the slice's name may follow
            rows[image if has_suffix(image, IMAGE_SUFFIXES) else ""].append(row)
    return [
        Specimen(image or name, points[chosen], image=image, frame="calibrated")
        for image, chosen in rows.items()
    ]


def write(specimens: Sequence[Specimen]) -> bytes:
    first = specimens[0]
    extras = list(dict.fromkeys(heading for s in specimens for heading in s.columns))
    plain_frame = table_frame(first.ndim)
    in_voxels = all(s.frame == "indices" and s.ndim == 3 for s in specimens)
    axis_names = "ijk" if in_voxels else "xyz"[: first.ndim]
    wanted = {
        "specimen": any(s.image not in (None, s.name) for s in specimens),
        "scale": any(s.scale for s in specimens),
        "coordinates": not in_voxels and any(s.frame != plain_frame for s in specimens),
        "on_curve": any(s.curves for s in specimens),
    }
    optional = [heading for heading, is_wanted in wanted.items() if is_wanted]
    headings = ["image", "landmark", *axis_names, *extras, *optional]
    records = (record for specimen in specimens for record in _records(specimen, axis_names))
    return write_rows([headings, *([record.get(h) for h in headings] for record in records)])


def _records(specimen: Specimen, axis_names: str) -> list[dict[str, Any]]:
    shared = {
        "image": specimen.image or specimen.name,
        "specimen": specimen.name,
        "scale": specimen.scale,
        "coordinates": specimen.frame,
    }
    records = []
    for row, (name, point) in enumerate(zip(specimen.names, specimen.points, strict=True)):
        extras = {heading: values[row] for heading, values in specimen.columns.items()}
        records.append(shared | extras | dict(zip(axis_names, point, strict=True), landmark=name))
    for number, (curve, closed) in enumerate(zip(specimen.curves, specimen.closed, strict=True)):
        name = f"{'outline' if closed else 'curve'} {number + 1}"
        records += [shared | dict(zip(axis_names, p, strict=True), on_curve=name) for p in curve]
    return records
