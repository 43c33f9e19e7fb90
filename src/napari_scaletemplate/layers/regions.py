"""A picture of which regions look unlike the examples."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..evidence.statistics import RegionStatistics
from ..geometry.lattice import lattice
from ..model.model import Model
from ..model.posterior import Posterior

POOR = 3.0  # deviations
BLOCK = 1 << 20  # pixels placed at once


def has_regions(model: Model) -> bool:
    """Whether the model learned the histograms or profiles of regions."""
    return any(isinstance(part, RegionStatistics) for part in model.evidence)


def mismatch_image(model: Model, posterior: Posterior) -> np.ndarray:
    """How unlike the examples the image is along each outline, in standard deviations.

    The result is float32, with the image's shape. It is about one where regions look as they did
    in the examples, three or more where they match poorly, and zero away from the outlines.
    """
    if not has_regions(model):
        raise ValueError(
            'this model has no region statistics: fit it with method="pizer", '
            'or with evidence="histograms" or "profiles"'
        )
    evidence = next(part for part in model.evidence if isinstance(part, RegionStatistics))
    view, shape = posterior.view, posterior.image.shape
    positions = evidence.coordinates.positions(posterior.nodes)
    sites, reach = positions.mean(1), np.abs(evidence.coordinates.depths).mean()
    # The tree gives the index after the last where no site is within reach.
    values, tree = np.r_[evidence.mismatch(view, posterior.nodes), 0], KDTree(sites)

    band = view.to_indices(positions.reshape(-1, len(shape)))
    low = np.clip(np.floor(band.min(0)), 0, shape).astype(int)
    high = np.clip(np.ceil(band.max(0)) + 1, 0, shape).astype(int)
    picture = np.zeros(shape, np.float32)
    box = picture[tuple(map(slice, low, high))]
    rows = BLOCK // max(int(np.prod(box.shape[1:])), 1) + 1
    for first in range(0, len(box), rows):
        slab = box[first : first + rows]
        pixels = lattice(np.r_[low[0] + first, low[1:]], slab.shape, 1)
        slab[:] = values[tree.query(view.from_indices(pixels), distance_upper_bound=reach)[1]]
    return picture


def mismatch_layer(model: Model, posterior: Posterior) -> tuple[np.ndarray, dict[str, Any], str]:
    """`mismatch_image` as napari layer data: blue where it matches, through yellow to red."""
    colours = {
        "name": "mismatch",
        "colors": [
            (0, 0, 0, 0),
            (0.2, 0.5, 1, 1),
            (0.2, 0.5, 1, 1),
            (1, 0.9, 0.2, 1),
            (1, 0, 0, 1),
        ],
        "controls": [0, 0.01, 1 / POOR, 2 / POOR, 1],
    }
    options = {
        "name": "region mismatch",
        "colormap": colours,
        "contrast_limits": (0, POOR),
        "blending": "translucent",
        "opacity": 0.6,
    }
    return mismatch_image(model, posterior), options, "image"
