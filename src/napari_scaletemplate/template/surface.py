"""A template's outlines as one boundary, with the measures that regions are built from."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..geometry.mesh import cell_normals, vertex_normals
from .outlines import outline_cells
from .template import Template


@dataclass(frozen=True, eq=False)
class Surface:
    """Every outline's vertices, one outline after another. Each outline is one object.

    A node that two outlines share is a vertex of both, with a normal for each.
    """

    points: np.ndarray  # (V, ndim)
    cells: np.ndarray  # (F, ndim) vertices, facing away from what they enclose
    rows: np.ndarray  # (V,) the template's node at each vertex
    objects: np.ndarray  # (V,) the outline of each vertex

    @classmethod
    def of(cls, template: Template) -> "Surface":
        rows: list[int] = []
        cells, objects = [], []
        for number, outline in enumerate(template.outlines):
            own = outline_cells(template, outline)
            used = np.unique(own)
            cells.append(len(rows) + np.searchsorted(used, own))
            rows += used.tolist()
            objects += [number] * len(used)
        return cls(template.points[rows], np.vstack(cells), np.array(rows), np.array(objects))

    @property
    def ndim(self) -> int:
        return self.points.shape[1]

    @property
    def count(self) -> int:
        """The number of objects."""
        return int(self.objects[-1]) + 1

    @cached_property
    def normals(self) -> np.ndarray:
        return vertex_normals(self.points, self.cells)

    @cached_property
    def cell_sizes(self) -> np.ndarray:
        return np.linalg.norm(cell_normals(self.points, self.cells), axis=1)

    def part(self, number: int) -> "Surface":
        """One object alone."""
        own = self.objects == number
        cells = self.cells[own[self.cells[:, 0]]] - own.argmax()
        return Surface(self.points[own], cells, self.rows[own], np.zeros(own.sum(), int))

    def balls(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """At each vertex, the largest tangent ball that holds no other vertex of its object.

        Returns its radius, and the other vertex that it touches.

        Inside (`side` -1) this is the medial radius. On either side it is at most the radius of
        curvature, so normals no longer than this do not cross.
        """
        offsets = self.points[None] - self.points[:, None]
        heights = side * (offsets * self.normals[:, None]).sum(-1)
        facing = (heights > 1e-9) & (self.objects[:, None] == self.objects)
        radii = np.where(facing, (offsets**2).sum(-1) / (2 * np.maximum(heights, 1e-9)), np.inf)
        return radii.min(1), radii.argmin(1)

    def sites(self, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Places on the cells, about `spacing` apart.

        Returns the vertices around each, ``(S, ndim)``, its barycentric shares of them, and the
        length or area that it stands for.
        """
        corners, shares, sizes = [], [], []
        for cell, size in zip(self.cells, self.cell_sizes, strict=True):
            across = max(round(size ** (1 / (self.ndim - 1)) / spacing), 1)
            steps = [s for s in product(range(across), repeat=self.ndim) if sum(s) == across - 1]
            corners += [cell] * len(steps)
            shares += [(np.array(step) + 1 / self.ndim) / across for step in steps]
            sizes += [size / len(steps)] * len(steps)
        return np.array(corners), np.array(shares), np.array(sizes)


def between(values: np.ndarray, corners: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Interpolate ``(V, ...)`` values at vertices to the sites of `Surface.sites`."""
    return np.einsum("sc,sc...->s...", shares, values[corners])
