"""Wilson's method: graph priors in scale space, and evidence from named invariants."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..evidence.invariant_learning import learn_invariants
from ..inference import metropolis  # noqa: F401  (registers the walker)
from ..inference.stiffness import estimate_stiffness, strains
from ..inference.target import with_scales
from ..priors.graph import POTENTIALS, USUAL_STIFFNESS, GraphPrior
from ..template.connections import connect, link_figures
from ..template.examples import Examples, Subsets
from ..template.figures import with_related_outlines
from ..template.from_labels import template_from_labels
from ..template.responses import levels
from ..template.suggestions import FINEST_PIXELS, choose_looks
from .method import Method, Recipe

USUAL_STIFFNESS_EXAMPLES = 1.0  # how many examples the built-in stiffness is worth
SCALE_SHARES = (1 / 50, 1 / 8)  # of the object's radius: the scales that a landmark may be given


def graph_prior(
    potential: str = "v2",
    stiffness: float | None = None,
    *,
    measure: str = "invariant",
    scale_variation: float = 0.25,
) -> Recipe:
    """A graph prior for ``fit(prior=...)``, with the parameters of `GraphPrior`.

    Without a `stiffness`, it is estimated from the examples if there are several.
    """

    def learn(examples: Examples) -> Subsets[GraphPrior]:
        given = USUAL_STIFFNESS if stiffness is None else stiffness
        prior = GraphPrior(examples.template, potential, given, measure, scale_variation)
        return _learn_prior(examples, prior, estimate=stiffness is None)

    return Recipe(learn, _complete, allows_regions=False)


def invariants(
    power: float | None = None, *, discount: bool = True, occlusion: float = 0.1
) -> Recipe:
    """The feature likelihood, for ``fit(evidence=...)``.

    Parameters
    ----------
    power
        Wilson's beta. By default it is fitted to the examples, if there are several.
    discount
        Whether crowded nodes, which see the same thing, share their power.
    occlusion
        The prior probability that a node is hidden; zero leaves only the thesis's floor.
    """
    learn = partial(learn_invariants, power=power, discount=discount, occlusion=occlusion)
    return Recipe(learn, _complete)


def _complete(examples: Examples) -> Examples:
    """Give bare landmarks features and scales, and an edgeless template a graph."""
    template = examples.template
    if not examples.drawn and len({(n.feature, n.polarity, n.scale) for n in template.nodes}) == 1:
        views = [item.view for item in examples.items]
        pixel = np.median([view.image.spacing.min() / view.pose.zoom for view in views])
        finest, coarsest = np.multiply(SCALE_SHARES, examples.radius)
        sigmas = levels(max(finest, FINEST_PIXELS * pixel), max(coarsest, 3 * pixel))
        nodes = choose_looks(template.nodes, views, examples.shapes, sigmas)
        template = replace(template, nodes=nodes)
    template = link_figures(template) if template.edges else connect(template)
    return replace(examples, template=with_related_outlines(template))


def _learn_prior(examples: Examples, prior: GraphPrior, estimate: bool) -> Subsets[GraphPrior]:
    observed = with_scales(examples.shapes, prior.nodes[:, -1])
    strain = strains(prior, observed).sum(1).mean()
    # Stiffness goes as the inverse of strain, so one Monte Carlo estimate serves every subset.
    product = estimate_stiffness(prior, observed)[0] * strain if estimate and strain > 1e-6 else 0

    def fit(subset: Sequence[int]) -> GraphPrior:
        own = observed[list(subset)]
        centred = replace(prior, template=prior.template.moved(own.mean(0)[:, :-1]))
        if not product:
            return centred
        # A new image strays further from the examples' mean than they do themselves.
        slack = strains(centred, own).sum() * (len(own) + 1) / len(own) / product
        slack += USUAL_STIFFNESS_EXAMPLES / USUAL_STIFFNESS
        return replace(centred, stiffness=(len(own) - 1 + USUAL_STIFFNESS_EXAMPLES) / slack)

    return fit


PRIORS = {name: graph_prior(name) for name in POTENTIALS}
EVIDENCE = {"invariants": invariants()}
METHOD = Method("v2", "invariants", template_from_labels)
