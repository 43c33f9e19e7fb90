"""Choosing a few of many, so that they stand for the rest."""

import numpy as np


def evenly_chosen(length: int, count: int) -> np.ndarray:
    """`count` indices at even steps through `length` items. They repeat if there are too few."""
    return np.linspace(0, length - 1, count).astype(int)


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """The indices of up to `count` points, each as far as possible from those before it."""
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmax())]
    distance = np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return np.array(chosen)
