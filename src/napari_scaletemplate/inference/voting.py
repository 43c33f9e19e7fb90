"""Candidate poses: coarse filters vote for the object's centre at each turn and zoom."""

import itertools
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..compute import in_threads, kernel
from ..evidence.channels import DIRECTIONS
from ..evidence.filters import Octave
from ..geometry.lattice import as_3d, lattice
from ..geometry.pose import Pose
from ..geometry.pyramid import Pyramid
from ..geometry.selection import spread_out
from ..geometry.view import View

MOST_VOTERS = {2: 14, 3: 8}
STRAYING_COST = np.float32(0.6)
BLOCK_CELLS = 512


class Candidate(NamedTuple):
    votes: float
    pose: Pose


@cache
def quarter_turns(ndim: int) -> np.ndarray:
    """The turns and reflections that map a grid onto itself, the identity first."""
    orders, signs = itertools.permutations(range(ndim)), itertools.product((1, -1), repeat=ndim)
    return np.array([np.eye(ndim)[list(o)] * s for o, s in itertools.product(orders, signs)])


class Ballot:
    """The filters of a few nodes, each also turned by every one of `symmetries`.

    Turning the filters instead of the image saves resampling it for most poses.
    """

    def __init__(self, octave: Octave, mean: np.ndarray, symmetries: np.ndarray) -> None:
        rows = spread_out(mean, MOST_VOTERS[mean.shape[1]])
        self.octave, self.symmetries = octave, symmetries
        turned = [_turned(octave.weights[rows], symmetry) for symmetry in symmetries]
        self._weights = np.reshape(turned, (len(symmetries) * len(rows), -1))
        self._bias = np.tile(octave.bias[rows], len(symmetries))[:, None]
        offsets = mean[rows] @ symmetries.transpose(0, 2, 1) / octave.channels.cell
        self._offsets = as_3d(np.round(offsets).astype(int))

    def candidates(
        self, pyramid: Pyramid, linears: Sequence[np.ndarray], peaks: int
    ) -> list[Candidate]:
        """The best `peaks` places and symmetries under each linear map, best first."""
        found = in_threads(lambda linear: self._count(pyramid, linear, peaks), linears)
        return sorted(itertools.chain(*found), key=lambda candidate: -candidate.votes)

    def _count(self, pyramid: Pyramid, linear: np.ndarray, peaks: int) -> list[Candidate]:
        image, channels = pyramid.image, self.octave.channels
        cell, margin = channels.cell, self.octave.weights.shape[1] // 2
        view = View(pyramid, Pose(linear, image.centre))
        half = np.abs(np.linalg.solve(linear, image.affine[:-1, :-1])) @ image.shape / 2
        reach = np.round(half / cell).astype(int)
        shape = 2 * reach + 1
        stack = channels.on(view, -cell * (reach[None] + margin), shape + 2 * margin)
        patches = sliding_window_view(stack, self.octave.weights.shape[1:])

        # A voter outside the image responds as to background.
        inside = np.flatnonzero(view.inside(lattice(-cell * reach, shape, cell)))
        responses = np.zeros((len(self._weights), shape.prod()), np.float32)
        for first in range(0, len(inside), BLOCK_CELLS):
            cells = inside[first : first + BLOCK_CELLS]
            block = patches[np.unravel_index(cells, shape)].reshape(len(cells), -1)
            responses[:, cells] = self._weights @ block.T - self._bias
        votes = np.zeros((len(self.symmetries), *as_3d(shape, 1)), np.float32)
        _vote(responses.reshape(len(votes), -1, *votes.shape[1:]), self._offsets, votes)

        found, tallies = [], votes.reshape(-1, *shape)
        for _ in range(peaks):
            turn, *best = np.unravel_index(tallies.argmax(), tallies.shape)
            pose = Pose(linear @ self.symmetries[turn], view.pose(cell * (best - reach)))
            found.append(Candidate(float(tallies[turn, *best]), pose))
            tallies[turn][tuple(slice(max(int(i) - 2, 0), i + 3) for i in best)] = -1e9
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
def _vote(responses: np.ndarray, offsets: np.ndarray, votes: np.ndarray) -> None:
    """Add each voter's best response within a cell of its place, less a cost if it strays."""
    depth, height, width = votes.shape[1:]
    size = depth * height * width
    spare = np.empty(size, np.float32)
    for turn in range(len(votes)):
        for voter in range(responses.shape[1]):
            best = responses[turn, voter].reshape(-1)
            # Neighbours wrap round at the edges, where responses mean little anyway.
            for gap in (1, width, width * height):
                for i in range(size):
                    spare[i] = best[i] - STRAYING_COST
                ahead, behind = spare[gap:], best[gap:]
                for i in range(size - gap):
                    best[i] = ahead[i] if ahead[i] > best[i] else best[i]
                for i in range(size - gap):
                    behind[i] = spare[i] if spare[i] > behind[i] else behind[i]
            dz, dy, dx = offsets[turn, voter, 0], offsets[turn, voter, 1], offsets[turn, voter, 2]
            left = max(-dx, 0)
            for z in range(max(-dz, 0), min(depth - dz, depth)):
                for y in range(max(-dy, 0), min(height - dy, height)):
                    line = best[((z + dz) * height + y + dy) * width + left + dx :]
                    tally = votes[turn, z, y, left:]
                    for x in range(width - abs(dx)):
                        tally[x] += line[x]
