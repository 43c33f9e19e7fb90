"""LabelMe's JSON: the shapes drawn on one image."""

import warnings
from typing import Any

from ..names import natural_key
from ..specimen import Specimen
from .documents import Record, as_points, checked, keyword

_MARKS, _CURVES = ("point", "points"), ("polygon", "linestrip", "line")
_AREAS = ("rectangle", "circle", "mask")


class _Shape(Record):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None

    @property
    def kind(self) -> str:
        """Files from before there were other shapes leave the type out."""
        return keyword(self.shape_type or "polygon")


class _Document(Record):
    shapes: list[_Shape]
    imagePath: str | None = None
    imageHeight: int | None = None
    imageWidth: int | None = None


def read(document: dict[str, Any], name: str) -> list[Specimen]:
    """Shapes come in the order of their labels, since the file's is just that of drawing."""
    file = checked(_Document, document)
    shapes = sorted(file.shapes, key=lambda shape: natural_key(shape.label.strip()))
    if unknown := {shape.kind for shape in shapes} - {*_MARKS, *_CURVES, *_AREAS}:
        warnings.warn(
            f"{name}: shapes of the type {min(unknown)[:40]!r} are left out", stacklevel=2
        )
    marks = [(s.label, point) for s in shapes if s.kind in _MARKS for point in s.points]
    curves = [shape for shape in shapes if shape.kind in _CURVES]
    specimen = Specimen(
        name,
        as_points([point for _, point in marks], 2),
        [label for label, _ in marks],
        curves=[as_points(shape.points, 2) for shape in curves],
        closed=[shape.kind == "polygon" for shape in curves],
        image=file.imagePath,
        shape=(file.imageHeight, file.imageWidth) if file.imageHeight and file.imageWidth else None,
    )
    return [specimen]
