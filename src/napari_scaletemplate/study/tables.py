"""The CSV tables in a study's folder. They hold no times, so equal results give equal files."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..io.errors import naming
from ..io.tables import guard
from ..storage import replacing
from . import database, outputs
from .record import Record
from .study import Study

Row = Sequence[Any]
DECIMALS = 3


def write_tables(study: Study) -> None:
    """Bring ``landmarks.csv``, ``images.csv`` and, for outlines, ``sizes.csv`` up to date.

    A batch does so when it ends. Call this after reviewing in a script.
    """
    _write(study, outputs.LANDMARKS, _landmark_rows(study))
    _write(study, outputs.IMAGES, _image_rows(study))
    if study.model.labeller is not None:
        _write(study, outputs.SIZES, _size_rows(study))


def uncertainty(record: Record) -> dict[str, np.ndarray]:
    """Per-landmark columns: `spread` in world units, and a deviation in pixels along each axis."""
    deviations = np.sqrt(np.einsum("kii->ik", record.covariances))
    axes = "yx" if len(record.shape) == 2 else "ijk"
    along = {f"sd_{axis}": sd for axis, sd in sorted(zip(axes, deviations, strict=True))}
    return {"visible": record.visible, "spread": record.spread, **along}


def placed_by(record: Record) -> np.ndarray:
    return np.where(record.by_person, "person", "model")


def _write(study: Study, name: str, rows: Iterable[Row]) -> None:
    path = study.folder / name
    with naming(path, OSError), replacing(path) as scratch:
        with scratch.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        with database.writing(study.folder) as connection:
            outputs.make_way(connection, path, scratch)


def _landmark_rows(study: Study) -> Iterator[Row]:
    names, flat = [guard(name) for name in study.model.names], study.model.ndim == 2
    position, along = ("xy", "xy") if flat else ("ijkxyz", "ijk")
    yield [
        *("image", "landmark", *position, "found", "visible", "spread"),
        *(f"sd_{axis}" for axis in along),
        *("mirrored", "placed_by", "review"),
    ]
    for record in study.records():
        points = record.points[:, ::-1] if flat else np.hstack([record.points, record.world])
        extras = np.column_stack(list(uncertainty(record).values()))
        columns = points.round(DECIMALS).tolist(), extras.tolist(), placed_by(record).tolist()
        image, found, mirrored = guard(record.name), int(record.found), int(record.mirrored)
        for name, point, extra, who in zip(names, *columns, strict=True):
            figures = [f"{value:.4g}" for value in extra]
            yield [image, name, *point, found, *figures, mirrored, who, record.state]


def _image_rows(study: Study) -> Iterator[Row]:
    yield ["image", "found", "doubt", "review", "error"]
    for name, state, found, doubt, error in study.entries():
        located = ["", ""] if found is None else [int(found), f"{doubt:.4g}"]
        yield [guard(name), *located, state, guard(error or "")]


def _size_rows(study: Study) -> Iterator[Row]:
    yield ["image", "label", "size", "low", "high", "unit", "found", "review"]
    for record in study.records():
        unit = guard(f"{record.unit_name}^{len(record.shape)}")
        for label, *sizes in record.sizes:
            figures = [f"{size:.6g}" for size in sizes]
            yield [guard(record.name), label, *figures, unit, int(record.found), record.state]
