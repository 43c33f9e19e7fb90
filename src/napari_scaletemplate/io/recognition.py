"""Telling the landmark formats apart by their content."""

import re
from pathlib import Path

from .formats import deeplabcut, dlib, fcsv, long, morphoj, morphologika, nts, pts, tps, wide
from .frames import table_frame
from .names import has_suffix, stem
from .specimen import Specimen
from .tables import Table
from .text import NUMBER, decode, to_points, words

_TEXT_FORMATS = {"tps": tps, "nts": nts, "pts": pts, "fcsv": fcsv, "morphologika": morphologika}
# Markdown's code fences, and the end-of-file mark of DOS.
_WRAPPING = re.compile(r"^```\w*$|\x1a", re.MULTILINE)


def parse(data: bytes, path: Path) -> list[Specimen]:
    """The specimens in a file's bytes. `path` names those that the format leaves unnamed."""
    name = stem(path)
    if data.startswith((b"Iout", b"PK\x03\x04")):
        from .formats import imagej

        return imagej.read(data, name)
    text = _WRAPPING.sub("", decode(data))
    if not (opening := text.lstrip()[:1]):
        raise ValueError("the file is empty")
    if opening == "{" or has_suffix(path, ".json"):
        return _parse_json(text, name)
    if opening == "<":
        return dlib.read(text, name)
    for module in _TEXT_FORMATS.values():
        if module.SIGNATURE.match(text):
            return list(module.read(text, name))
    # With no signature, the suffix says whose complaint will help most.
    if path.suffix.lower() in (".tps", ".nts", ".fcsv"):
        return list(_TEXT_FORMATS[path.suffix.lower()[1:]].read(text, name))
    return _parse_table(text, path)


def _parse_json(text: str, name: str) -> list[Specimen]:
    from .formats import coco, documents, labelme, markups

    document = documents.parse(text)
    for key, module in (("markups", markups), ("shapes", labelme), ("annotations", coco)):
        if key in document:
            return list(module.read(document, name))
    raise ValueError("this JSON is not that of Slicer, LabelMe or COCO")


def _parse_table(text: str, path: Path) -> list[Specimen]:
    table = Table.parse(text)
    if not table.rows:
        raise ValueError("the table is empty")
    if (row := table.find(deeplabcut.is_header)) is not None:
        return deeplabcut.read(table, row)
    if (row := table.find(lambda cells: long.axes(cells) or wide.is_header(cells))) is not None:
        table = table.below(row)
        if axes := long.axes(table.headings):
            return long.read(table, *axes, stem(path))
        return morphoj.read_named(table) if has_suffix(path, ".txt") else wide.read(table)
    if _is_point_list(table):
        lines = [(number, " ".join(cells)) for number, cells in table.rows]
        points = to_points(lines, len(lines), "the start of the file")
        return [Specimen(stem(path), points, frame=table_frame(points.shape[1]))]
    return morphoj.read(table, any_header=has_suffix(path, ".txt"))


def _is_point_list(table: Table) -> bool:
    """Two or three numbers to a line and nothing else, as ImageJ saves XY coordinates."""
    first = words(" ".join(table.rows[0][1]))
    return len(first) in (2, 3) and all(map(NUMBER.fullmatch, first))
