"""OME-Zarr, and plain Zarr arrays. Pixels are read only when they are used."""

from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import zarr

from ...geometry.image import Image
from ..limits import check_pixels

_UNITS = {"nanometer": "nm", "micrometer": "µm", "millimeter": "mm", "centimeter": "cm"}


def read(path: Path) -> Image:
    """The finest level of the store's first image."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        check_pixels(node.shape)
        return Image(dask.array.from_zarr(node), name=str(path))
    if not _multiscales(node) and "0" in node:  # bioformats2raw numbers its images
        node = node["0"]
    if not _multiscales(node):
        raise ValueError("this Zarr group describes no OME-Zarr image")
    multiscale = _multiscales(node)[0]
    finest = multiscale["datasets"][0]
    array = node[finest["path"]]
    check_pixels(array.shape)
    axes = [{"name": a} if isinstance(a, str) else a for a in multiscale.get("axes", "tczyx")]
    kinds = [_kind(axis) for axis in axes]
    kept = [number for number, length in enumerate(array.shape) if length > 1]
    if any(kinds[number] not in ("space", "channel") for number in kept):
        raise ValueError(f"shape {array.shape} is a series of images, not one")
    spatial = [number for number in kept if kinds[number] == "space"]
    scale, shift = _placement([finest, multiscale], len(axes))
    affine = np.diag([*scale[spatial], 1.0])
    affine[:-1, -1] = shift[spatial]
    unit = axes[-1].get("unit", "")
    return Image(
        dask.array.from_zarr(array).squeeze(),
        affine,
        channel_axis=next((n for n, axis in enumerate(kept) if kinds[axis] == "channel"), None),
        name=str(path),
        unit=_UNITS.get(unit, unit) or None,
    )


def _multiscales(node: Any) -> list[dict[str, Any]]:
    """Version 0.5 moved the description under "ome"."""
    return node.attrs.get("ome", node.attrs).get("multiscales", [])


def _kind(axis: dict[str, Any]) -> str:
    return axis.get("type") or {"t": "time", "c": "channel"}.get(axis["name"], "space")


def _placement(owners: list[dict[str, Any]], axes: int) -> tuple[np.ndarray, np.ndarray]:
    scale, shift = np.ones(axes), np.zeros(axes)
    for owner in owners:
        for step in owner.get("coordinateTransformations", []):
            factor = np.array(step.get("scale", 1.0))
            scale, shift = scale * factor, shift * factor + step.get("translation", 0.0)
    return scale, shift
