"""The one hot loop of the scale spaces: a small matrix product that stays in vector registers.

Blurring, differentiating and resampling along an axis are all products with a banded matrix, and
so are dilation and erosion once "multiply and add" is read as "add and keep the extreme". The loop
is written in LLVM's portable vectors, because numba does not keep accumulators in registers.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ..compute import kernel

SUM, MAXIMUM, MINIMUM = range(3)
NEUTRAL = {SUM: 0.0, MAXIMUM: -math.inf, MINIMUM: math.inf}

# A tile is one vector wide, and tall enough to hide the latency of the arithmetic.
ROWS = 8
LANES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

# The address of a matrix's first float32, and the bytes from row to row.
Matrix = tuple[int, int]


def _combine(builder: ir.IRBuilder, mode: int, total: Any, left: Any, right: Any) -> Any:
    if mode == SUM:
        fused = ("contract",)
        return builder.fadd(total, builder.fmul(left, right, flags=fused), flags=fused)
    term = builder.fadd(left, right)
    better = builder.fcmp_ordered(">" if mode == MAXIMUM else "<", term, total)
    return builder.select(better, term, total)


def _broadcast(builder: ir.IRBuilder, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def _tile(typing: Any, mode: Any, resume: Any, depth: Any, left: Any, right: Any, out: Any) -> Any:
    """``out (ROWS, LANES) = left (ROWS, depth) @ right (depth, LANES)``, added on if `resume`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        mode, resume, depth, left, right, out = arguments

        def row(matrix: Any, index: Any, kind: ir.Type) -> Any:
            address, stride = cgutils.unpack_tuple(builder, matrix)
            offset = builder.mul(stride, index)
            return builder.inttoptr(builder.add(address, offset), kind.as_pointer())

        lefts = [row(left, depth.type(index), ir.FloatType()) for index in range(ROWS)]
        outs = [row(out, depth.type(index), _VECTOR) for index in range(ROWS)]
        totals = [cgutils.alloca_once(builder, _VECTOR) for _ in outs]
        for case, neutral in NEUTRAL.items():
            with builder.if_then(builder.icmp_signed("==", mode, mode.type(case))):
                for total in totals:
                    builder.store(_VECTOR([neutral] * LANES), total)
                with builder.if_then(resume):
                    for total, pointer in zip(totals, outs, strict=True):
                        builder.store(builder.load(pointer, align=4), total)
                with cgutils.for_range(builder, depth) as loop:
                    vector = builder.load(row(right, loop.index, _VECTOR), align=4)
                    for total, pointer in zip(totals, lefts, strict=True):
                        scalar = builder.load(builder.gep(pointer, [loop.index]))
                        operands = builder.load(total), _broadcast(builder, scalar), vector
                        builder.store(_combine(builder, case, *operands), total)
                for total, pointer in zip(totals, outs, strict=True):
                    builder.store(builder.load(total), pointer, align=4)

    matrix = types.UniTuple(types.intp, 2)
    return types.void(types.intp, types.boolean, types.intp, matrix, matrix, matrix), generate


@kernel
def _columns(mode: int, depth: int, width: int, weights: Matrix, rows: Matrix, out: Matrix) -> None:
    for column in range(0, width, LANES):
        offset = 4 * min(column, width - LANES)  # the last tile steps back to stay inside
        _tile(mode, False, depth, weights, (rows[0] + offset, rows[1]), (out[0] + offset, out[1]))


def filter_columns(mode: int, weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """``out = weights @ rows``, for contiguous float32 arrays.

    The shapes are ``(ROWS, depth)`` for `weights`, ``(depth or more, width)`` for `rows` and
    ``(ROWS, width)`` for `out`, where `width` is at least `LANES`.
    """
    matrices = ((array.ctypes.data, array.strides[0]) for array in (weights, rows, out))
    _columns(mode, weights.shape[1], rows.shape[1], *matrices)


@kernel
def filter_planes(
    mode: int,
    planes: np.ndarray,
    y_weights: np.ndarray,
    y_starts: np.ndarray,
    x_weights: np.ndarray,
    x_starts: np.ndarray,
    terms: np.ndarray,
    height: int,
    width: int,
    first: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Filter planes along both their axes, a strip of `ROWS` rows at a time.

    Parameters
    ----------
    planes
        ``(z order, plane, y, x)``, already filtered along z.
    y_weights, y_starts, x_weights, x_starts
        Two `Band`: ``(order, block, ROWS, depth)`` and ``(order, block, depth, LANES)``.
    terms
        Rows of z order, y order, x order and the row of `out` that the term adds to.
    height, width
        Those of a filtered plane.
    first, stop
        The range of strips to compute, counted on through the planes.
    out
        ``(component, pixel)``, filled from the first pixel of the first strip.
    """
    y_depth, x_depth, inputs = y_weights.shape[3], x_weights.shape[2], planes.shape[3]
    # Two sets of rows, which start on a cache line and do not compete for the same cache sets.
    pitch = LANES * ((max(width, inputs) // LANES + 1) | 1)
    scratch = np.empty(2 * ROWS * pitch + LANES, np.float32)
    skipped = -np.intp(scratch.ctypes.data) // 4 % LANES
    done = np.intp(scratch.ctypes.data) + 4 * skipped
    half_done, written = done + 4 * ROWS * pitch, 0
    for strip in range(first, stop):
        plane, block = divmod(strip, len(y_starts))
        rows = min(ROWS, height - block * ROWS)
        for term in range(len(terms)):
            z, y, x, component = terms[term, 0], terms[term, 1], terms[term, 2], terms[term, 3]
            if term == 0 or z != terms[term - 1, 0] or y != terms[term - 1, 1]:
                left = np.intp(y_weights[y, block].ctypes.data), 4 * y_depth
                right = np.intp(planes[z, plane, y_starts[block]].ctypes.data), 4 * inputs
                _columns(mode, y_depth, inputs, left, right, (half_done, 4 * pitch))
            resume = term > 0 and component == terms[term - 1, 3]
            weights = np.intp(x_weights[x].ctypes.data)
            for column in range(len(x_starts)):
                left = half_done + 4 * x_starts[column], 4 * pitch
                right = weights + 4 * LANES * x_depth * column, 4 * LANES
                _tile(mode, resume, x_depth, left, right, (done + 4 * LANES * column, 4 * pitch))
            if term + 1 == len(terms) or component != terms[term + 1, 3]:
                for row in range(rows):
                    source = scratch[skipped + row * pitch :]
                    target = out[component, written + row * width :]
                    for index in range(width):
                        target[index] = source[index]
        written += rows * width


def aligned_empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, where vectors move twice as fast."""
    size = math.prod(shape)
    memory = np.empty(size + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + size].reshape(shape)
