"""Shape statistics for checking a study: Procrustes shapes, components, outliers, variation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..geometry.pose import fit_pose
from .record import Record

PROCRUSTES_ROUNDS = 3
OUTLIER_FENCE = 3.0
"""Interquartile ranges above the upper quartile: Tukey's fence for values that are far out."""
SHUFFLES = 2000


class Components(NamedTuple):
    """Each shape's score on the first two principal components, and their shares of variance."""

    scores: np.ndarray
    shares: np.ndarray


class Variation(NamedTuple):
    """The variance of automatic shapes over the examples', and where chance would put that ratio.

    `low` and `high` bound 90% of the ratios that come of shuffling shapes between the two.
    """

    ratio: float
    low: float
    high: float


def procrustes(records: Sequence[Record]) -> np.ndarray:
    """World positions ``(N, K, ndim)``, centred, of size one, turned and reflected to agree."""
    shapes = np.array([_normalised(record.world) for record in records])
    # The mean lies as the first unmirrored shape does.
    first = int(np.argmin([record.mirrored for record in records]))
    flips = [record.mirrored != records[first].mirrored for record in records]
    mean, aligned = shapes[first], shapes
    for _ in range(PROCRUSTES_ROUNDS):
        aligned = np.array(
            [
                shape @ fit_pose(shape, mean, mirrored=flip).rotation.T
                for shape, flip in zip(shapes, flips, strict=True)
            ]
        )
        mean = _normalised(aligned.mean(0))
    return aligned


def _normalised(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(0)
    return centred / (np.linalg.norm(centred) or 1.0)


def components(shapes: np.ndarray) -> Components:
    flat = (shapes - shapes.mean(0)).reshape(len(shapes), -1)
    left, singular, _ = np.linalg.svd(flat, full_matrices=False)
    return Components(left[:, :2] * singular[:2], singular[:2] ** 2 / ((singular**2).sum() or 1.0))


def outliers(shapes: np.ndarray) -> dict[int, float]:
    """The Procrustes distance of each shape that lies far from the median one, farthest first."""
    distances = np.linalg.norm(shapes - np.median(shapes, axis=0), axis=(1, 2))
    lower, upper = np.quantile(distances, [0.25, 0.75])
    far = np.flatnonzero(distances > upper + OUTLIER_FENCE * (upper - lower) + 1e-9)
    return {int(row): float(distances[row]) for row in far[np.argsort(-distances[far])]}


def variation(automatic: np.ndarray, examples: np.ndarray) -> Variation | None:
    """Whether automatic shapes vary as much as the examples, or None if too few to tell."""
    if min(len(automatic), len(examples)) < 3:
        return None
    # Each shape's part in its own group's Procrustes variance, which is their mean.
    ours, theirs = (
        ((group - group.mean(0)) ** 2).sum((1, 2)) * len(group) / (len(group) - 1)
        for group in (automatic, examples)
    )
    if not theirs.all():
        return None
    rng, pooled = np.random.default_rng(0), np.concatenate([ours, theirs])
    sums = np.array([rng.choice(pooled, len(theirs), False).sum() for _ in range(SHUFFLES)])
    chance = (pooled.sum() - sums) / len(ours) / np.maximum(sums / len(theirs), 1e-30)
    return Variation(ours.mean() / theirs.mean(), *np.quantile(chance, [0.05, 0.95]))
