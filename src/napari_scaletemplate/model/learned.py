"""The default method: a Gaussian shape prior, and filters learned from the examples."""

from collections.abc import Sequence

import numpy as np

from ..evidence.filter_learning import learn_filters
from ..geometry.image import Image
from ..inference import gibbs  # noqa: F401  (registers the moves for the shape prior)
from ..priors.shape import learn_shape
from ..template.template import Template
from .method import Method, Recipe


def _from_labels(
    images: Sequence[Image], labels: Sequence[np.ndarray]
) -> tuple[Template, list[np.ndarray]]:
    from ..template.correspondence import correspond  # slow to import, and landmarks never need it

    return correspond(images, labels)


PRIORS = {"shape": Recipe(learn_shape)}
EVIDENCE = {"filters": Recipe(learn_filters)}
METHOD = Method("shape", "filters", _from_labels)
