"""The catalogue of features: what each is made from, and how it answers to contrast."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import formulas
from .separable import Formula


class Feature(NamedTuple):
    """A differential invariant.

    Attributes
    ----------
    summary
        What it responds to.
    degree
        The power by which contrast scales it. Those of odd degree have a polarity.
    signed
        Whether zero is the middle of its range.
    orders
        The orders of the derivatives that `formula` reads.
    formula
        None for the features that are linear in the image.
    ndims
        The images for which it is defined.
    """

    summary: str
    degree: int
    signed: bool
    orders: tuple[int, ...]
    formula: Callable[[Any], Any] | None = None
    ndims: tuple[int, ...] = (2, 3)


FEATURES = {
    "intensity": Feature("The blurred image", 1, False, (0,)),
    "medialness": Feature("Positive in the middle of bright objects", 1, True, (2,)),
    "boundariness": Feature("Peaks on edges", 2, False, (1,), formulas.boundariness),
    "cornerness": Feature(
        "Negative at bright corners, positive at dark ones", 3, True, (1, 2), formulas.cornerness
    ),
    "eigen_medialness": Feature(
        "Positive on bright bars", 1, True, (2,), formulas.eigen_medialness
    ),
    "edge_test": Feature("Crosses zero on edges", 3, True, (1, 2), formulas.edge_test),
    "edge_condition": Feature(
        "Negative where a zero of the edge test is an edge",
        4,
        True,
        (1, 3),
        formulas.edge_condition,
    ),
    "isophote_curvature": Feature(
        "Curvature of the contours of intensity", 0, True, (0, 1, 2), formulas.isophote_curvature
    ),
    "flowline_curvature": Feature(
        "Curvature of the paths of steepest ascent",
        0,
        False,
        (0, 1, 2),
        formulas.flowline_curvature,
    ),
    "signed_flowline_curvature": Feature(
        "Flow-line curvature that changes sign in a mirror",
        0,
        True,
        (0, 1, 2),
        formulas.signed_flowline_curvature,
        ndims=(2,),
    ),
    "flatness": Feature("Deviation from flatness", 2, False, (2,), formulas.flatness),
    "least_deviation": Feature(
        "The least eigenvalue of the Hessian", 1, True, (2,), formulas.least_deviation
    ),
    "greatest_deviation": Feature(
        "The greatest eigenvalue of the Hessian", 1, True, (2,), formulas.greatest_deviation
    ),
    "gaussian_cornerness": Feature(
        "Positive at tips and pits, negative at saddles",
        4,
        True,
        (1, 2),
        formulas.gaussian_cornerness,
        ndims=(3,),
    ),
    "sheetness": Feature("Positive on bright sheets", 1, True, (2,), formulas.sheetness, (3,)),
    "tubeness": Feature("Positive on bright tubes", 1, True, (2,), formulas.tubeness, (3,)),
}


class Plan(NamedTuple):
    """How to compute a feature: the `terms` and `formula` of a `Filtering`, and more.

    `order` is the highest along any axis. If `negated`, the result changes sign.
    """

    terms: np.ndarray
    order: int
    formula: Formula | None = None
    negated: bool = False


def feature_names(ndim: int) -> list[str]:
    """The features of an image with `ndim` spatial axes."""
    return [name for name, feature in FEATURES.items() if ndim in feature.ndims]


@cache
def feature_plan(name: str, ndim: int) -> Plan:
    if name not in feature_names(ndim):
        known = ", ".join(feature_names(ndim))
        raise ValueError(f"{name!r} is not a feature of {ndim}D images; choose from {known}")
    feature = FEATURES[name]
    derivatives = formulas.PLANAR_DERIVATIVES if ndim == 2 else formulas.DERIVATIVES
    terms = np.array([[*map(axes.count, "zyx"), row] for row, axes in enumerate(derivatives)])
    terms = terms[np.isin(terms[:, :3].sum(1), feature.orders)]
    order = max(feature.orders)
    if feature.formula is None:  # the value, or minus the sum of the unmixed second derivatives
        return Plan(terms[terms[:, :3].max(1) == order] * [1, 1, 1, 0], order, negated=order == 2)
    # Terms that differ only along x come together, and share their other passes.
    terms = terms[np.lexsort((terms[:, 1], terms[:, 0]))]
    return Plan(terms, order, formulas.compiled(feature.formula, ndim == 2))


def derivative_plan(orders: Sequence[int], ndim: int) -> Plan:
    if len(orders) != ndim or not set(orders) <= {0, 1, 2, 3}:
        raise ValueError(f"a derivative needs {ndim} orders from 0 to 3, not {orders}")
    return Plan(np.array([[0] * (3 - ndim) + [*orders, 0]], np.intp), int(max(orders)))
