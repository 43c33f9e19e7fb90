"""Leave-one-out evaluation: how well each example is found by a model of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..compute import Progress
from ..geometry.image import unit_name
from ..template.outlines import label_values
from .calibration import COVERAGE, standard_distance
from .fitting import fit
from .model import ExampleRecord, Model
from .posterior import Posterior
from .segmentation import compare_labels

# With more examples than this, they are left out in this many groups.
MOST_FOLDS = 25
# An error is suspicious at this many times the usual one.
SUSPICIOUS = 4.0


@dataclass(frozen=True)
class Suspect:
    """An example that looks mislabelled."""

    image: str
    landmarks: tuple[str, ...]
    reason: str

    def __str__(self) -> str:
        return f"{self.image}: {self.reason}"


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One row for each example, and one column for each landmark or label; NaN where it is absent.

    `errors` are distances in `unit`: from the given landmark, or between the two surfaces on
    average. `covered` is 1 where the truth lay inside the 90% ellipse, or the size inside the 90%
    interval. `dice` is None for landmarks.
    """

    images: tuple[str, ...]
    names: tuple[str, ...]
    errors: np.ndarray
    covered: np.ndarray
    dice: np.ndarray | None
    unit: str
    suspects: tuple[Suspect, ...]

    def __str__(self) -> str:
        kind = "landmark" if self.dice is None else "label"
        columns = {f"error ({self.unit})": self.errors}
        if self.dice is not None:
            columns = {"Dice": self.dice, f"surface distance ({self.unit})": self.errors}
        columns["90% coverage"] = self.covered
        width = max(len(name) for name in (kind, *self.names))
        lines = [kind.ljust(width) + "".join(title.rjust(len(title) + 3) for title in columns)]
        parts = [slice(n, n + 1) for n in range(len(self.names))] + [slice(None)]
        for name, part in zip((*self.names, "all"), parts, strict=True):
            cells = (f"{_mean(v[:, part]):{len(title) + 3}.3f}" for title, v in columns.items())
            lines.append(name.ljust(width) + "".join(cells))
        if self.suspects:
            lines += ["", "These examples look mislabelled:", *(f"  {s}" for s in self.suspects)]
        return "\n".join(lines)


def evaluate(
    images: Sequence[Any],
    landmarks: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Fit without each example in turn, and locate it. The arguments are those of `fit`."""
    if len(images) < 2:
        raise ValueError("evaluation leaves one example out, so it needs at least two")
    whole = fit(images, landmarks, labels, **options)
    folds = min(len(images), MOST_FOLDS)
    rows: dict[int, np.ndarray] = {}
    estimates = np.empty((len(images), len(whole.names), whole.ndim))
    values = label_values(whole.template)
    for fold in range(folds):
        kept = [n for n in range(len(images)) if n % folds != fold]
        model = fit(
            [images[n] for n in kept],
            None if landmarks is None else _landmarks_of(whole, kept),
            None if labels is None else [labels[n] for n in kept],
            **options,
        )
        for n in range(fold, len(images), folds):
            posterior = model.locate(images[n])
            if labels is None:
                estimates[n] = posterior.points
                rows[n] = _score_landmarks(posterior, whole.examples[n].points)
            else:
                rows[n] = _score_labels(posterior, np.asarray(labels[n]), values)
        if progress:
            progress(fold + 1, folds)

    errors, covered, *dice = np.stack([rows[n] for n in range(len(images))], axis=1)
    records = whole.examples
    return Evaluation(
        tuple(record.name for record in records),
        whole.names if labels is None else tuple(map(str, values)),
        errors,
        covered,
        dice[0] if dice else None,
        unit_name(records[0].unit, records[0].affine),
        _suspects(whole, estimates) if labels is None else (),
    )


def _landmarks_of(whole: Model, kept: Sequence[int]) -> list[np.ndarray]:
    """The kept examples' landmarks, unless that would leave one missing from them all."""
    points = [whole.examples[n].points for n in kept]
    for row in np.flatnonzero(np.isnan(points).all((0, 2))):
        raise ValueError(
            f"landmark {whole.names[row]} is placed in too few examples to leave one out"
        )
    return points


def _score_landmarks(posterior: Posterior, truth: np.ndarray) -> np.ndarray:
    image, centre = posterior.image, posterior.samples.mean(0)
    errors = np.linalg.norm(image.to_world(posterior.points) - image.to_world(truth), axis=1)
    offsets = posterior.samples - centre
    limit = np.quantile(standard_distance(offsets, offsets), COVERAGE, axis=0)
    inside = standard_distance(offsets, truth - centre) < limit
    return np.array([errors, np.where(np.isnan(errors), np.nan, inside)])


def _score_labels(posterior: Posterior, truth: np.ndarray, values: Sequence[int]) -> np.ndarray:
    scores = compare_labels(posterior.labels(), truth, posterior.image.spacing)
    table = np.full((3, len(values)), np.nan)
    for column, value in enumerate(values):
        if value in scores:
            tails = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
            low, high = np.quantile(posterior.sizes.get(value, 0), tails)
            dice, distance = scores[value]
            table[:, column] = distance, low <= np.count_nonzero(truth == value) <= high, dice
    return table


def _suspects(model: Model, estimates: np.ndarray) -> tuple[Suspect, ...]:
    records = model.examples
    errors = np.linalg.norm(estimates - [record.points for record in records], axis=2)
    # Landmarks differ in how well they can be placed, but half of the examples may be wrong in one.
    usual = np.maximum(np.nanquantile(errors, 0.4, axis=0), max(np.nanmedian(errors), 0.5))
    found = (_suspect(r, e, usual, model.names) for r, e in zip(records, estimates, strict=True))
    return tuple(suspect for suspect in found if suspect)


def _suspect(
    record: ExampleRecord, estimate: np.ndarray, usual: np.ndarray, names: Sequence[str]
) -> Suspect | None:
    """Landmarks are misnumbered if they lie far from their own estimates and on one another's."""
    placed = np.flatnonzero(np.isfinite(record.points[:, 0]))
    gaps = np.linalg.norm(record.points[placed, None] - estimate, axis=2) / usual
    own = gaps[range(len(placed)), placed]
    _, better = linear_sum_assignment(np.minimum(gaps, 2 * SUSPICIOUS))
    fitting = gaps[range(len(placed)), better]
    moved = (own > SUSPICIOUS) & (fitting < SUSPICIOUS) & (fitting < own / 3)
    wrong = [names[row] for row in placed[moved]]
    meant = [names[row] for row in better[moved]]
    if len(wrong) == 2 and wrong == meant[::-1]:
        return Suspect(
            record.name, tuple(wrong), f"landmarks {wrong[0]} and {wrong[1]} look swapped"
        )
    # Numbers are exchanged, or shifted along; chance meetings in a failed fit are neither.
    if len(wrong) >= 2 and len(set(wrong) - set(meant)) <= 1:
        reason = f"landmarks {', '.join(wrong)} look misnumbered: they lie on {', '.join(meant)}"
        return Suspect(record.name, tuple(wrong), reason)
    far = [names[row] for row in placed[own > 2.5 * SUSPICIOUS]]
    if far:
        reason = f"far from where the other examples expect: landmark {', '.join(far)}"
        return Suspect(record.name, tuple(far), reason)
    return None


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan
