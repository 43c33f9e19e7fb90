"""The XML of dlib's imglab and of ml-morph: each box on an image is a specimen."""

import json
from collections.abc import Sequence
from contextlib import suppress
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from ..limits import check_points
from ..names import natural_key
from ..specimen import Specimen
from ..text import NUMBER

# The format has no list of parts, so their order, and those never placed, go in the comment.
_NAMES_COMMENT = "landmarks: "


def read(text: str, name: str) -> list[Specimen]:
    if "<!ENTITY" in text:
        raise ValueError("XML that declares entities is not read")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"the XML is damaged: {error}") from error
    if root.tag != "dataset":
        raise ValueError(f"this XML holds <{root.tag[:40]}>, not dlib's <dataset>")
    boxes = [
        (image, _parts(box)) for image in root.iterfind("*/image") for box in image.iterfind("box")
    ]
    fullest_first = sorted((parts for _, parts in boxes), key=len, reverse=True)
    names = list(dict.fromkeys(part for parts in fullest_first for part in parts))
    if all(map(str.isdecimal, names)):
        names.sort(key=natural_key)
    listed = _listed_names(root.findtext("comment") or "")
    names = listed if set(names) <= set(map(_unpadded, listed)) else names
    check_points(len(boxes), len(names))
    keys, absent = list(map(_unpadded, names)), (np.nan, np.nan)
    return [
        Specimen(
            image.get("file") or name,
            np.reshape([parts.get(key, absent) for key in keys], (-1, 2)),
            names,
            image=image.get("file"),
        )
        for image, parts in boxes
    ]


def _parts(box: Element) -> dict[str, tuple[float, float]]:
    parts = {}
    for part in box.iterfind("part"):
        name, x, y = (part.get(key, "").strip() for key in ("name", "x", "y"))
        if not (name and NUMBER.fullmatch(x) and NUMBER.fullmatch(y)) or "," in x + y:
            raise ValueError(f"the part {name[:40]!r} needs a name, and numbers for x and y")
        if _unpadded(name) in parts:
            raise ValueError(f"a box has two parts named {name[:40]!r}")
        parts[_unpadded(name)] = float(x), float(y)
    return parts


def _unpadded(name: str) -> str:
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _listed_names(comment: str) -> list[str]:
    if comment.startswith(f"{_NAMES_COMMENT}["):
        with suppress(ValueError, RecursionError):  # a person may have typed over it
            return list(map(str, json.loads(comment.removeprefix(_NAMES_COMMENT))))
    return []


def write(specimens: Sequence[Specimen]) -> bytes:
    names = list(dict.fromkeys(name for specimen in specimens for name in specimen.names))
    digits = max(map(len, names), default=0) if all(map(str.isdecimal, names)) else 0
    root = Element("dataset")
    SubElement(root, "name").text = "landmarks"
    SubElement(root, "comment").text = _NAMES_COMMENT + json.dumps(names)
    images = SubElement(root, "images")
    for specimen in specimens:
        file = specimen.image or specimen.name
        if not len(images) or images[-1].get("file") != file:
            SubElement(images, "image", file=file)
        box = SubElement(images[-1], "box", _box(specimen))
        for name, (x, y) in zip(specimen.names, specimen.points, strict=True):
            if not np.isnan(x):
                SubElement(box, "part", name=name.zfill(digits), x=str(round(x)), y=str(round(y)))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _box(specimen: Specimen) -> dict[str, str]:
    """The whole image, as ml-morph has it; without the image, the points' bounds."""
    corners = np.round(specimen.points[~specimen.missing])
    if specimen.shape is not None or not len(corners):
        corners = np.array([(1, 1), (specimen.shape or (1, 1))[::-1]]) - 1
    (left, top), (width, height) = corners.min(0), np.ptp(corners, axis=0) + 1
    sides = {"top": top, "left": left, "width": width, "height": height}
    return {side: str(int(value)) for side, value in sides.items()}
