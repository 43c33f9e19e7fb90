"""What learned filters see: oriented gradients and local contrast, pooled into cells."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..compute import kernel
from ..geometry.lattice import HALVING_TAPS, as_3d, blurred, filtered
from ..geometry.view import Bend, View

_COMPASS = np.array([step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)])
# Both sets map onto themselves under quarter turns and reflections, which the search exploits.
DIRECTIONS = {
    2: _COMPASS / np.linalg.norm(_COMPASS, axis=1, keepdims=True),
    3: np.vstack([np.eye(3), -np.eye(3)]),
}
# A gradient feeds the directions whose cosine with it exceeds this.
LEAST_COSINE = {2: 0.6, 3: 0.3}
FINE_ABOVE = 1
NORM_CELLS, NORM_FLOOR = 2.5, 0.3
CONTRAST_CELLS, CONTRAST_WEIGHT = 2.0, 0.05
SMOOTHING_TAPS = np.array([1, 2, 1], np.float32) / 4


def channel_count(ndim: int, planes: int) -> int:
    return len(DIRECTIONS[ndim]) + planes


def channels(
    view: View,
    origin: np.ndarray,
    shape: Sequence[int],
    cell: float,
    planes: int,
    bend: Bend | None = None,
) -> np.ndarray:
    """Channels on a grid of cells in the frame, ``(*shape, directions + planes)`` float32.

    They do not change with the image's gain or offset. Colour planes that the image lacks are zero.
    """
    ndim = len(shape)
    # Gradients are taken at twice the cells' resolution, unless that splits a voxel.
    fine = 2 if ndim == 2 or cell > FINE_ABOVE else 1
    step = cell / fine
    image = view.grid(origin - (cell - step) / 2, [fine * n for n in shape], step, bend)[:planes]
    image = image.reshape(len(image), *as_3d(image.shape[1:], 1))

    directions = as_3d(DIRECTIONS[ndim]).astype(np.float32)
    raw = np.empty((len(directions) + 1 + len(image), *image.shape[1:]), np.float32)
    raw[len(directions) + 1 :] = image
    _orient(image[0], directions, np.float32(LEAST_COSINE[ndim]), raw)
    pooled = filtered(raw, HALVING_TAPS, halve=True) if fine == 2 else filtered(raw, SMOOTHING_TAPS)

    strength, contrast = pooled[len(directions) : len(directions) + 1], pooled[-len(image) :]
    contrast -= blurred(contrast, CONTRAST_CELLS)
    contrast *= CONTRAST_WEIGHT
    strength += np.abs(contrast[1:]).sum(0)
    norm = blurred(strength, NORM_CELLS) + np.float32(NORM_FLOOR * strength.mean() + 1e-6)
    out = np.zeros((*shape, channel_count(ndim, planes)), np.float32)
    cells = norm.size
    _interleave(pooled.reshape(-1, cells), len(directions), norm.ravel(), out.reshape(cells, -1))
    return out


@kernel
def _orient(image: np.ndarray, directions: np.ndarray, least: float, out: np.ndarray) -> None:
    """Write each direction's share of the gradient, and then the gradient's length."""
    depth, height, width = image.shape
    gz, gy, gx = np.empty(width, "f"), np.empty(width, "f"), np.zeros(width, "f")
    half = np.float32(0.5)
    for z in range(depth):
        for y in range(height):
            above, below = image[z, max(y - 1, 0)], image[z, min(y + 1, height - 1)]
            front, back = image[max(z - 1, 0), y], image[min(z + 1, depth - 1), y]
            row, ahead, inner = image[z, y], image[z, y, 2:], gx[1:]
            for x in range(width - 2):
                inner[x] = half * (ahead[x] - row[x])
            length = out[len(directions), z, y]
            for x in range(width):
                gz[x], gy[x] = half * (back[x] - front[x]), half * (below[x] - above[x])
                length[x] = np.sqrt(gz[x] * gz[x] + gy[x] * gy[x] + gx[x] * gx[x])
            for d in range(len(directions)):
                uz, uy, ux = directions[d, 0], directions[d, 1], directions[d, 2]
                share = out[d, z, y]
                for x in range(width):
                    along = uz * gz[x] + uy * gy[x] + ux * gx[x] - least * length[x]
                    share[x] = along if along > 0 else np.float32(0)


@kernel
def _interleave(pooled: np.ndarray, skipped: int, norm: np.ndarray, out: np.ndarray) -> None:
    """Divide by `norm`, take signed square roots and put channels last, leaving one plane out."""
    roots = np.empty(256, np.float32)
    for first in range(0, len(norm), len(roots)):
        divisor, into = norm[first : first + len(roots)], out[first:]
        for channel in range(len(pooled) - 1):
            values = pooled[channel + (channel >= skipped), first:]
            for i in range(len(divisor)):
                roots[i] = np.copysign(np.sqrt(abs(values[i]) / divisor[i]), values[i])
            for i in range(len(divisor)):
                into[i, channel] = roots[i]
