"""The entries of File > Open Sample."""

import numpy as np
from napari.types import FullLayerData

from ..samples import PHANTOM_NAMES, Ventricles, brain, phantoms, ventricles
from .documents import template_layer

_MILLIMETRES = {"units": ("mm", "mm")}


def phantom_layers(count: int, ndim: int) -> list[FullLayerData]:
    """For each phantom an image, its labels and its landmarks. Only the first is shown."""
    layers = []
    for number, phantom in enumerate(phantoms(count, ndim), start=1):
        name, first = f"phantom {number}" if ndim == 2 else f"3D phantom {number}", number == 1
        marks = {
            "features": {"name": PHANTOM_NAMES},
            "size": len(phantom.image) / 40,
            "face_color": "yellow",
        }
        layers += [
            (phantom.landmarks, {"name": f"{name} landmarks", "visible": first, **marks}, "points"),
            (phantom.labels, {"name": f"{name} labels", "visible": False}, "labels"),
            (phantom.image, {"name": name, "visible": first}, "image"),
        ]
    # napari lists the last layer at the top, and draws it over the others.
    return layers[::-1]


def open_phantoms() -> list[FullLayerData]:
    return phantom_layers(5, ndim=2)


def open_phantoms_3d() -> list[FullLayerData]:
    return phantom_layers(4, ndim=3)


def slice_layers(sample: Ventricles) -> list[FullLayerData]:
    """The neighbouring slices, hidden, below the slice that the template is drawn on."""
    return [
        (
            image.array,
            {"name": image.name, "visible": image is sample.image, **_MILLIMETRES},
            "image",
        )
        for image in (*sample.neighbours, sample.image)
    ]


def open_ventricles() -> list[FullLayerData]:
    sample = ventricles()
    return [*slice_layers(sample), template_layer(sample.template, "ventricles", **_MILLIMETRES)]


def open_brain() -> list[FullLayerData]:
    return [(np.asarray(brain()), {"name": "brain", "units": ("mm",) * 3}, "image")]
