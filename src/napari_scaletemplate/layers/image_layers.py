"""An `Image` as layers, with its geometry and with its axes in the order of the world's."""

from typing import Any

import numpy as np

from ..geometry.image import Image
from ..io.names import stem
from .frames import LayerData


def upright_layers(image: Image) -> list[LayerData]:
    layers = image_layers(upright(image))
    for _, settings, _ in layers:
        settings["metadata"]["axis_order"] = upright_order(image)
    return layers


def image_layers(image: Image) -> list[LayerData]:
    """An image with its geometry: one layer, or one per channel unless those are RGB."""
    settings = {"name": stem(image.name), "metadata": {"path": image.name}, **own_placement(image)}
    if image.channel_axis is None:
        return [(image.array, settings | {"rgb": False}, "image")]
    pixels = np.moveaxis(image.array, image.channel_axis, -1)
    if pixels.shape[-1] == 3:
        return [(pixels, settings | {"rgb": True}, "image")]
    settings |= {"rgb": False, "blending": "additive"}
    return [(pixels[..., channel], dict(settings), "image") for channel in range(pixels.shape[-1])]


def own_placement(image: Image) -> dict[str, Any]:
    """Spacing goes in `scale`, which sizes napari's markers and scale bar; the rest in `affine`."""
    from pint import get_application_registry

    rest = np.round(image.affine / [*image.spacing, 1.0], 10)
    unit = image.unit if image.unit and image.unit in get_application_registry() else "pixel"
    return {"scale": image.spacing, "affine": rest, "units": (unit,) * image.ndim}


def upright_order(image: Image) -> list[int]:
    """For each axis of the world, the array's axis that runs most nearly along it."""
    order = np.abs(image.affine[:-1, :-1] / image.spacing).argmax(1).tolist()
    return order if len(set(order)) == image.ndim else list(range(image.ndim))


def upright(image: Image) -> Image:
    """The array's axes in the order of the world's, since napari slices only along those."""
    order = upright_order(image)
    if order == sorted(order):
        return image
    pixels = image.channels_last().transpose(*order, -1)
    pixels, channel_axis = (pixels[..., 0], None) if image.channel_axis is None else (pixels, -1)
    affine = image.affine[:, [*order, -1]]
    return Image(pixels, affine, None, channel_axis, name=image.name, unit=image.unit)
