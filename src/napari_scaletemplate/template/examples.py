"""Annotated images brought into one frame: what priors and evidence learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..geometry.view import View
from .template import Template

Part = TypeVar("Part")

# Fits a prior or evidence to the examples with the given indices. A learner takes `Examples`, does
# the costly work on each once and returns one of these, so that leaving some out is cheap.
Subsets = Callable[[Sequence[int]], Part]


@dataclass(frozen=True, eq=False)
class Example:
    """One image, seen from the frame.

    `points` are ``(K, ndim)`` frame positions. Those that were not `placed` by the annotation
    are predicted from the rest. `labels` is in the image's own array indices.
    """

    view: View
    points: np.ndarray
    placed: np.ndarray
    labels: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Examples:
    """Aligned examples. `template` is their mean, with positions and scales in frame units.

    The frame's origin is the mean shape's centroid, and its unit is about the finest step worth
    sampling. `radius` is the object's size in that unit, and is positive even for a single node.
    `drawn` says that the nodes' scales and features were chosen, and are not placeholders.
    """

    template: Template
    items: tuple[Example, ...]
    radius: float
    drawn: bool = False

    @property
    def shapes(self) -> np.ndarray:
        """``(examples, K, ndim)`` frame positions."""
        return np.array([example.points for example in self.items])
