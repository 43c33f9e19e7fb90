"""Estimating a graph prior's stiffness from examples, by the method of Geyer and Thompson."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from ..priors.cliques import TRIANGLE
from ..priors.graph import GraphPrior
from .draws import sample_prior

FEWEST_EFFECTIVE = 0.1  # the share of draws that the importance weights must leave
MOST_ROUNDS = 12
CHANGES = (-0.8, 4.0)  # relative, within one round


def strains(prior: GraphPrior, configurations: ArrayLike) -> np.ndarray:
    """Each spring's energy at a stiffness of one, ``(configurations, springs)``."""
    springs = prior.cliques.kind <= TRIANGLE
    energies = [prior.energies(nodes)[springs] for nodes in np.asarray(configurations)]
    return np.array(energies) / prior.stiffness


def estimate_stiffness(
    prior: GraphPrior,
    configurations: ArrayLike,
    classes: Sequence[int] | None = None,
    *,
    draws: int = 400,
    seed: int = 0,
) -> np.ndarray:
    """The maximum-likelihood ``k``, one for each class of edges.

    Parameters
    ----------
    prior
        Its own `stiffness` is ignored, and its edges' relative ones are kept.
    configurations
        ``(examples, K, ndim + 1)`` positions and scales.
    classes
        A number from zero for each edge. By default all edges share one ``k``.
    draws
        How many prior draws stand in for the normalising constant.
    """
    observed = strains(prior, configurations).mean(0)
    if classes is not None and (prior.form.springs == TRIANGLE or len(classes) != len(observed)):
        raise ValueError("classes need a prior on edges, and one number for each edge")
    numbers = np.zeros(len(observed), int) if classes is None else np.asarray(classes)
    members = numbers[:, None] == np.arange(numbers.max(initial=0) + 1)
    observed = observed @ members
    if not (observed > 1e-12).all():
        raise ValueError(
            f"the examples never strain the edges of class {observed.argmin()}, "
            "so their stiffness has no finite estimate"
        )
    # Equipartition: were the energy quadratic, each free coordinate would hold one half.
    free = (len(prior.nodes) - 1) * prior.nodes.shape[1]
    stiffness, rng = free * members.mean(0) / (2 * observed), np.random.default_rng(seed)
    for _ in range(MOST_ROUNDS):
        drawn = sample_prior(_stiffened(prior, stiffness, numbers), draws, rng)
        expected = strains(prior, drawn) @ members
        factors = _best_factors((expected - observed) * stiffness)
        if factors is not None:
            return stiffness * factors
        stiffness = stiffness * expected.mean(0) / observed  # strains go nearly as 1 / k
    return stiffness


def _stiffened(prior: GraphPrior, stiffness: np.ndarray, classes: np.ndarray) -> GraphPrior:
    if len(stiffness) == 1:
        return replace(prior, stiffness=stiffness[0])
    pairs = zip(prior.template.edges, stiffness[classes], strict=True)
    edges = tuple(replace(edge, stiffness=edge.stiffness * k) for edge, k in pairs)
    return replace(prior, template=replace(prior.template, edges=edges), stiffness=1.0)


def _best_factors(excess: np.ndarray) -> np.ndarray | None:
    """What to multiply the stiffnesses by, or None if the draws do not reach far enough to tell.

    `excess` is each draw's energy by class, less the examples' mean.
    """

    def surprise(change: np.ndarray) -> tuple[float, np.ndarray]:
        return logsumexp(-excess @ change), -softmax(-excess @ change) @ excess

    classes = excess.shape[1]
    change = minimize(surprise, np.zeros(classes), jac=True, bounds=[CHANGES] * classes).x
    effective = 1 / (softmax(-excess @ change) ** 2).sum()
    inside = CHANGES[0] < change.min() and change.max() < CHANGES[1]
    return 1 + change if inside and effective >= FEWEST_EFFECTIVE * len(excess) else None
