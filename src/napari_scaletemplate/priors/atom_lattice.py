"""Fitting a lattice of medial atoms to one object: a chain in 2D, a sheet in 3D."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.interpolate import RBFInterpolator
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..geometry.polyline import places_along
from ..geometry.raster import fill
from ..geometry.warp import fit_warp
from ..scalespace.axis import symmetric_axis
from ..template.surface import Surface, between
from .atoms import atoms_exp, atoms_log, atoms_reaching, join, radii, split, spokes_of, unit

MOST_IN_CHAIN = 12
# The terms of a fit, as weights on lengths; that of the tips' distance from the boundary is one.
ASKEW, UNEVEN, STRAYING = 0.15, 0.15, 0.25
# An end atom's spokes are kept at least this far from opposite, so that they have a bisector.
LEAST_BISECTOR = 0.9
AXIS_PIXELS = 96


@dataclass(frozen=True, eq=False)
class Lattice:
    """The atoms of one object's mean shape, on a grid of `shape`."""

    atoms: np.ndarray
    shape: tuple[int, ...]

    @property
    def ends(self) -> np.ndarray:
        """The atoms at the ends of the chain, or on the rim of the sheet."""
        return np.flatnonzero(_rim(self.shape).any(1))

    @property
    def abutting(self) -> np.ndarray:
        """Whether each two atoms are next to each other."""
        places = np.argwhere(np.ones(self.shape))
        return cdist(places, places, "cityblock") == 1

    def interpolation(self, points: np.ndarray) -> np.ndarray:
        """The ``(points, spokes)`` matrix that takes spoke tips to the boundary between them.

        It is a polyharmonic spline through the tips. The mean's own tips give `points` exactly,
        and a similarity of the tips gives the same similarity of the points.
        """
        tips = spokes_of(self.atoms, self.ends)[0]
        size = np.linalg.norm(tips.std(0))
        kernel, smoothing = ("thin_plate_spline", 0.003) if tips.shape[1] == 2 else ("linear", 0.03)
        spline = RBFInterpolator(tips / size, np.eye(len(tips)), None, smoothing, kernel, degree=1)
        return spline(points / size)


def mean_lattice(surface: Surface) -> Lattice:
    """Lay a lattice in an object, and fit it to the boundary."""
    sites = _dense(surface)[0]
    axes = np.linalg.svd(sites - sites.mean(0), full_matrices=False)[2]
    if surface.ndim == 2:
        shape: tuple[int, ...] = (int(np.clip(len(surface.points) // 3, 3, MOST_IN_CHAIN)),)
        hubs = _on_symmetric_axis(surface, shape[0])
    else:
        shape, hubs = (int(np.clip(len(surface.points) // 18, 3, 6)), 3), None
    if hubs is None:
        hubs = _on_principal_axes(sites, axes, shape)

    grid = hubs.reshape(*shape, -1)
    along = unit(np.stack([np.gradient(grid, axis=a) for a in range(len(shape))], -2))
    along = along.reshape(len(hubs), len(shape), -1)
    across = (
        along[:, 0, ::-1] * (1, -1) if surface.ndim == 2 else np.cross(along[:, 0], along[:, 1])
    )
    outward = unit((_rim(shape)[..., None] * along).sum(1))
    spokes = unit(np.stack([outward + unit(across), outward - unit(across)], 1))
    radius = np.maximum(KDTree(sites).query(hubs)[0], 0.05 * np.linalg.norm(sites.std(0)))
    lattice = Lattice(join(hubs, spokes, np.c_[np.log(radius), np.zeros(len(hubs))]), shape)
    # Each round lets the lattice stray a little further from the guess.
    for _ in range(3):
        lattice = replace(lattice, atoms=_fitted(lattice, surface, None))
    return lattice


def fit_case(lattice: Lattice, mean: Surface, points: np.ndarray) -> np.ndarray:
    """The atoms of the same object where its vertices are at `points`."""
    warp = fit_warp(mean.points, points, smoothing=0.01)
    hubs, tips = split(lattice.atoms)[0], spokes_of(lattice.atoms, lattice.ends)[0]
    start = replace(lattice, atoms=atoms_reaching(warp(hubs), warp(tips), lattice.ends))
    return _fitted(start, replace(mean, points=points), lattice.interpolation(mean.points))


def _rim(shape: tuple[int, ...]) -> np.ndarray:
    """For each atom and grid axis: -1 at its start, 1 at its end, and otherwise 0."""
    places = np.argwhere(np.ones(shape))
    return (places == np.array(shape) - 1).astype(int) - (places == 0)


def _dense(surface: Surface) -> tuple[np.ndarray, np.ndarray]:
    """Many points on the boundary, and their normals."""
    corners, shares, _ = surface.sites((surface.cell_sizes.sum() / 200) ** (1 / (surface.ndim - 1)))
    return between(surface.points, corners, shares), unit(between(surface.normals, corners, shares))


def _on_symmetric_axis(surface: Surface, count: int) -> np.ndarray | None:
    """Even hubs on the axis's longest path, or None if the object is too round to have one."""
    pixel = np.ptp(surface.points, axis=0).max() / AXIS_PIXELS
    origin = surface.points.min(0) - 2 * pixel
    mask = fill((surface.points - origin) / pixel, surface.cells, (AXIS_PIXELS + 5,) * 2)
    axis = symmetric_axis(mask) if mask.any() else None
    if axis is None or not len(axis.edges):
        return None
    first, second = axis.edges.T
    lengths = np.linalg.norm(axis.points[first] - axis.points[second], axis=1)
    graph = sparse.csr_matrix((lengths, (first, second)), (len(axis.points),) * 2)
    path = [int(axis.radii.argmax())]
    for _ in range(2):
        distances, before = dijkstra(graph, False, path[0], return_predecessors=True)
        path = [int(np.nan_to_num(distances, posinf=-1).argmax())]
    while before[path[-1]] >= 0:
        path.append(before[path[-1]])
    if distances[path[0]] < axis.radii.max():
        return None
    return origin + pixel * places_along(axis.points[path[::-1]], np.linspace(0.04, 0.96, count))


def _on_principal_axes(sites: np.ndarray, axes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A grid over the longest axes that bends with the object, and is everywhere as wide."""
    local = sites @ axes.T
    stops = np.c_[
        np.argwhere(np.ones(shape)) / (np.array(shape) - 1) * 2 - 1, np.zeros(np.prod(shape))
    ]
    hubs, closeness = np.zeros(stops.shape), np.zeros((len(stops), len(sites)))
    for axis, column in enumerate(local.T):
        weights = np.exp(closeness - closeness.max(1, keepdims=True))
        weights /= weights.sum(1, keepdims=True)
        centre = weights @ column
        spread = np.sqrt((weights * (column - centre[:, None]) ** 2).sum(1))
        hubs[:, axis] = centre + (1.1 if axis == 0 else 0.8) * spread * stops[:, axis]
        closeness -= 0.5 * ((column - hubs[:, axis, None]) / (0.4 * column.std())) ** 2
    return hubs @ axes


def _fitted(start: Lattice, surface: Surface, interpolation: np.ndarray | None) -> np.ndarray:
    """Gauss-Newton steps that put spoke tips on the boundary, square to it and evenly spaced.

    With an `interpolation`, the implied vertices are also drawn to the surface's own, so that
    atoms correspond between cases as vertices do.
    """
    sites, normals = _dense(surface)
    atoms, ends, radius = start.atoms, start.ends, np.median(radii(start.atoms))
    # Matching directions as well keeps a spoke from settling on the far side of a thin part.
    tree = KDTree(np.c_[sites, 0.5 * radius * normals])
    nudges = 1e-4 * radius * np.eye(atoms.size + 1, atoms.size, -1).reshape(-1, *atoms.shape)

    def misfits(trials: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        tips, directions = spokes_of(trials, ends)
        hubs, spokes, _ = split(trials)
        grid = hubs.reshape(len(trials), *start.shape, -1)
        bisectors = np.linalg.norm(spokes[:, ends].sum(-2), axis=-1)
        terms = [
            ((tips - sites[nearest]) * normals[nearest]).sum(-1),
            ASKEW * radius * (directions - normals[nearest]),
            *(UNEVEN * np.diff(grid, 2, axis + 1) for axis in range(len(start.shape))),
            STRAYING * atoms_log(start.atoms, trials),
            radius * np.minimum(bisectors - LEAST_BISECTOR, 0),
        ]
        if interpolation is not None:
            terms.append(2 * (interpolation @ tips - surface.points))
        return np.hstack([term.reshape(len(trials), -1) for term in terms])

    for _ in range(3):
        tips, directions = spokes_of(atoms, ends)
        nearest = tree.query(np.c_[tips, 0.5 * radius * directions])[1]
        values = misfits(atoms_exp(atoms, nudges), nearest)
        slopes = (values[1:] - values[0]) / nudges.max()
        normal = cho_factor(slopes @ slopes.T + 0.01 * np.eye(atoms.size))
        step = cho_solve(normal, -slopes @ values[0]).reshape(atoms.shape)
        trials = atoms_exp(atoms, np.multiply.outer([1, 0.5, 0.2, 0], step))
        atoms = trials[(misfits(trials, nearest) ** 2).sum(1).argmin()]
    return atoms
