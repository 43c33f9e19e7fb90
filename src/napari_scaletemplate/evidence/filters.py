"""Node evidence from learned linear filters, one for each node and octave."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..compute import in_threads, kernel
from ..geometry.lattice import as_3d
from ..geometry.view import Bend, View
from ..storage import stored
from .base import NodeTable, node_scores
from .channels import channels

BEND_WIDTH, BEND_GIVE, BEND_STRETCH = 0.7, 0.3, 1.0
VISIBLE_SHARE, VISIBLE_SOFTNESS = 0.3, 0.05


@stored("octave")
@dataclass(frozen=True, eq=False)
class Octave:
    """Filters on cells `cell` frame units wide: `weights` is ``(K, *patch, channels)``.

    Responses less `bias` have mean 0 and variance 1 on background, and are `peak` on average
    at the examples' own nodes.
    """

    cell: float
    weights: np.ndarray
    bias: np.ndarray
    peak: np.ndarray
    planes: int


@stored("filter-evidence")
@dataclass(frozen=True, eq=False)
class FilterEvidence:
    """The sum of the octaves' responses, on the image unbent to the `mean` shape.

    Tables reach `reach` steps of `step` frame units to each side of a node.
    """

    octaves: tuple[Octave, ...]
    mean: np.ndarray
    radius: float
    step: float
    reach: int
    power: float

    def tabulate(self, view: View, nodes: np.ndarray) -> NodeTable:
        points = nodes[:, : self.mean.shape[1]]
        bend, centres = unbending(self.mean, points, self.radius)
        offsets = self.step * np.arange(-self.reach, self.reach + 1)
        parts = in_threads(
            lambda o: _responses(o, view, bend, centres, offsets), self.octaves[::-1]
        )
        count = len(points)
        values = np.sum(parts, axis=0).reshape(count, 1, *as_3d(parts[0].shape[1:], 1))
        origin, weight = as_3d(points + offsets[0]), np.full(count, self.power)
        return NodeTable(
            values, np.arange(count), origin, self.step, 0.0, 1.0, np.zeros(count), weight
        )

    def match(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        """Each node's response, as a share of the examples' own."""
        peak = np.sum([octave.peak for octave in self.octaves], axis=0)
        return node_scores(table, nodes) / (self.power * np.maximum(peak, 1e-3))

    def visibility(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        match = self.match(table, nodes)
        return expit((match / max(np.quantile(match, 0.7), 0.1) - VISIBLE_SHARE) / VISIBLE_SOFTNESS)


def unbending(mean: np.ndarray, points: np.ndarray, radius: float) -> tuple[Bend, np.ndarray]:
    """A smooth map that takes `mean` close to `points`, and where `points` lie before it."""
    sites = mean / radius

    def similarity(positions: np.ndarray) -> np.ndarray:
        products = positions @ sites.T
        gaps = (positions**2).sum(-1)[..., None] + (sites**2).sum(-1) - 2 * products
        return np.exp(gaps * (-0.5 / BEND_WIDTH**2)) + BEND_STRETCH * products + 10

    gram = similarity(sites)
    give = BEND_GIVE * max(len(mean) / 16, 1)
    pulls = np.linalg.solve(gram + give * np.eye(len(gram)), points - mean)
    return lambda u: u + similarity(u / radius) @ pulls, points - gram @ pulls


class Cells(NamedTuple):
    """Channels on a grid whose first cell is at `origin` in the unbent frame."""

    stack: np.ndarray
    origin: np.ndarray


def cells_around(
    view: View, bend: Bend | None, centres: np.ndarray, margin: float, cell: float, planes: int
) -> Cells:
    """The channels on a grid that reaches `margin` cells beyond every centre."""
    low = np.floor(centres.min(0) / cell - margin)
    shape = (np.ceil(centres.max(0) / cell + margin) - low + 1).astype(int)
    return Cells(channels(view, low * cell, shape.tolist(), cell, planes, bend), low * cell)


def _responses(
    octave: Octave, view: View, bend: Bend, centres: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """One octave's responses at every combination of `offsets` from each centre."""
    count, ndim = centres.shape
    side, reach = octave.weights.shape[1], int(np.ceil(offsets[-1] / octave.cell + 0.5))
    cells = cells_around(view, bend, centres, side // 2 + reach, octave.cell, octave.planes)
    position = (centres - cells.origin) / octave.cell
    first = np.round(position).astype(int) - reach

    def slide_first(array: np.ndarray, axis: int) -> np.ndarray:
        return array if ndim == 3 else np.expand_dims(array, axis + 1)

    window = np.empty((count, *[2 * reach + 1] * ndim), np.float32)
    corners = first - side // 2 if ndim == 3 else np.insert(first - side // 2, 1, 0, axis=1)
    _correlate(
        slide_first(cells.stack, 0), slide_first(octave.weights, 1), corners, slide_first(window, 1)
    )
    window -= octave.bias.reshape(count, *[1] * ndim)
    wanted = (position - first)[..., None] + offsets / octave.cell
    blends = _cubic(wanted, 2 * reach + 1)
    for axis in range(ndim):
        window = window.reshape(count, 2 * reach + 1, -1).transpose(0, 2, 1) @ blends[:, axis]
    return window.reshape(count, *[len(offsets)] * ndim)


def _cubic(positions: np.ndarray, length: int) -> np.ndarray:
    """Catmull-Rom weights, ``(..., length, positions)``; linear ones would pull peaks to cells."""
    gap = np.abs(positions[..., None, :] - np.arange(length)[:, None]).astype(np.float32)
    near, far = 1 + gap * gap * (1.5 * gap - 2.5), -0.5 * (gap - 1) * np.minimum(gap - 2, 0) ** 2
    weights = np.where(gap < 1, near, far)
    return weights / weights.sum(-2, keepdims=True)


@kernel
def _correlate(
    stack: np.ndarray, weights: np.ndarray, corners: np.ndarray, out: np.ndarray
) -> None:
    """Slide filter ``k`` over the window that starts at ``corners[k]``.

    Each column of patches is copied into one strip, where a patch is one long contiguous run.
    """
    count, depth, height, width, bands = weights.shape
    run, plane = width * bands, height * width * bands
    size = (depth * plane + 63) // 64 * 64
    strip = np.zeros((out.shape[1] + depth) * plane + 64, np.float32)
    taps = np.zeros(size, np.float32)
    rows = stack.reshape(stack.shape[0], stack.shape[1], -1)
    for k in range(count):
        flat = weights[k].reshape(-1)
        for i in range(len(flat)):
            taps[i] = flat[i]
        for y in range(out.shape[2]):
            for x in range(out.shape[3]):
                for z in range(out.shape[1] + depth - 1):
                    for j in range(height):
                        line = rows[corners[k, 0] + z, corners[k, 1] + y + j]
                        line, into = (
                            line[(corners[k, 2] + x) * bands :],
                            strip[z * plane + j * run :],
                        )
                        for i in range(run):
                            into[i] = line[i]
                for z in range(out.shape[1]):
                    patch, total = strip[z * plane :], np.float32(0)
                    for i in range(size):
                        total += taps[i] * patch[i]
                    out[k, z, y, x] = total
