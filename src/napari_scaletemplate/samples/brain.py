"""Real brain MR, with a ready template of the lateral ventricles. See ``data/NOTICE.txt``."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..geometry.image import Image
from ..io.images import read_image
from ..template.template import Template

VOLUME_FILE = Path(__file__).parent / "data" / "brain.nii.gz"
TEMPLATE_FILE = VOLUME_FILE.with_name("ventricles.template.json")
_TEMPLATE_SLICE = 93
_NEIGHBOURING_SLICES = (95, 94, 92, 91)


@dataclass(frozen=True, eq=False)
class Ventricles:
    """A template of the lateral ventricles, and axial slices of 1 mm pixels to go with it.

    Attributes
    ----------
    image
        The slice that the template is drawn on.
    template
        Model-labelled medial, corner and boundary nodes, in the array indices of `image`.
        Its outlines give the left ventricle label 1, and the right one label 2.
    neighbours
        The two slices above `image` and the two below, from the top down.
    """

    image: Image
    template: Template
    neighbours: tuple[Image, ...]


def brain() -> Image:
    """The ICBM152 average T1-weighted brain: uint8 axial slices of 1 mm voxels, in RAS space."""
    return read_image(VOLUME_FILE)


def ventricles() -> Ventricles:
    """A slice of `brain` with a template drawn on it, and other slices to find it in."""
    volume = np.asarray(brain())
    image, *neighbours = (
        Image(volume[number].copy(), name=f"slice {number}", unit="mm")
        for number in (_TEMPLATE_SLICE, *_NEIGHBOURING_SLICES)
    )
    return Ventricles(image, Template.load(TEMPLATE_FILE), tuple(neighbours))
