"""The examples' mean labels, and laying them over an image by its located nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...compute import in_threads
from ...geometry.lattice import as_stack, blurred, lattice
from ...geometry.pose import fit_pose
from ...geometry.raster import signed_distance
from ...geometry.view import View
from ...geometry.warp import fit_warp
from ...storage import stored
from ...template.examples import Example, Examples
from ...template.outlines import label_values
from .grid import Grid, classes_at, pulled

# By dimension, in frame units: the size of a cell, and how far from a boundary pixels are settled.
STEP = {2: 1.5, 3: 1.0}
BAND = {2: 14.0, 3: 4.0}
_SMOOTHING = 0.03
_FARTHEST_SPECK = 5  # in bands, beyond the outlines
_NATIVE_STRIDE = 1.4  # cells of fewer pixels than this are the pixels themselves


@dataclass(frozen=True, eq=False)
class Overlay:
    """An atlas laid over an image.

    `classes` is what the atlas says of each cell of `grid`. The `open` cells, given as flat
    indices, are left to the network; `world` holds their positions, and `priors` the atlas's planes
    there, ``(cells, planes)``.
    """

    view: View
    grid: Grid
    classes: np.ndarray
    open: np.ndarray
    world: np.ndarray
    priors: np.ndarray


@stored("label atlas")
@dataclass(frozen=True, eq=False)
class Atlas:
    """Mean labels on a grid that starts at the frame position `origin`, around the mean `nodes`.

    `distances` has a signed distance map for each of `values`, and `share` is how often a cell is
    labelled. `margin` is negative where the answer is in doubt. Labels in `optional` are missing
    from some examples.
    """

    values: tuple[int, ...]
    optional: tuple[int, ...]
    nodes: np.ndarray
    origin: np.ndarray
    distances: np.ndarray
    share: np.ndarray
    margin: np.ndarray

    @property
    def ndim(self) -> int:
        return len(self.origin)

    @cached_property
    def _positions(self) -> np.ndarray:
        return lattice(self.origin, self.share.shape, STEP[self.ndim])

    @cached_property
    def _planes(self) -> np.ndarray:
        """The margin, then the priors: distances, share, position and the boundary's normal."""
        normals = np.gradient(_smooth(self.distances, 1.5).min(0), STEP[self.ndim])
        position = np.moveaxis(self._positions, -1, 0)
        planes = [self.margin, *self.distances, self.share, *position, *normals]
        return np.array(planes, np.float32)

    @cached_property
    def _rim(self) -> np.ndarray:
        """Frame positions on the outside of the doubtful region."""
        rim = self._positions[
            (np.abs(self.margin) <= STEP[self.ndim]) & (self.distances.min(0) > 0)
        ]
        return np.vstack([self.nodes, rim[:: len(rim) // 500 + 1]])

    def lay(self, view: View, nodes: np.ndarray) -> Overlay:
        """Warp the atlas onto the image in which `view` sees its nodes at `nodes`."""
        pose, step = fit_pose(self.nodes, nodes), STEP[self.ndim]
        view, nodes = View(view.pyramid, view.pose @ pose), pose.inverse()(nodes)
        rim = view.to_indices(fit_warp(self.nodes, nodes, smoothing=1.0)(self._rim))
        stride = step * view.pose.zoom / view.image.spacing
        stride[stride < _NATIVE_STRIDE] = 1
        last = np.array(view.image.shape) - 1
        corner = np.floor(rim.min(0) - 2 * stride).clip(0, last)
        span = (rim.max(0) + 2 * stride).clip(0, last) - corner
        grid = Grid(corner, stride, tuple(np.ceil(span / stride).astype(int) + 1))

        warp = fit_warp(nodes, self.nodes, smoothing=_SMOOTHING)

        def source(cells: np.ndarray) -> np.ndarray:
            return (warp(view.from_indices(grid.to_indices(cells))) - self.origin) / step

        planes = pulled(self._planes, grid.shape, source, 6 - self.ndim)
        distances = planes[1 : 1 + len(self.values)]
        classes = np.where(distances.min(0) < 0, distances.argmin(0) + 1, 0)
        doubtful = planes[0] < 0
        world = view.image.to_world(grid.to_indices(np.argwhere(doubtful)))
        priors = np.ascontiguousarray(planes[1:, doubtful].T)
        return Overlay(view, grid, classes, np.flatnonzero(doubtful), world, priors)


def learn_atlas(examples: Examples) -> Atlas:
    """Warp each example's labels onto the mean shape, and average them."""
    nodes, values = examples.template.points, label_values(examples.template)
    ndim = nodes.shape[1]
    step, band = STEP[ndim], BAND[ndim]
    origin, end = _bounds(examples, band)
    shape = tuple(np.ceil((end - origin) / step).astype(int) + 1)

    def warped(example: Example) -> np.ndarray:
        assert example.labels is not None
        knots = lattice(origin, [length // 3 + 2 for length in shape], 3 * step)
        indices = example.view.to_indices(
            fit_warp(nodes, example.points, smoothing=_SMOOTHING)(knots)
        )
        dense = pulled(np.moveaxis(indices, -1, 0), shape, lambda cells: cells / 3, max(shape))
        inside = example.view.image.contains(np.moveaxis(dense, 0, -1))
        return (classes_at(example.labels, dense, values) * inside).astype(np.uint8)

    classes = np.array(in_threads(warped, examples.items))
    counts = np.array([(classes == rank + 1).sum(0) for rank in range(len(values))], np.float32)
    cores = [(count > 0) & (count >= count.max() / 2) for count in _smooth(counts, 0.5)]
    distances = np.array(in_threads(lambda core: signed_distance(core, step), cores))
    optional = [
        not (classes == rank + 1).reshape(len(classes), -1).any(1).all()
        for rank in range(len(values))
    ]

    # In doubt are the boundaries, all of an optional label, and wherever specks recur.
    depth = np.min([d if o else np.abs(d) for d, o in zip(distances, optional, strict=True)], 0)
    specks = signed_distance((counts.sum(0) > 1) & (distances.min(0) > band / 2), step)
    margin = np.minimum(depth - band, specks - 2.5 * step)
    return Atlas(
        values,
        tuple(value for value, lacking in zip(values, optional, strict=True) if lacking),
        nodes,
        origin,
        _smooth(distances, 0.7),
        _smooth(counts.sum(0, keepdims=True) / len(classes), 1.5)[0],
        np.pad(margin[(slice(1, -1),) * ndim], 1, constant_values=step),
    )


def _bounds(examples: Examples, band: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box around the outlines and the specks near them, in the frame."""
    nodes = examples.template.points
    marked = [nodes.min(0) - band, nodes.max(0) + band]
    for example in examples.items:
        assert example.labels is not None
        skips = np.maximum(example.view.pose.zoom / example.view.image.spacing, 1).astype(int)
        pixels = np.argwhere(example.labels[tuple(slice(None, None, skip) for skip in skips)])
        marked.append(example.view.from_indices(pixels * skips))
    reach = _FARTHEST_SPECK * band
    points = np.vstack(marked).clip(nodes.min(0) - reach, nodes.max(0) + reach)
    return points.min(0) - band / 2, points.max(0) + band / 2


def _smooth(planes: np.ndarray, sigma: float) -> np.ndarray:
    return blurred(as_stack(planes), sigma).reshape(planes.shape)
