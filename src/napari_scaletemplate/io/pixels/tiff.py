"""TIFF, with the calibration that ImageJ or OME metadata gives."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...geometry.image import Image
from ..limits import check_pixels

_PRINT_RESOLUTIONS = (72, 96, 150, 300)
_MICROMETRE_SPELLINGS = ("micron", "microns", "um", "\\u00B5m", "\N{GREEK SMALL LETTER MU}m")
# For each value of the Orientation tag: whether to transpose, and then the axes to flip.
_ORIENTATIONS = {
    2: (False, "X"),
    3: (False, "YX"),
    4: (False, "Y"),
    5: (True, ""),
    6: (True, "X"),
    7: (True, "YX"),
    8: (True, "Y"),
}


def read(path: Path, keep_palette: bool) -> Image:
    with tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("the file holds no image")
        series = file.series[0]
        check_pixels(series.shape)
        page = series.keyframe
        # An ImageJ palette is only a way to show measured values.
        keep_palette = keep_palette or file.is_imagej
        pixels, axes = _as_shown(series.asarray(), series.axes, page, keep_palette)
        steps, unit = _calibration(file, page)
        transposed, flips = _ORIENTATIONS.get(page.tags.valueof("Orientation"), (False, ""))
    if transposed:
        pixels = pixels.swapaxes(axes.index("Y"), axes.index("X"))
        steps["Y"], steps["X"] = steps["X"], steps["Y"]
    pixels = np.flip(pixels, tuple(map(axes.index, flips)))
    axes = "".join(axis for axis, length in zip(axes, pixels.shape, strict=True) if length > 1)
    channels = [number for number, axis in enumerate(axes) if axis in "CS"]
    if len(channels) > 1 or len(axes) - len(channels) not in (2, 3):
        raise ValueError(f"the axes are {axes}, with shape {pixels.shape}: not a 2D or 3D image")
    spacing = [steps.get(axis, steps["Z"]) for axis in axes if axis not in "CS"]
    channel_axis = channels[0] if channels else None
    return Image(pixels.squeeze(), None, spacing, channel_axis, name=str(path), unit=unit)


def _as_shown(
    pixels: np.ndarray, axes: str, page: Any, keep_palette: bool
) -> tuple[np.ndarray, str]:
    kinds = tifffile.PHOTOMETRIC
    if page.photometric == kinds.PALETTE and not keep_palette:
        return page.colormap.T[pixels.astype(np.uint16)], axes + "S"
    if page.photometric == kinds.MINISWHITE and pixels.dtype.kind == "u" and not keep_palette:
        return 2**page.bitspersample - 1 - pixels, axes
    alphas = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
    if "S" in axes and page.extrasamples and page.extrasamples[-1] in alphas:
        return np.delete(pixels, -1, axes.index("S")), axes
    return pixels, axes


def _calibration(file: Any, page: Any) -> tuple[dict[str, float], str | None]:
    """The size of a pixel along X, Y and Z, and its unit."""
    steps = {axis: _step(page, f"{axis}Resolution") for axis in "XY"}
    unit = None
    if file.is_ome:
        sizes = _ome_pixels(file.ome_metadata)
        steps = {axis: float(sizes.get(f"PhysicalSize{axis}", 1)) for axis in "XYZ"}
        unit = sizes.get("PhysicalSizeXUnit", "µm") if "PhysicalSizeX" in sizes else None
    elif file.is_imagej:
        steps["Z"] = abs(float(file.imagej_metadata.get("spacing", 1))) or 1.0
        unit = file.imagej_metadata.get("unit")
    else:
        unit = {2: "inch", 3: "cm"}.get(page.tags.valueof("ResolutionUnit"))
        is_print = unit == "inch" or (
            unit == "cm" and round(2.54 / steps["X"]) in _PRINT_RESOLUTIONS
        )
        if is_print and steps["X"] == steps["Y"]:
            steps, unit = {"X": 1.0, "Y": 1.0}, None
        steps["Z"] = steps["X"]
    return steps, "µm" if unit in _MICROMETRE_SPELLINGS else None if unit == "pixel" else unit


def _step(page: Any, tag: str) -> float:
    pixels, length = page.tags.valueof(tag, (1, 1))
    return length / pixels if pixels and length else 1.0


def _ome_pixels(xml: str) -> dict[str, Any]:
    images = tifffile.xml2dict(xml)["OME"]["Image"]
    return (images[0] if isinstance(images, list) else images)["Pixels"]


def write(path: Path, labels: Image) -> None:
    """As an ImageJ file, which keeps spacing but no rotation or origin."""
    *depth, height, width = labels.spacing.tolist()
    unit = "um" if labels.unit == "µm" else labels.unit or "pixel"
    metadata: dict[str, Any] = {"axes": "ZYX"[-labels.ndim :], "unit": unit}
    if depth:
        metadata["spacing"] = depth[0]
    if labels.array.itemsize > 2:
        raise ValueError("a TIFF file for ImageJ holds labels only up to 65535")
    tifffile.imwrite(
        path,
        labels.array,
        imagej=True,
        resolution=(1 / width, 1 / height),
        metadata=metadata,
        compression="zlib",
    )
