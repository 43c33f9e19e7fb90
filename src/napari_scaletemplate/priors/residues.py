"""Principal geodesic analysis, level by level, of what the coarser levels leave unexplained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..storage import stored
from .atoms import atoms_exp, atoms_log, spoke_owners, spokes_of, transformed

KEPT_VARIANCE = 0.95
# By level: the complex, an object, an atom. Without a limit the first level would use up a
# small sample, and leave the others nothing to learn from.
MOST_MODES = (12, 8, 4)


@stored("medial-complex")
@dataclass(frozen=True, eq=False)
class Complex:
    """The mean atoms of all the objects."""

    atoms: np.ndarray  # (A, 3 * ndim + 2)
    ends: np.ndarray  # (E,) atoms with a bisecting spoke
    objects: np.ndarray  # (A,)

    def tips(self, atoms: np.ndarray) -> np.ndarray:
        return spokes_of(atoms, self.ends)[0]

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Each object's mean tips about their centre, over their sum of squares."""
        owners = self.objects[spoke_owners(len(self.objects), self.ends)]
        own = (owners == np.unique(owners)[:, None])[..., None]
        tips = self.tips(self.atoms) * own
        offsets = (tips - tips.sum(1, keepdims=True) / own.sum(1, keepdims=True)) * own
        return offsets / (offsets**2).sum((1, 2), keepdims=True)

    def similarities(self, atoms: np.ndarray) -> np.ndarray:
        """For each atom, how its object is turned and zoomed from the mean, ``(..., A, n, n)``."""
        left, singular, right = np.linalg.svd(self.tips(atoms).mT[..., None, :, :] @ self._offsets)
        return (left @ right * singular.sum(-1)[..., None, None])[..., self.objects, :, :]


@stored("residue-level")
@dataclass(frozen=True, eq=False)
class Level:
    """The modes of every region of one level, as tangent vectors one deviation long."""

    modes: np.ndarray  # (M, A, 3 * ndim + 2)
    regions: np.ndarray  # (M,) numbered within the level
    relative: bool  # whether modes follow their objects' turn and zoom

    def apply(self, mean: Complex, atoms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Move ``(N, A, ...)`` atoms by ``(N, M)`` coefficients."""
        flat = coefficients @ self.modes.reshape(len(self.modes), -1)
        tangents = flat.reshape(-1, *self.modes.shape[1:])
        if self.relative:
            tangents = transformed(tangents, mean.similarities(atoms))
        return atoms_exp(atoms, tangents)


def synthesise(mean: Complex, levels: Sequence[Level], coefficients: np.ndarray) -> np.ndarray:
    """The atoms for ``(N, M)`` coefficients, applying the levels in order."""
    atoms, first = mean.atoms, 0
    for level in levels:
        atoms = level.apply(mean, atoms, coefficients[:, first : first + len(level.modes)])
        first += len(level.modes)
    return atoms


def atom_regions(mean: Complex) -> list[np.ndarray]:
    """By level, the region that each atom belongs to."""
    return [np.zeros_like(mean.objects), mean.objects, np.arange(len(mean.objects))]


def analyse(
    mean: Complex, cases: np.ndarray, weights: np.ndarray, depth: int
) -> tuple[list[Level], np.ndarray]:
    """The first `depth` levels, and each case's coefficients, which have unit variance.

    `weights` says how much each of the ``(N, A, ...)`` cases counts towards a covariance.
    """
    levels, found, explained = [], [], mean.atoms
    for number, membership in enumerate(atom_regions(mean)[:depth]):
        residues = atoms_log(explained, cases)
        if number:
            residues = transformed(residues, np.linalg.inv(mean.similarities(explained)))
        modes, regions, scores = [], [], []
        for region in np.unique(membership):
            own = residues[:, membership == region].reshape(len(cases), -1)
            directions, deviations = principal_modes(own, weights, MOST_MODES[number])
            block = np.zeros((len(deviations), *mean.atoms.shape))
            scaled = directions * deviations[:, None]
            block[:, membership == region] = scaled.reshape(len(block), -1, block.shape[-1])
            modes.append(block)
            regions += [region] * len(block)
            scores.append(own @ directions.T / deviations)
        levels.append(Level(np.concatenate(modes), np.array(regions), number > 0))
        found.append(np.hstack(scores))
        explained = levels[-1].apply(mean, explained, found[-1])
    return levels, np.hstack(found)


def principal_modes(
    tangents: np.ndarray, weights: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The leading directions of weighted rows about zero, and the deviation along each."""
    _, deviations, directions = np.linalg.svd(tangents * np.sqrt(weights)[:, None], False)
    variance = np.cumsum(deviations**2)
    kept = min(int(np.searchsorted(variance, KEPT_VARIANCE * variance[-1])) + 1, most)
    return directions[:kept], np.maximum(deviations[:kept], 1e-9)
