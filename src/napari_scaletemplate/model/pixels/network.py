"""A small fully connected classifier, and its training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from ...compute import kernel
from ...storage import stored

# Features ``(N, inputs)``, each row's class, and each row's weight.
Table = tuple[np.ndarray, np.ndarray, np.ndarray]

_HIDDEN = (128, 64)
_BATCH = 256
_PASSES = 2  # over each table, which costs about as much to make as to learn from
_RATE, _WARM_UP = 4e-3, 50
_DECAY = 800  # shared out over the steps, so that brief training on few examples is held tighter
_WHITENING_FLOOR = 1.0


@stored("network")
@dataclass(frozen=True, eq=False)
class Network:
    """Rectified layers, each ``(inputs + 1, outputs)`` with its biases in the last row."""

    layers: tuple[np.ndarray, ...]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities, ``(classes, N)``, for ``(N, inputs)`` features."""
        return _forward(self.layers, features)[1]


def train(tables: Iterator[Table], classes: int, steps: int, rng: np.random.Generator) -> Network:
    """Minimise cross-entropy by Adam, over an endless supply of fresh tables."""
    first = next(tables)
    # Neighbouring pixels are so alike that, unless decorrelated, they make descent crawl.
    centre = first[0].mean(0)
    variances, axes = np.linalg.eigh(np.cov(first[0].T))
    gains = 1 / np.sqrt(variances + _WHITENING_FLOOR)
    whitening = (axes * gains @ axes.T / np.sqrt(np.mean(variances * gains**2))).astype(np.float32)

    shapes = [(a + 1, b) for a, b in pairwise([len(centre), *_HIDDEN, classes])]
    state = np.zeros((4, sum(a * b for a, b in shapes)), np.float32)
    layers, gradients = _unpacked(state[0], shapes), _unpacked(state[1], shapes)
    for layer in layers:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)

    def batches() -> Iterator[Table]:
        for features, truth, weights in chain([first], tables):
            white = (features - centre) @ whitening
            for _ in range(_PASSES):
                for rows in np.array_split(rng.permutation(len(white)), len(white) // _BATCH):
                    yield white[rows], truth[rows], weights[rows]

    for step, batch in zip(range(1, steps + 1), batches(), strict=False):
        _backward(layers, gradients, *batch)
        _adam(state, _RATE * min(step / _WARM_UP, 1 - step / steps), _DECAY / steps, 1 - 0.99**step)
    layers[0][:-1] = whitening @ layers[0][:-1]
    layers[0][-1] -= centre @ layers[0][:-1]
    return Network(tuple(layer.copy() for layer in layers))


def _unpacked(flat: np.ndarray, shapes: Sequence[tuple[int, int]]) -> list[np.ndarray]:
    parts = np.split(flat, np.cumsum([a * b for a, b in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _forward(
    layers: Sequence[np.ndarray], features: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each layer's input, and the class probabilities."""
    inputs = [features]
    for layer in layers[:-1]:
        sums = inputs[-1] @ layer[:-1]
        sums += layer[-1]
        inputs.append(np.maximum(sums, 0, out=sums))
    scores = (inputs[-1] @ layers[-1][:-1] + layers[-1][-1]).T.copy()
    # The floor keeps clear of subnormal numbers, on which processors crawl.
    odds = np.exp(np.maximum(scores - scores.max(0), -25))
    return inputs, odds / odds.sum(0)


def _backward(
    layers: Sequence[np.ndarray],
    gradients: Sequence[np.ndarray],
    features: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
) -> None:
    inputs, errors = _forward(layers, features)
    errors[truth, np.arange(len(truth))] -= 1
    errors = (errors * (weights / len(truth))).T
    for depth in reversed(range(len(layers))):
        np.matmul(inputs[depth].T, errors, out=gradients[depth][:-1])
        gradients[depth][-1] = errors.sum(0)
        if depth:
            errors = errors @ layers[depth][:-1].T
            errors *= inputs[depth] > 0


@kernel
def _adam(state: np.ndarray, rate: float, decay: float, warmth: float) -> None:
    """One step on the rows of `state`: weights, gradients, and their running mean and square."""
    weights, gradients, mean, square = state[0], state[1], state[2], state[3]
    step, kept = np.float32(rate * np.sqrt(warmth)), np.float32(1 - rate * decay)
    for i in range(len(weights)):
        gradient = gradients[i] + np.float32(1e-12)
        mean[i] += np.float32(0.1) * (gradient - mean[i])
        square[i] += np.float32(0.01) * (gradient * gradient - square[i])
        weights[i] = kept * weights[i] - step * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))
