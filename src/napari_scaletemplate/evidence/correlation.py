"""The baseline: normalised correlation of the profiles with the examples' mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..compute import in_threads
from ..geometry.view import View
from ..storage import stored
from ..template.examples import Examples, Subsets
from ..template.surface import Surface
from .base import RegionScores
from .coordinates import ObjectCoordinates, apertures
from .hierarchy import Hierarchy
from .statistics import regions_shown

WEIGHT = 10.0


def correlations(first: np.ndarray, second: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Aperture-weighted Pearson correlation of two sets of profiles, in each of ``(R, S)`` windows.

    It is zero where either is constant.
    """
    terms = np.array([first, second, first * first, second * second, first * second]).mean(1)
    weights = apertures().sum(0)
    a, b, aa, bb, ab = terms @ weights @ windows.T / (weights.sum() * windows.sum(1))
    spreads = np.array([aa - a * a, bb - b * b])
    varied = (spreads > 1e-6).all(0)
    return np.where(varied, ab - a * b, 0) / np.sqrt(np.where(varied, spreads.prod(0), 1))


@stored("correlation")
@dataclass(frozen=True, eq=False)
class Correlation:
    """Scores each region of the hierarchy by ``-weight * (1 - correlation)``."""

    coordinates: ObjectCoordinates
    hierarchy: Hierarchy
    mean: np.ndarray  # (planes, S, depths)
    weights: np.ndarray  # (R,) zero for a region that no example shows

    def bind(self, view: View) -> RegionScores:
        read = self.coordinates.reader(view)
        windows = self.hierarchy.windows * self.coordinates.sizes
        return lambda nodes: self.weights * (correlations(read(nodes), self.mean, windows) - 1)


def learn_correlation(examples: Examples) -> Subsets[Correlation]:
    """Average the examples' profiles."""
    surface = Surface.of(examples.template)
    coordinates = ObjectCoordinates.of(surface, examples)
    hierarchy = Hierarchy.of(surface, coordinates)
    profiles = np.array(in_threads(lambda e: coordinates.reader(e.view)(e.points), examples.items))
    sites = regions_shown(examples, coordinates, np.eye(len(coordinates.sizes)))[:, None, :, None]
    shown = regions_shown(examples, coordinates, hierarchy.windows)

    def fit(subset: Sequence[int]) -> Correlation:
        rows = list(subset)
        mean = (profiles[rows] * sites[rows]).sum(0) / np.maximum(sites[rows].sum(0), 1)
        return Correlation(coordinates, hierarchy, mean, np.where(shown[rows].any(0), WEIGHT, 0.0))

    return fit
