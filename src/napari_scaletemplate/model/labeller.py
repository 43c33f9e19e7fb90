"""From located nodes to labels: checking label images, and choosing a labeller."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.image import Image
from ..geometry.view import View
from ..template.examples import Examples
from ..template.outlines import label_dtype
from .filling import learn_outline_labeller
from .pixels.labeller import learn_pixel_labeller
from .segmentation import Segmentation

MOST_LABELS = 64
LARGEST_LABEL = 2**32 - 1


class Labeller(Protocol):
    def segment(
        self, view: View, nodes: np.ndarray, samples: np.ndarray, rng: np.random.Generator
    ) -> Segmentation:
        """Label an image, given its ``(K, ndim)`` nodes and ``(S, K, ndim)`` draws in the frame."""


def check_labels(image: Image, labels: ArrayLike) -> np.ndarray:
    """Return `labels` as unsigned integers, or raise `ValueError` if they cannot label `image`."""
    array, subject = np.asarray(labels), f"the labels of {image.name}"
    if isinstance(labels, Image):
        subject += f" ({labels.name})"
    if array.shape != image.shape:
        raise ValueError(f"{subject} have shape {array.shape}, but the image has {image.shape}")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{subject} hold {array.dtype} values, not whole numbers")
    values = np.unique(array[array != 0]).astype(float)
    if not len(values):
        raise ValueError(f"{subject} mark no object: every pixel is 0")
    if not np.isfinite(values).all():
        raise ValueError(f"{subject} hold NaN or infinity, not whole numbers")
    if len(fractions := values[values % 1 != 0]):
        raise ValueError(
            f"{subject} hold fractional values, such as {fractions[0]:g}; "
            "resample label images by nearest neighbour"
        )
    if len(wild := values[(values < 0) | (values > LARGEST_LABEL)]):
        raise ValueError(f"{subject} hold {wild[0]:.0f}; labels run from 0 to {LARGEST_LABEL}")
    if len(values) > MOST_LABELS:
        raise ValueError(
            f"{subject} hold {len(values)} different values, and a model takes {MOST_LABELS} at "
            "most; pick some, or check that this is a label image"
        )
    if len(values) == 1 and array.all():
        raise ValueError(f"{subject} mark no object: every pixel is {values[0]:.0f}")
    return array.astype(label_dtype([int(values[-1])]), copy=False)


def learn_labeller(
    examples: Examples, held_out: Sequence[np.ndarray | None], refine: bool
) -> Labeller:
    """Learn to turn located nodes into labels.

    Parameters
    ----------
    examples
        Aligned examples whose template has outlines.
    held_out
        For each example, where a model fitted without it put its nodes, ``(K, ndim)`` in the
        frame; or None.
    refine
        Whether to learn from the examples' label images how to settle each pixel near the
        outlines. Otherwise the outlines are filled.
    """
    if refine:
        return learn_pixel_labeller(examples, held_out)
    return learn_outline_labeller(examples, held_out)
