"""The default method: a Gaussian shape prior, and filters learned from the examples."""

from ..evidence.filter_learning import learn_filters
from ..inference import gibbs  # noqa: F401  (registers the moves for the shape prior)
from ..priors.shape import learn_shape
from ..template.correspondence import correspond
from .method import Method, Recipe

PRIORS = {"shape": Recipe(learn_shape)}
EVIDENCE = {"filters": Recipe(learn_filters)}
METHOD = Method("shape", "filters", correspond)
