"""The medial prior: a Gaussian field over shape coefficients that decode into nodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from ..storage import stored
from .neighbours import Contacts
from .residues import Complex, Level, synthesise

BOUND = 3.0  # deviations


@stored("medial-prior")
@dataclass(frozen=True, eq=False)
class MedialPrior:
    """Shapes made of medial atoms, varied for the complex, then each object, then each atom.

    Coefficients run level by level and region by region, in deviations. The first `poses` of
    them shift, turn and zoom the whole complex. All positions are in frame units.
    """

    mean: Complex
    levels: tuple[Level, ...]
    poses: int
    whitening: np.ndarray  # (M, M) lower triangular: the neighbour field
    contacts: Contacts
    interpolation: np.ndarray  # (K, spokes) from spoke tips to nodes
    normals: np.ndarray  # (K, ndim) of the mean boundary; zero for a node on no outline
    scales: np.ndarray  # (K,)
    tolerance: float  # how far nodes lie from the boundary that atoms imply

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return len(self.whitening)

    @cached_property
    def regions(self) -> list[list[np.ndarray]]:
        """By level, the coefficients of each region."""
        firsts = np.cumsum([0, *(len(level.modes) for level in self.levels)])
        return [
            [first + np.flatnonzero(level.regions == region) for region in np.unique(level.regions)]
            for first, level in zip(firsts, self.levels, strict=False)
        ]

    @cached_property
    def precision(self) -> np.ndarray:
        return self.whitening.T @ self.whitening

    @cached_property
    def slopes(self) -> np.ndarray:
        """How the nodes of the mean shape move with each coefficient, ``(M, K, ndim)``."""
        points = self.decode(1e-4 * np.eye(self.size + 1, self.size, -1))
        return (points[1:] - points[0]) / 1e-4

    def atoms(self, coefficients: np.ndarray) -> np.ndarray:
        """The atoms for ``(N, M)`` coefficients."""
        return synthesise(self.mean, self.levels, coefficients)

    def decode(self, coefficients: np.ndarray) -> np.ndarray:
        """The nodes' positions, ``(N, K, ndim)``, for ``(N, M)`` coefficients."""
        return self.interpolation @ self.mean.tips(self.atoms(coefficients))

    def energies(self, coefficients: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Minus the log density of ``(N, M)`` coefficients, which decode into `points`."""
        overlaps = self.contacts.overlaps(points) / (2 * self.tolerance)
        return (((coefficients @ self.whitening.T) ** 2).sum(1) + (overlaps**2).sum(1)) / 2

    def encode(self, points: np.ndarray, errors: float | np.ndarray) -> tuple[np.ndarray, float]:
        """The likeliest coefficients for ``(K, ndim)`` points, and their energy with the misfit.

        `errors` is the deviation of all the points, or of each.
        """
        trust = np.broadcast_to(1 / np.reshape(errors, (-1, 1)), points.shape)
        slopes = (self.slopes * trust).reshape(self.size, -1)
        inverse = np.linalg.inv(slopes @ slopes.T + self.precision)
        best, step = np.zeros(self.size), np.zeros(self.size)
        for _ in range(6):
            trials = best + np.outer([1, 0.4, 0], step)
            decoded = self.decode(trials)
            misfits = ((points - decoded) * trust).reshape(len(trials), -1)
            energies = self.energies(trials, decoded) + (misfits**2).sum(1) / 2
            best = trials[energies.argmin()]
            step = inverse @ (slopes @ misfits[energies.argmin()] - self.precision @ best)
        return best, float(energies.min())

    def energy(self, nodes: np.ndarray) -> float:
        """The energy of the likeliest atoms for ``(K, ndim + 1)`` nodes, whatever their scales."""
        return self.encode(nodes[:, :-1], self.tolerance)[1]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Shapes from the neighbour field, ``(count, K, ndim)``, before any overlap penalty."""
        noise = rng.normal(size=(self.size, count))
        return self.decode(solve_triangular(self.whitening, noise, lower=True).T)
