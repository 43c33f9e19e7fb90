"""A study's landmarks in the formats of other tools."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from ..geometry.image import transform
from ..io.errors import naming
from ..io.landmarks import format_for, write_specimens
from ..io.names import stem
from ..io.specimen import Specimen
from ..io.tables import write_rows
from ..storage import PathLike, replacing
from ..template.template import Template
from . import outputs
from .record import Record
from .scales import Ruler, Scales
from .study import Study
from .tables import placed_by, uncertainty

SHAPE_FORMATS = ("tps", "nts", "morphologika", "morphoj", "wide")
"""The formats that go into shape analysis, and not back onto an image."""


def export_study(
    study: Study | PathLike,
    path: PathLike,
    *,
    format: str | None = None,
    scale: float | None = None,
    ruler: Ruler | None = None,
    scales_from: PathLike | None = None,
    reflect: bool = False,
    examples: bool = True,
) -> list[Path]:
    """Write a study's landmarks to a file, and return the paths written.

    Hidden landmarks, and all those of an image that was rejected, could not be read or shows no
    object, are written as missing. If the template has curves, a format for shape analysis gets
    geomorph's sliders table beside it. Real size comes from each image's spacing, unless one of
    `scale`, `ruler` and `scales_from` is given.

    Parameters
    ----------
    study
        A study, or its folder.
    path, format
        As for `write_specimens`: by default the extension chooses the format.
    scale
        Real units per pixel, or for volumes per world unit.
    ruler
        The names of two landmarks, and the real distance between them.
    scales_from
        A TPS file, usually with ``LM=0``, whose ``SCALE`` and ``ID`` carry over to its images.
    reflect
        Reflect mirrored specimens, so that all show the same side. Their coordinates then no
        longer fit their images.
    examples
        Include the model's examples whose images are not in the study.
    """
    study, path = study if isinstance(study, Study) else Study(study), Path(path)
    if path.resolve() in [study.folder / name for name in outputs.NAMES]:
        raise ValueError(f"{path} is one of the study's own files: export under another name")
    format = format or format_for(path)
    template = study.model.template
    scales = Scales(template, scale, ruler, scales_from)
    specimens = []
    for record in _records(study, examples):
        specimen = _specimen(record, template.names, format, reflect)
        specimens.append(scales.applied(specimen, record, format in SHAPE_FORMATS))
    if scales.given or any(specimen.scale for specimen in specimens):
        specimens = _evenly_scaled(specimens)
    real_size = all(specimen.scale for specimen in specimens)
    written = write_specimens(path, specimens, format, real_size=real_size)
    if template.curves and format in SHAPE_FORMATS:
        written.append(_write_sliders(path.with_name(f"{stem(path)}.sliders.csv"), template))
    return written


def _records(study: Study, examples: bool) -> list[Record]:
    entries = study.entries()
    located = {r.name: r for r in study.records(e.name for e in entries if e.found is not None)}
    if not located:
        raise ValueError(f"{study.folder} has no results yet: run its batch first")
    if waiting := sum(entry.found is None and not entry.error for entry in entries):
        warnings.warn(f"{waiting} images are not located yet, and so are missing", stacklevel=3)
    # An image with no result has no known geometry, and needs none.
    some = next(iter(located.values()))
    blank = replace(some, state="unreviewed", detected=False, mirrored=False)
    blank = replace(blank, by_person=np.zeros_like(some.by_person), visible=some.visible * np.nan)
    records = [located.get(entry.name) or replace(blank, name=entry.name) for entry in entries]
    taken = {entry.name for entry in entries}
    outside = study.outside_examples(located.values()) if examples else []
    return [
        replace(e, name=f"examples/{e.name}") if e.name in taken else e for e in outside
    ] + records


def _specimen(record: Record, names: Sequence[str], format: str, reflect: bool) -> Specimen:
    points, missing = record.measured, record.missing
    if reflect and record.mirrored:
        points = _reflected(points, record)
    # A person's point has no estimate of spread, which is not the same as a spread of zero.
    unknown = missing | record.by_person
    columns = {key: np.where(unknown, np.nan, value) for key, value in uncertainty(record).items()}
    columns |= {"visible": record.visible * record.found, "placed_by": placed_by(record).tolist()}
    if format == "long" and len(record.shape) == 3:
        columns = dict(zip("xyz", transform(record.affine, points).T, strict=True)) | columns
    return Specimen(
        str(PurePosixPath(record.name).parent / stem(record.name)),
        points,
        names,
        image=record.name,
        frame="indices",
        columns=columns,
        shape=record.shape,
        affine=record.affine,
    )


def _reflected(points: np.ndarray, record: Record) -> np.ndarray:
    """Reflect about the image's middle: a picture's columns, or a volume's first world axis."""
    axis = 1 if len(record.shape) == 2 else 0
    world = transform(record.affine, points)
    middle = transform(record.affine, (np.array(record.shape) - 1) / 2)
    world[:, axis] = 2 * middle[axis] - world[:, axis]
    return transform(np.linalg.inv(record.affine), world)


def _evenly_scaled(specimens: list[Specimen]) -> list[Specimen]:
    """geomorph ignores every scale if one is absent, so empty specimens get a harmless one."""
    filled = [replace(s, scale=s.scale or 1.0) if s.missing.all() else s for s in specimens]
    if lacking := [str(specimen.image) for specimen in filled if specimen.scale is None]:
        warnings.warn(
            f"{len(lacking)} of {len(filled)} specimens have no real size, {lacking[0]} among "
            "them, so shape analysis will take all as unscaled",
            stacklevel=3,
        )
    return filled


def _write_sliders(path: Path, template: Template) -> Path:
    rows: list[Sequence[object]] = [("before", "slide", "after")]
    for curve in template.curves:
        numbers = (template.indices(curve.nodes) + 1).tolist()
        rows.extend(zip(numbers, numbers[1:], numbers[2:], strict=False))
    with naming(path, OSError), replacing(path) as scratch:
        scratch.write_bytes(write_rows(rows))
    return path
