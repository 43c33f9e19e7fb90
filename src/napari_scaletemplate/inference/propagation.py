"""Expectation propagation: a quick Gaussian fit to a shape prior times tabulated evidence.

Each node's evidence is replaced by the Gaussian "site" that gives the same mean and covariance
when multiplied by what all the other nodes believe about it, its "cavity".
"""

from dataclasses import dataclass

import numpy as np

from ..compute import kernel
from ..evidence.base import NodeTable
from ..geometry.lattice import as_3d
from ..priors.shape import ShapePrior

ANNEALING = (0.15, 0.25, 0.4, 0.6, 0.8, 1.0, 1.0, 1.0)
DAMPING = 0.7
PIN_PRECISION = 1e4
# In lattice steps. Moments of a narrower cavity would be those of the lattice, and diverge.
LEAST_CAVITY = 0.6


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Per node, in frame units: the posterior, the cavity and the site in natural parameters."""

    mean: np.ndarray
    covariance: np.ndarray
    cavity_mean: np.ndarray
    cavity_precision: np.ndarray
    site_precision: np.ndarray
    site_pull: np.ndarray


def propagate(
    prior: ShapePrior,
    table: NodeTable,
    pins: np.ndarray,
    *,
    stiffness: float = 1.0,
    guess: tuple[np.ndarray, np.ndarray] | None = None,
) -> Beliefs:
    """Fit while raising the power, or briefly from a `guess` at the sites' precision and pull.

    `table` holds scores, with one window of one scale for each node. Nodes of zero weight follow
    the prior.
    """
    count, ndim = prior.mean.shape
    modes, noise = prior.modes / np.sqrt(stiffness), prior.noise / stiffness
    flat, eye = modes.reshape(count * ndim, -1), np.eye(ndim)
    finest = np.linalg.eigvalsh(noise)[:, :1, None]
    noise = noise + np.maximum((LEAST_CAVITY * table.step) ** 2 - finest, 0) * eye
    pinned = np.isfinite(pins[:, 0])
    free = (table.weight > 0) & ~pinned
    # Sites act on offsets from the prior's mean.
    site = PIN_PRECISION * eye * pinned[:, None, None]
    pull = PIN_PRECISION * np.nan_to_num(pins - prior.mean)[..., None]
    origin = table.origin[:, -ndim:] - prior.mean
    if guess:
        site[free], pull[free, :, 0] = guess[0][free], guess[1][free]

    for turn, power in enumerate((1.0, 1.0) if guess else ANNEALING):
        soften = np.linalg.inv(eye + site @ noise)
        soft, soft_pull = soften @ site, soften @ pull
        inner = np.eye(flat.shape[1]) + flat.T @ (soft @ modes).reshape(flat.shape)
        gain = flat @ np.linalg.inv(inner)
        smooth = gain.reshape(modes.shape) @ modes.transpose(0, 2, 1)
        smooth_mean = (gain @ (flat.T @ soft_pull.ravel())).reshape(pull.shape)
        unsee = np.linalg.inv(eye - smooth @ soft)
        centre = unsee @ (smooth_mean - smooth @ soft_pull)
        cavity = unsee @ smooth + noise
        precision = np.linalg.inv(cavity)

        mean, covariance = centre.copy(), cavity.copy()
        weight = power * table.weight * free
        _tilt(table.values, as_3d(origin), table.step, weight, precision, mean, covariance)
        # Evidence may widen a belief, but a site of negative precision would be unstable.
        strengths, axes = np.linalg.eigh(np.linalg.inv(covariance) - precision)
        new_site = (axes * np.maximum(strengths, 0)[:, None]) @ axes.transpose(0, 2, 1)
        new_pull = (precision + new_site) @ mean - precision @ centre
        rate = (DAMPING if turn or guess else 0.5) * free[:, None, None]
        site, pull = site + rate * (new_site - site), pull + rate * (new_pull - pull)

    points = np.where(pinned[:, None], pins, prior.mean + mean[..., 0])
    covariance[pinned] = 0
    return Beliefs(points, covariance, prior.mean + centre[..., 0], precision, site, pull[..., 0])


@kernel
def _tilt(
    values: np.ndarray,
    origin: np.ndarray,
    step: float,
    weight: np.ndarray,
    precision: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
) -> None:
    """Replace each cavity's moments by those of its product with the node's evidence."""
    skip = 3 - precision.shape[1]
    form, first, second = np.zeros((3, 3)), np.zeros(3), np.zeros((3, 3))
    start, at = np.zeros(3), np.zeros(3)
    log_mass = np.empty_like(values[0, 0])
    for k in range(len(values)):
        if weight[k] == 0:
            continue
        for i in range(skip, 3):
            start[i], first[i] = origin[k, i] - mean[k, i - skip, 0], 0.0
            for j in range(skip, 3):
                form[i, j], second[i, j] = precision[k, i - skip, j - skip], 0.0
        peak = window_log_mass(values[k, 0], start, step, weight[k], form, log_mass)
        total = 0.0
        for z in range(log_mass.shape[0]):
            for y in range(log_mass.shape[1]):
                mass, moment, square = 0.0, 0.0, 0.0
                for x in range(log_mass.shape[2]):
                    if log_mass[z, y, x] > peak - 9:
                        share = np.exp(log_mass[z, y, x] - peak)
                        mass, moment, square = (
                            mass + share,
                            moment + share * x,
                            square + share * x * x,
                        )
                if mass > 0:
                    total += mass
                    at[0], at[1], at[2] = z, y, moment / mass
                    second[2, 2] += square - moment * at[2]
                    for i in range(skip, 3):
                        first[i] += mass * at[i]
                        for j in range(skip, 3):
                            second[i, j] += mass * at[i] * at[j]
        for i in range(skip, 3):
            mean[k, i - skip, 0] = origin[k, i] + step * first[i] / total
            for j in range(skip, 3):
                spread = second[i, j] / total - first[i] * first[j] / total**2 + (i == j) / 50
                covariance[k, i - skip, j - skip] = step * step * spread


@kernel
def window_log_mass(
    scores: np.ndarray,
    start: np.ndarray,
    step: float,
    weight: float,
    form: np.ndarray,
    out: np.ndarray,
) -> float:
    """Write weighted scores plus a Gaussian's log density, and return the largest.

    The Gaussian has the 3 x 3 precision `form`, and the first cell lies `start` from its centre.
    """
    peak = np.float32(-np.inf)
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            dz, dy = start[0] + z * step, start[1] + y * step
            level = -0.5 * (form[0, 0] * dz * dz + form[1, 1] * dy * dy) - form[0, 1] * dz * dy
            slope = form[0, 2] * dz + form[1, 2] * dy
            row, into = scores[z, y], out[z, y]
            for x in range(len(row)):
                dx = start[2] + x * step
                into[x] = weight * row[x] + level - dx * (slope + 0.5 * form[2, 2] * dx)
            for x in range(len(row)):
                peak = max(peak, into[x])
    return float(peak)
