"""Filters along one axis, as banded matrices cut into the blocks that `tiles` multiplies."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .tiles import LANES, NEUTRAL, ROWS, SUM, aligned_empty

GAUSSIAN_REACH, REACH_PER_ORDER = 4.0, 0.3  # in standard deviations: derivatives have longer tails
MOST_PARABOLA_WEIGHTS = 2**25


class Band(NamedTuple):
    """The weights of a run of outputs, for derivatives of order 0, 1, and so on.

    `weights` is ``(order, block, ROWS, depth)``, or ``(order, block, depth, LANES)`` for the last
    axis. Block ``b`` reads the `depth` inputs from ``starts[b]`` on. There are `length` outputs.
    """

    weights: np.ndarray
    starts: np.ndarray
    length: int


def _blocked(taps: np.ndarray, weights: np.ndarray, mode: int, last_axis: bool) -> Band:
    """Gather `weights` ``(order, output, tap)``, whose inputs are `taps` ``(output, tap)``."""
    size = LANES if last_axis else ROWS
    block, member = np.divmod(np.arange(len(taps)), size)
    starts = taps[::size, 0]
    depth = int((taps[:, -1] - starts[block]).max()) + 1
    starts = np.minimum(starts, taps.max() + 1 - depth)
    depths = taps - starts[block, None]
    within = depths * size + member[:, None] if last_axis else depths + depth * member[:, None]
    places = (within + (block * depth * size)[:, None]).ravel()
    dense = aligned_empty(
        len(weights), len(starts), *((depth, size) if last_axis else (size, depth))
    )
    for matrix, values in zip(dense.reshape(len(weights), -1), weights, strict=True):
        if mode == SUM:
            matrix[:] = np.bincount(places, values.ravel(), matrix.size)
        else:
            matrix[:] = NEUTRAL[mode]
            matrix[places] = values.ravel()
    return Band(dense, np.ascontiguousarray(starts, np.intp), len(taps))


def _derivative_weights(offsets: np.ndarray, sigma: float, order: int) -> np.ndarray:
    """Weights at `offsets` ``(phase, tap)`` that give a derivative of the blurred signal.

    They come from fitting a polynomial under a Gaussian window. For a wide window that is the
    Gaussian's derivative; but however the window is sampled or cut short, a constant has no slope
    and a ramp no curvature, and below a pixel the weights tend to central differences.
    """
    width = max(sigma, 0.15 + 0.1 * order)
    powers = (offsets / width)[:, None, :] ** np.arange(order + 2)[:, None]
    windowed = powers * np.exp(-0.5 * (offsets / width) ** 2)[:, None, :]
    fit = np.linalg.solve(windowed @ powers.swapaxes(1, 2), windowed)
    return fit[:, order] * math.factorial(order) / width**order


def gaussian_band(
    inputs: int, positions: np.ndarray, sigma: float, gains: np.ndarray, last_axis: bool
) -> Band:
    """Blur by `sigma`, differentiate and sample at `positions`; the ends are replicated.

    There is one of the `gains` for each order, from zero up. Lengths are in input cells.
    """
    cells = np.floor(positions).astype(np.intp)
    phases, phase_of = np.unique(positions - cells, return_inverse=True)
    reach = max(round((GAUSSIAN_REACH + REACH_PER_ORDER * (len(gains) - 1)) * sigma), 2)
    shifts = np.arange(-reach, reach + 1 + phases.any())
    offsets = shifts - phases[:, None]
    weights = np.stack([g * _derivative_weights(offsets, sigma, n) for n, g in enumerate(gains)])
    taps = np.clip(cells[:, None] + shifts, 0, inputs - 1)
    return _blocked(taps, weights[:, phase_of], SUM, last_axis)


@lru_cache(maxsize=64)
def parabola_band(
    inputs: int, outputs: range, steepness: float, reach: int, mode: int, last_axis: bool
) -> Band:
    """Add ``steepness * distance**2`` to the inputs within `reach` cells of each output."""
    if len(outputs) * reach > MOST_PARABOLA_WEIGHTS:
        raise ValueError(
            f"a parabola that reaches {reach} pixels is too wide for rows of {len(outputs)}; "
            "use a smaller scale or a greater contrast"
        )
    positions = np.asarray(outputs)[:, None]
    taps = np.clip(positions + np.arange(-reach, reach + 1), 0, inputs - 1)
    return _blocked(taps, steepness * (taps - positions)[None] ** 2.0, mode, last_axis)
