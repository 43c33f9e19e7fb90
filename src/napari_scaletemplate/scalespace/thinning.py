"""Peel a mask down to its middle without changing its topology."""

import itertools

import numpy as np
from scipy import ndimage

from ..compute import kernel

# The steps of the grid alone can part two nearest boundary points by almost this many pixels.
# Nearer ones count only on opposite sides: when their gap is this share of the path between them.
LEAST_GAP, OPPOSITE = 4, 0.82

# Sets of a voxel's 3 x 3 x 3 neighbours are held as bits.
_NEIGHBOURS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
_BITS = 1 << np.arange(27, dtype=np.int64)
_GAPS = np.abs(_NEIGHBOURS[:, None] - _NEIGHBOURS)
_TOUCHING, _FACING = (_GAPS.max(2) == 1) @ _BITS, (_GAPS.sum(2) == 1) @ _BITS
_AROUND, _FACES = int(_TOUCHING[13]), int(_FACING[13])
_FACES_AND_EDGES = int(np.isin(_GAPS[13].sum(1), (1, 2)) @ _BITS)


@kernel
def _joined_up(members: int, wanted: int, adjacent: np.ndarray) -> bool:
    """Whether there are some `wanted` neighbours, and `members` connect them all."""
    reached, before = wanted & -wanted, 0
    while reached != before:
        before = reached
        for bit in range(27):
            if reached >> bit & 1:
                reached |= adjacent[bit] & members
    return wanted != 0 and wanted & ~reached == 0


@kernel
def _peel(mask: np.ndarray, order: np.ndarray, offsets: np.ndarray, keep_ends: bool) -> None:
    """Clear voxels of a flat mask in `order`, until clearing any would cut, pierce or erase it."""
    changed = True
    while changed:
        changed = False
        for voxel in order:
            if mask[voxel]:
                near = 0
                for bit in range(27):
                    near |= int(mask[voxel + offsets[bit]]) << bit
                near &= _AROUND
                if keep_ends and near & (near - 1) == 0:
                    continue
                empty = ~near & _FACES_AND_EDGES
                if _joined_up(near, near, _TOUCHING) and _joined_up(empty, empty & _FACES, _FACING):
                    mask[voxel], changed = False, True


def _medial(depths: np.ndarray, nearest: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The deeper of any two neighbours whose nearest boundary points lie 60 degrees apart."""
    medial = np.zeros(depths.shape, bool)
    for axis in range(depths.ndim):
        depth, marks = np.moveaxis(depths, axis, 0), np.moveaxis(medial, axis, 0)
        jumps = np.moveaxis(np.diff(nearest, axis=axis + 1), axis + 1, 1).astype(np.float32) ** 2
        gaps = np.sqrt(np.tensordot(spacing**2, jumps, 1))
        wide = (gaps >= np.maximum(depth[:-1], depth[1:])) & (jumps.sum(0) >= LEAST_GAP**2)
        opposite = gaps >= OPPOSITE * (depth[:-1] + depth[1:] + spacing[axis])
        apart = wide | (opposite & (jumps.sum(0) >= 4))
        marks[:-1] |= apart & (depth[:-1] >= depth[1:])
        marks[1:] |= apart & (depth[:-1] < depth[1:])
    return medial


def thin(mask: np.ndarray, spacing: np.ndarray, sheets: bool) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the middle pixels, and their world distances to the nearest outside pixel.

    The middle consists of curves, unless a volume keeps its `sheets`.
    """
    depths, nearest = ndimage.distance_transform_edt(np.pad(mask, 1), spacing, return_indices=True)
    around = np.ones((3,) * mask.ndim, bool)
    around[(1,) * mask.ndim] = False
    summits = depths > ndimage.maximum_filter(depths, footprint=around)
    points = np.argwhere(mask)
    fields = depths, summits, _medial(depths, nearest, spacing)
    depths, summits, medial = (field[tuple(points.T + 1)] for field in fields)
    volume = np.pad(np.array(mask, ndmin=3, order="C"), 1)
    strides = np.array(volume.strides)
    voxels = np.flatnonzero(volume)
    # Equal depths go in interleaved order; in a row, each would expose the next and unzip a ribbon.
    order = np.lexsort((points % 2 @ 2 ** np.arange(mask.ndim), depths))
    order = order[~summits[order]]
    flat, offsets = volume.reshape(-1), _NEIGHBOURS @ strides
    _peel(flat, voxels[order[~medial[order]]], offsets, False)
    if not (sheets and mask.ndim == 3):
        _peel(flat, voxels[order], offsets, True)
    return points[flat[voxels]], depths[flat[voxels]]
