"""The thesis's starting pose, from the moments of an isolated object on a dark background."""

import numpy as np

from ..geometry.image import Image
from ..geometry.lattice import lattice
from ..geometry.pose import Pose


def moments(image: Image) -> tuple[np.ndarray, float]:
    """The centroid of the intensities, and Wilson's ``J``: their RMS distance from it (world)."""
    mass = np.nan_to_num(image.channels_last().mean(-1)).ravel()
    if mass.min() < 0 or not mass.any():
        raise ValueError(f"moments need intensities from zero up, which {image.name} lacks")
    points = image.to_world(lattice(np.zeros(image.ndim), image.shape, 1)).reshape(-1, image.ndim)
    centroid = np.average(points, 0, mass)
    return centroid, float(np.sqrt(np.average(((points - centroid) ** 2).sum(1), 0, mass)))


def moment_pose(source: Image, target: Image) -> Pose:
    """The shift and zoom between two images' worlds that matches their centroids and sizes.

    In a view with this pose, an inverse gamma's mean scale is the template's times ``J / J0``.
    """
    (start, before), (end, after) = moments(source), moments(target)
    return Pose(after / before * np.eye(source.ndim), end - after / before * start)
