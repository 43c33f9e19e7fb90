"""The regions of a complex: the whole, its objects, and their sections."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.selection import spread_out
from ..storage import stored
from ..template.surface import Surface, between
from .coordinates import ObjectCoordinates

LEVELS = 3
SECTIONS = {2: 48, 3: 64}
FEWEST_SECTIONS = 4  # per object


@stored("region-hierarchy")
@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Region 0 is the complex; objects and then sections follow, each after its parent.

    Every site is shared among the few sections nearest to it. Their windows sum to one, so a
    parent's window is the sum of its children's.
    """

    parents: np.ndarray  # (R,) -1 for the complex
    sections: np.ndarray  # (S, ndim) the regions that share each site
    shares: np.ndarray  # (S, ndim)

    @classmethod
    def of(cls, surface: Surface, coordinates: ObjectCoordinates) -> "Hierarchy":
        corners, sizes, ndim = coordinates.corners, coordinates.sizes, surface.ndim
        width = (sizes.sum() / SECTIONS[ndim]) ** (1 / (ndim - 1))
        # Normals count as coordinates, so that no section takes in both sides of a thin part.
        places = between(
            np.c_[surface.points, width * surface.normals], corners, coordinates.shares
        )
        parents = [-1] + [0] * surface.count
        sections, shares = np.zeros(corners.shape, int), np.zeros(corners.shape)
        for number in range(surface.count):
            own = surface.objects[corners[:, 0]] == number
            count = max(round(SECTIONS[ndim] * sizes[own].sum() / sizes.sum()), FEWEST_SECTIONS)
            distances = cdist(places[own], places[own][spread_out(places[own], count)])
            nearest = np.argsort(distances, axis=1, kind="stable")[:, :ndim]
            squares = np.take_along_axis(distances, nearest, 1) ** 2
            windows = np.exp(-2 * (squares - squares[:, :1]) / width**2)
            sections[own] = len(parents) + nearest
            shares[own] = windows / windows.sum(1, keepdims=True)
            parents += [1 + number] * distances.shape[1]
        return cls(np.array(parents), sections, shares)

    @cached_property
    def levels(self) -> np.ndarray:
        """0 for the complex, 1 for objects and 2 for sections."""
        return np.clip(self.parents + 1, 0, 2)

    @cached_property
    def windows(self) -> np.ndarray:
        """How much each site belongs to each region, ``(R, S)``."""
        windows = np.zeros((len(self.parents), len(self.sections)))
        np.add.at(windows, (self.sections, np.arange(len(self.sections))[:, None]), self.shares)
        for region in range(len(windows) - 1, 0, -1):
            windows[self.parents[region]] += windows[region]
        return windows
