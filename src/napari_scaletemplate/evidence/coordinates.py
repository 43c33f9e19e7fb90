"""Object coordinates: a place along a boundary, and a depth along its normal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..compute import kernel
from ..geometry.lattice import as_3d, resample
from ..geometry.view import View
from ..storage import stored
from ..template.examples import Examples
from ..template.surface import Surface, between

# Depths as shares of the reach; negative is inside. They crowd towards the boundary.
DEPTHS = np.array([-1.0, -0.65, -0.36, -0.12, 0.12, 0.36, 0.65, 1.0])
# The softness of an aperture's edge, and the width of its taper, in the same shares.
SOFTNESS, TAPER = 0.1, 1.0
# The reach is this share of an object's usual medial radius, and no less than so many units.
REACH_SHARE, LEAST_REACH = 0.5, 4.0
# Where the boundary curves tightly, the reach shrinks to no less than this share.
TIGHTEST = 0.4
SITES = {2: 320, 3: 400}
# How far, in template radii, the outlines may stray from the mean before they read a border.
MARGIN = 0.5
# Profiles flatter than this, in deviations of all the profiles together, are not amplified.
FAINTEST = 0.2

# ``(planes, sites, depths)`` standardised intensities, given ``(K, ndim + 1)`` nodes.
ProfileReader = Callable[[np.ndarray], np.ndarray]


def apertures() -> np.ndarray:
    """How much each depth belongs to the inside band and to the outside one, ``(2, depths)``."""
    inside = ndtr(-DEPTHS / SOFTNESS)
    return np.array([inside, 1 - inside]) * np.exp(-0.5 * (DEPTHS / TAPER) ** 2)


@stored("object-coordinates")
@dataclass(frozen=True, eq=False)
class ObjectCoordinates:
    """Sites on the outlines, and depths along their normals, that move with the nodes."""

    rows: np.ndarray  # (V,) as in Surface
    cells: np.ndarray  # (F, ndim)
    corners: np.ndarray  # (S, ndim) vertices
    shares: np.ndarray  # (S, ndim)
    sizes: np.ndarray  # (S,) length or area
    depths: np.ndarray  # (S, depths) frame units
    box: np.ndarray  # (2, ndim) the part of the frame that is read
    step: float
    planes: int

    @classmethod
    def of(cls, surface: Surface, examples: Examples) -> "ObjectCoordinates":
        ndim = surface.ndim
        spacing = max((surface.cell_sizes.sum() / SITES[ndim]) ** (1 / (ndim - 1)), 1.0)
        corners, shares, sizes = surface.sites(spacing)
        inner, outer = surface.balls(-1)[0], surface.balls(1)[0]
        usual = np.array([np.median(inner[surface.objects == n]) for n in range(surface.count)])
        reach = np.clip(REACH_SHARE * usual, LEAST_REACH, max(examples.radius, LEAST_REACH))
        limits = np.where(DEPTHS < 0, inner[:, None], outer[:, None])
        widest = reach[surface.objects, None]
        depths = between(DEPTHS * np.clip(limits, TIGHTEST * widest, widest), corners, shares)
        margin = MARGIN * examples.radius + reach.max()
        box = np.array([surface.points.min(0) - margin, surface.points.max(0) + margin])
        step = max(float(reach.min()) / 6, 1.0)
        planes = min(example.view.pyramid.planes for example in examples.items)
        return cls(surface.rows, surface.cells, corners, shares, sizes, depths, box, step, planes)

    def positions(self, nodes: np.ndarray) -> np.ndarray:
        """Where each site and depth lies in the frame, ``(S, depths, ndim)``."""
        ndim = self.box.shape[1]
        return self.box[0] + self.step * self._cells(nodes)[..., -ndim:]

    def _cells(self, nodes: np.ndarray) -> np.ndarray:
        points = (nodes[self.rows, : self.box.shape[1]] - self.box[0]) / self.step
        return _along_normals(points, self.cells, self.corners, self.shares, self.depths, self.step)

    def reader(self, view: View) -> ProfileReader:
        """Prepare to read profiles from one image.

        They are standardised by their own luminance, so that neither the exposure nor whatever
        else the image shows matters. Colour planes that the image lacks read as zero.
        """
        shape = np.ceil((self.box[1] - self.box[0]) / self.step).astype(int) + 1
        grid = view.grid(self.box[0], shape.tolist(), self.step)[: self.planes]
        stack = np.zeros((self.planes, *as_3d(shape, 1)), np.float32)
        stack[: len(grid)] = grid.reshape(-1, *stack.shape[1:])

        def read(nodes: np.ndarray) -> np.ndarray:
            values = np.empty((self.planes, 1, 1, self.depths.size), np.float32)
            resample(stack, self._cells(nodes).reshape(1, 1, -1, 3), 1, values)
            _standardise(values.reshape(self.planes, -1))
            return values.reshape(self.planes, *self.depths.shape)

        return read


@kernel
def with_local_contrast(profiles: np.ndarray) -> np.ndarray:
    """Add a plane in which each luminance profile is standardised on its own.

    It shows where an edge lies whatever its brightness, which a few examples cannot teach.
    """
    planes, sites, depths = profiles.shape
    out = np.empty((planes + 1, sites, depths), np.float32)
    for site in range(sites):
        total = squares = 0.0
        for depth in range(depths):
            total += profiles[0, site, depth]
            squares += profiles[0, site, depth] ** 2
        mean = total / depths
        gain = 1 / np.sqrt(squares / depths - mean * mean + FAINTEST**2)
        for depth in range(depths):
            out[planes, site, depth] = (profiles[0, site, depth] - mean) * gain
            for plane in range(planes):
                out[plane, site, depth] = profiles[plane, site, depth]
    return out


@kernel
def _along_normals(
    points: np.ndarray,
    cells: np.ndarray,
    corners: np.ndarray,
    shares: np.ndarray,
    depths: np.ndarray,
    step: float,
) -> np.ndarray:
    """The (z, y, x) position of every site at every depth, with depths divided by `step`."""
    ndim = points.shape[1]
    normals = np.zeros(points.shape)
    for cell in range(len(cells)):
        a, b, c = cells[cell, 0], cells[cell, 1], cells[cell, ndim - 1]
        for axis in range(ndim):
            i, j = (axis + 1) % ndim, (axis + 2) % ndim
            facing = points[b, i] - points[a, i]
            if ndim == 2:
                facing *= 1 - 2 * axis
            else:
                facing *= points[c, j] - points[a, j]
                facing -= (points[b, j] - points[a, j]) * (points[c, i] - points[a, i])
            for corner in range(ndim):
                normals[cells[cell, corner], axis] += facing
    out = np.zeros((len(corners), depths.shape[1], 3), np.float32)
    place, normal = np.empty(ndim), np.empty(ndim)
    for site in range(len(corners)):
        square = 1e-20
        for axis in range(ndim):
            place[axis] = normal[axis] = 0.0
            for corner in range(ndim):
                place[axis] += shares[site, corner] * points[corners[site, corner], axis]
                normal[axis] += shares[site, corner] * normals[corners[site, corner], axis]
            square += normal[axis] ** 2
        for axis in range(ndim):
            slope = normal[axis] / (np.sqrt(square) * step)
            for depth in range(depths.shape[1]):
                out[site, depth, 3 - ndim + axis] = place[axis] + slope * depths[site, depth]
    return out


@kernel
def _standardise(values: np.ndarray) -> None:
    """Centre each plane, and divide all by the deviation of the first."""
    count, gain = values.shape[1], 1.0
    for plane in range(len(values)):
        row, total, squares = values[plane], 0.0, 0.0
        for i in range(count):
            total += row[i]
            squares += row[i] * row[i]
        mean = total / count
        if plane == 0:
            gain = 1 / np.sqrt(max(squares / count - mean * mean, 1e-4))
        for i in range(count):
            row[i] = (row[i] - mean) * gain
