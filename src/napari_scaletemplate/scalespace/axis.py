"""The symmetric axis of a mask: the centres of its maximal balls, as a graph with radii."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..geometry.image import Image
from .thinning import thin

ROUGHNESS = 2.0  # pixels by which a ball may miss a smooth boundary, for being on the grid


@dataclass(frozen=True, eq=False)
class SymmetricAxis:
    """A graph through the middle of a mask.

    Attributes
    ----------
    points
        ``(n, ndim)`` integer array indices.
    radii
        ``(n,)`` world distances to the mask's boundary, which runs between pixels.
    edges
        ``(m, 2)`` numbers of neighbouring points.
    shape, spacing
        Those of the mask.
    """

    points: np.ndarray
    radii: np.ndarray
    edges: np.ndarray
    shape: tuple[int, ...]
    spacing: np.ndarray

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.edges.ravel(), minlength=len(self.points))

    @property
    def ends(self) -> np.ndarray:
        """The numbers of the points at which the axis stops."""
        return np.flatnonzero(self.degrees <= 1)

    @property
    def branches(self) -> np.ndarray:
        """The numbers of the points at which it forks."""
        return np.flatnonzero(self.degrees >= 3)

    @cached_property
    def segments(self) -> list[np.ndarray]:
        """Runs of point numbers between ends and branches. A ring repeats its first point."""
        unwalked: list[list[int]] = [[] for _ in self.points]
        for a, b in self.edges.tolist():
            unwalked[a].append(b)
            unwalked[b].append(a)
        segments = [np.array([lone]) for lone in np.flatnonzero(self.degrees == 0)]
        for start in np.argsort(self.degrees == 2, kind="stable").tolist():  # rings come last
            while unwalked[start]:
                run = [start]
                while unwalked[run[-1]] and (len(run) == 1 or self.degrees[run[-1]] == 2):
                    run.append(unwalked[run[-1]].pop())
                    unwalked[run[-1]].remove(run[-2])
                segments.append(np.array(run))
        return segments

    def mask(self) -> np.ndarray:
        """The union of the balls: the mask, less what was pruned."""
        union = np.zeros(self.shape, bool)
        # Each ball reaches to just short of the centre of the nearest outside pixel.
        for point, radius in zip(self.points, self.radii + 0.499 * self.spacing.min(), strict=True):
            reach = (radius / self.spacing).astype(int)
            box = tuple(
                map(slice, np.maximum(point - reach, 0), np.minimum(point + reach + 1, self.shape))
            )
            offsets = zip(np.ogrid[box], point, self.spacing, strict=True)
            union[box] |= sum(((i - centre) * step) ** 2 for i, centre, step in offsets) < radius**2
        return union


def _links(points: np.ndarray) -> np.ndarray:
    """Pairs of touching pixels, less each that two shorter links already join."""
    pairs = KDTree(points).query_pairs(1, p=np.inf, output_type="ndarray")
    lengths = np.abs(points[pairs[:, 0]] - points[pairs[:, 1]]).sum(1)
    touching: list[set[int]] = [set() for _ in points]
    links = []
    for a, b in pairs[np.lexsort((*pairs.T, lengths))].tolist():
        if touching[a].isdisjoint(touching[b]):
            links.append((a, b))
        touching[a].add(b)
        touching[b].add(a)
    return np.array(links, np.intp).reshape(-1, 2)


def _without_twigs(axis: SymmetricAxis, prune: float) -> SymmetricAxis:
    keep = np.ones(len(axis.points), bool)
    roughness = ROUGHNESS * axis.spacing.max()
    for run in (*axis.segments, *(run[::-1] for run in axis.segments)):
        if axis.degrees[run[-1]] == 1:
            # A twig starts at its branch point, unless a clearly larger ball lies further out.
            radii = axis.radii[run]
            rooted = axis.degrees[run[0]] >= 3 and radii.max() <= radii[0] + axis.spacing.min() / 2
            root, *twig = run[0 if rooted else radii.argmax() :]
            gaps = np.linalg.norm((axis.points[twig] - axis.points[root]) * axis.spacing, axis=1)
            protrusion = (gaps + axis.radii[twig]).max(initial=0) - axis.radii[root]
            if keep[root] and protrusion <= max(prune * axis.radii[root], roughness):
                keep[twig] = False
    edges = (np.cumsum(keep) - 1)[axis.edges[keep[axis.edges].all(1)]]
    return replace(axis, points=axis.points[keep], radii=axis.radii[keep], edges=edges)


def symmetric_axis(
    mask: Any, spacing: ArrayLike | None = None, prune: float = 0.25, sheets: bool = False
) -> SymmetricAxis:
    """The symmetric axis of the non-zero pixels of a 2D or 3D image, with the same topology.

    Parameters
    ----------
    mask
        An `Image` or a bare array. What lies beyond its border is background.
    spacing
        World size of a pixel along each axis, for a bare array.
    prune
        A rough boundary sprouts twigs. One is removed unless its balls stick out of the ball at its
        root by this share of that ball's radius.
    sheets
        The axis of a volume consists of sheets, whose balls restore it. By default they are thinned
        on to curves, which restore only its tubes.
    """
    image = mask if isinstance(mask, Image) else Image(mask, spacing=spacing)
    points, depths = thin(np.nan_to_num(image.channels_last()).any(-1), image.spacing, sheets)
    radii = depths - image.spacing.min() / 2
    axis = SymmetricAxis(points, radii, _links(points), image.shape, image.spacing)
    while len((pruned := _without_twigs(axis, prune)).points) < len(axis.points):
        axis = pruned
    return axis
