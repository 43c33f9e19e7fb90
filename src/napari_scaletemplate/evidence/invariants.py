"""Wilson's likelihood: each node is drawn to a named differential invariant."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..geometry.lattice import as_3d, lattice
from ..geometry.view import View
from ..scalespace.features import FEATURES
from ..storage import stored
from ..template.responses import LEVEL_RATIO, Responses, lattice_step, levels
from ..template.template import Template
from .base import NodeTable, node_scores

LEAST_RESPONSE = 1e-3  # Wilson's floor, as a share of the feature's largest magnitude
# A hidden node counts like one seen at this share of the examples' contrast.
HIDDEN_CONTRAST = 0.4
SCALE_MARGIN = 1.8


@stored("invariants")
@dataclass(frozen=True, eq=False)
class InvariantEvidence:
    """Scores node ``k`` by ``(polarity * feature) ** powers[k]``, unless it is hidden.

    Parameters
    ----------
    template
        The nodes' features, polarities and usual scales, in frame units.
    offsets
        ``(K, ndim)``, from each node to its feature's peak, in units of its scale.
    references
        ``(K,)`` usual responses at those peaks.
    powers
        ``(K,)``, after any discount for crowding.
    reach
        How far a node may lie from where the pose search put it.
    occlusion
        The prior probability that a node is hidden.
    """

    template: Template
    offsets: np.ndarray
    references: np.ndarray
    powers: np.ndarray
    reach: float
    occlusion: float = 0.1

    def tabulate(self, view: View, nodes: np.ndarray) -> NodeTable:
        responses = responses_for(self.template, view, nodes[:, :-1], self.reach)
        looks = looks_of(self.template)
        distinct = sorted(set(looks))
        values = np.empty((len(distinct), len(responses.sigmas), *responses.shape), np.float32)
        for stack, (feature, sign) in zip(values, distinct, strict=True):
            np.multiply(responses.feature(feature), sign, out=stack)
        largest = np.array([max(stack.max(), -stack.min(), 1e-12) for stack in values], float)
        _blank_outside(values, view, responses)
        table = np.array([distinct.index(look) for look in looks], np.int64)
        # Seen and hidden are equally likely at the floor, where (1 - q) W = q b.
        degrees = np.array([FEATURES[feature].degree for feature, _ in looks])
        odds = self.occlusion / (1 - self.occlusion)
        hidden = self.references * HIDDEN_CONTRAST**degrees * odds ** (1 / self.powers)
        return NodeTable(
            values.reshape(*values.shape[:2], *as_3d(responses.shape, 1)),
            table,
            as_3d(responses.origin - self.offsets * self.template.scales[:, None]),
            responses.step,
            float(np.log(responses.sigmas[0])),
            float(np.log(LEVEL_RATIO)),
            np.maximum(hidden, LEAST_RESPONSE * largest[table]),
            self.powers,
        )

    def visibility(self, table: NodeTable, nodes: np.ndarray) -> np.ndarray:
        return -np.expm1(-node_scores(table, nodes))


def looks_of(template: Template) -> list[tuple[str, int]]:
    """Each node's feature and the sign that it is read with."""
    return [(node.feature, node.sign) for node in template.nodes]


def responses_for(template: Template, view: View, points: np.ndarray, reach: float) -> Responses:
    """The lattice on which a template is scored. Its step and scales are the same on any image."""
    finest, coarsest = template.scales.min(), template.scales.max()
    margin = reach + 2 * coarsest
    step = lattice_step(template.points, margin, finest)
    sigmas = levels(max(finest / SCALE_MARGIN, 0.75 * step), coarsest * SCALE_MARGIN)
    # A pin far from the rest must not blow the lattice up.
    centre, half = np.median(points, axis=0), np.ptp(template.points, axis=0) + reach
    return Responses(view, np.clip(points, centre - half, centre + half), margin, step, sigmas)


def _blank_outside(values: np.ndarray, view: View, responses: Responses) -> None:
    """Beyond the image, the view repeats its border, whose streaks would draw nodes out."""
    corners = np.array(list(product(*((0, length - 1) for length in responses.shape))))
    if not view.inside(responses.origin + responses.step * corners).all():
        values *= view.inside(lattice(responses.origin, responses.shape, responses.step))
