"""How regions constrain their neighbours: by predicting their shape, and by taking up room."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ..storage import stored
from ..template.surface import Surface
from .atoms import spoke_owners
from .residues import Complex, Level, atom_regions

RIDGE = 1.0  # against predictors of unit variance
# Parts of two objects abut if they are closer than this share of the template's radius.
ABUTTING = 0.2


def neighbour_field(
    mean: Complex,
    levels: Sequence[Level],
    abutting: np.ndarray,
    coefficients: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """The matrix that turns coefficients into independent prediction errors of unit variance.

    Each region is predicted, by ridge regression, from its parent and from those of its
    neighbours that come before it. Unlike conditionals on all neighbours, fitted separately,
    these multiply to a true joint density; its own conditionals do involve every neighbour.
    `abutting` says which atoms touch.
    """
    memberships = atom_regions(mean)
    depths = np.concatenate([np.full(len(level.modes), n) for n, level in enumerate(levels)])
    regions = np.concatenate([level.regions for level in levels])
    rows = coefficients * np.sqrt(weights)[:, None]
    whitening = np.eye(len(regions))
    for depth in range(1, len(levels)):
        for region in np.unique(memberships[depth]):
            atoms = memberships[depth] == region
            near = memberships[depth][abutting[atoms].any(0)]
            parent = (depths == depth - 1) & (regions == memberships[depth - 1][atoms][0])
            given = parent | (depths == depth) & np.isin(regions, near) & (regions < region)
            own = (depths == depth) & (regions == region)
            known = rows[:, given]
            solver = np.linalg.solve(known.T @ known + RIDGE * np.eye(given.sum()), known.T)
            slopes, leverage = solver @ rows[:, own], (known * solver.T).sum(1, keepdims=True)
            left_out = (rows[:, own] - known @ slopes) / (1 - leverage)
            whitening[np.ix_(own, given)] = -slopes.T
            whitening[own] /= np.maximum(np.linalg.norm(left_out, axis=0), 0.1)[:, None]
    return whitening


def abutting_atoms(mean: Complex, radius: float) -> np.ndarray:
    """Whether each two atoms of different objects have spoke tips near each other."""
    tips, owners = mean.tips(mean.atoms), spoke_owners(len(mean.objects), mean.ends)
    first, second = owners[np.argwhere(cdist(tips, tips) < ABUTTING * radius).T]
    abutting = np.zeros((len(mean.objects),) * 2, bool)
    abutting[first, second] = mean.objects[first] != mean.objects[second]
    return abutting


@stored("contacts")
@dataclass(frozen=True, eq=False)
class Contacts:
    """Pairs of nodes that face each other across the gap between two objects."""

    pairs: np.ndarray  # (P, 2) nodes
    normals: np.ndarray  # (P, ndim) from the first towards the second
    least: np.ndarray  # (P,) the narrowest gap among the examples, if that is an overlap

    @classmethod
    def of(
        cls, surface: Surface, holes: np.ndarray, shapes: np.ndarray, radius: float
    ) -> "Contacts":
        """Find contacts on the mean `surface`; `holes` says which of its objects are holes."""
        normals = surface.normals * np.where(holes, -1, 1)[surface.objects, None]
        facing = (normals @ normals.T < -0.5) & (surface.objects[:, None] != surface.objects)
        distances = np.where(facing, cdist(surface.points, surface.points), np.inf)
        first = np.flatnonzero(distances.min(1) < ABUTTING * radius)
        second = distances.argmin(1)[first]
        pairs = surface.rows[np.c_[first, second]]
        between = (normals[first] - normals[second]) / 2
        gaps = cls(pairs, between, np.zeros(len(pairs))).gaps(shapes)
        return cls(pairs, between, gaps.min(0, initial=0))

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """Gaps along the normals alone, so that sliding changes none of them."""
        offsets = points[..., self.pairs[:, 1], :] - points[..., self.pairs[:, 0], :]
        return (offsets * self.normals).sum(-1)

    def overlaps(self, points: np.ndarray) -> np.ndarray:
        """How much further than in any example each pair has crossed, ``(..., P)``."""
        return np.maximum(self.least - self.gaps(points), 0)
