"""Filtering and interpolation on stacks of planes, ``(planes, z, y, x)`` float32."""

from collections.abc import Sequence

import numpy as np

from ..compute import kernel

HALVING_TAPS = np.array([1, 3, 3, 1], np.float32) / 8


def as_3d(values: Sequence[float] | np.ndarray, fill: float = 0) -> np.ndarray:
    """Give coordinates along the last axis a leading z of `fill`, if they lack one."""
    values = np.asarray(values)
    padded = np.full((*values.shape[:-1], 3), fill, values.dtype)
    padded[..., -values.shape[-1] :] = values
    return padded


def as_stack(planes: np.ndarray) -> np.ndarray:
    """``(planes, *shape)`` as the float32 ``(planes, z, y, x)`` that kernels take."""
    return np.ascontiguousarray(planes, np.float32).reshape(-1, *as_3d(planes.shape[1:], 1))


def lattice(origin: np.ndarray, shape: Sequence[int], step: float | np.ndarray) -> np.ndarray:
    """The positions of a regular grid, ``(*shape, ndim)``."""
    return origin + step * np.moveaxis(np.indices(shape), 0, -1)


@kernel
def _filter_across(source: np.ndarray, taps: np.ndarray, stride: int, out: np.ndarray) -> None:
    length, reach = source.shape[1], (len(taps) - stride) // 2
    for block in range(out.shape[0]):
        for i in range(out.shape[1]):
            row = out[block, i]
            for tap in range(len(taps)):
                line = source[block, min(max(i * stride + tap - reach, 0), length - 1)]
                weight = taps[tap]
                if tap == 0:
                    for x in range(len(row)):
                        row[x] = weight * line[x]
                else:
                    for x in range(len(row)):
                        row[x] += weight * line[x]


@kernel
def _filter_along(source: np.ndarray, taps: np.ndarray, stride: int, out: np.ndarray) -> None:
    """Rows are padded and filtered end to end, in batches, so that short ones vectorise too."""
    length, count, reach = source.shape[1], out.shape[1], (len(taps) - stride) // 2
    pitch = count + (len(taps) + stride - 1) // stride
    batch = max(2048 // pitch, 1)
    padded = np.zeros((batch + 1) * pitch * stride, np.float32)
    total = np.empty(batch * pitch, np.float32)
    for first in range(0, len(source), batch):
        rows = min(batch, len(source) - first)
        for r in range(rows):
            line, into = source[first + r], padded[r * pitch * stride :]
            for x in range(reach):
                into[x] = line[0]
            into = into[reach:]
            for x in range(length):
                into[x] = line[x]
            for x in range(length, pitch * stride - reach):
                into[x] = line[length - 1]
        for x in range(rows * pitch):
            total[x] = 0
        for tap in range(len(taps)):
            weight, shifted = taps[tap], padded[tap:]
            if stride == 1:
                for x in range(rows * pitch):
                    total[x] += weight * shifted[x]
            else:
                for x in range(rows * pitch):
                    total[x] += weight * shifted[2 * x]
        for r in range(rows):
            row, result = out[first + r], total[r * pitch :]
            for x in range(count):
                row[x] = result[x]


def filtered(
    stack: np.ndarray, taps: np.ndarray, axes: Sequence[int] = (1, 2, 3), *, halve: bool = False
) -> np.ndarray:
    """Correlate with `taps` along each of `axes` that is longer than one, replicating borders.

    To `halve` the axes as well, give an even number of taps; otherwise an odd number.
    """
    stride = 1 + halve
    for axis in axes:
        before, length, after = stack.shape[:axis], stack.shape[axis], stack.shape[axis + 1 :]
        if length == 1:
            continue
        out = np.empty((*before, -(-length // stride), *after), np.float32)
        if after:
            blocks = (-1, length, int(np.prod(after)))
            source = stack.reshape(blocks)
            _filter_across(source, taps, stride, out.reshape(len(source), -1, blocks[2]))
        else:
            _filter_along(stack.reshape(-1, length), taps, stride, out.reshape(-1, out.shape[-1]))
        stack = out
    return stack


def blurred(stack: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur, cut off early: it serves for local averages, not for derivatives."""
    reach = int(2.4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return filtered(stack, (taps / taps.sum()).astype(np.float32))


@kernel
def resample(stack: np.ndarray, control: np.ndarray, stride: int, out: np.ndarray) -> None:
    """Interpolate `stack` linearly into `out`, replicating its borders.

    ``control[i, j, k]`` is the float32 (z, y, x) position in `stack` of output cell
    ``stride * (i, j, k)``; the cells between are interpolated.
    """
    planes, depth, height, width = stack.shape
    count, knots = out.shape[3], control.shape[2]
    flat, one = stack.reshape(planes, -1), np.float32(1)
    line = np.empty((3, knots), np.float32)
    fraction = np.empty((3, count), np.float32)
    start = np.empty(count, np.uint64)
    right = np.uint64(min(width - 1, 1))
    down, deep = np.uint64(width * min(height - 1, 1)), np.uint64(width * height)
    for z in range(out.shape[1]):
        z0, dz = z // stride, np.float32(z % stride / stride)
        z1 = min(z0 + 1, control.shape[0] - 1)
        for y in range(out.shape[2]):
            y0, dy = y // stride, np.float32(y % stride / stride)
            y1 = min(y0 + 1, control.shape[1] - 1)
            for x in range(count):
                start[x] = 0
            for axis in range(3):
                length = stack.shape[axis + 1]
                if length == 1 and axis == 0:
                    continue
                for k in range(knots):
                    near = (one - dy) * control[z0, y0, k, axis] + dy * control[z0, y1, k, axis]
                    far = (one - dy) * control[z1, y0, k, axis] + dy * control[z1, y1, k, axis]
                    line[axis, k] = (one - dz) * near + dz * far
                position = fraction[axis]
                for k in range((count + stride - 1) // stride):
                    base, span = line[axis, k], position[k * stride :]
                    slope = (line[axis, min(k + 1, knots - 1)] - base) / np.float32(stride)
                    for x in range(min(stride, len(span))):
                        span[x] = base + slope * np.float32(x)
                last, corner = np.float32(length - 1), np.int32(max(length - 2, 0))
                for x in range(count):
                    inside = min(position[x], last) if position[x] > 0 else np.float32(0)
                    low = min(np.int32(inside), corner)
                    position[x] = inside - np.float32(low)
                    start[x] = start[x] * np.uint64(length) + np.uint64(low)
            for plane in range(planes):
                values, row = flat[plane], out[plane, z, y]
                for x in range(count):
                    row[x] = bilinear(values, start[x], right, down, fraction[1, x], fraction[2, x])
                if depth > 1:
                    for x in range(count):
                        behind = bilinear(
                            values, start[x] + deep, right, down, fraction[1, x], fraction[2, x]
                        )
                        row[x] += fraction[0, x] * (behind - row[x])


@kernel
def bilinear(values: np.ndarray, at: int, right: int, down: int, dy: float, dx: float) -> float:
    upper = values[at] + dx * (values[at + right] - values[at])
    lower = values[at + down] + dx * (values[at + down + right] - values[at + down])
    return upper + dy * (lower - upper)
