"""Medial atoms, and the curved space that they live in.

An atom is a row of ``3 * ndim + 2`` numbers: its hub, two unit spokes, the log of its radius and
the log of its elongation. A tangent vector has the same layout, with every entry a length.
Arrays are ``(..., atoms, 3 * ndim + 2)``, and leading axes broadcast.
"""

import numpy as np

LOG_RADIUS = -2


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-300)[..., None]


def _across(base: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return vectors - base * np.einsum("...i,...i", base, vectors)[..., None]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / _lengths(vectors)


def sphere_log(base: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The tangent at unit vector `base` that leads to `point`, as long as their angle."""
    aside = _across(base, point)
    return np.arctan2(_lengths(aside), (base * point).sum(-1, keepdims=True)) * unit(aside)


def sphere_exp(base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
    """Undo `sphere_log`. Any part of `tangent` along `base` is ignored."""
    aside = _across(base, tangent)
    angle = _lengths(aside)
    return np.cos(angle) * base + np.sin(angle) / angle * aside


def sphere_mean(points: np.ndarray) -> np.ndarray:
    """The Fréchet mean of unit vectors, over the first axis."""
    mean = unit(points.sum(0) + 1e-6 * points[0])
    for _ in range(20):
        mean = sphere_exp(mean, sphere_log(mean, points).mean(0))
    return mean


def split(atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hubs ``(..., ndim)``, spokes ``(..., 2, ndim)`` and the two logarithms ``(..., 2)``."""
    ndim = atoms.shape[-1] // 3
    spokes = atoms[..., ndim:-2].reshape(*atoms.shape[:-1], 2, ndim)
    return atoms[..., :ndim], spokes, atoms[..., -2:]


def join(hubs: np.ndarray, spokes: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Undo `split`."""
    return np.concatenate([hubs, spokes.reshape(*hubs.shape[:-1], -1), logs], -1)


def radii(atoms: np.ndarray) -> np.ndarray:
    """``(..., atoms, 1)``."""
    return np.exp(atoms[..., LOG_RADIUS, None])


def atoms_log(base: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """The tangent vectors at `base` that lead to `atoms`."""
    (hubs, spokes, logs), (to_hubs, to_spokes, to_logs) = split(base), split(atoms)
    radius = radii(base)
    turns = radius[..., None] * sphere_log(spokes, to_spokes)
    return join(to_hubs - hubs, turns, radius * (to_logs - logs))


def atoms_exp(base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
    """Undo `atoms_log`. Radii stay positive and spokes of unit length, however far it goes."""
    (hubs, spokes, logs), (shifts, turns, growths) = split(base), split(tangent)
    radius = radii(base)
    turned = sphere_exp(spokes, turns / radius[..., None])
    return join(hubs + shifts, turned, logs + growths / radius)


def atoms_mean(cases: np.ndarray) -> np.ndarray:
    """The Fréchet mean over the first axis."""
    hubs, spokes, logs = split(cases)
    return join(hubs.mean(0), sphere_mean(spokes), logs.mean(0))


def transformed(tangent: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Turn and zoom tangent vectors, by a ``(..., atoms, ndim, ndim)`` similarity for each."""
    vectors = tangent[..., :-2].reshape(*tangent.shape[:-1], 3, -1) @ linear.mT
    scalars = tangent[..., -2:] * _lengths(linear[..., 0, :])
    return np.concatenate([vectors.reshape(*scalars.shape[:-1], -1), scalars], -1)


def spokes_of(atoms: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tip and direction of every spoke, each ``(..., spokes, ndim)``.

    All first spokes come first, then the second ones, then the bisectors of the atoms `ends`.
    """
    hubs, spokes, logs = split(atoms)
    first, second = spokes[..., 0, :], spokes[..., 1, :]
    directions = np.concatenate([first, second, unit((first + second)[..., ends, :])], -2)
    owners = spoke_owners(atoms.shape[-2], ends)
    lengths = logs[..., owners, 0]
    lengths[..., 2 * atoms.shape[-2] :] += logs[..., ends, 1]
    return hubs[..., owners, :] + np.exp(lengths)[..., None] * directions, directions


def spoke_owners(count: int, ends: np.ndarray) -> np.ndarray:
    """The atom of each spoke."""
    return np.concatenate([np.arange(2 * count) % count, ends])


def atoms_reaching(hubs: np.ndarray, tips: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Atoms near `hubs` whose spokes end at `tips`, ordered as by `spokes_of`."""
    count = hubs.shape[-2]
    first, second = tips[..., :count, :], tips[..., count : 2 * count, :]
    middle = (first + second) / 2
    hubs = middle + _across(unit(first - second), hubs - middle)
    logs = np.zeros((*hubs.shape[:-1], 2))
    logs[..., :1] = np.log(_lengths(first - hubs) + 1e-6)
    reach = np.log(_lengths(tips[..., 2 * count :, :] - hubs[..., ends, :]) + 1e-6)
    logs[..., ends, 1:] = reach - logs[..., ends, :1]
    return join(hubs, unit(np.stack([first - hubs, second - hubs], -2)), logs)
