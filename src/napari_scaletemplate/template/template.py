"""A template: named nodes in scale space, and what joins them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..storage import PathLike, stored

# What a node may look like, and whether reversing the contrast reverses the response.
NODE_FEATURES = {"medialness": True, "boundariness": False, "cornerness": True}
RELATIONS = ("neighbour", "protrusion", "indentation")


@stored("node")
@dataclass(frozen=True)
class Node:
    """A landmark. `position` is in array indices and `scale` in world units.

    The node is drawn to where ``polarity * feature`` is large. Medialness is positive in bright
    objects, cornerness is positive at dark convex corners, and boundariness has no sign.
    """

    name: str
    position: tuple[float, ...]
    scale: float = 2.0
    feature: str = "medialness"
    polarity: int = 1
    figure: str = ""

    @property
    def sign(self) -> int:
        """What its feature is multiplied by: the polarity, if the feature has one."""
        return self.polarity if NODE_FEATURES[self.feature] else 1


@stored("edge")
@dataclass(frozen=True)
class Edge:
    """A spring between two nodes, given by name."""

    first: str
    second: str
    stiffness: float = 1.0


@stored("outline")
@dataclass(frozen=True)
class Outline:
    """One closed boundary of a label: a polygon in 2D, a mesh in 3D.

    `faces` are the mesh's triangles, as indices into `nodes`. A `hole` is cut out of its label.
    """

    nodes: tuple[str, ...]
    label: int = 1
    faces: tuple[tuple[int, int, int], ...] = ()
    hole: bool = False


@stored("curve")
@dataclass(frozen=True)
class Curve:
    """An open curve. Its ends are fixed landmarks; the nodes between them slide along it."""

    nodes: tuple[str, ...]


@stored("figure")
@dataclass(frozen=True)
class Figure:
    """A group of nodes: a "protrusion", "indentation" or "neighbour" of its parent figure.

    A figure with several parents is listed once for each.
    """

    name: str
    parent: str = ""
    relation: str = "neighbour"


@stored("template")
@dataclass(frozen=True)
class Template:
    """Nodes, and the edges, outlines, curves, figures and left-right pairs that refer to them."""

    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()
    outlines: tuple[Outline, ...] = ()
    curves: tuple[Curve, ...] = ()
    figures: tuple[Figure, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_points(cls, points: ArrayLike, names: Sequence[str] | None = None) -> "Template":
        """Unconnected nodes at `points`, named "1", "2" and so on unless `names` are given."""
        rows = np.asarray(points, float).tolist()
        names = [str(number + 1) for number in range(len(rows))] if names is None else names
        if len(names) != len(rows):
            raise ValueError(f"there are {len(names)} names for {len(rows)} landmarks")
        return cls(tuple(Node(str(n), tuple(row)) for n, row in zip(names, rows, strict=True)))

    @classmethod
    def load(cls, path: PathLike) -> "Template":
        """Read a ``*.template.json`` file. A damaged or newer one raises ValueError."""
        from .file import read_template

        return read_template(path)

    def save(self, path: PathLike) -> None:
        """Write readable JSON. An unfinished template may be saved."""
        from .file import write_template

        write_template(self, path)

    def check(self, finished: bool = True) -> None:
        """Raise ValueError, naming the node or edge, unless the template is valid.

        One that is not `finished` may be empty or disconnected, or have incomplete outlines.
        A template with no edges at all is valid, because fitting connects it.
        """
        from .checks import check_template

        check_template(self, finished)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.nodes)

    @property
    def ndim(self) -> int:
        return len(self.nodes[0].position)

    @property
    def points(self) -> np.ndarray:
        """Node positions, ``(K, ndim)``."""
        return np.array([node.position for node in self.nodes], float)

    @property
    def scales(self) -> np.ndarray:
        return np.array([node.scale for node in self.nodes], float)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def indices(self, names: Sequence[str]) -> np.ndarray:
        """The row of each named node."""
        for name in names:
            if name not in self._rows:
                raise ValueError(f"the template has no node named {name!r}")
        return np.array([self._rows[name] for name in names], int)

    def row(self, node: int | str) -> int:
        """The row of a node that is given by its name or by its index."""
        if isinstance(node, str):
            return int(self.indices([node])[0])
        if not -len(self.nodes) <= node < len(self.nodes):
            raise ValueError(f"there is no landmark with index {node} among {len(self.nodes)}")
        return int(node) % len(self.nodes)

    def moved(self, points: ArrayLike, scales: ArrayLike | None = None) -> "Template":
        """The same template with its nodes at other positions, and optionally other scales."""
        positions = np.asarray(points, float).tolist()
        sigmas = np.asarray(self.scales if scales is None else scales, float).tolist()
        nodes = zip(self.nodes, positions, sigmas, strict=True)
        return replace(
            self, nodes=tuple(replace(n, position=tuple(p), scale=s) for n, p, s in nodes)
        )
