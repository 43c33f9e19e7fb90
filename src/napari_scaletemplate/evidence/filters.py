"""Node evidence from learned linear filters, one for each node and octave."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..compute import in_threads, kernel
from ..geometry.lattice import as_3d
from ..geometry.view import Bend, View
from ..storage import stored
from .base import NodeTable, node_scores, windows
from .channels import Channels

# The unbending is a ridge regression with a Gaussian kernel of this width, in radii.
BEND_WIDTH, BEND_GIVE = 0.7, 0.3
# Shares of the response that the well-seen nodes in the same image reach. Weaker responses than
# the first attract no node; at the second, a node is as likely hidden as seen.
IGNORED_SHARE, HIDDEN_SHARE, HIDDEN_SOFTNESS = 0.2, 0.45, 0.05
WELL_SEEN_QUANTILE = 0.7


@stored("octave")
@dataclass(frozen=True, eq=False)
class Octave:
    """Filters on `channels`: `weights` is ``(K, *patch, channels)``.

    Responses less `bias` have mean 0 and variance 1 on background, and are `peak` on average
    at the examples' own nodes.
    """

    channels: Channels
    weights: np.ndarray
    bias: np.ndarray
    peak: np.ndarray


@stored("filter-evidence")
@dataclass(frozen=True, eq=False)
class FilterEvidence:
    """The sum of the octaves' responses, coarsest first, on the image unbent to the `mean` shape.

    Tables reach `reach` steps of `step` frame units to each side of a node.
    """

    octaves: tuple[Octave, ...]
    mean: np.ndarray
    radius: float
    step: float
    reach: int

    def __post_init__(self) -> None:
        # The kernels do not check bounds, and these arrays may have come from a file.
        count, ndim = self.mean.shape
        for octave in self.octaves:
            patch = [octave.weights.shape[1] | 1] * ndim
            if octave.weights.shape != (count, *patch, octave.channels.count(ndim)):
                raise ValueError("the filters do not fit the template")

    @property
    def peak(self) -> np.ndarray:
        return np.maximum(np.sum([octave.peak for octave in self.octaves], axis=0), 1e-3)

    def tabulate(self, view: View, nodes: np.ndarray) -> NodeTable:
        count, ndim = self.mean.shape
        bend, centres = unbending(self.mean, nodes[:, :ndim], self.radius)
        offsets = self.step * np.arange(-self.reach, self.reach + 1)
        finest_first = self.octaves[::-1]
        values, *rest = in_threads(
            lambda o: _responses(o, view, bend, centres, offsets), finest_first
        )
        for responses in rest:
            values += responses
        floor = IGNORED_SHARE * self.peak * _well_seen(values.max(1) / self.peak)
        # Beyond the image's edge there is nothing to see, only its border drawn out.
        margin = offsets[-1] / 2 * view.pose.zoom / view.pyramid.finest
        values[~view.image.contains(view.to_indices(nodes[:, :ndim]), margin)] = -np.inf
        np.maximum(values, floor[:, None], out=values)
        values = values.reshape(count, 1, *as_3d([len(offsets)] * ndim, 1))
        return windows(values, nodes[:, :ndim] + offsets[0], self.step)

    def match(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        """Each node's response, as a share of the examples' own."""
        return node_scores(table, nodes) / self.peak

    def visibility(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        match = self.match(table, nodes)
        return expit((match / _well_seen(match) - HIDDEN_SHARE) / HIDDEN_SOFTNESS)


def _well_seen(matches: np.ndarray) -> float:
    return max(float(np.sort(matches)[int(WELL_SEEN_QUANTILE * len(matches))]), 0.05)


def unbending(mean: np.ndarray, points: np.ndarray, radius: float) -> tuple[Bend, np.ndarray]:
    """A smooth map that takes `mean` close to `points`, and where `points` lie before it."""
    sites = mean / radius

    def similarity(positions: np.ndarray) -> np.ndarray:
        products = positions @ sites.T
        gaps = (positions**2).sum(-1)[..., None] + (sites**2).sum(-1) - 2 * products
        return np.exp(gaps * (-0.5 / BEND_WIDTH**2)) + products + 10

    gram = similarity(sites)
    give = BEND_GIVE * max(len(mean) / 16, 1)
    pulls = np.linalg.solve(gram + give * np.eye(len(gram)), points - mean)
    return lambda u: u + similarity(u / radius) @ pulls, points - gram @ pulls


def cells_around(
    channels: Channels, view: View, bend: Bend, centres: np.ndarray, margin: int
) -> tuple[np.ndarray, np.ndarray]:
    """Channels that reach `margin` cells beyond every centre, and the centres' places in them.

    They cover the whole object, or a tile for each centre if that takes fewer cells.
    """
    (count, ndim), cell = centres.shape, channels.cell
    low = np.floor(centres.min(0) / cell - margin)
    whole = (np.ceil(centres.max(0) / cell + margin) - low + 1).astype(int)
    side = 2 * margin + 3
    if whole.prod() <= count * side**ndim:
        return channels.on(view, cell * low[None], whole.tolist(), bend), centres / cell - low
    places = np.full(centres.shape, margin + 1.0)
    stack = channels.on(view, centres - cell * places, [side] * ndim, bend)
    places[:, 0] += side * np.arange(count)
    return stack, places


def _responses(
    octave: Octave, view: View, bend: Bend, centres: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """One octave's responses at every combination of `offsets` from each centre, ``(K, cells)``."""
    (count, ndim), cell = centres.shape, octave.channels.cell
    half, reach = octave.weights.shape[1] // 2, int(np.ceil(offsets[-1] / cell + 0.5))
    stack, places = cells_around(octave.channels, view, bend, centres, half + reach)
    first = np.round(places).astype(int) - reach

    window = np.empty((count, *[2 * reach + 1] * ndim), np.float32)
    if ndim == 3:
        _correlate(stack, octave.weights, first - half, window)
    else:  # The kernel is quickest along its first axis, so the spare one goes second.
        corners = np.insert(first - half, 1, 0, axis=1)
        _correlate(stack[:, None], octave.weights[:, :, None], corners, window[:, :, None])
    window -= octave.bias.reshape(count, *[1] * ndim)
    blends = np.zeros((count, ndim, 2 * reach + 1, len(offsets)), np.float32)
    _cubic_weights(places - first, offsets / cell, blends)
    for axis in range(ndim):
        window = window.reshape(count, 2 * reach + 1, -1).transpose(0, 2, 1) @ blends[:, axis]
    return window.reshape(count, -1)


@kernel
def _cubic_weights(centres: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Catmull-Rom weights of the cells for each offset; linear ones would pull peaks to cells."""
    for k in range(out.shape[0]):
        for axis in range(out.shape[1]):
            for i in range(len(offsets)):
                position = centres[k, axis] + offsets[i]
                for cell in range(int(position) - 1, int(position) + 3):
                    gap = abs(position - cell)
                    near, far = 1 + gap * gap * (1.5 * gap - 2.5), (1 - gap) * (gap - 2) ** 2 / 2
                    out[k, axis, min(max(cell, 0), out.shape[2] - 1), i] += near if gap < 1 else far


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
