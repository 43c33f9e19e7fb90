"""Everything in a viewer that the Sampler can get a model from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from ..model.model import Model
from .belonging import image_under
from .editor import session_of
from .frames import is_original, leading_shape, spatial_ndim
from .imports import held_template, points_template
from .lessons import Lesson
from .sheet import Sheet

Pair = tuple[Layer, Layer]


@dataclass(frozen=True)
class Source:
    """A ready model, or a way to `read` a lesson from the layers as they are then.

    `key` is its layer, or the kind of layer of which it takes all.
    """

    title: str = field(compare=False)
    key: Layer | type | None
    read: Callable[[], Model | Lesson] = field(compare=False)
    model: Model | None = field(default=None, compare=False)


def sources(viewer: ViewerModel) -> list[Source]:
    """Templates and models first, then marked images all together, then each by itself."""
    layers = [layer for layer in reversed(viewer.layers) if is_original(layer)]
    found = [_held(viewer, layer) for layer in layers if "template" in layer.metadata]
    singles = []
    for kind, teach in ((Points, _landmark_lesson), (Labels, _labels_lesson)):
        marks = (x for x in layers if isinstance(x, kind) and "template" not in x.metadata)
        pairs = [(image, x) for x in marks if (image := image_under(viewer, x)) is not None]
        if len({image for image, _ in pairs}) == len(pairs) > 1:
            found.append(
                Source(
                    f"All {len(pairs)} {kind.__name__} layers", kind, partial(teach, viewer, pairs)
                )
            )
        singles += [
            Source(f"{x.name}, on {image.name}", x, partial(teach, viewer, [(image, x)]))
            for image, x in pairs
        ]
    return found + singles


def _held(viewer: ViewerModel, layer: Points) -> Source:
    if (model := layer.metadata.get("model")) is not None:
        return Source(layer.name, layer, lambda: model, model)

    def read() -> Lesson:
        if session := session_of(layer):
            return session.lesson()
        image = image_under(viewer, layer)
        if image is None:
            raise ValueError(f"open the image that {layer.name} was drawn on")
        template = held_template(layer, image)
        return Lesson([Sheet.on_show(viewer, image, template.ndim).image()], template)

    return Source(layer.name, layer, read)


def _sheets(image: Layer) -> list[Sheet]:
    return [Sheet(image, index) for index in np.ndindex(leading_shape(image, spatial_ndim(image)))]


def _labels_lesson(viewer: ViewerModel, pairs: list[Pair]) -> Lesson:
    """Each painted frame of a series is an example."""
    frames = [
        (sheet, Sheet(labels, sheet.index)) for image, labels in pairs for sheet in _sheets(image)
    ]
    return Lesson([a.image() for a, _ in frames], labels=[b.image() for _, b in frames])


def _landmark_lesson(viewer: ViewerModel, pairs: list[Pair]) -> Lesson:
    """Points are matched by name or, if they have none, by their order."""
    marked = []
    for image, points in pairs:
        ndim = min(spatial_ndim(image), points.ndim)
        whole = points.ndim == image.ndim
        for sheet in _sheets(image) if whole else [Sheet.on_show(viewer, image, ndim)]:
            if (template := points_template(points, sheet, {})).nodes:
                marked.append((sheet, points, template))
    if not marked:
        raise ValueError(f"{pairs[0][1].name} has no points: place some first")
    _, first, reference = marked[0]
    for _, points, template in marked:
        if set(template.names) != set(reference.names):
            raise ValueError(
                f"the {len(template.nodes)} points of {points.name} do not match "
                f"the {len(reference.nodes)} of {first.name}"
            )
    landmarks = [template.points[template.indices(reference.names)] for _, _, template in marked]
    return Lesson(
        [sheet.image() for sheet, _, _ in marked], landmarks=landmarks, names=reference.names
    )
