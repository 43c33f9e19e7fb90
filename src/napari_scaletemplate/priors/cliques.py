"""The energy of each clique of a graph prior (Wilson 1995, chapter 5).

Kernels take ``(K, 4)`` nodes: z, y, x and scale, with z zero in 2D.
"""

from typing import NamedTuple

import numpy as np

from ..compute import borrowing, kernel

V1, V2, V3, TRIANGLE, GAMMA, JOINT = range(6)


class Cliques(NamedTuple):
    """A row for each term of the energy.

    ========  =====================  =====================================================
    `kind`    `members`              `rest`
    ========  =====================  =====================================================
    V1 to V3  two nodes, a rotation  the chord, of unit length (in space for V3); distance
    TRIANGLE  three nodes            the logs of the sides, each facing its member
    GAMMA     a node                 the mean scale; the factors of ``log s`` and ``1/s``
    JOINT     two rotations          nothing
    ========  =====================  =====================================================

    The cliques of node ``k`` are ``touching[starts[k]:starts[k + 1]]``.
    """

    kind: np.ndarray  # (C,) int64
    members: np.ndarray  # (C, 3) int64
    rest: np.ndarray  # (C, 5) float64
    stiffness: np.ndarray  # (C,) float64
    starts: np.ndarray  # (K + 1,) int64
    touching: np.ndarray  # int64


def padded(nodes: np.ndarray) -> np.ndarray:
    """A copy of ``(..., ndim + 1)`` nodes as ``(..., 4)``."""
    full = np.zeros((*nodes.shape[:-1], 4))
    full[..., -nodes.shape[-1] :] = nodes
    return full


@borrowing
def _log_side(nodes: np.ndarray, i: int, j: int) -> float:
    dz, dy, dx = nodes[j, 0] - nodes[i, 0], nodes[j, 1] - nodes[i, 1], nodes[j, 2] - nodes[i, 2]
    return 0.5 * np.log(dz * dz + dy * dy + dx * dx)


@borrowing
def clique_energy(cliques: Cliques, c: int, nodes: np.ndarray, rotations: np.ndarray) -> float:
    kind, rest = cliques.kind[c], cliques.rest
    i, j, k = cliques.members[c, 0], cliques.members[c, 1], cliques.members[c, 2]
    if kind <= V3:
        dz, dy, dx = nodes[j, 0] - nodes[i, 0], nodes[j, 1] - nodes[i, 1], nodes[j, 2] - nodes[i, 2]
        ds = nodes[j, 3] - nodes[i, 3]
        span = dz * dz + dy * dy + dx * dx
        # The metric's 2 asinh(sqrt(u)) as a logarithm: cheaper, and exact enough for a spring.
        u = (span + ds * ds) / (4 * nodes[i, 3] * nodes[j, 3])
        distance = 2 * np.log(np.sqrt(u) + np.sqrt(u + 1))
        energy = (distance - rest[c, 4]) ** 2
        length = span + ds * ds if kind == V2 else span
        if kind != V1 and length > 0:
            along = ds * rest[c, 3]
            for a in range(3):
                back = rotations[k, 0, a] * dz + rotations[k, 1, a] * dy + rotations[k, 2, a] * dx
                along += back * rest[c, a]
            energy += 2 * distance * rest[c, 4] * (1 - along / np.sqrt(length))
    elif kind == TRIANGLE:
        first = _log_side(nodes, j, k) - rest[c, 0]
        second = _log_side(nodes, i, k) - rest[c, 1]
        third = _log_side(nodes, i, j) - rest[c, 2]
        energy = (first - second) ** 2 + (second - third) ** 2 + (first - third) ** 2
        if np.isnan(energy):  # all three corners coincide
            energy = np.inf
    elif kind == GAMMA:
        ratio = nodes[i, 3] / rest[c, 0]
        energy = rest[c, 1] * np.log(ratio) + rest[c, 2] / ratio
    else:
        energy = 3.0  # less the trace: 2 (1 - cos), which is the squared angle when that is small
        for a in range(3):
            for b in range(3):
                energy -= rotations[i, a, b] * rotations[j, a, b]
    return cliques.stiffness[c] * energy


@kernel
def clique_energies(
    cliques: Cliques, nodes: np.ndarray, rotations: np.ndarray, out: np.ndarray
) -> float:
    """Write each clique's energy to `out`, and return their sum."""
    total = 0.0
    for c in range(len(out)):
        out[c] = clique_energy(cliques, c, nodes, rotations)
        total += out[c]
    return total
