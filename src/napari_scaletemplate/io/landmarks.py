"""Reading and writing landmark files of every format."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from ..storage import PathLike, replacing
from .errors import naming
from .frames import shape_frame, table_frame
from .limits import MOST_FILE_BYTES, check_limit
from .names import LANDMARK_SUFFIXES, has_suffix, parts, stem, walk
from .recognition import parse
from .specimen import Specimen


@dataclass(frozen=True)
class Format:
    """A format that can be written; its module in `formats` has the same name.

    `space` is "shapes" (y up), "table" (y down), "pixels" (y down, in 3D too) or "slicer".
    `holds` lists which of "many" specimens, "3D" points, "curves", "outlines", a "scale" and
    a statement of its "frame" a file has room for.
    """

    title: str
    suffixes: tuple[str, ...]
    space: str
    holds: tuple[str, ...]


_EVERYTHING = ("many", "3D", "curves", "outlines", "scale")
# A longer suffix comes before one that it ends with.
FORMATS = {
    "tps": Format("TPS", (".tps",), "shapes", _EVERYTHING),
    "nts": Format("NTS", (".nts", ".dta"), "shapes", ("many", "3D")),
    "morphologika": Format("Morphologika", (".morphologika.txt",), "shapes", ("many", "3D")),
    "morphoj": Format("MorphoJ", (".txt",), "shapes", ("many", "3D")),
    "fcsv": Format("Slicer fcsv", (".fcsv",), "slicer", ("3D",)),
    "markups": Format("Slicer markups", (".mrk.json",), "slicer", ("3D", "curves", "outlines")),
    "pts": Format("ibug pts", (".pts",), "pixels", ()),
    "dlib": Format("dlib XML", (".xml",), "pixels", ("many",)),
    "imagej": Format("ImageJ ROI", (".zip", ".roi"), "pixels", ("3D", "curves", "outlines")),
    "coco": Format("COCO", (".json",), "pixels", ("many", "outlines")),
    "deeplabcut": Format("DeepLabCut", (".dlc.csv",), "pixels", ("many",)),
    "wide": Format("Wide CSV", (".wide.csv",), "table", ("many", "3D", "scale", "frame")),
    "long": Format("Long CSV", (".csv",), "table", (*_EVERYTHING, "frame")),
}


def read_specimens(path: PathLike) -> list[Specimen]:
    """Read a landmark file, or all those at or below a folder, recognising each by content.

    The points stay in each file's own frame; see `Specimen.to_indices`.
    """
    path = Path(path)
    if path.is_dir():
        if not (files := landmark_files(path)):
            raise FileNotFoundError(f"{path}: there are no landmark files here")
        return [specimen for file in files for specimen in read_specimens(file)]
    with naming(path, OSError), naming(path):
        check_limit(path.stat().st_size, MOST_FILE_BYTES, "bytes in a landmark file")
        if not (specimens := parse(path.read_bytes(), path)):
            raise ValueError("the file holds no specimens")
    return [replace(specimen, source=path) for specimen in specimens]


def landmark_files(root: Path) -> list[Path]:
    files = (folder / name for folder, names in walk(root) for name in names)
    return [file for file in files if has_suffix(file, LANDMARK_SUFFIXES)]


def format_for(path: PathLike) -> str:
    """The name of the format that a file name asks for."""
    if re.fullmatch(r"CollectedData.*\.csv", Path(path).name, re.IGNORECASE):
        return "deeplabcut"
    for name, kind in FORMATS.items():
        if has_suffix(path, kind.suffixes):
            return name
    suffixes = ", ".join(suffix for kind in FORMATS.values() for suffix in kind.suffixes)
    raise ValueError(f"{path}: name a format, or end the file name with one of {suffixes}")


def write_specimens(
    path: PathLike,
    specimens: Iterable[Specimen],
    format: str | None = None,
    *,
    real_size: bool = False,
) -> list[Path]:
    """Write specimens in the format that `format`, or else the suffix of `path`, names.

    Specimens that know their image (see `Specimen.on`) are converted to the format's frame.
    The numbers of the others are written unchanged, with a warning if that turns them over.

    Parameters
    ----------
    path
        The file. If the format holds one specimen and there are several, a folder of files.
    format
        A key of `FORMATS`.
    real_size
        Multiply by each specimen's scale in NTS, Morphologika and MorphoJ, which store none.

    Returns
    -------
    The files written.
    """
    path, specimens = Path(path), list(specimens)
    name = format or format_for(path)
    with naming(path):
        if name not in FORMATS:
            raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {name!r}")
        kind = FORMATS[name]
        if name == "imagej" and has_suffix(path, ".roi"):
            kind = replace(kind, suffixes=(".roi",), holds=("3D",))
        _check_dimensions(specimens, kind)
        if real_size and kind.space == "shapes" and "scale" not in kind.holds:
            specimens = _at_real_size([_converted(specimen, name) for specimen in specimens])
        for loss in _losses(specimens, kind):
            warnings.warn(f"{path}: {loss}", stacklevel=2)
        specimens = [_converted(specimen, name) for specimen in specimens]
        files = {path: specimens}
        if len(specimens) > 1 and "many" not in kind.holds:
            names = zip(_file_names(specimens), specimens, strict=True)
            files = {path / f"{file}{kind.suffixes[0]}": [specimen] for file, specimen in names}
        module = import_module(f"{__package__}.formats.{name}")
        write = module.write_roi if kind.suffixes == (".roi",) else module.write
        contents = {file: write(group) for file, group in files.items()}
    with naming(path, OSError):
        if path not in files:
            path.mkdir(exist_ok=True)
        for file, data in contents.items():
            with replacing(file) as scratch:
                scratch.write_bytes(data)
    return list(files)


def _check_dimensions(specimens: Sequence[Specimen], kind: Format) -> None:
    if not specimens:
        raise ValueError("there are no specimens to write")
    if len({specimen.ndim for specimen in specimens}) > 1:
        raise ValueError("2D and 3D specimens cannot be written together")
    if specimens[0].ndim == 3 and "3D" not in kind.holds:
        raise ValueError(f"{kind.title} holds only 2D points")


def _frame_for(specimen: Specimen, kind: Format) -> str:
    if kind.space == "slicer":
        return "RAS" if specimen.frame in ("RAS", "world") and specimen.ndim == 3 else "LPS"
    frames = {"shapes": shape_frame(specimen.ndim), "table": table_frame(specimen.ndim)}
    return frames.get(kind.space, "y-down")


def _converted(specimen: Specimen, name: str) -> Specimen:
    kind, ndim = FORMATS[name], specimen.ndim
    frame = _frame_for(specimen, kind)
    if name == "long" and specimen.frame == "indices" and ndim == 3:
        return specimen  # written as i, j, k
    if specimen.shape is not None:
        specimen = specimen.in_frame(frame)
    elif specimen.frame == "indices":
        specimen = specimen.transformed(np.eye(ndim + 1)[[*reversed(range(ndim)), ndim]], "y-down")
    if kind.space == "slicer" and ndim == 2:
        return specimen.transformed(np.eye(4)[:, [0, 1, 3]], frame)
    return specimen if "frame" in kind.holds else replace(specimen, frame=frame)


def _at_real_size(specimens: Sequence[Specimen]) -> list[Specimen]:
    if not any(specimen.scale for specimen in specimens):
        return list(specimens)
    scaled = []
    for specimen in specimens:
        if specimen.scale is None:
            raise ValueError(f"{specimen} has no scale, while others have one")
        scaled.append(replace(specimen, points=specimen.points * specimen.scale, scale=None))
    return scaled


def _losses(specimens: Sequence[Specimen], kind: Format) -> list[str]:
    """What a person should know that the file will not say."""
    present = {
        "curves": any(not closed for specimen in specimens for closed in specimen.closed),
        "outlines": any(closed for specimen in specimens for closed in specimen.closed),
        "scale": any(specimen.scale for specimen in specimens),
    }
    losses = [
        f"{kind.title} has no room for the {what}"
        for what, is_present in present.items()
        if is_present and what not in kind.holds
    ]
    changes = {(s.frame, _frame_for(s, kind), s.ndim) for s in specimens if s.shape is None}
    return losses + [
        f"without the images, {old} coordinates are written unchanged although "
        f"{kind.title} is read as {new}; they will not lie on the images"
        for old, new, ndim in sorted(changes)
        if "frame" not in kind.holds and not _agree(old, new, ndim)
    ]


def _agree(old: str, new: str, ndim: int) -> bool:
    """Whether x, y and z mean the same in two frames, for an image of no special spacing."""
    pixels = {"indices", "y-down", "calibrated"}
    alike = [pixels | {"world", "LPS"}] if ndim == 2 else [pixels, {"world", "RAS"}]
    return old == new or any({old, new} <= frames for frames in alike)


def _file_names(specimens: Sequence[Specimen]) -> list[str]:
    """A distinct file name for each specimen: its image's, with folders where that repeats."""
    paths = [parts(specimen.image or specimen.name) for specimen in specimens]
    stems = [stem(path[-1]) for path in paths]
    uses, names, taken = Counter(stems), [], set()
    for number, (path, name) in enumerate(zip(paths, stems, strict=True), 1):
        name = "_".join([*path[:-1], name]) if uses[name] > 1 else name
        name = re.sub(r'[<>:"/\\|?*]|^\.|^$', "_", name[-200:])
        while name.casefold() in taken:
            name = f"{name}-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names
