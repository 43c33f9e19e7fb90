"""Metropolis-Hastings proposals over position and scale.

Each changes ``(K, 4)`` nodes in place, and returns the log of its Hastings ratio with respect to
Lebesgue measure. A coordinate whose `low` and `high` bounds are equal is held.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compute import kernel

MOVES = ("node", "wilson", "shift", "swell", "zoom", "turn", "joint")
NODE, WILSON, SHIFT, SWELL, ZOOM, TURN, JOINT = range(len(MOVES))
EVERY_GROUP = -1


class Moves(NamedTuple):
    """What may be proposed.

    Each row of `whole` is a kind and its subject: a row of `fields` for SHIFT and SWELL, and a
    group for TURN and JOINT. A field gives each node's share of the move.
    """

    single: int  # NODE, WILSON, or -1 for neither
    whole: np.ndarray  # (M, 2) int64
    fields: np.ndarray  # (F, K) float64
    groups: np.ndarray  # (K,) int64
    turning: bool  # whether the prior's rotations are sampled
    ndim: int
    low: np.ndarray  # (K, 4) float64
    high: np.ndarray  # (K, 4) float64


@kernel
def wilson_correction(
    squared_jump: float, old: float, new: float, step: float, least: float, free: int
) -> float:
    """The log Hastings ratio of Wilson's proposal, which moves `free` coordinates.

    `old` and `new` are the scales before and after, and `least` is where they are truncated.
    """
    forth = math.erfc((least - old) / (step * old * np.sqrt(2.0)))
    back = math.erfc((least - new) / (step * new * np.sqrt(2.0)))
    widths = (1 / new**2 - 1 / old**2) / (2 * step**2)
    return free * np.log(old / new) - squared_jump * widths + np.log(forth / back)


@kernel
def propose_node(
    moves: Moves, k: int, step: float, nodes: np.ndarray, rng: np.random.Generator
) -> float:
    """Move node `k` by about `step` times its scale."""
    low, high, old = moves.low, moves.high, nodes[k, 3]
    new, growth = old, 0.0
    if low[k, 3] < high[k, 3]:
        while True:
            growth = step * rng.standard_normal()
            new = old * (1 + growth if moves.single == WILSON else np.exp(growth))
            if moves.single == NODE or new >= low[k, 3]:
                break
    nodes[k, 3] = new
    width = step * (old if moves.single == WILSON else np.sqrt(old * new))
    squared_jump, free = (new - old) ** 2, 1
    for axis in range(3):
        if low[k, axis] < high[k, axis]:
            jump = width * rng.standard_normal()
            nodes[k, axis] += jump
            squared_jump += jump * jump
            free += 1
    if moves.single == WILSON:
        return wilson_correction(squared_jump, old, new, step, low[k, 3], free)
    return growth


@kernel
def _apply(matrix: np.ndarray, vector: np.ndarray) -> None:
    z, y, x = vector[0], vector[1], vector[2]
    for a in range(3):
        vector[a] = matrix[a, 0] * z + matrix[a, 1] * y + matrix[a, 2] * x


@kernel
def _cayley(z: float, y: float, x: float) -> np.ndarray:
    """The rotation about an axis by twice the arctangent of its length. Negating undoes it."""
    axis, squares, matrix = (z, y, x), z * z + y * y + x * x, np.empty((3, 3))
    share = 2 / (1 + squares)
    for a in range(3):
        b, c = (a + 1) % 3, (a + 2) % 3
        matrix[a, a] = 1 + share * (axis[a] * axis[a] - squares)
        matrix[a, b] = share * (axis[a] * axis[b] - axis[c])
        matrix[b, a] = share * (axis[a] * axis[b] + axis[c])
    return matrix


@kernel
def _about_centroid(
    moves: Moves, group: int, matrix: np.ndarray, zoom: float, nodes: np.ndarray
) -> int:
    """Turn and zoom a group's free nodes about their centroid, and count them."""
    rows, centre, count = np.empty(len(nodes), np.int64), np.zeros(3), 0
    for k in range(len(nodes)):
        if moves.low[k, 2] < moves.high[k, 2] and group in (EVERY_GROUP, moves.groups[k]):
            rows[count] = k
            count += 1
            for a in range(3):
                centre[a] += (nodes[k, a] - centre[a]) / count
    for n in range(count):
        node = nodes[rows[n]]
        for a in range(3):
            node[a] -= centre[a]
        _apply(matrix, node)
        for a in range(3):
            node[a] = centre[a] + zoom * node[a]
    return count


@kernel
def propose_whole(
    moves: Moves,
    row: int,
    step: float,
    nodes: np.ndarray,
    rotations: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Move many nodes at once, or turn the prior's chords."""
    kind, subject, low, high = moves.whole[row, 0], moves.whole[row, 1], moves.low, moves.high
    amounts, log_jacobian = np.empty(3), 0.0
    for a in range(3):
        amounts[a] = step * rng.standard_normal()
    if kind == SHIFT:
        for k in range(len(nodes)):
            for a in range(3):
                if low[k, a] < high[k, a]:
                    nodes[k, a] += amounts[a] * moves.fields[subject, k]
    if kind in (SWELL, ZOOM):
        for k in range(len(nodes)):
            if low[k, 3] < high[k, 3]:
                growth = amounts[0] * (moves.fields[subject, k] if kind == SWELL else 1.0)
                nodes[k, 3] *= np.exp(growth)
                log_jacobian += growth
    if kind >= ZOOM:
        spin = 0.0 if kind == ZOOM else 0.5
        tilt = spin if moves.ndim == 3 else 0.0
        matrix = _cayley(spin * amounts[0], tilt * amounts[1], tilt * amounts[2])
        if kind != JOINT:
            growth = amounts[0] if kind == ZOOM else 0.0
            count = _about_centroid(moves, subject, matrix, np.exp(growth), nodes)
            log_jacobian += moves.ndim * max(count - 1, 0) * growth  # the centroid stays put
        for group in range(len(rotations)):
            if moves.turning and subject in (EVERY_GROUP, group):
                for a in range(3):
                    _apply(matrix, rotations[group, :, a])
    return log_jacobian
