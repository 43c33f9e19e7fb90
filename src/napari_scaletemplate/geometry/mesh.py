"""Closed boundaries: ``(V, ndim)`` points, joined by ``(F, ndim)`` segments or triangles."""

import math
from itertools import combinations

import numpy as np
from scipy import sparse

Boundary = tuple[np.ndarray, np.ndarray]


def polygon_cells(count: int) -> np.ndarray:
    """The segments that join `count` points in order, and close the loop."""
    return np.stack([np.arange(count), np.roll(np.arange(count), -1)], 1)


def enclosed_size(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Area or volume for ``(..., V, ndim)`` points: negative if the cells face inwards."""
    centred = points - points.mean(-2, keepdims=True)
    return np.linalg.det(centred[..., cells, :]).sum(-1) / math.factorial(cells.shape[1])


def cell_normals(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The way each cell faces, ``(F, ndim)``, scaled by its length or area."""
    sides = points[cells[:, 1:]] - points[cells[:, :1]]
    if cells.shape[1] == 2:
        return sides[:, 0, ::-1] * (1, -1)
    return np.cross(sides[:, 0], sides[:, 1]) / 2


def boundary_size(points: np.ndarray, cells: np.ndarray) -> float:
    """Perimeter or surface area."""
    return float(np.linalg.norm(cell_normals(points, cells), axis=1).sum())


def vertex_normals(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Unit normals, ``(V, ndim)``, on the side that the cells face."""
    normals = np.zeros(points.shape)
    np.add.at(normals, cells, cell_normals(points, cells)[:, None])
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)


def edges_of(cells: np.ndarray) -> np.ndarray:
    """Each pair of joined vertices once, ``(E, 2)``."""
    pairs = cells[:, list(combinations(range(cells.shape[1]), 2))].reshape(-1, 2)
    return np.unique(np.sort(pairs), axis=0)


def self_intersects(points: np.ndarray, cells: np.ndarray) -> bool:
    """Whether an edge passes through a cell with which it shares no vertex."""
    edges = edges_of(cells)
    ends, corners = points[edges], points[cells]
    near = (ends.min(1)[:, None] <= corners.max(1)) & (ends.max(1)[:, None] >= corners.min(1))
    edge, cell = np.nonzero(near.all(-1))
    apart = (edges[edge, :, None] != cells[cell, None]).all((1, 2))
    ends, corners = ends[edge[apart]], corners[cell[apart]]
    axes = np.concatenate([corners[:, 1:] - corners[:, :1], ends[:, :1] - ends[:, 1:]], 1)
    oblique = np.abs(np.linalg.det(axes)) > 1e-9 * np.linalg.norm(axes, axis=2).prod(1)
    offsets = (ends[:, 0] - corners[:, 0])[oblique, :, None]
    shares = np.linalg.solve(axes[oblique].transpose(0, 2, 1), offsets)[..., 0]
    return bool(((shares >= 0).all(1) & (shares[:, :-1].sum(1) <= 1) & (shares[:, -1] <= 1)).any())


def compact(points: np.ndarray, cells: np.ndarray) -> Boundary:
    """The boundary without the points that no cell uses."""
    used, renumbered = np.unique(cells, return_inverse=True)
    return points[used], renumbered.reshape(cells.shape)


def neighbour_mean(cells: np.ndarray, count: int) -> sparse.csr_array:
    """The ``(count, count)`` matrix that averages over each vertex's neighbours."""
    edges = edges_of(cells)
    rows, columns = np.vstack([edges, edges[:, ::-1]]).T
    return sparse.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), (count, count))


def usual_edge(points: np.ndarray, cells: np.ndarray) -> float:
    """The median length of the edges."""
    return float(np.median(np.linalg.norm(np.subtract(*points[edges_of(cells).T]), axis=1)))


def cross_section(triangles: np.ndarray, axis: int, level: float) -> np.ndarray:
    """The ``(n, 2, 3)`` segments in which a plane cuts ``(F, 3, 3)`` triangles."""
    heights = triangles[..., axis] - level
    crossed = (heights > 0) != np.roll(heights > 0, -1, axis=1)
    rows, corners = np.nonzero(crossed)
    following = (corners + 1) % 3
    shares = heights[rows, corners] / (heights[rows, corners] - heights[rows, following])
    starts, ends = triangles[rows, corners], triangles[rows, following]
    return (starts + shares[:, None] * (ends - starts)).reshape(-1, 2, 3)
