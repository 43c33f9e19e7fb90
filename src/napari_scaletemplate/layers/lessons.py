"""What a model is learned from, read from layers so that it can be fitted off the GUI thread."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from dask.base import tokenize

from ..compute import Progress
from ..geometry.image import Image
from ..model.fitting import fit
from ..model.model import Model
from ..samples.phantoms import phantoms
from ..template.suggestions import suggest
from ..template.template import Template
from .background import Task

# The last few models, by the content they were learned from.
_recent: deque[tuple[str, Model]] = deque(maxlen=4)


@dataclass(frozen=True, eq=False)
class Lesson:
    """The arguments of `fit`. Label images may be lazy; those with nothing painted are skipped."""

    images: Sequence[Image]
    template: Template | None = None
    landmarks: Sequence[np.ndarray] | None = None
    labels: Sequence[Image] | None = None
    names: Sequence[str] | None = None

    def fit(self, method: str = "learned", progress: Progress | None = None) -> Model:
        """Learn a model, unless the same one was learned a moment ago."""
        images, labels, template = list(self.images), None, self.template
        if self.labels is not None:
            painted = [row for row, each in enumerate(self.labels) if each.array.any()]
            if not painted:
                raise ValueError(f"{self.labels[0].name} has no object: paint one first")
            images = [images[row] for row in painted]
            labels = [np.array(self.labels[row].array) for row in painted]
        pixels = [(image.array, image.affine) for image in images]
        key = tokenize(pixels, repr(template), self.landmarks, labels, self.names, method)
        if (model := dict(_recent.copy()).get(key)) is None:
            if method == "wilson" and template is not None:
                template = _with_features(template, images[0])
            model = fit(
                images,
                self.landmarks,
                labels,
                template,
                names=self.names,
                method=method,
                progress=progress,
            )
            _recent.append((key, model))
        return model


def _with_features(template: Template, image: Image) -> Template:
    """Nodes that are all alike were only clicked, and Wilson's method needs to know their kinds."""
    if len({(node.scale, node.feature, node.polarity) for node in template.nodes}) > 1:
        return template
    return replace(template, nodes=tuple(suggest(image, node) for node in template.nodes))


@cache
def warm_up() -> Task[object]:
    """Load or compile the kernels in the background, while a person is still choosing."""

    def work(progress: Progress) -> object:
        (example,) = phantoms(1)
        return fit([example.image], [example.landmarks], progress=progress).locate(example.image)

    return Task(work)
