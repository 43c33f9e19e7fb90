"""Training data: the examples, with their nodes misplaced as locating would misplace them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from ...compute import in_threads
from ...geometry.mesh import vertex_normals
from ...template.examples import Example, Examples
from ...template.outlines import outline_cells
from .atlas import BAND, Atlas
from .features import Exposure, Features
from .grid import classes_at
from .network import Table

_KEPT_PIXELS = 2000  # per lesson
_TABLE_ROWS = 30_000
_EASY_SHARE = 0.2  # how often a pixel far from any true boundary is drawn, relative to the rest
_UNTESTED_ERROR = 0.25  # in bands: the nodes' error when too few examples can be held out
_FEWEST_ERRORS = 3
_INVENTED = 0.8  # the size of random errors, relative to real ones


@dataclass(frozen=True, eq=False)
class Lesson:
    """Pixels of one example under one misplaced atlas, with their true classes and weights."""

    exposure: Exposure
    world: np.ndarray
    priors: np.ndarray
    truth: np.ndarray
    weights: np.ndarray


def make_lessons(
    atlas: Atlas,
    examples: Examples,
    held_out: Sequence[np.ndarray | None],
    count: int,
    rng: np.random.Generator,
) -> list[Lesson]:
    errors = _node_errors(examples, held_out, count, rng)
    generators = rng.spawn(count)

    def lesson(index: int) -> Lesson:
        example = examples.items[index % len(examples.items)]
        return _lesson(atlas, example, example.points + errors[index], generators[index])

    return in_threads(lesson, range(count))


def tables(
    lessons: Sequence[Lesson], features: Features, rng: np.random.Generator
) -> Iterator[Table]:
    """Endless tables of pixels drawn from the lessons, distorted anew each time."""

    def part(job: tuple[Lesson, np.random.Generator]) -> Table:
        lesson, own = job
        rows = own.integers(len(lesson.truth), size=_TABLE_ROWS // len(lessons))
        described = features(lesson.exposure, lesson.world[rows], lesson.priors[rows], own)
        return described, lesson.truth[rows], lesson.weights[rows]

    while True:
        parts = in_threads(part, zip(lessons, rng.spawn(len(lessons)), strict=True))
        described, truth, weights = map(np.concatenate, zip(*parts, strict=True))
        yield described, truth, weights


def _node_errors(
    examples: Examples, held_out: Sequence[np.ndarray | None], count: int, rng: np.random.Generator
) -> np.ndarray:
    """``(count, K, ndim)`` errors: smooth random ones, half of them added to real ones."""
    template = examples.template
    nodes, band = template.points, BAND[template.ndim]
    normals, owners = np.zeros(nodes.shape), np.zeros(len(nodes), int)
    for number, outline in enumerate(template.outlines):
        normals += vertex_normals(nodes, outline_cells(template, outline))
        owners[template.indices(outline.nodes)] = number

    def across(error: np.ndarray) -> float:
        return float(np.sqrt(np.mean((error * normals).sum(1) ** 2)))

    found = zip(held_out, examples.items, strict=True)
    real = {i: h - e.points for i, (h, e) in enumerate(found) if h is not None}
    # A fit that missed the object altogether teaches nothing about its boundary.
    real = {index: error for index, error in real.items() if across(error) < 0.7 * band}
    if len(real) < _FEWEST_ERRORS:
        real, size = {}, _UNTESTED_ERROR * band
    else:
        size = _INVENTED * float(np.median([across(error) for error in real.values()]))

    gaps = cdist(nodes, nodes, "sqeuclidean") / (2 * nodes.var(0).sum())
    wide, middling, narrow = (np.exp(-gaps / width**2) for width in (0.5, 0.2, 0.08))
    together = owners[:, None] == owners
    covariance = 0.4 * wide + 0.3 * middling + together * (0.15 * middling + 0.1 * narrow)
    root = np.linalg.cholesky(covariance + 0.05 * np.eye(len(nodes)))
    swelling = rng.normal(0, 0.5, (count, len(template.outlines)))[:, owners, None] * normals
    errors = root @ rng.normal(size=(count, *nodes.shape)) + swelling
    errors *= size * rng.lognormal(-0.15, 0.35, (count, 1, 1))
    for index in np.flatnonzero(rng.random(count) < 0.5).tolist() if real else ():
        own = real.get(index % len(examples.items))
        borrowed = real[rng.choice(list(real))] * rng.choice([-1, 1])
        errors[index] = 0.4 * errors[index] + (
            borrowed if own is None or rng.random() < 0.5 else own
        )
    return errors


def _lesson(atlas: Atlas, example: Example, nodes: np.ndarray, rng: np.random.Generator) -> Lesson:
    assert example.labels is not None
    overlay = atlas.lay(example.view, nodes)
    grid = overlay.grid
    indices = np.moveaxis(grid.to_indices(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    truth = classes_at(example.labels, indices, atlas.values).astype(np.uint8)
    near_edge = ndimage.morphological_gradient(truth, 9 - 2 * atlas.ndim) > 0
    chances = np.where((near_edge | (truth != overlay.classes)).take(overlay.open), 1, _EASY_SHARE)
    rows = rng.choice(len(chances), _KEPT_PIXELS, p=chances / chances.sum())
    weights = (1 / chances[rows]).astype(np.float32)
    return Lesson(
        Exposure.around(overlay.view, overlay.world),
        overlay.world[rows],
        overlay.priors[rows],
        truth.take(overlay.open[rows]),
        weights / weights.mean(),
    )
