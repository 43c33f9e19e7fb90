"""Closed boundaries with fewer, well-spread vertices."""

import heapq
import math

import numpy as np
from scipy.spatial import KDTree

from .mesh import Boundary, compact, edges_of, neighbour_mean, polygon_cells, vertex_normals
from .polyline import places_along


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
    def spread(loop: np.ndarray, count: int, lengths: np.ndarray | None = None) -> np.ndarray:
        return places_along(np.vstack([loop, loop[0]]), np.arange(count) / count, lengths)

    even = spread(points, 8 * count)
    chords = np.roll(even, -3, 0) - np.roll(even, 3, 0)
    heading = np.exp(1j * np.arctan2(*chords.T))
    bends = np.abs(np.angle(np.roll(heading, -1) / heading))
    return spread(even, count, np.r_[0, np.cumsum(1 + 0.5 * bends / bends.mean())])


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
    return compact(np.array(places), cells[(cells != np.roll(cells, 1, 1)).all(1)])
