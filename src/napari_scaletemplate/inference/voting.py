"""Candidate poses: coarse filters vote for the object's centre at each turn and zoom."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..compute import in_threads, kernel
from ..evidence.channels import DIRECTIONS, channels
from ..evidence.filters import Octave
from ..geometry.image import transform
from ..geometry.lattice import as_3d
from ..geometry.pose import Pose
from ..geometry.pyramid import Pyramid
from ..geometry.view import View

MOST_VOTERS = 16
SLACK_COST, SLACK = 0.6, 1
BLOCK_CELLS = 2048


class Candidate(NamedTuple):
    votes: float
    pose: Pose


@cache
def quarter_turns(ndim: int) -> np.ndarray:
    """The turns and reflections that map a grid onto itself, the identity first."""
    orders, signs = itertools.permutations(range(ndim)), itertools.product((1, -1), repeat=ndim)
    return np.array([np.eye(ndim)[list(o)] * s for o, s in itertools.product(orders, signs)])


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Rows of up to `count` points that lie far apart."""
    rows, gaps = [], np.linalg.norm(points - points.mean(0), axis=1)
    for _ in range(min(count, len(points))):
        rows.append(int(gaps.argmax()))
        reach = np.linalg.norm(points - points[rows[-1]], axis=1)
        gaps = np.minimum(gaps, reach) if len(rows) > 1 else reach
    return np.array(rows)


class Ballot:
    """The filters of a few nodes, each also turned by every one of `symmetries`.

    Turning the filters instead of the image saves resampling it for most poses.
    """

    def __init__(self, octave: Octave, mean: np.ndarray, symmetries: np.ndarray) -> None:
        rows = spread_out(mean, MOST_VOTERS)
        self.octave, self.symmetries = octave, symmetries
        turned = [_turned(octave.weights[rows], symmetry) for symmetry in symmetries]
        self._weights = np.reshape(turned, (len(symmetries) * len(rows), -1))
        self._bias = octave.bias[rows]
        offsets = mean[rows] @ symmetries.transpose(0, 2, 1) / octave.cell
        self._offsets = as_3d(np.round(offsets).astype(int))

    def candidates(
        self, pyramid: Pyramid, linears: Sequence[np.ndarray], peaks: int
    ) -> list[Candidate]:
        """The best `peaks` places under each linear map and symmetry, best first."""
        found = in_threads(lambda linear: self._count(pyramid, linear, peaks), linears)
        return sorted(itertools.chain(*found), key=lambda candidate: -candidate.votes)

    def _count(self, pyramid: Pyramid, linear: np.ndarray, peaks: int) -> list[Candidate]:
        image, cell, ndim = pyramid.image, self.octave.cell, len(linear)
        side = self.octave.weights.shape[1]
        view = View(pyramid, Pose(linear, image.to_world((np.array(image.shape) - 1) / 2)))
        half = np.abs(np.linalg.solve(linear, image.affine[:-1, :-1])) @ image.shape / 2
        reach = np.ceil(half / cell).astype(int)
        shape = 2 * reach + 1
        margin = side // 2
        stack = channels(
            view, -cell * (reach + margin), shape + 2 * margin, cell, self.octave.planes
        )
        patches = sliding_window_view(stack, self.octave.weights.shape[1:])

        responses = np.empty((len(self._weights), *shape), np.float32)
        rows = max(BLOCK_CELLS // int(shape[1:].prod()), 1)
        for first in range(0, shape[0], rows):
            block = patches[first : first + rows].reshape(-1, self._weights.shape[1])
            responses[:, first : first + rows] = (self._weights @ block.T).reshape(
                -1, *patches[first : first + rows].shape[:ndim]
            )
        votes = np.zeros((len(self.symmetries), *as_3d(shape, 1)), np.float32)
        responses = responses.reshape(len(votes), -1, *votes.shape[1:])
        _vote(responses, self._bias, self._offsets, np.float32(SLACK_COST), SLACK, votes)

        found = []
        for symmetry, tally in zip(self.symmetries, votes.reshape(-1, *shape), strict=True):
            for _ in range(peaks):
                best = np.array(np.unravel_index(tally.argmax(), tally.shape))
                pose = Pose(linear @ symmetry, view.pose(cell * (best - reach)))
                found.append(Candidate(float(tally[tuple(best)]) / len(self._bias), pose))
                tally[tuple(slice(max(i - 2, 0), i + 3) for i in best)] = -1e9
        return found


def _turned(weights: np.ndarray, symmetry: np.ndarray) -> np.ndarray:
    """Filters that respond to an object turned by `symmetry` as `weights` do to the original."""
    ndim, side = len(symmetry), weights.shape[1]
    cells = np.moveaxis(np.indices([side] * ndim), 0, -1) - side // 2
    source = (cells @ symmetry).astype(int) + side // 2
    directions = DIRECTIONS[ndim]
    bands = np.arange(weights.shape[-1])
    bands[: len(directions)] = (directions @ symmetry @ directions.T).argmax(1)
    return weights[(slice(None), *np.moveaxis(source, -1, 0))][..., bands]


@kernel
def _vote(
    responses: np.ndarray,
    bias: np.ndarray,
    offsets: np.ndarray,
    cost: float,
    slack: int,
    votes: np.ndarray,
) -> None:
    """Add each voter's best response near its place, less `cost` for each squared cell it strays."""
    depth, height, width = votes.shape[1:]
    size = depth * height * width
    best, spare = np.empty(size, np.float32), np.empty(size, np.float32)
    for turn in range(len(votes)):
        for voter in range(responses.shape[1]):
            response = responses[turn, voter].reshape(-1)
            for i in range(size):
                best[i] = response[i] - bias[voter]
            # Neighbours wrap round at the edges, where responses mean little anyway.
            for gap in (1, width, width * height):
                for i in range(size):
                    spare[i] = best[i]
                for stray in range(1, slack + 1):
                    shift, price = stray * gap, cost * np.float32(stray * stray)
                    ahead, behind = spare[shift:], best[shift:]
                    for i in range(size - shift):
                        best[i] = max(best[i], ahead[i] - price)
                    for i in range(size - shift):
                        behind[i] = max(behind[i], spare[i] - price)
            dz, dy, dx = offsets[turn, voter, 0], offsets[turn, voter, 1], offsets[turn, voter, 2]
            left = max(-dx, 0)
            for z in range(max(-dz, 0), min(depth - dz, depth)):
                for y in range(max(-dy, 0), min(height - dy, height)):
                    line = best[((z + dz) * height + y + dy) * width + left + dx :]
                    tally = votes[turn, z, y, left:]
                    for x in range(width - abs(dx)):
                        tally[x] += line[x]
