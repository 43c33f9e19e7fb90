"""Closed boundaries: ``(V, ndim)`` points, joined by ``(F, ndim)`` segments or triangles."""

import heapq
import math
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from skimage import measure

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


def neighbour_mean(cells: np.ndarray, count: int) -> sparse.csr_array:
    """The ``(count, count)`` matrix that averages over each vertex's neighbours."""
    edges = edges_of(cells)
    rows, columns = np.vstack([edges, edges[:, ::-1]]).T
    return sparse.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), (count, count))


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


def boundaries(field: np.ndarray, level: float = 0.0) -> list[Boundary]:
    """The closed boundaries of ``field < level``, in array indices, facing out of that region.

    The boundary of a hole therefore encloses a negative size. Polygons' points are in order.
    """
    depth = np.asarray(field, np.float32) - np.float32(level)
    if depth.min() >= 0:
        return []
    # Values at the level itself would give cells of no size.
    least = -1e-3 * depth.min()
    depth = np.pad(np.where(np.abs(depth) < least, np.copysign(least, depth), depth), 1, "edge")
    for axis in range(depth.ndim):
        rim = np.moveaxis(depth, axis, 0)
        rim[[0, -1]] = np.abs(rim[[0, -1]])
    if depth.ndim == 2:
        loops = measure.find_contours(depth, 0, fully_connected="low", positive_orientation="low")
        return [(loop[:-1] - 1, polygon_cells(len(loop) - 1)) for loop in loops]
    points, cells = measure.marching_cubes(depth, 0)[:2]
    pieces = connected_components(neighbour_mean(cells, len(points)), directed=False)[1]
    return [
        _compact(points.astype(float) - 1, cells[pieces[cells[:, 0]] == piece])
        for piece in np.unique(pieces)
    ]


def _compact(points: np.ndarray, cells: np.ndarray) -> Boundary:
    used, renumbered = np.unique(cells, return_inverse=True)
    return points[used], renumbered.reshape(cells.shape)


def simplify(points: np.ndarray, cells: np.ndarray, count: int) -> Boundary:
    """The same boundary with about `count` well-spread vertices, and the same topology.

    A mesh never gains vertices. A polygon gets exactly `count`, closer together at its corners.
    """
    if cells.shape[1] == 2:
        return _resample(points, count), polygon_cells(count)
    tree, normals = KDTree(points), vertex_normals(points, cells)
    fewer, fewer_cells = _collapse(points, cells, count)
    average = neighbour_mean(fewer_cells, len(fewer))
    for _ in range(5):
        own, step = vertex_normals(fewer, fewer_cells), average @ fewer - fewer
        fewer = fewer + 0.4 * (step - own * (step * own).sum(1, keepdims=True))
        nearest = tree.query(fewer)[1]
        height = ((fewer - points[nearest]) * normals[nearest]).sum(1, keepdims=True)
        fewer = fewer - height * normals[nearest]
    return fewer, fewer_cells


def _resample(points: np.ndarray, count: int) -> np.ndarray:
    def spread(loop: np.ndarray, lengths: np.ndarray, count: int) -> np.ndarray:
        along = np.r_[0, np.cumsum(lengths)]
        stops = np.linspace(0, along[-1], count, endpoint=False)
        return np.stack([np.interp(stops, along, np.r_[axis, axis[0]]) for axis in loop.T], 1)

    even = spread(points, np.linalg.norm(np.roll(points, -1, 0) - points, axis=1), 8 * count)
    chords = np.roll(even, -3, 0) - np.roll(even, 3, 0)
    heading = np.exp(1j * np.arctan2(*chords.T))
    bends = np.abs(np.angle(np.roll(heading, -1) / heading))
    return spread(even, 1 + 0.5 * bends / bends.mean(), count)


def _collapse(points: np.ndarray, cells: np.ndarray, count: int) -> Boundary:
    """Merge the ends of the shortest edge, again and again, unless that would pinch the mesh."""
    places, edges = points.tolist(), edges_of(cells).tolist()
    around: list[set[int]] = [set() for _ in places]
    for first, second in edges:
        around[first].add(second)
        around[second].add(first)
    queue = sorted((math.dist(places[a], places[b]), a, b) for a, b in edges)
    heir, left = np.arange(len(places)), len(places)
    while queue and left > max(count, 4):
        length, kept, gone = heapq.heappop(queue)
        outdated = gone not in around[kept] or length != math.dist(places[kept], places[gone])
        if outdated or len(around[kept] & around[gone]) != 2:
            continue
        places[kept] = [(a + b) / 2 for a, b in zip(places[kept], places[gone], strict=True)]
        for other in around[gone]:
            around[other].remove(gone)
            around[other].add(kept)
        around[kept] = (around[kept] | around[gone]) - {kept}
        around[gone], heir[gone], left = set(), kept, left - 1
        for other in around[kept]:
            heapq.heappush(queue, (math.dist(places[kept], places[other]), kept, other))
    while (heir[heir] != heir).any():
        heir = heir[heir]
    cells = heir[cells]
    return _compact(np.array(places), cells[(cells != np.roll(cells, 1, 1)).all(1)])
