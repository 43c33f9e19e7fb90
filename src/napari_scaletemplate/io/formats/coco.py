"""COCO keypoints: each annotation is a specimen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..limits import check_points
from ..specimen import Specimen, shared_names
from .documents import Record, as_points, checked, dump, plain

_VISIBLE = 2


class _Picture(Record):
    id: str
    file_name: str
    height: int | None = None
    width: int | None = None


class _Category(Record):
    id: str
    keypoints: tuple[str, ...] | None = None


class _Annotation(Record):
    image_id: str
    category_id: str | None = None
    keypoints: tuple[float | None, ...] | None = None
    segmentation: list[list[float]] | list[float | dict[str, Any]] | dict[str, Any] | None = None
    specimen: str | None = None

    @property
    def outlines(self) -> list[np.ndarray]:
        """The segmentation's polygons. A run-length mask has none."""
        parts: list[Any] = self.segmentation if isinstance(self.segmentation, list) else []
        polygons = [part for part in parts if isinstance(part, list) and len(part) >= 6]
        return [as_points(list(zip(p[::2], p[1::2], strict=False)), 2) for p in polygons]


class _Document(Record):
    images: list[_Picture]
    annotations: list[_Annotation]
    categories: tuple[_Category, ...] = ()


def read(document: dict[str, Any], name: str) -> list[Specimen]:
    file = checked(_Document, document)
    pictures = {picture.id: picture for picture in file.images}
    names = {category.id: category.keypoints or () for category in file.categories}
    check_points(len(file.annotations), max(map(len, names.values()), default=0))
    specimens = []
    for mark in file.annotations:
        if mark.image_id not in pictures:
            raise ValueError(f"an annotation is of image {mark.image_id[:40]}, which is not listed")
        picture, labels = pictures[mark.image_id], names.get(mark.category_id or "", ())
        values = mark.keypoints or (0,) * (3 * len(labels))
        if len(values) % 3:
            raise ValueError(f"the keypoints on {picture.file_name} are not x, y, v triples")
        triples = np.array(values, float).reshape(-1, 3)
        outlines = mark.outlines
        specimens.append(
            Specimen(
                mark.specimen or picture.file_name,
                np.where(triples[:, 2:] > 0, triples[:, :2], np.nan),
                labels if len(labels) == len(triples) else (),
                curves=outlines,
                closed=[True] * len(outlines),
                image=picture.file_name,
                shape=(picture.height, picture.width) if picture.height and picture.width else None,
            )
        )
    return specimens


def write(specimens: Sequence[Specimen]) -> bytes:
    names = shared_names(specimens)
    pictures: dict[str, dict[str, Any]] = {}
    annotations = []
    for number, specimen in enumerate(specimens, 1):
        file = specimen.image or specimen.name
        size = dict(zip(("height", "width"), map(int, specimen.shape or ()), strict=False))
        picture = pictures.setdefault(file, {"id": len(pictures) + 1, "file_name": file, **size})
        annotations.append({"id": number, "image_id": picture["id"], **_annotation(specimen)})
    category = {"id": 1, "name": "specimen", "supercategory": "specimen"}
    return dump(
        {
            "info": {},
            "images": list(pictures.values()),
            "annotations": annotations,
            "categories": [{**category, "keypoints": names, "skeleton": []}],
        }
    )


def _annotation(specimen: Specimen) -> dict[str, Any]:
    placed = specimen.points[~specimen.missing]
    box = np.array([placed.min(0), np.ptp(placed, axis=0)]) if len(placed) else np.zeros((2, 2))
    flags = np.where(specimen.missing, 0, _VISIBLE).tolist()
    pairs = zip(specimen.points, flags, strict=True)
    outlines = zip(specimen.curves, specimen.closed, strict=True)
    return {
        "category_id": 1,
        "specimen": specimen.name,
        "keypoints": [value for point, flag in pairs for value in (*plain(point), flag)],
        "num_keypoints": len(placed),
        "segmentation": [plain(c[~np.isnan(c[:, 0])]) for c, closed in outlines if closed],
        "bbox": plain(box),
        "area": float(box[1].prod()),
        "iscrowd": 0,
    }
