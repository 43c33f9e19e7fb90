"""Histograms of the bands inside and outside each region, as averaged quantiles.

Euclidean distance between such vectors approximates the earth mover's distance, and any blend of
two is again a histogram, so ordinary Gaussian statistics apply to them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute import kernel
from ..storage import stored
from ..template.examples import Examples, Subsets
from ..template.surface import Surface
from .coordinates import ObjectCoordinates, apertures, with_local_contrast
from .hierarchy import LEVELS, Hierarchy
from .statistics import RegionStatistics, learn_statistics

BINS = 16
# Standardised intensities are counted at this many values, evenly spread over plus or minus SPAN.
VALUES, SPAN = 40, 4.0
# By level: the deviation, in bins, of the windows that soften the bins' edges.
BIN_SOFTNESS = np.array([1.5, 1.0, 0.5])
# A band of fewer pixels than this is described by its weighted mean alone.
FEWEST_PIXELS = 8
# Regions overlap, and their errors go together, so each counts for less than its likelihood.
WEIGHT = 0.3


@stored("histograms")
@dataclass(frozen=True, eq=False)
class Histograms:
    """Describes the first regions of a hierarchy, one for each entry of `softness`."""

    hierarchy: Hierarchy
    sizes: np.ndarray  # (S,) the length or area of each site
    softness: np.ndarray  # (R,) bins

    @property
    def windows(self) -> np.ndarray:
        return self.hierarchy.windows[: len(self.softness)]

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        shares = self.hierarchy.shares * self.sizes[:, None]
        return shares.astype(np.float32), apertures().astype(np.float32)

    @cached_property
    def _soften(self) -> np.ndarray:
        gaps = np.subtract.outer(range(BINS), range(BINS))
        windows = np.exp(-0.5 * (gaps / self.softness[:, None, None]) ** 2)
        return (windows / windows.sum(1, keepdims=True)).astype(np.float32)

    def describe(self, profiles: np.ndarray) -> np.ndarray:
        """Each region's quantiles, inside and then outside, for each plane and local contrast."""
        regions, profiles = len(self.softness), with_local_contrast(profiles)
        counts = _count(profiles, self.hierarchy.parents, self.hierarchy.sections, *self._weights)
        quantiles = quantile_means(counts[:regions].reshape(-1, VALUES), -SPAN, SPAN, BINS)
        return (quantiles.reshape(regions, -1, BINS) @ self._soften).reshape(regions, -1)


@kernel
def _count(
    profiles: np.ndarray,
    parents: np.ndarray,
    sections: np.ndarray,
    shares: np.ndarray,
    bands: np.ndarray,
) -> np.ndarray:
    """Weighted counts, ``(R, 2 * planes * VALUES)``. Sections are counted; parents are sums.

    A sample is split between the two nearest values, which keeps every mean exact.
    """
    planes, sites, depths = profiles.shape
    counts = np.zeros((len(parents), 2 * planes * VALUES), np.float32)
    for plane in range(planes):
        for depth in range(depths):
            for side in range(2):
                band, first = bands[side, depth], (side * planes + plane) * VALUES
                if band < 0.01:
                    continue
                for site in range(sites):
                    place = (profiles[plane, site, depth] + SPAN) * ((VALUES - 1) / (2 * SPAN))
                    place = min(place, VALUES - 1.001) if place > 0 else 0.0
                    low = int(place)
                    above = band * np.float32(place - low)
                    at, beyond = np.uint64(first + low), np.uint64(first + low + 1)
                    for k in range(sections.shape[1]):
                        region = np.uint64(sections[site, k])
                        counts[region, at] += shares[site, k] * (band - above)
                        counts[region, beyond] += shares[site, k] * above
    for child in range(len(parents) - 1, 0, -1):
        own, parent = counts[child], counts[parents[child]]
        for i in range(len(own)):
            parent[i] += own[i]
    return counts


@kernel
def quantile_means(counts: np.ndarray, lowest: float, highest: float, bins: int) -> np.ndarray:
    """The mean of each of `bins` equally probable parts of each histogram.

    A row of `counts` holds the weights of values spread evenly from `lowest` to `highest`.
    """
    means = np.zeros((len(counts), bins), np.float32)
    step = (highest - lowest) / (counts.shape[1] - 1)
    for row in range(len(counts)):
        total = 0.0
        for i in range(counts.shape[1]):
            total += counts[row, i]
        gain, part, room, moment = bins / max(total, 1e-30), 0, 1.0, 0.0
        for i in range(counts.shape[1]):
            mass, value = gain * counts[row, i], lowest + step * i
            while mass > room and part < bins - 1:
                means[row, part] = moment + room * value
                mass, part, room, moment = mass - room, part + 1, 1.0, 0.0
            moment += mass * value
            room -= mass
        means[row, part] = moment
    return means


def learn_histograms(examples: Examples, levels: int = LEVELS) -> Subsets[RegionStatistics]:
    """Learn the histograms of the complex and, as `levels` allows, of objects and sections."""
    surface = Surface.of(examples.template)
    coordinates = ObjectCoordinates.of(surface, examples)
    hierarchy = Hierarchy.of(surface, coordinates)
    view = examples.items[0].view
    pixel = view.image.pixel_size / view.pose.zoom**surface.ndim
    pixels = hierarchy.windows @ (coordinates.sizes * coordinates.depths[:, -1]) / pixel
    softness = np.where(pixels < FEWEST_PIXELS, np.inf, BIN_SOFTNESS[hierarchy.levels])
    histograms = Histograms(hierarchy, coordinates.sizes, softness[hierarchy.levels < levels])
    return learn_statistics(examples, coordinates, histograms, WEIGHT)
