"""Learning a model from annotated images."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from ..compute import Progress, in_threads, serial_blas, stepper
from ..evidence.filter_learning import learn_filters
from ..geometry.selection import evenly_chosen
from ..inference.search import PoseSearch, place_in
from ..priors.shape import learn_shape
from ..template.alignment import align, extent
from ..template.examples import Examples
from ..template.symmetry import with_mirror_images
from ..template.template import Template
from .calibration import calibrate
from .given import Given, NodeLists, gather
from .locator import Locator, Run
from .method import Recipe
from .model import ExampleRecord, Model
from .presets import evidence_recipes, method_named, recipe_for

# By whether the parts are the default, which are quick.
MOST_HELD_OUT, TRIAL_DRAWS = {True: 25, False: 10}, {True: 400, False: 96}
# The octaves repeat one another, so their sum is surer than it should be.
FILTER_TEMPER = 0.35


def fit(
    images: Sequence[Any],
    landmarks: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    template: Template | None = None,
    *,
    names: Sequence[str] | None = None,
    curves: NodeLists | None = None,
    pairs: NodeLists | None = None,
    method: str = "learned",
    prior: str | Recipe | None = None,
    evidence: str | Recipe | Sequence[str | Recipe] | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn to find an object from one or more examples.

    Parameters
    ----------
    images
        `Image` objects or arrays. They may differ in size, type, spacing and handedness.
    landmarks
        One ``(K, ndim)`` array of array indices for each image. NaN marks a missing landmark.
    labels
        One label image for each image.
    template
        A template drawn on the first image. With `landmarks`, these give its nodes' positions.
    names
        A name for each landmark.
    curves
        Lists of landmarks, by index or name. All but the ends of each slide along it.
    pairs
        Left-right pairs on a symmetric object; the other landmarks lie on its midline. Each
        example then also teaches its mirror image.
    method
        "learned", "wilson" or "pizer".
    prior, evidence
        Parts to use instead of the method's own. Kinds of evidence add up: ``"a+b"``.
    progress
        Called with the steps done and their total. It may raise to cancel.
    """
    preset = method_named(method)
    prior, evidence = prior or preset.prior, evidence or preset.evidence
    recipes = [recipe_for("prior", prior), *evidence_recipes(evidence)]
    with serial_blas():
        given = gather(images, landmarks, labels, template, preset, names, curves, pairs)
    trials = min(len(images), MOST_HELD_OUT[_are_default(recipes)]) if len(images) > 1 else 0
    step = stepper(progress, trials + 3)

    with serial_blas():
        examples = _prepared(given, recipes)
        step()
        locator_from = _learner(examples, recipes, len(images))
        step()
        held_out: list[Run | None] = [None] * len(examples.items)
        tried = evenly_chosen(len(images), trials).tolist()

        def hold_out(index: int) -> None:
            others = [n for n in range(len(held_out)) if n % len(images) != index]
            held_out[index] = _trial(locator_from(others), examples, index)

        for first in range(0, trials, 4):
            for _ in in_threads(hold_out, tried[first : first + 4]):
                step()
        model = Model(
            method,
            prior if isinstance(prior, str) else None,
            evidence if isinstance(evidence, str) else None,
            given.drawn,
            examples.template,
            _reference(examples),
            _records(given, examples),
            locator_from(range(len(examples.items))),
            calibrate(examples, held_out, TRIAL_DRAWS[_are_default(recipes)]),
            _labeller(examples, held_out, refine=method == "learned" and given.labels is not None),
        )
    step()
    return model


def _are_default(recipes: Sequence[Recipe]) -> bool:
    return all(recipe.learn in (learn_shape, learn_filters) for recipe in recipes)


def _prepared(given: Given, recipes: Sequence[Recipe]) -> Examples:
    if any(recipe.needs_outlines for recipe in recipes) and not given.template.outlines:
        raise ValueError(
            "this prior or evidence works on regions, so it needs outlines: "
            "give labels=, or a template with an outline"
        )
    if not recipes[0].allows_regions and any(recipe.needs_outlines for recipe in recipes[1:]):
        raise ValueError(
            "this prior moves one node at a time, which is too slow for evidence on regions: "
            'choose node evidence, or prior="shape"'
        )
    examples = align(given.images, given.points, given.template, given.labels, given.drawn)
    if given.template.pairs and given.labels is None:
        examples = with_mirror_images(examples)
    for prepare in dict.fromkeys(recipe.prepare for recipe in recipes):
        examples = prepare(examples) if prepare else examples
    return examples


def _learner(
    examples: Examples, recipes: Sequence[Recipe], images: int
) -> Callable[[Sequence[int]], Locator]:
    """Do each part's costly work once. The search shares the default parts where they are used."""
    learners = dict.fromkeys([learn_shape, learn_filters, *(recipe.learn for recipe in recipes)])
    subsets = {learn: learn(examples) for learn in learners}
    linears = np.array([example.view.pose.linear for example in examples.items])
    extents = np.array([extent(example.view.image) for example in examples.items])

    places = np.array([place_in(item.view.image, item.view.pose) for item in examples.items])
    temper = FILTER_TEMPER if _are_default(recipes) else 1.0

    def locator_from(chosen: Sequence[int]) -> Locator:
        rows = list(chosen)
        parts: dict[Any, Any] = {learn: subset(rows) for learn, subset in subsets.items()}
        seen = [row for row in rows if row < images]  # the rest are mirror images
        poses = linears[seen], extents[seen], len(examples.items) > images, places[seen]
        search = PoseSearch(parts[learn_shape], parts[learn_filters], *poses)
        prior, *evidence = (parts[recipe.learn] for recipe in recipes)
        return Locator(search, prior, tuple(evidence), examples.template.scales, temper)

    return locator_from


def _trial(locator: Locator, examples: Examples, index: int) -> Run:
    """Locate an example that `locator` has not seen, searching only near its true pose."""
    view = examples.items[index].view
    placement = locator.search.near(view.pyramid, [view.pose])
    target = locator.target(view.pyramid, placement)
    return locator.settle(placement, target, np.random.default_rng(index))


def _labeller(examples: Examples, held_out: Sequence[Run | None], refine: bool) -> Any:
    if not examples.template.outlines:
        return None
    from .labeller import learn_labeller

    found = [
        example.view.pose.inverse()(run.target.view.pose(run.nodes[:, :-1])) if run else None
        for example, run in zip(examples.items, held_out, strict=True)
    ]
    return learn_labeller(examples, found, refine)


def _reference(examples: Examples) -> Template:
    first, template = examples.items[0], examples.template
    return template.moved(
        first.view.to_indices(first.points), template.scales * first.view.pose.zoom
    )


def _records(given: Given, examples: Examples) -> tuple[ExampleRecord, ...]:
    return tuple(
        ExampleRecord(
            PurePath(image.name).name,
            points,
            image.shape,
            image.affine,
            image.unit,
            example.view.pose.mirrored,
            image.checksum(),
        )
        for image, points, example in zip(given.images, given.points, examples.items, strict=False)
    )
