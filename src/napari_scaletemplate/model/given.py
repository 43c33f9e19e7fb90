"""Checking what `fit` was given, and putting it in one form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..geometry.image import Image, as_image
from ..template.template import Curve, Template
from .method import Method

MOST_LANDMARKS = 2000
# Tools disagree by a pixel about where an image ends.
OUTSIDE_PIXELS = 1.0

NodeLists = Sequence[Sequence[int | str]]


@dataclass(frozen=True, eq=False)
class Given:
    """A template on the first image, and its nodes' array indices in each; NaN if missing."""

    images: list[Image]
    points: list[np.ndarray]
    labels: list[np.ndarray] | None
    template: Template
    drawn: bool


def gather(
    images: Sequence[Any],
    landmarks: Sequence[Any] | None,
    labels: Sequence[Any] | None,
    template: Template | None,
    method: Method,
    names: Sequence[str] | None = None,
    curves: NodeLists | None = None,
    pairs: NodeLists | None = None,
) -> Given:
    if isinstance(images, Image) or len(images) == 0 or getattr(images, "ndim", 3) < 3:
        raise ValueError("give a list of one or more example images, such as [image]")
    if landmarks is None and labels is None and template is None:
        raise ValueError("give landmarks=, labels= or template= to learn from")
    drawn = template is not None
    if template is not None:
        template.check()
        landmarks = [template.points] if landmarks is None else landmarks
    for kind, given in (("sets of landmarks", landmarks), ("label images", labels)):
        if given is not None and len(given) != len(images):
            raise ValueError(f"there are {len(images)} images but {len(given)} {kind}")

    points = None if landmarks is None else [_as_points(p, n) for n, p in enumerate(landmarks)]
    labels = None if labels is None else list(labels)  # They may be stacked in one array.
    ndim = points[0].shape[1] if points else _label_ndim(images[0], (labels or [])[0])
    images = [as_image(image, ndim, f"example {n + 1}") for n, image in enumerate(images)]
    if labels is not None:
        from .labeller import check_labels

        labels = [check_labels(image, marks) for image, marks in zip(images, labels, strict=True)]
    if points is None:
        template, points = method.from_labels(images, labels or [])
    else:
        template = template or Template.from_points(np.nan_to_num(points[0]), names)
        _check_points(images, points, template.names)
    template = _with_lists(template, curves, pairs)
    return Given(list(images), points, labels, template, drawn)


def _label_ndim(image: Any, labels: Any) -> int:
    return image.ndim if isinstance(image, Image) else min(np.ndim(labels), np.ndim(image))


def _as_points(landmarks: Any, number: int) -> np.ndarray:
    points = np.array(landmarks, float)
    if points.ndim != 2 or points.shape[1] not in (2, 3) or not len(points):
        raise ValueError(
            f"the landmarks of example {number + 1} have shape {points.shape}, not (K, 2) or (K, 3)"
        )
    if len(points) > MOST_LANDMARKS:
        raise ValueError(
            f"example {number + 1} has {len(points)} landmarks; the limit is {MOST_LANDMARKS}"
        )
    points[np.isnan(points).any(1)] = np.nan
    return points


def _check_points(
    images: Sequence[Image], points: Sequence[np.ndarray], names: Sequence[str]
) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two landmarks are named {name!r}")
    for image, marks in zip(images, points, strict=True):
        if marks.shape != (len(names), image.ndim):
            raise ValueError(
                f"{image.name} has {len(marks)} landmarks in {marks.shape[1]}D, "
                f"but {images[0].name} has {len(names)} in {image.ndim}D"
            )
        missing = np.isnan(marks[:, 0])
        if missing.all():
            raise ValueError(f"every landmark of {image.name} is missing")
        for row in np.flatnonzero(~missing & ~image.contains(marks, OUTSIDE_PIXELS)).tolist():
            raise ValueError(
                f"landmark {names[row]} at {marks[row].round(1).tolist()} lies outside "
                f"{image.name}, whose shape is {image.shape}"
            )
    for row in np.flatnonzero(np.isnan(points).all((0, 2))).tolist():
        raise ValueError(f"landmark {names[row]} is missing from every example")


def _with_lists(template: Template, curves: NodeLists | None, pairs: NodeLists | None) -> Template:
    def named(nodes: Sequence[int | str]) -> tuple[str, ...]:
        return tuple(template.names[template.row(node)] for node in nodes)

    if curves is not None and len(curves):
        template = replace(template, curves=tuple(Curve(named(nodes)) for nodes in curves))
    if pairs is not None and len(pairs):
        template = replace(template, pairs=tuple((a, b) for a, b in map(named, pairs)))
    paired = [name for pair in template.pairs for name in pair]
    for name in paired:
        if paired.count(name) > 1:
            raise ValueError(f"landmark {name} is in more than one left-right pair")
    return template
