"""A method is a choice of parts for the one posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry.image import Image
from ..template.examples import Examples, Subsets
from ..template.template import Template


@dataclass(frozen=True)
class Recipe:
    """How to learn one prior or one kind of evidence.

    `prepare` fills in what the part needs and the template may lack, such as edges or features.
    It may change anything but the nodes' number and positions.
    """

    learn: Callable[[Examples], Subsets[Any]]
    prepare: Callable[[Examples], Examples] | None = None
    needs_outlines: bool = False
    allows_regions: bool = True


@dataclass(frozen=True)
class Method:
    """A preset. `from_labels` gives a template, and its nodes' array indices in each image."""

    prior: str
    evidence: str
    from_labels: Callable[
        [Sequence[Image], Sequence[np.ndarray]], tuple[Template, list[np.ndarray]]
    ]
