"""Following an object that is far larger or smaller than its located outlines.

The network settles only the pixels near the outlines, and leans towards them. Where it changes a
label's size by much, the outlines move to its answer and it is asked again.
"""

import numpy as np
from scipy import ndimage

from ...geometry.view import View
from .atlas import BAND, STEP, Atlas, Overlay

MOST_PASSES = 4
# In log size. Smaller changes are ordinary, and following them only adds noise.
_LARGE_CHANGE = 0.2
_REACH = np.linspace(-1.1, 1.1, 29)  # in bands, along each node's normal
_STEP_COST, _LEAST_INSIDE = 0.02, 0.3  # in probabilities, summed along the normal


def outgrown(atlas: Atlas, overlay: Overlay, shares: np.ndarray) -> bool:
    """Whether a label that every example has is of a very different size than the atlas said."""
    ranks = [rank for rank, value in enumerate(atlas.values, 1) if value not in atlas.optional]
    ratios = [(shares[rank].sum() + 1) / (np.sum(overlay.classes == rank) + 1) for rank in ranks]
    return bool((np.abs(np.log(ratios)) > _LARGE_CHANGE).any())


def regrown(
    atlas: Atlas, view: View, nodes: np.ndarray, overlay: Overlay, shares: np.ndarray
) -> np.ndarray:
    """The ``(K, ndim)`` nodes, each moved along its normal to the edge of its label's `shares`."""
    ranks, normals = _edges(atlas)
    depths = BAND[atlas.ndim] * _REACH
    indices = view.to_indices(nodes[:, None] + depths[:, None] * normals[:, None])
    cells = np.moveaxis((indices - overlay.grid.corner) / overlay.grid.stride, -1, 0)
    inside = ndimage.map_coordinates(shares, np.broadcast_arrays(ranks[:, None], *cells), order=1)
    # The edge ends the run of depths that is most surely inside.
    totals = np.cumsum(inside - 0.5, axis=1)
    runs = totals - np.minimum.accumulate(totals, axis=1)
    ends = (runs - _STEP_COST * np.abs(np.arange(len(depths)) - len(depths) // 2)).argmax(1)
    moves = np.where(runs.max(1) > _LEAST_INSIDE, depths[ends] + (depths[1] - depths[0]) / 2, 0)
    return nodes + moves[:, None] * normals


def _edges(atlas: Atlas) -> tuple[np.ndarray, np.ndarray]:
    """The class on whose edge each node lies, and its outward normal: zero far from any edge."""
    cells = (atlas.nodes - atlas.origin) / STEP[atlas.ndim]

    def distances(shift: np.ndarray | float) -> np.ndarray:
        where = (cells + shift).T
        return np.array([ndimage.map_coordinates(d, where, order=1) for d in atlas.distances])

    gaps = np.abs(distances(0))
    nearest, rows = gaps.argmin(0), np.arange(len(atlas.nodes))
    slopes = np.transpose(
        [(distances(a) - distances(-a))[nearest, rows] for a in np.eye(atlas.ndim)]
    )
    normals = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-9)
    return nearest + 1, normals * (gaps.min(0) < BAND[atlas.ndim] / 2)[:, None]
