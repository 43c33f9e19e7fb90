"""Wilson's priors: springs in scale space between the nodes of a template."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..geometry.metric import distance
from ..geometry.pose import nearest_rotation
from ..storage import stored
from ..template.checks import check_connected
from ..template.connections import check_graph_size, world_nodes
from ..template.figures import figure_arcs
from ..template.template import Template
from .cliques import GAMMA, JOINT, TRIANGLE, V1, V2, V3, Cliques, clique_energies, padded

MEASURES = ("invariant", "lebesgue")
# The `k` of an edge whose own stiffness is 1, until examples say otherwise.
USUAL_STIFFNESS = 4.0
JOINT_STIFFNESS = 2.0  # a figure swings by about 30 degrees from its parent
_KABSCH_ROUNDS = 5


class Potential(NamedTuple):
    springs: int
    inverse_gamma: bool = False
    turns: str = ""  # what the chords turn with: nothing, the "whole", or their "figures"


POTENTIALS = {
    "v2": Potential(V2),
    "v1": Potential(V1),
    "v3": Potential(V3),
    "v1-gamma": Potential(V1, inverse_gamma=True),
    "amit-kong": Potential(TRIANGLE, inverse_gamma=True),
    "v2-rotating": Potential(V2, turns="whole"),
    "v2-articulated": Potential(V2, turns="figures"),
}

# A clique's kind, members, rest values and stiffness, as in `Cliques`.
_Row = tuple[int, tuple[int, ...], tuple[float, ...], float]


@stored("graph-prior")
@dataclass(frozen=True, eq=False)
class GraphPrior:
    """A prior on the positions and scales of a template's nodes.

    Parameters
    ----------
    template
        Connected, with positions and scales in the same unit.
    potential
        A name in `POTENTIALS`.
    stiffness
        Wilson's ``k``, by which each edge's own stiffness is multiplied.
    measure
        What the density is taken against: ``"invariant"``, ``dx ds / s ** (ndim + 1)``, or the
        thesis's ``"lebesgue"``, which favours large configurations.
    scale_variation
        The coefficient of variation of an inverse gamma, whose mean is the node's template scale.
    """

    template: Template
    potential: str = "v2"
    stiffness: float = USUAL_STIFFNESS
    measure: str = "invariant"
    scale_variation: float = 0.25

    def __post_init__(self) -> None:
        for name, choices in ("potential", POTENTIALS), ("measure", MEASURES):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"the {name} is one of {', '.join(choices)}, not {value!r}")
        for name in "stiffness", "scale_variation":
            if not 0 < (value := getattr(self, name)) < np.inf:
                raise ValueError(f"the prior's {name} must be positive and finite, not {value}")
        check_graph_size(self.template)
        self.template.check()
        check_connected(self.template)

    @property
    def form(self) -> Potential:
        return POTENTIALS[self.potential]

    @cached_property
    def nodes(self) -> np.ndarray:
        """The template's ``(K, ndim + 1)`` positions and scales."""
        return world_nodes(self.template)

    @cached_property
    def edges(self) -> np.ndarray:
        """``(E, 2)`` rows of the template."""
        names = [name for edge in self.template.edges for name in (edge.first, edge.second)]
        return self.template.indices(names).reshape(-1, 2)

    @cached_property
    def _articulation(self) -> tuple[np.ndarray, list[tuple[int, int]]]:
        if self.form.turns == "figures":
            return figure_arcs(self.template)
        return np.zeros(len(self.nodes), int), []

    @property
    def groups(self) -> np.ndarray:
        """Which rotation each node turns with. Parents come before their children."""
        return self._articulation[0]

    @cached_property
    def cliques(self) -> Cliques:
        """The terms of the energy, starting with the springs in the order of the edges."""
        rows = self._triangles() if self.form.springs == TRIANGLE else self._springs()
        if self.form.inverse_gamma:
            shape = 2 + self.scale_variation**-2
            factors = shape + (self.measure == "lebesgue"), shape - 1
            rows += [(GAMMA, (k,), (s, *factors), 1.0) for k, s in enumerate(self.nodes[:, -1])]
        rows += [(JOINT, arc, (), JOINT_STIFFNESS) for arc in self._articulation[1]]
        members, rest = np.zeros((len(rows), 3), np.int64), np.zeros((len(rows), 5))
        touching: list[list[int]] = [[] for _ in self.nodes]
        for c, (kind, who, values, _) in enumerate(rows):
            members[c, : len(who)], rest[c, : len(values)] = who, values
            for node in who[: {TRIANGLE: 3, JOINT: 0}.get(kind, 2)]:
                touching[node].append(c)
        return Cliques(
            np.array([row[0] for row in rows], np.int64),
            members,
            rest,
            np.array([row[3] for row in rows], float),
            np.cumsum([0, *map(len, touching)], dtype=np.int64),
            np.array([c for cliques in touching for c in cliques], np.int64),
        )

    def _springs(self) -> list[_Row]:
        first, second = self.nodes[self.edges.T]
        chords = padded(second - first)
        chords[:, 3] *= self.form.springs != V3
        lengths = np.linalg.norm(chords, axis=1, keepdims=True)
        rests = np.column_stack([chords / np.maximum(lengths, 1e-300), distance(first, second)])
        kinds = np.where(lengths[:, 0] > 0, self.form.springs, V1)  # no chord, so no angle
        return [
            (kind, (i, j, min(self.groups[i], self.groups[j])), rest, self.stiffness * e.stiffness)
            for kind, (i, j), rest, e in zip(
                kinds, self.edges, rests, self.template.edges, strict=True
            )
        ]

    def _triangles(self) -> list[_Row]:
        """Successive edges at a node span a triangle, so the triangles are joined by sides."""
        if len(self.nodes) < 3:
            raise ValueError(f"the amit-kong prior needs three nodes, not {self.template.names}")
        spokes: list[list[tuple[int, float]]] = [[] for _ in self.nodes]
        for (i, j), edge in zip(self.edges, self.template.edges, strict=True):
            spokes[i].append((j, edge.stiffness))
            spokes[j].append((i, edge.stiffness))
        triangles = {
            tuple(sorted((hub, i, j))): self.stiffness * (one + other) / 2
            for hub, around in enumerate(spokes)
            for (i, one), (j, other) in pairwise(around)
        }
        return [
            (TRIANGLE, who, tuple(self._log_side(*side) for side in combinations(who, 2))[::-1], k)
            for who, k in triangles.items()
        ]

    def _log_side(self, i: int, j: int) -> float:
        length = np.linalg.norm(self.nodes[i, :-1] - self.nodes[j, :-1])
        if length == 0:
            names = self.template.names
            raise ValueError(
                f"nodes {names[i]!r} and {names[j]!r} coincide, which amit-kong cannot score"
            )
        return float(np.log(length))

    def rotations(self, nodes: np.ndarray) -> np.ndarray:
        """The ``(groups, 3, 3)`` turns of the template's chords that best suit `nodes` (Kabsch)."""
        turns = np.tile(np.eye(3), (self.groups.max() + 1, 1, 1))
        if not self.form.turns:
            return turns
        cliques, count, ndim = self.cliques, len(self.edges), self.template.ndim
        first, second = nodes[self.edges.T]
        weights = 2 * cliques.stiffness[:count] * cliques.rest[:count, 4] * distance(first, second)
        weights /= np.maximum(np.linalg.norm(second - first, axis=1), 1e-300)
        terms = np.einsum("e,ea,eb->eab", weights, padded(second - first), cliques.rest[:count, :4])
        pulls = 1e-12 * turns
        np.add.at(pulls, cliques.members[:count, 2], terms[:, :3, :3])
        arcs = self._articulation[1]
        for done in range(_KABSCH_ROUNDS if arcs else 1):
            for group, pull in enumerate(pulls):
                joined = [sum(arc) - group for arc in arcs if group in arc and done]
                pull = pull + JOINT_STIFFNESS * turns[joined].sum(0)
                turns[group, -ndim:, -ndim:] = nearest_rotation(pull[-ndim:, -ndim:])
        return turns

    def energies(self, nodes: np.ndarray) -> np.ndarray:
        """The energy of each of `cliques`, for ``(K, ndim + 1)`` nodes."""
        nodes, out = np.asarray(nodes, float), np.empty(len(self.cliques.kind))
        if nodes.shape != self.nodes.shape:
            raise ValueError(f"nodes must have shape {self.nodes.shape}, not {nodes.shape}")
        clique_energies(self.cliques, padded(nodes), self.rotations(nodes), out)
        return out

    def energy(self, nodes: np.ndarray) -> float:
        """Minus the log density of ``(K, ndim + 1)`` nodes, at the best of any free rotations."""
        return float(self.energies(nodes).sum())
