"""The two kinds of evidence. All positions and scales are in frame units."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..compute import borrowing, kernel
from ..geometry.lattice import as_3d
from ..geometry.view import View


class NodeTable(NamedTuple):
    """Evidence for each node on a lattice. 2D tables have a z axis of length one.

    Node ``k`` reads ``values[table[k]]``, whose first cell lies at ``origin[k]`` (z, y, x) and
    scale ``exp(log_scale)``. Positions off the lattice read its nearest edge. If ``floor[k]`` is
    zero the score is ``weight[k] * value``. Otherwise the values are responses, and the score
    sums the node seen and hidden: ``log(1 + (max(value, 0) / floor[k]) ** weight[k])``.
    """

    values: np.ndarray  # (tables, scales, z, y, x) float32
    table: np.ndarray  # (K,) int64
    origin: np.ndarray  # (K, 3) float64
    step: float
    log_scale: float
    log_scale_step: float
    floor: np.ndarray  # (K,) float64
    weight: np.ndarray  # (K,) float64


def windows(values: np.ndarray, origins: np.ndarray, step: float) -> NodeTable:
    """A table of plain scores, ``(K, 1, z, y, x)``, with a window for each node at `origins`."""
    rows = np.arange(len(values))
    return NodeTable(values, rows, as_3d(origins), step, 0.0, 1.0, 0.0 * rows, np.ones(len(rows)))


@runtime_checkable
class NodeEvidence(Protocol):
    """Scores each node alone."""

    def tabulate(self, view: View, nodes: np.ndarray) -> NodeTable:
        """Tabulate log evidence, at least around `nodes`, ``(K, ndim + 1)``."""

    def visibility(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        """The probability that each node can be seen where it stands."""


# Log evidence of each region, given ``(K, ndim + 1)`` nodes.
RegionScores = Callable[[np.ndarray], np.ndarray]


@runtime_checkable
class RegionEvidence(Protocol):
    """Scores the regions that a configuration's outlines enclose."""

    def bind(self, view: View) -> RegionScores:
        """Prepare to score configurations on one image."""


@borrowing
def _cell(position: float, length: int) -> tuple[int, int, float]:
    position = min(max(position, 0.0), length - 1.0)
    low = int(position)
    return low, min(low + 1, length - 1), position - low


@borrowing
def node_score(table: NodeTable, node: int, z: float, y: float, x: float, scale: float) -> float:
    """Log evidence for one node, interpolated linearly in position and log scale."""
    values, index = table.values, table.table[node]
    _, scales, depth, height, width = values.shape
    level = (np.log(scale) - table.log_scale) / table.log_scale_step if scales > 1 else 0.0
    s0, s1, ds = _cell(level, scales)
    z0, z1, dz = _cell((z - table.origin[node, 0]) / table.step, depth)
    y0, y1, dy = _cell((y - table.origin[node, 1]) / table.step, height)
    x0, x1, dx = _cell((x - table.origin[node, 2]) / table.step, width)
    total = 0.0
    for s in range(s0, s1 + 1):
        for k in range(z0, z1 + 1):
            upper = (1 - dx) * values[index, s, k, y0, x0] + dx * values[index, s, k, y0, x1]
            lower = (1 - dx) * values[index, s, k, y1, x0] + dx * values[index, s, k, y1, x1]
            share = (1 - ds if s == s0 else ds) * (1 - dz if k == z0 else dz)
            total += share * ((1 - dy) * upper + dy * lower)
    if table.floor[node] > 0:
        return np.log1p((max(total, 0.0) / table.floor[node]) ** table.weight[node])
    return table.weight[node] * total


@kernel
def node_scores(table: NodeTable, nodes: np.ndarray) -> np.ndarray:
    """Log evidence for each of ``(K, ndim + 1)`` nodes."""
    scores = np.empty(len(nodes))
    for k in range(len(nodes)):
        z = nodes[k, 0] if nodes.shape[1] == 4 else 0.0
        scores[k] = node_score(table, k, z, nodes[k, -3], nodes[k, -2], nodes[k, -1])
    return scores
