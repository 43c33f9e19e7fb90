"""What a segmentation answers with, and how two label images compare."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from ..geometry.contours import boundaries
from ..geometry.image import Image
from ..geometry.mesh import Boundary


class Segmentation(ABC):
    """The objects found in one image.

    Attributes
    ----------
    image
        The image that was segmented.
    values
        The labels that the model knows, in rising order.
    """

    image: Image
    values: tuple[int, ...]

    @abstractmethod
    def labels(self) -> np.ndarray:
        """The label image, with the image's spatial shape and 0 for background."""

    @abstractmethod
    def probabilities(self) -> dict[int, np.ndarray]:
        """For each label, a float32 image of the probability that each pixel belongs to it."""

    @property
    @abstractmethod
    def sizes(self) -> dict[int, np.ndarray]:
        """For each label, ``(S,)`` draws of its pixel count; zeros if it is absent."""

    @property
    def physical_sizes(self) -> dict[int, np.ndarray]:
        """`sizes` as areas or volumes, in the image's world units."""
        return {value: counts * self.image.pixel_size for value, counts in self.sizes.items()}

    def interval(self, label: int, level: float = 0.9) -> tuple[float, float]:
        """The central interval that holds a label's area or volume with probability `level`."""
        if label not in self.values:
            raise ValueError(f"there is no label {label}; the model knows {list(self.values)}")
        if not 0 < level < 1:
            raise ValueError(f"the level of an interval lies between 0 and 1, not at {level}")
        low, high = np.quantile(self.physical_sizes[label], [0.5 - level / 2, 0.5 + level / 2])
        return float(low), float(high)

    def boundaries(self) -> dict[int, list[Boundary]]:
        """Each label's closed outlines or surfaces, as ``(points, cells)`` in array indices.

        In 2D the points are a polygon, in order. In 3D the cells are triangles.
        """
        labels = self.labels()
        found: dict[int, list[Boundary]] = {value: [] for value in self.values}
        for value in self.values:
            mask = labels == value
            for box in ndimage.find_objects(mask.view(np.uint8)):
                inside = np.pad(mask[box], 1).astype(np.float32)
                # Rounds off the pixels' corners, but leaves each pixel on its own side.
                smooth = 0.45 * inside + 0.55 * ndimage.uniform_filter(inside, 3)
                corner = np.array([side.start for side in box]) - 1
                found[value] = [(p + corner, cells) for p, cells in boundaries(-smooth, -0.45)]
        return found


def compare_labels(
    found: np.ndarray, truth: np.ndarray, spacing: ArrayLike = 1.0
) -> dict[int, tuple[float, float]]:
    """Dice overlap and mean surface distance, in the units of `spacing`, for each label.

    The distance is the mean, over the edge pixels of both, of the way to the other's nearest.
    A label that only one image has gets a Dice of 0 and a distance of NaN.
    """
    if found.shape != truth.shape:
        raise ValueError(
            f"label images of shapes {found.shape} and {truth.shape} cannot be compared"
        )
    scores = {}
    for value in np.union1d(found[found > 0], truth[truth > 0]):
        masks = found == value, truth == value
        dice = 2 * np.count_nonzero(masks[0] & masks[1]) / sum(map(np.count_nonzero, masks))
        scores[int(value)] = (float(dice), _surface_distance(masks, spacing))
    return scores


def _surface_distance(masks: Sequence[np.ndarray], spacing: ArrayLike) -> float:
    if not all(mask.any() for mask in masks):
        return np.nan
    (box,) = ndimage.find_objects((masks[0] | masks[1]).view(np.uint8))
    ours, theirs = (
        np.argwhere(mask[box] & ~ndimage.binary_erosion(mask[box])) * np.asarray(spacing)
        for mask in masks
    )
    return float(np.r_[KDTree(ours).query(theirs)[0], KDTree(theirs).query(ours)[0]].mean())
