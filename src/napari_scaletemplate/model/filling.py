"""The plain labeller: whatever the located outlines enclose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.image import Image
from ..geometry.mesh import enclosed_size
from ..geometry.view import View
from ..storage import stored
from ..template.outlines import fill_outlines, label_values, outline_cells
from ..template.template import Template
from .segmentation import Segmentation

_FILLED_DRAWS = 32


@stored("outline labeller")
@dataclass(frozen=True)
class OutlineLabeller:
    """Fills a template's outlines, wherever its nodes are found."""

    template: Template

    def segment(
        self, view: View, nodes: np.ndarray, samples: np.ndarray, rng: np.random.Generator
    ) -> Segmentation:
        return FilledOutlines(
            view.image, self.template, view.to_indices(nodes), view.to_indices(samples)
        )


class FilledOutlines(Segmentation):
    """Outlines at their best `points`, and at each of their `samples`, in array indices."""

    def __init__(
        self, image: Image, template: Template, points: np.ndarray, samples: np.ndarray
    ) -> None:
        self.image, self.values = image, label_values(template)
        self._template, self._points, self._samples = template, points, samples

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
            value: np.count_nonzero(labels == value) * np.maximum(size[1:], 0) / max(size[0], 1e-9)
            for value, size in enclosed.items()
        }
