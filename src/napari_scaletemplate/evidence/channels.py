"""What learned filters see: oriented edges and lines, and local contrast, pooled into cells."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..compute import kernel
from ..geometry.lattice import HALVING_TAPS, as_3d, as_stack, blurred, filtered
from ..geometry.view import Bend, View
from ..storage import stored


def _compass(ndim: int) -> np.ndarray:
    """Unit vectors along the axes and the main diagonals, which quarter turns only reorder."""
    steps = np.array([*np.eye(ndim), *-np.eye(ndim), *itertools.product((-1, 1), repeat=ndim)])
    return steps / np.linalg.norm(steps, axis=1, keepdims=True)


DIRECTIONS = {ndim: _compass(ndim) for ndim in (2, 3)}
# A gradient feeds the directions whose cosine with it exceeds this.
LEAST_COSINE = {2: 0.78, 3: 0.6}
LINE_CHANNELS, LINE_BLUR = 8, 0.8
# Channels are divided by the local edge strength, plus a share of its overall mean.
NORM_CELLS, NORM_FLOOR = 1.5, 0.3
CONTRAST_CELLS, CONTRAST_WEIGHT = 2.0, 0.05


@stored("channels")
@dataclass(frozen=True)
class Channels:
    """Channels on cells `cell` frame units wide. They ignore the image's gain and offset.

    In order: one for each direction of gradient; with `lines` (2D only), dark and bright lines at
    four angles; and the contrast of each of the image's `planes`, zero if it lacks that colour.
    """

    cell: float
    planes: int
    lines: bool = False

    def count(self, ndim: int) -> int:
        return len(DIRECTIONS[ndim]) + LINE_CHANNELS * self.lines + self.planes

    def on(
        self, view: View, origins: np.ndarray, shape: Sequence[int], bend: Bend | None = None
    ) -> np.ndarray:
        """A mosaic of grids of cells, as in `View.mosaic`, with channels last."""
        ndim, step = len(shape), self.cell / 2
        fine = view.mosaic(origins - step / 2, [2 * n for n in shape], step, bend)
        image = as_stack(fine[: self.planes])

        directions = as_3d(DIRECTIONS[ndim]).astype(np.float32)
        oriented = self.count(ndim) - self.planes
        halved = (image.shape[1] + 1) // 2, image.shape[2] // 2, image.shape[3]
        pooled = np.zeros((oriented + 1, *halved), np.float32)
        smooth = blurred(image[:1], LINE_BLUR)[0] if self.lines else image[0]
        _orient(image[0], smooth, directions, np.float32(LEAST_COSINE[ndim]), pooled)
        pooled = filtered(pooled, HALVING_TAPS, (3,), halve=True)

        contrast = filtered(image, HALVING_TAPS, halve=True)
        contrast = CONTRAST_WEIGHT * (contrast - blurred(contrast, CONTRAST_CELLS))
        strength = pooled[-1:] + np.abs(contrast[1:]).sum(0)
        norm = blurred(strength, NORM_CELLS) + np.float32(NORM_FLOOR * strength.mean() + 1e-6)
        out = np.zeros((norm.size, oriented + self.planes), np.float32)
        _interleave(pooled[:-1].reshape(oriented, -1), norm.ravel(), 0, out)
        _interleave(contrast.reshape(len(contrast), -1), norm.ravel(), oriented, out)
        return out.reshape(-1, *shape[1:], out.shape[1])


@kernel
def _orient(
    image: np.ndarray, smooth: np.ndarray, directions: np.ndarray, least: float, out: np.ndarray
) -> None:
    """Add up the oriented channels, and last the gradient's length, halving z and y on the way."""
    depth, height, width = image.shape
    rows = np.zeros((len(out), width), np.float32)
    gz, gy, gx = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.zeros(width, np.float32),
    )
    half, length = np.float32(0.5), rows[len(out) - 1]
    for z in range(depth):
        for y in range(height):
            above, below = image[z, max(y - 1, 0)], image[z, min(y + 1, height - 1)]
            front, back = image[max(z - 1, 0), y], image[min(z + 1, depth - 1), y]
            row, ahead, inner = image[z, y], image[z, y, 2:], gx[1:]
            for x in range(width - 2):
                inner[x] = half * (ahead[x] - row[x])
            for x in range(width):
                gz[x], gy[x] = half * (back[x] - front[x]), half * (below[x] - above[x])
            for x in range(width):
                length[x] = np.sqrt(gz[x] * gz[x] + gy[x] * gy[x] + gx[x] * gx[x])
            for d in range(len(directions)):
                uz, uy, ux, share = directions[d, 0], directions[d, 1], directions[d, 2], rows[d]
                for x in range(width):
                    along = uz * gz[x] + uy * gy[x] + ux * gx[x] - least * length[x]
                    share[x] = along if along > 0 else np.float32(0)
            if len(out) > len(directions) + 1:
                _lines(smooth[z], y, rows[len(directions) :])
            # The taps 1, 3, 3, 1 give a row three parts in its own cell and one in the next.
            for k in range(1 + (depth > 1)):
                cell_z = min(max(z // 2 + k * (2 * (z % 2) - 1), 0), out.shape[1] - 1)
                for j in range(2):
                    cell_y = min(max(y // 2 + j * (2 * (y % 2) - 1), 0), out.shape[2] - 1)
                    weight = np.float32((3 - 2 * j) / 8 * ((3 - 2 * k) / 8 if depth > 1 else 1))
                    for channel in range(len(out)):
                        into, values = out[channel, cell_z, cell_y], rows[channel]
                        for x in range(width):
                            into[x] += weight * values[x]


@kernel
def _lines(image: np.ndarray, y: int, out: np.ndarray) -> None:
    """One row's second differences at four angles, each less half the largest, by sign."""
    height, count = image.shape[0], image.shape[1] - 2
    above, row, below = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)]
    bends, floor = np.empty((4, count), np.float32), np.zeros(count, np.float32)
    for angle in range(4):
        shift = (1, 0, 2, 0)[angle]
        before, after = (row, row[2:]) if angle == 3 else (above[shift:], below[2 - shift :])
        centre, bend, scale = row[1:], bends[angle], np.float32((1.0, 0.5, 0.5, 1.0)[angle])
        for x in range(count):
            bend[x] = scale * (before[x] + after[x] - centre[x] - centre[x])
        for x in range(count):
            size = np.float32(0.5) * abs(bend[x])
            floor[x] = size if size > floor[x] else floor[x]
    for channel in range(8):
        bend, into, sign = bends[channel // 2], out[channel, 1:], np.float32(1 - channel % 2 * 2)
        for x in range(count):
            excess = sign * bend[x] - floor[x]
            into[x] = excess if excess > 0 else np.float32(0)


@kernel
def _interleave(planes: np.ndarray, norm: np.ndarray, column: int, out: np.ndarray) -> None:
    """Divide by `norm` and write signed square roots, channels last, from `column` on."""
    roots = np.empty(256, np.float32)
    for first in range(0, len(norm), len(roots)):
        divisor, into = norm[first : first + len(roots)], out[first:]
        for plane in range(len(planes)):
            values, channel = planes[plane, first:], np.uint64(column + plane)
            for i in range(len(divisor)):
                roots[i] = np.copysign(np.sqrt(abs(values[i]) / divisor[i]), values[i])
            for i in range(len(divisor)):
                into[i, channel] = roots[i]
