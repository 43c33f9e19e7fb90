"""A landmark file as Points and Shapes, over its images where they can be found."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np

from ..geometry.image import Image
from ..io.frames import LPS_TO_RAS
from ..io.images import read_image
from ..io.landmarks import read_specimens
from ..io.names import stem
from ..io.pairing import ImageFolder
from ..io.specimen import Specimen
from .file_axes import transposed
from .frames import LayerData
from .image_layers import own_placement, upright, upright_layers, upright_order
from .style import NODE_COLOUR, name_text

# Every image is read once to learn its size, so a larger file opens as points alone.
MOST_STACKED_IMAGES = 100
_MARKER_SHARE = 0.015


def open_landmarks(path: str | Path) -> list[LayerData]:
    """Points and curves, over their images if those are beside the file or one folder down.

    Several specimens get a slider. The Points layer's ``metadata["specimens"]`` keeps what
    the layer cannot, so that saving it loses nothing.
    """
    specimens, name = read_specimens(path), stem(path)
    if len({specimen.ndim for specimen in specimens}) > 1:
        raise ValueError(f"{path}: 2D and 3D specimens cannot be shown together")
    files = _image_files(specimens, Path(path).parent)
    if files and len(specimens) == 1:
        image = read_image(files[0])
        specimen = transposed(_on(specimens[0], image), upright_order(image))
        marks = _marks([specimen], name, own_placement(upright(image)))
        marks[-1][1]["metadata"]["axis_order"] = upright_order(image)
        return upright_layers(image) + marks
    if files and specimens[0].ndim == 2:
        specimens, stack = _stacked(specimens, files)
        return [(*stack, "image"), *_marks(specimens, name, {})]
    first = specimens[0]
    if first.frame == "y-up":
        warnings.warn(
            f"{path}: shown without images, so the points will not lie on one", stacklevel=2
        )
    return _marks(specimens, name, _placement_without_image(first))


def _on(specimen: Specimen, image: Image) -> Specimen:
    """On the image, but still naming it as the file did, so that saving keeps that name."""
    placed = specimen.on(image)
    return replace(placed, image=specimen.image or Path(image.name).name)


def _image_files(specimens: Sequence[Specimen], folder: Path) -> list[Path]:
    """Each specimen's image, or none unless all are found."""
    if len(specimens) > MOST_STACKED_IMAGES:
        return []
    images = ImageFolder(folder, depth=1)
    try:
        files = [file for specimen in specimens if (file := images.find_for(specimen))]
    except (OSError, ValueError):  # an unreadable folder or an ambiguous name: show the points
        return []
    return files if len(files) == len(specimens) else []


def _stacked(
    specimens: Sequence[Specimen], files: Sequence[Path]
) -> tuple[list[Specimen], tuple[Any, dict[str, Any]]]:
    """The specimens on their images, and those as a lazy stack padded to one size."""
    placed, dtypes, depths = [], set(), set()
    for specimen, file in zip(specimens, files, strict=True):
        image = read_image(file)
        placed.append(_on(specimen, image))
        dtypes.add(image.array.dtype)
        depths.add(image.channels_last().shape[-1])
    size, rgb = np.max([specimen.shape or () for specimen in placed], 0).tolist(), 3 in depths
    shape, dtype = (*size, 3 if rgb else 1), np.result_type(*dtypes)
    planes = [da.from_delayed(dask.delayed(_padded)(f, shape, dtype), shape, dtype) for f in files]
    stack = da.stack(planes)
    settings = {"name": "images", "rgb": rgb, "axis_labels": ("sample", "y", "x")}
    return placed, (stack if rgb else stack[..., 0], settings | {"multiscale": False})


def _padded(file: Path, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    pixels, padded = read_image(file).channels_last(), np.zeros(shape, dtype)
    height, width, depth = pixels.shape
    padded[:height, :width] = pixels if depth == shape[-1] else pixels[..., :1]
    return padded


def is_reversed(specimen: Specimen) -> bool:
    """Whether a layer's axes are the specimen's backwards: pixel frames put x first."""
    return specimen.frame != "indices" and (
        specimen.ndim == 2 or specimen.frame in ("y-down", "calibrated")
    )


def _placement_without_image(specimen: Specimen) -> dict[str, Any]:
    """Upright, and in RAS as the scans are, with the file's own numbers as the layer's data."""
    if specimen.frame == "y-up":
        return {"scale": (-1, 1)}
    if specimen.ndim == 3 and specimen.frame in ("LPS", "RAS"):
        signs = np.diag(LPS_TO_RAS)[:3] if specimen.frame == "LPS" else np.ones(3)
        return {"scale": signs, "units": ("mm",) * 3}
    return {}


def _marks(specimens: Sequence[Specimen], name: str, placement: dict[str, Any]) -> list[LayerData]:
    def shown(points: np.ndarray, number: int) -> np.ndarray:
        points = points[~np.isnan(points[:, 0]), :: -1 if is_reversed(specimens[number]) else 1]
        return np.insert(points, 0, number, axis=1) if len(specimens) > 1 else points

    if len(specimens) > 1:
        placement = {
            key: ({"scale": 1, "units": "pixel"}[key], *value) for key, value in placement.items()
        }
    points = np.concatenate([shown(s.points, number) for number, s in enumerate(specimens)])
    names = [s.names[row] for s in specimens for row in np.flatnonzero(~s.missing).tolist()]
    curves = [
        (vertices, "polygon" if closed and len(vertices) > 2 else "path")
        for number, specimen in enumerate(specimens)
        for curve, closed in zip(specimen.curves, specimen.closed, strict=True)
        if len(vertices := shown(curve, number)) > 1
    ]
    drawn = np.concatenate([points, *(vertices for vertices, _ in curves)])[:, -specimens[0].ndim :]
    size = _MARKER_SHARE * (np.ptp(drawn, axis=0).max() if len(drawn) else 0) or 10.0
    common = {"ndim": points.shape[1], "metadata": {"specimens": list(specimens)}, **placement}
    marks = {
        "name": name,
        "features": {"name": np.array(names, object)},
        "feature_defaults": {"name": ""},
        "text": name_text(len(specimens[0].points)),
        "size": size,
        "face_color": NODE_COLOUR,
    }
    layers: list[LayerData] = [(points, common | marks, "points")]
    if curves:
        lines = {
            "name": f"{name} curves",
            "shape_type": [kind for _, kind in curves],
            "edge_color": NODE_COLOUR,
            "edge_width": size / 4,
            "face_color": "transparent",
        }
        layers.insert(0, ([vertices for vertices, _ in curves], common | lines, "shapes"))
    return layers
