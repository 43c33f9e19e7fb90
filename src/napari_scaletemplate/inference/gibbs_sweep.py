"""The compiled sweep of the shape prior's walker: node jumps, then a move of the whole shape."""

from typing import NamedTuple

import numpy as np

from ..compute import borrowing, kernel
from ..evidence.base import NodeTable, node_score
from .propagation import window_log_mass


class Proposals(NamedTuple):
    """Everything that a sweep reads. Positions are offsets from `mean`, padded to (z, y, x)."""

    mean: np.ndarray
    blocks: np.ndarray  # the prior's precision is blocks - factor @ factor.T
    factor: np.ndarray
    site: np.ndarray
    pull: np.ndarray
    cumulative: np.ndarray  # (K, cells) of each node's belief
    free: np.ndarray


@kernel
def accumulate_beliefs(
    table: NodeTable, starts: np.ndarray, forms: np.ndarray, out: np.ndarray
) -> None:
    log_mass = np.empty(table.values.shape[2:], np.float32)
    for k in range(len(out)):
        weight = table.weight[k]
        peak = window_log_mass(
            table.values[k, 0], starts[k], table.step, weight, forms[k], log_mass
        )
        total, cells = 0.0, log_mass.reshape(-1)
        for cell in range(len(cells)):
            total += np.exp(cells[cell] - peak) if cells[cell] > peak - 9 else 0.0
            out[k, cell] = total


@borrowing
def _score(table: NodeTable, k: int, mean: np.ndarray, offset: np.ndarray) -> float:
    z, y, x = mean[k, 0] + offset[0], mean[k, 1] + offset[1], mean[k, 2] + offset[2]
    return node_score(table, k, z, y, x, 1.0)


@borrowing
def _cell_mass(table: NodeTable, proposals: Proposals, k: int, offset: np.ndarray) -> float:
    """How much of a node's belief lies in the cell that holds `offset`."""
    cell = 0
    for axis in range(3):
        position = (proposals.mean[k, axis] + offset[axis] - table.origin[k, axis]) / table.step
        index, length = int(np.floor(position + 0.5)), table.values.shape[axis + 2]
        if index < 0 or index >= length:
            return 0.0
        cell = cell * length + index
    return proposals.cumulative[k, cell] - (proposals.cumulative[k, cell - 1] if cell else 0.0)


@kernel
def _jump_nodes(
    table: NodeTable, proposals: Proposals, uniforms: np.ndarray, state: np.ndarray
) -> int:
    """Offer each free node a draw from its belief. Returns how many were accepted."""
    blocks, factor, mean = proposals.blocks, proposals.factor, proposals.mean
    explained, change = np.zeros(factor.shape[2]), np.empty(factor.shape[2])
    for k in range(len(state)):
        for i in range(3):
            for m in range(len(explained)):
                explained[m] += factor[k, i, m] * state[k, i]
    new, accepted = np.zeros(3), 0
    for k in range(len(state)):
        if not proposals.free[k]:
            continue
        low, high = 0, proposals.cumulative.shape[1] - 1
        wanted = uniforms[k, 3] * proposals.cumulative[k, high]
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high) if proposals.cumulative[k, middle] <= wanted else (low, middle)
            )
        for axis in range(2, -1, -1):
            length = table.values.shape[axis + 2]
            within = uniforms[k, axis] - 0.5 if length > 1 else 0.0
            new[axis] = table.origin[k, axis] + table.step * (low % length + within) - mean[k, axis]
            low //= length
        old = state[k]
        gain = _score(table, k, mean, new) - _score(table, k, mean, old)
        for m in range(len(change)):
            change[m] = 0.0
        for i in range(3):
            for j in range(3):
                gain -= 0.5 * blocks[k, i, j] * (new[i] * new[j] - old[i] * old[j])
            for m in range(len(change)):
                change[m] += factor[k, i, m] * (new[i] - old[i])
        for m in range(len(change)):
            gain += change[m] * (explained[m] + 0.5 * change[m])
        odds = _cell_mass(table, proposals, k, old) / _cell_mass(table, proposals, k, new)
        if uniforms[k, 4] < odds * np.exp(gain):
            accepted += 1
            for m in range(len(change)):
                explained[m] += change[m]
            for i in range(3):
                old[i] = new[i]
    return accepted


@borrowing
def _misfit(table: NodeTable, proposals: Proposals, state: np.ndarray) -> float:
    """The log evidence that the sites do not account for."""
    total = 0.0
    for k in range(len(state)):
        total += _score(table, k, proposals.mean, state[k])
        for i in range(3):
            total -= proposals.pull[k, i] * state[k, i]
            for j in range(3):
                total += 0.5 * proposals.site[k, i, j] * state[k, i] * state[k, j]
    return total


@kernel
def sweep(
    table: NodeTable,
    proposals: Proposals,
    centre: np.ndarray,
    shapes: np.ndarray,
    strides: np.ndarray,
    uniforms: np.ndarray,
    jump: bool,
    state: np.ndarray,
    out: np.ndarray,
    accepted: np.ndarray,
) -> None:
    for draw in range(len(out)):
        if jump:
            accepted[0] += _jump_nodes(table, proposals, uniforms[draw], state)
        # This step leaves the Gaussian fit invariant, so only the misfit decides it.
        stride, keep, new = strides[draw], np.sqrt(1 - strides[draw] ** 2), out[draw]
        for k in range(len(state)):
            for i in range(3):
                new[k, i] = (
                    centre[k, i] + keep * (state[k, i] - centre[k, i]) + stride * shapes[draw, k, i]
                )
        gain = _misfit(table, proposals, new) - _misfit(table, proposals, state)
        accept = np.log(uniforms[draw, -1, 0]) < gain
        accepted[1] += accept
        for k in range(len(state)):
            for i in range(3):
                state[k, i] = new[k, i] = new[k, i] if accept else state[k, i]
