"""Whether chains agree, and how many independent draws they are worth.

Both measures split each chain in two, so that a chain which drifts disagrees with itself
(Gelman et al., *Bayesian Data Analysis*, third edition, sections 11.4 and 11.5).
"""

import numpy as np
from numpy import fft
from numpy.typing import ArrayLike

FEWEST_DRAWS = 4


def _halves(draws: ArrayLike) -> np.ndarray:
    values = np.asarray(draws, float)
    if values.ndim < 2 or values.shape[1] < FEWEST_DRAWS:
        raise ValueError(
            f"draws must have shape (chains, {FEWEST_DRAWS} or more, ...), not {values.shape}"
        )
    # Measured from one draw, a pinned coordinate is exactly zero and has no rounding variance.
    values = values - values[0, 0]
    half = values.shape[1] // 2
    return np.concatenate([values[:, :half], values[:, -half:]])


def _variances(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the estimate of the whole variance that pools them."""
    length = halves.shape[1]
    within = halves.var(1, ddof=1).mean(0)
    return within, within * (length - 1) / length + halves.mean(1).var(0, ddof=1)


def r_hat(draws: ArrayLike) -> np.ndarray:
    """Split R-hat of ``(chains, draws, ...)`` values, with shape ``(...)``.

    It is near 1 when the chains agree, and exactly 1 for a value that never changes.
    """
    within, pooled = _variances(_halves(draws))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(pooled == 0, 1.0, np.sqrt(pooled / within))


def effective_size(draws: ArrayLike) -> np.ndarray:
    """Effective sample size for the mean of ``(chains, draws, ...)`` values, with shape ``(...)``.

    A value that never changes counts every draw.
    """
    halves = _halves(draws)
    length, total = halves.shape[1], halves.shape[0] * halves.shape[1]
    within, pooled = _variances(halves)
    padded = 2 * length
    spectrum = fft.rfft(halves - halves.mean(1, keepdims=True), padded, axis=1)
    power = (spectrum.real**2 + spectrum.imag**2).mean(0)
    covariance = fft.irfft(power, padded, axis=0)[: length - length % 2] / length
    correlation = 1 - (within - covariance) / np.where(pooled == 0, 1, pooled)
    correlation[0] = 1
    # Geyer: sums of adjacent lags are positive and fall, so whatever does not is noise.
    pairs = np.minimum.accumulate(correlation[0::2] + correlation[1::2], axis=0)
    time = np.maximum(2 * np.maximum(pairs, 0).sum(0) - 1, 1 / np.log10(max(total, 10)))
    return np.where(pooled == 0, total, total / time)
