"""The plain labeller: whatever the located outlines enclose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.image import Image
from ..geometry.mesh import enclosed_size
from ..geometry.view import View
from ..storage import stored
from ..template.examples import Examples
from ..template.outlines import fill_outlines, label_values, outline_cells
from ..template.template import Template
from .segmentation import Segmentation

_FILLED_DRAWS = 32
# Nodes err together more than their draws show. By dimension, the usual error in log size that
# this adds; it counts as two held-out errors would. An error past the cap is a missed object.
_USUAL_SIZE_ERROR, _USUAL_WEIGHT, _ERROR_CAP = {2: 0.09, 3: 0.13}, 2, 0.4


@stored("outline labeller")
@dataclass(frozen=True)
class OutlineLabeller:
    """Fills a template's outlines, wherever its nodes are found.

    Beyond the nodes' own spread, the logarithm of a size errs by about `size_error`.
    """

    template: Template
    size_error: float

    def segment(
        self, view: View, nodes: np.ndarray, samples: np.ndarray, rng: np.random.Generator
    ) -> Segmentation:
        errors = rng.normal(0, self.size_error, (len(label_values(self.template)), len(samples)))
        points, draws = view.to_indices(nodes), view.to_indices(samples)
        return FilledOutlines(view.image, self.template, points, draws, np.exp(errors))


def learn_outline_labeller(
    examples: Examples, held_out: Sequence[np.ndarray | None]
) -> OutlineLabeller:
    template, errors = examples.template, []
    for example, nodes in zip(examples.items, held_out, strict=True):
        if nodes is None:
            continue
        view, truth = example.view, example.labels
        found = fill_outlines(template, view.to_indices(nodes), view.image.shape)
        if truth is None:
            truth = fill_outlines(template, view.to_indices(example.points), view.image.shape)
        for value in label_values(template):
            if size := np.count_nonzero(truth == value):
                ratio = max(int(np.count_nonzero(found == value)), 1) / size
                errors.append(min(abs(np.log(ratio)), _ERROR_CAP))
    errors += [_USUAL_SIZE_ERROR[template.ndim]] * _USUAL_WEIGHT
    return OutlineLabeller(template, float(np.sqrt(np.mean(np.square(errors)))))


class FilledOutlines(Segmentation):
    """Outlines at their best `points`, and at each of their `samples`, in array indices.

    `factors`, ``(labels, S)``, multiply the samples' sizes.
    """

    def __init__(
        self,
        image: Image,
        template: Template,
        points: np.ndarray,
        samples: np.ndarray,
        factors: np.ndarray,
    ) -> None:
        self.image, self.values = image, label_values(template)
        self._template, self._points, self._samples = template, points, samples
        self._factors = factors

    def labels(self) -> np.ndarray:
        return fill_outlines(self._template, self._points, self.image.shape)

    def probabilities(self) -> dict[int, np.ndarray]:
        draws = self._samples[:: max(len(self._samples) // _FILLED_DRAWS, 1)]
        shares = {value: np.zeros(self.image.shape, np.float32) for value in self.values}
        for points in draws:
            labels = fill_outlines(self._template, points, self.image.shape)
            for value, share in shares.items():
                share += labels == value
        return {value: share / len(draws) for value, share in shares.items()}

    @cached_property
    def sizes(self) -> dict[int, np.ndarray]:
        labels, shapes = self.labels(), np.concatenate([self._points[None], self._samples])
        enclosed = {value: np.zeros(len(shapes)) for value in self.values}
        for outline in self._template.outlines:
            size = np.abs(enclosed_size(shapes, outline_cells(self._template, outline)))
            enclosed[outline.label] += -size if outline.hole else size
        # Counting the best fill allows for what other labels, or the image's edge, cut off.
        return {
            value: np.count_nonzero(labels == value)
            * factors
            * size[1:].clip(0)
            / max(size[0], 1e-9)
            for (value, size), factors in zip(enclosed.items(), self._factors, strict=True)
        }
