"""Profile scale space: profiles across the boundary, blurred only along it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ..geometry.mesh import edges_of, usual_edge
from ..geometry.selection import spread_out
from ..storage import stored
from ..template.examples import Examples, Subsets
from ..template.surface import Surface, between
from .coordinates import ObjectCoordinates, with_local_contrast
from .statistics import RegionStatistics, learn_statistics

# The blurs that part the bands, in usual edge lengths.
BLURS = (1.5, 4.0)
WEIGHT = 0.6


@stored("profile-bands")
@dataclass(frozen=True, eq=False)
class ProfileBands:
    """Describes each band of the scale space at each of its locations."""

    filters: np.ndarray  # (R, S) float32, from sites to one band at one location
    windows: np.ndarray  # (R, S) float32, the blur that the band starts from

    def describe(self, profiles: np.ndarray) -> np.ndarray:
        bands = self.filters @ with_local_contrast(profiles)
        return bands.transpose(1, 0, 2).reshape(len(self.filters), -1)


def boundary_blurs(surface: Surface, scales: np.ndarray) -> np.ndarray:
    """Heat diffusion along the boundary for times ``scales ** 2 / 2``, as ``(scales, V, V)``.

    On a polygon this is a periodic Gaussian of deviation `scales`. No heat passes between objects.
    """
    first, second = edges_of(surface.cells).T
    count = len(surface.points)
    masses = np.bincount(surface.cells.ravel(), np.repeat(surface.cell_sizes, surface.ndim))
    # These conductances are exact for a polygon, and for a mesh of equilateral triangles.
    lengths = np.linalg.norm(surface.points[first] - surface.points[second], axis=1)
    flows = np.zeros((count, count))
    flows[first, second] = 1 / np.maximum(lengths, 1e-6) if surface.ndim == 2 else 3**-0.5
    flows += flows.T
    masses = np.maximum(masses / surface.ndim, 1e-6)
    rates, shapes = eigh(np.diag(flows.sum(1)) - flows, np.diag(masses))
    decays = np.exp(-np.outer(scales**2 / 2, np.maximum(rates, 0)))
    return (shapes * decays[:, None]) @ (shapes.T * masses)


def split_into_bands(blurs: np.ndarray) -> np.ndarray:
    """Differences of successive blurs, and the coarsest. They sum to the first."""
    return -np.diff(blurs, axis=0, append=0)


def learn_profiles(examples: Examples) -> Subsets[RegionStatistics]:
    """Learn a Gaussian for each band and location. Coarser bands have fewer locations."""
    surface = Surface.of(examples.template)
    coordinates = ObjectCoordinates.of(surface, examples)
    count = len(surface.points)
    edge = usual_edge(surface.points, surface.cells)
    gather = between(np.eye(count), coordinates.corners, coordinates.shares).T * coordinates.sizes
    gather /= np.maximum(gather.sum(1, keepdims=True), 1e-12)
    widths = np.array([0, *BLURS])
    blurs = boundary_blurs(surface, edge * widths) @ gather

    kept = np.zeros((len(widths), count), bool)
    for number in range(surface.count):
        own = np.flatnonzero(surface.objects == number)
        for band, width in enumerate(widths):
            locations = int(np.ceil(len(own) / max(width, 1) ** (surface.ndim - 1)))
            kept[band, own[spread_out(surface.points[own], locations)]] = True
    filters, windows = split_into_bands(blurs)[kept], np.maximum(blurs[kept], 0)
    bands = ProfileBands(filters.astype(np.float32), windows.astype(np.float32))
    return learn_statistics(examples, coordinates, bands, WEIGHT)
