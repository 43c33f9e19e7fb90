"""Metropolis-Hastings proposals over position and scale.

Each changes ``(K, 4)`` nodes in place, and returns the log of its Hastings ratio with respect to
Lebesgue measure. A coordinate whose `low` and `high` bounds are equal is held.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compute import borrowing

MOVES = ("node", "wilson", "shift", "swell", "zoom", "turn", "joint")
NODE, WILSON, SHIFT, SWELL, ZOOM, TURN, JOINT = range(len(MOVES))
EVERY_GROUP = -1

Vector = tuple[float, float, float]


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


@borrowing
def wilson_correction(
    squared_jump: float, old: float, new: float, step: float, least: float, free: float
) -> float:
    """The log Hastings ratio of Wilson's proposal, which moves `free` coordinates.

    `old` and `new` are the scales before and after, and `least` is where they are truncated.
    """
    forth = math.erfc((least - old) / (step * old * np.sqrt(2.0)))
    back = math.erfc((least - new) / (step * new * np.sqrt(2.0)))
    widths = (1 / new**2 - 1 / old**2) / (2 * step**2)
    return free * np.log(old / new) - squared_jump * widths + np.log(forth / back)


@borrowing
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
    squared_jump, free = (new - old) ** 2, 1.0
    for axis in range(3):
        if low[k, axis] < high[k, axis]:
            jump = width * rng.standard_normal()
            nodes[k, axis] += jump
            squared_jump += jump * jump
            free += 1
    if moves.single == WILSON:
        return wilson_correction(squared_jump, old, new, step, low[k, 3], free)
    return growth


@borrowing
def _turned(axis: Vector, z: float, y: float, x: float) -> Vector:
    """Turn about `axis` by twice the arctangent of its length, so that negating it undoes this."""
    a, b, c = axis
    u, v, w = b * x - c * y, c * z - a * x, a * y - b * z
    share = 2 / (1 + a * a + b * b + c * c)
    return (
        z + share * (u + b * w - c * v),
        y + share * (v + c * u - a * w),
        x + share * (w + a * v - b * u),
    )


@borrowing
def _about_centroid(moves: Moves, group: int, axis: Vector, zoom: float, nodes: np.ndarray) -> int:
    """Turn and zoom a group's free nodes about their centroid, and count them."""
    cz, cy, cx, count = 0.0, 0.0, 0.0, 0
    for moving in range(2):
        for k in range(len(nodes)):
            if EVERY_GROUP != group != moves.groups[k] or moves.low[k, 2] == moves.high[k, 2]:
                continue
            z, y, x = nodes[k, 0] - cz, nodes[k, 1] - cy, nodes[k, 2] - cx
            if moving:
                z, y, x = _turned(axis, z, y, x)
                nodes[k, 0], nodes[k, 1], nodes[k, 2] = cz + zoom * z, cy + zoom * y, cx + zoom * x
            else:
                count += 1
                cz, cy, cx = cz + z / count, cy + y / count, cx + x / count
    return count


@borrowing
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
    normals = rng.standard_normal(), rng.standard_normal(), rng.standard_normal()
    amount, log_jacobian = step * normals[0], 0.0
    for k in range(len(nodes)):
        if kind == SHIFT:
            for a in range(3):
                if low[k, a] < high[k, a]:
                    nodes[k, a] += step * normals[a] * moves.fields[subject, k]
        elif kind <= ZOOM and low[k, 3] < high[k, 3]:
            growth = amount * (moves.fields[subject, k] if kind == SWELL else 1.0)
            nodes[k, 3] *= np.exp(growth)
            log_jacobian += growth
    spin = step / 2 if kind > ZOOM else 0.0
    tilt = spin if moves.ndim == 3 else 0.0
    axis = spin * normals[0], tilt * normals[1], tilt * normals[2]
    if ZOOM <= kind <= TURN:
        growth = amount if kind == ZOOM else 0.0
        count = _about_centroid(moves, subject, axis, np.exp(growth), nodes)
        log_jacobian += moves.ndim * max(count - 1, 0) * growth  # the centroid stays put
    for g in range(len(rotations) if moves.turning and kind > ZOOM else 0):
        if subject < 0 or subject == g:
            for a in range(3):
                column = _turned(axis, rotations[g, 0, a], rotations[g, 1, a], rotations[g, 2, a])
                rotations[g, 0, a], rotations[g, 1, a], rotations[g, 2, a] = column
    return log_jacobian
