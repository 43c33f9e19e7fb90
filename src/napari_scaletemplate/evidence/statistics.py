"""Gaussian statistics of regions' descriptions, and the evidence that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..compute import in_threads, kernel
from ..geometry.view import View
from ..storage import stored
from ..template.examples import Example, Examples, Subsets
from .base import RegionScores
from .coordinates import ObjectCoordinates

MODES = 6
LEAST_VARIANCE = 0.03**2
# Disturbed copies of the examples stand in for the variation that a few cannot show. Together
# they count as this many examples.
COPIES, COPIES_WORTH = 48, 3.0
# Each copy's nodes move by this share of the profiles' reach; its exposure and contrast vary.
JITTER, OFFSET, GAIN = 0.15, 0.3, 0.2
# Degrees of freedom of the tails, which keep one unfamiliar region from dragging the rest.
TAILS = 20.0


class Describer(Protocol):
    """Turns profiles into one vector for each region."""

    @property
    def windows(self) -> np.ndarray:
        """How much each site belongs to each region, ``(R, S)``."""

    def describe(self, profiles: np.ndarray) -> np.ndarray:
        """From ``(planes, S, depths)`` to ``(R, features)`` float32."""


@stored("gaussians")
@dataclass(frozen=True, eq=False)
class Gaussians:
    """One Gaussian for each region: leading eigenpairs, and one variance for all the rest."""

    means: np.ndarray  # (R, features) float32
    modes: np.ndarray  # (R, modes, features) float32, orthonormal
    variances: np.ndarray  # (R, modes + 1) the last is the residual variance

    @classmethod
    def of(cls, means: np.ndarray, covariances: np.ndarray) -> "Gaussians":
        values, vectors = np.linalg.eigh(covariances)
        kept = min(MODES, means.shape[1] - 1)
        variances = np.c_[values[:, -kept:], values[:, :-kept].mean(1)] + LEAST_VARIANCE
        modes = np.ascontiguousarray(vectors[..., -kept:].transpose(0, 2, 1), np.float32)
        return cls(means.astype(np.float32), modes, variances)

    def energies(self, features: np.ndarray) -> np.ndarray:
        """Half the squared Mahalanobis distance of each region's float32 vector."""
        return _energies(features - self.means, self.modes, self.variances)


@kernel
def _energies(offsets: np.ndarray, modes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    energies = np.empty(len(offsets))
    for region in range(len(offsets)):
        offset, rest, total = offsets[region], np.float32(0), 0.0
        for i in range(len(offset)):
            rest += offset[i] * offset[i]
        for mode in range(modes.shape[1]):
            direction, along = modes[region, mode], np.float32(0)
            for i in range(len(offset)):
                along += direction[i] * offset[i]
            total += along * along / variances[region, mode]
            rest -= along * along
        energies[region] = (total + max(float(rest), 0.0) / variances[region, -1]) / 2
    return energies


@stored("region-statistics")
@dataclass(frozen=True, eq=False)
class RegionStatistics:
    """Evidence that each region looks as it did in the examples."""

    coordinates: ObjectCoordinates
    describer: Describer
    gaussians: Gaussians
    weights: np.ndarray  # (R,) zero for a region that no example shows

    def bind(self, view: View) -> RegionScores:
        read = self.coordinates.reader(view)

        def scores(nodes: np.ndarray) -> np.ndarray:
            energies = self.gaussians.energies(self.describer.describe(read(nodes)))
            return -self.weights * TAILS * np.log1p(energies / TAILS)

        return scores

    def mismatch(self, view: View, nodes: np.ndarray) -> np.ndarray:
        """How unlike the examples the image is around each site, ``(S,)``.

        This is the root mean square deviation of the regions there, the smaller counting for
        more. It is about one in the examples themselves.
        """
        features = self.describer.describe(self.coordinates.reader(view)(nodes))
        squares = 2 * self.gaussians.energies(features) / features.shape[1]
        windows = self.describer.windows
        say = windows / windows.sum(1, keepdims=True)
        return np.sqrt(squares @ say / say.sum(0))


def regions_shown(
    examples: Examples, coordinates: ObjectCoordinates, windows: np.ndarray
) -> np.ndarray:
    """Whether each example's annotation placed most of each region, ``(examples, R)``."""
    placed = np.array([item.placed[coordinates.rows] for item in examples.items])
    return placed[:, coordinates.corners].all(-1) @ windows.T > windows.sum(1) / 2


def learn_statistics(
    examples: Examples, coordinates: ObjectCoordinates, describer: Describer, weight: float
) -> Subsets[RegionStatistics]:
    """Describe each example's regions once, and return what fits Gaussians to any of them."""
    copies = max(COPIES // len(examples.items), 6)
    reach = np.ones(len(examples.template.nodes))
    reach[coordinates.rows[coordinates.corners]] = np.abs(coordinates.depths).max(1, keepdims=True)

    def describe(job: tuple[int, Example]) -> np.ndarray:
        rng, example = np.random.default_rng(job[0]), job[1]
        read = coordinates.reader(example.view)
        described = [describer.describe(read(example.points))]
        for _ in range(copies):
            moves = JITTER * reach[:, None] * rng.normal(size=example.points.shape)
            offset, gain = rng.normal(size=(2, coordinates.planes, 1, 1))
            profiles = read(example.points + moves) * np.exp(GAIN * gain) + OFFSET * offset
            described.append(describer.describe(profiles.astype(np.float32)))
        return np.array(described).transpose(1, 0, 2)

    features = np.stack(in_threads(describe, enumerate(examples.items)), 1)
    shown = regions_shown(examples, coordinates, describer.windows).T

    def fit(subset: Sequence[int]) -> RegionStatistics:
        own, counted = features[:, list(subset)], shown[:, list(subset), None]
        count = np.maximum(counted.sum(1), 1)
        means = (own[:, :, 0] * counted).sum(1) / count
        real = (own[:, :, 0] - means[:, None]) * counted
        disturbed = (own[:, :, 1:] - own[:, :, :1]) * counted[..., None]
        disturbed = disturbed.reshape(len(own), -1, own.shape[-1])
        scatter = (
            real.mT @ real + disturbed.mT @ disturbed * (COPIES_WORTH / copies / count)[:, None]
        )
        gaussians = Gaussians.of(means, scatter / (count - 1 + COPIES_WORTH)[:, None])
        weights = np.where(counted.any((1, 2)), weight, 0.0)
        return RegionStatistics(coordinates, describer, gaussians, weights)

    return fit
