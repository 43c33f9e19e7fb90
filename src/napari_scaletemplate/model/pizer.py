"""Pizer's multiscale regions: medial shapes, judged by the histograms of their regions."""

from ..evidence.correlation import learn_correlation
from ..evidence.histograms import learn_histograms
from ..evidence.profiles import learn_profiles
from ..inference import medial_walker  # noqa: F401  (registers the medial prior's moves)
from ..priors.medial_learning import learn_medial
from ..template.correspondence import correspond
from .method import Method, Recipe

PRIORS = {"medial": Recipe(learn_medial, needs_outlines=True)}
EVIDENCE = {
    "histograms": Recipe(learn_histograms, needs_outlines=True),
    "profiles": Recipe(learn_profiles, needs_outlines=True),
    "correlation": Recipe(learn_correlation, needs_outlines=True),
}
METHOD = Method("medial", "histograms", correspond)
