"""Learning where each node's invariant peaks, how strongly, and what power it deserves."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ..scalespace.features import FEATURES
from ..template.examples import Example, Examples, Subsets
from ..template.responses import IDEAL_RESPONSE, log_contrast, stencil
from ..template.suggestions import FAINTEST_CONTRAST, OFFSET_PRICE, PEAK_REACH
from .invariants import InvariantEvidence, looks_of, responses_for

USUAL_POWER = 5.0  # the best of the three that the thesis tried
POWER_DEVIATION = 0.6  # of its logarithm, before any annotation is seen
POWERS = USUAL_POWER * 2 ** np.arange(-3.5, 2.6, 0.25)
REACH = 0.3  # of the object's radius
WINDOW = 2.0  # scales around an annotation, within which the power is judged


def crowding(points: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """How many nodes see what each one sees: its summed correlations in blurred white noise."""
    variances = scales[:, None] ** 2 + scales**2
    overlap = (2 * np.outer(scales, scales) / variances) ** (points.shape[1] / 2)
    return (overlap * np.exp(-cdist(points, points, "sqeuclidean") / (2 * variances))).sum(1)


def fit_powers(windows: np.ndarray, annotated: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """For each node, the power that best explains annotations as draws from ``response ** power``.

    `windows`, ``(annotations, K, cells)``, hold log responses around each annotation, and
    `annotated` the log response at it; those not `judged` are ignored. With many annotations, they
    and the draws spread equally far down the peaks. With few, the usual power prevails.
    """
    drops = (windows - annotated[..., None]).astype(np.float32)
    highest = drops.max(-1)
    drops -= highest[..., None]
    surprises = [
        (judged * (power * highest + np.log(np.exp(power * drops).sum(-1)))).sum(0)
        + np.log(power / USUAL_POWER) ** 2 / (2 * POWER_DEVIATION**2)
        for power in POWERS.tolist()
    ]
    return POWERS[np.argmin(surprises, axis=0)]


def learn_invariants(
    examples: Examples, power: float | None = None, *, discount: bool = True, occlusion: float = 0.1
) -> Subsets[InvariantEvidence]:
    """Learn the feature likelihood. `model.wilson.invariants` describes the options."""
    if power is not None and not 0 < power < np.inf:
        raise ValueError(f"the power must be positive and finite, not {power}")
    if not 0 <= occlusion < 1:
        raise ValueError(f"occlusion must be a probability below one, not {occlusion}")
    template, features = examples.template, [node.feature for node in examples.template.nodes]
    offsets, rows = stencil(template.ndim, WINDOW), np.arange(len(features))
    lengths = (offsets**2).sum(1)
    prices = np.where(lengths <= PEAK_REACH**2, OFFSET_PRICE / 3 * lengths, np.inf)
    degrees = np.array([FEATURES[feature].degree for feature in features])
    ideals = np.array([IDEAL_RESPONSE[feature] for feature in features])
    shares = 1 / crowding(template.points, template.scales) if discount else np.ones(len(rows))
    every_window = np.array([_window(examples, item, offsets) for item in examples.items])
    every_placed = np.array([item.placed for item in examples.items])

    def fit(subset: Sequence[int]) -> InvariantEvidence:
        windows, placed = every_window[list(subset)], every_placed[list(subset)]
        weights = (placed + 1e-6)[..., None]  # a predicted position counts only if none was placed
        total, count = (weights * windows).sum(0), weights.sum(0)
        peaks = (total / count - prices).argmax(-1)
        references = ideals * np.exp(degrees * (total / count)[rows, peaks])
        powers = np.full(len(rows), power or USUAL_POWER)
        if power is None and len(windows) > 1:
            # Each annotation is judged at the offset that the others give.
            own = ((total - weights * windows) / (count - weights) - prices).argmax(-1)
            logs = degrees[:, None] * windows
            annotated = np.take_along_axis(logs, own[..., None], -1)[..., 0]
            powers = fit_powers(logs, annotated, placed & (placed.sum(0) > 1))
        reach = REACH * examples.radius
        return InvariantEvidence(
            template, offsets[peaks], references, powers * shares, reach, occlusion
        )

    return fit


def _window(examples: Examples, item: Example, offsets: np.ndarray) -> np.ndarray:
    """The log contrast of each node's feature around it, ``(K, offsets)``."""
    template, scales = examples.template, examples.template.scales[:, None]
    responses = responses_for(template, item.view, item.points, REACH * examples.radius)
    probes, looks = item.points[:, None] + scales[..., None] * offsets, looks_of(template)
    window = np.empty(probes.shape[:2])
    for feature, sign in set(looks):
        rows = [row for row, look in enumerate(looks) if look == (feature, sign)]
        values = sign * responses.at(feature, probes[rows], scales[rows])
        window[rows] = log_contrast(feature, values, FAINTEST_CONTRAST)
    return window
