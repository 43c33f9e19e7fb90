"""Between a layer's array indices and those of the file that it shows.

The plugin's reader puts a volume's axes in the world's order, and notes that as
``metadata["axis_order"]``. Files of points always hold the image file's own indices.
"""

from dataclasses import replace

import numpy as np
from napari.layers import Layer
from napari.utils.notifications import show_warning

from ..geometry.image import Image
from ..io.names import has_suffix
from ..io.pixels.picture import is_stored_upright
from ..io.specimen import Specimen
from ..template.template import Template


def axis_order(layer: Layer, ndim: int) -> list[int]:
    """For each of the layer's last `ndim` axes, the file's axis that it shows."""
    order = layer.metadata.get("axis_order", ())
    return list(order if len(order) == ndim else range(ndim))


def transposed(specimen: Specimen, order: list[int]) -> Specimen:
    """A specimen on an image, for that image with its axes put in `order`."""
    if order == sorted(order):
        return specimen
    swap = np.eye(len(order) + 1)[[*order, -1]]
    shape, affine = np.take(specimen.shape or (), order), np.asarray(specimen.affine) @ swap.T
    return replace(
        specimen.transformed(swap, "indices"), shape=tuple(shape.tolist()), affine=affine
    )


def in_file_order(specimen: Specimen, layer: Layer) -> Specimen:
    """A specimen in the indices of `layer`, in those of its file."""
    return transposed(specimen, _file_order(layer, specimen.ndim))


def in_layer_order(specimen: Specimen, layer: Layer, image: Image) -> Specimen:
    """A file's specimen in the indices of `layer`, which shows `image`."""
    back = _file_order(layer, image.ndim)
    blank = np.broadcast_to(0, np.take(image.shape, back))
    stored = Image(blank, image.affine[:, [*back, -1]], name=image.name, unit=image.unit)
    return transposed(specimen.on(stored), axis_order(layer, image.ndim))


def template_in_file_order(template: Template, layer: Layer) -> Template:
    return template.moved(template.points[:, _file_order(layer, template.ndim)])


def template_in_layer_order(template: Template, layer: Layer) -> Template:
    return template.moved(template.points[:, axis_order(layer, template.ndim)])


def _file_order(layer: Layer, ndim: int) -> list[int]:
    return np.argsort(axis_order(layer, ndim)).tolist()


def warn_if_not_upright(layer: Layer) -> None:
    """napari's own reader ignores a photograph's EXIF orientation, which ours applies."""
    path = layer.source.path
    by_napari = layer.source.reader_plugin == "napari" and path is not None
    if by_napari and has_suffix(path, (".jpg", ".jpeg", ".png")) and not is_stored_upright(path):
        show_warning(
            "napari ignored this photograph's EXIF orientation, so saved points would not lie on "
            "it. Open it with the Open button beside the Template editor's image instead."
        )
