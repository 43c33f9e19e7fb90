"""What the network is told about a pixel: the image around it, and its place in the atlas."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...compute import kernel
from ...geometry.lattice import as_3d, bilinear, lattice
from ...geometry.view import View
from ...storage import stored
from .atlas import BAND

# By dimension, in frame units: each patch's spacing, its blur, and its radius in samples.
PATCHES = {
    2: ((2, 2, 2.3), (6, 4, 2.3), (14, 8, 2.3), (32, 16, 1.5)),
    3: ((1, 1, 1.8), (2, 1, 2.3), (5, 4, 1.8)),
}
_PROFILE = np.array([-6.0, -4, -3, -2, -1, 1, 2, 3, 4, 6])  # along the normal, in finest spacings
_CONTRAST_FLOOR = 0.08

# How much training varies what is seen, as standard deviations.
_SHEAR, _STRETCH, _BLUR = 0.2, 0.35, 0.15
_GAIN, _CURVE, _NOISE = 0.15, 0.1, 0.05


@dataclass(frozen=True, eq=False)
class Exposure:
    """A view, with the mean and deviation of its luminance around the object."""

    view: View
    mean: float
    deviation: float

    @classmethod
    def around(cls, view: View, world: np.ndarray) -> "Exposure":
        probes = view.pose.inverse()(world[:: len(world) // 1500 + 1])
        seen = view.sample(probes, PATCHES[world.shape[1]][0][1])[0]
        return cls(view, float(seen.mean()), float(seen.std()) + 1e-3)


@stored("pixel features")
@dataclass(frozen=True, eq=False)
class Features:
    """Describes pixels. `waves`, ``(ndim, count)``, turn a position in the atlas into phases."""

    planes: int
    radius: float
    waves: np.ndarray

    def __call__(
        self,
        exposure: Exposure,
        world: np.ndarray,
        priors: np.ndarray,
        rng: np.random.Generator | None = None,
    ) -> np.ndarray:
        """``(N, features)`` for pixels at `world`. With `rng`, each is distorted at random."""
        ndim = world.shape[1]
        distances, share, position, normals = np.hsplit(priors, [-2 * ndim - 1, -2 * ndim, -ndim])
        patches, colours = _read(exposure, world, normals, self.planes, rng)
        if rng is not None:
            _vary_intensities(patches, colours, rng)
        columns = [*colours, *(_standardised(patch) for patch in patches)]
        depth, phases = distances / np.float32(BAND[ndim]), position @ self.waves
        columns += [2 * np.tanh(depth), np.tanh(4 * depth), share, position / self.radius, normals]
        return np.hstack([*columns, np.sin(phases) / 2, np.cos(phases) / 2])


def _read(
    exposure: Exposure,
    world: np.ndarray,
    normals: np.ndarray,
    planes: int,
    rng: np.random.Generator | None,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Luminance in each patch and along the normal, then each colour plane close by."""
    pyramid, pose, (count, ndim) = exposure.view.pyramid, exposure.view.pose, world.shape
    axes, zoom = np.tile(np.eye(ndim, dtype=np.float32), (count, 1, 1)), pose.zoom
    if rng is not None:
        stretch = np.expm1(rng.normal(0, _STRETCH, (count, 1, 1)))
        axes += rng.normal(0, _SHEAR, axes.shape) + stretch * normals[:, :, None] * normals[:, None]
        zoom *= np.exp(rng.normal(0, _BLUR))

    def sample(plane: int, blur: float, axes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        out = np.zeros((count, len(offsets)), np.float32)
        if plane < pyramid.planes:
            level = pyramid.level_for(blur * zoom)
            to_cells = pyramid.cells(pose.linear.T, level) - pyramid.cells(np.zeros(ndim), level)
            steps = np.zeros((count, 3, 3), np.float32)
            steps[:, -axes.shape[1] :] = (axes.reshape(-1, ndim) @ to_cells).reshape(count, -1, 3)
            columns = np.ascontiguousarray(as_3d(offsets).T, np.float32)
            _gather(pyramid[level][plane], pyramid.cells(world, level), steps, columns, out)
            out -= exposure.mean * (plane == 0)
        return out / np.float32(exposure.deviation)

    (spacing, blur, _), *_ = PATCHES[ndim]
    patches = [sample(0, soft, axes, apart * _ball(ndim, r)) for apart, soft, r in PATCHES[ndim]]
    patches.append(sample(0, blur, normals[:, None] @ axes, spacing * _PROFILE[:, None]))
    cross = spacing * np.vstack([_ball(ndim, 1), 3 * np.eye(ndim), -3 * np.eye(ndim)])
    return patches, [sample(plane, blur, axes, cross) for plane in range(1, planes)]


@cache
def _ball(ndim: int, radius: float) -> np.ndarray:
    offsets = lattice(np.full(ndim, -int(radius)), [2 * int(radius) + 1] * ndim, 1).reshape(
        -1, ndim
    )
    return offsets[np.linalg.norm(offsets, axis=1) <= radius]


def _vary_intensities(
    patches: list[np.ndarray], colours: list[np.ndarray], rng: np.random.Generator
) -> None:
    count = len(patches[0])
    gain, shift = _GAIN * rng.standard_normal((2, count, 1), np.float32)
    curve, noise = rng.normal(0, _CURVE), rng.uniform(0, 2 * _NOISE * 12**0.5)
    for patch in patches:
        patch += np.float32(2 * curve) * (np.minimum(np.abs(patch), 2) - 0.8)
        patch += shift
    for patch in (*patches, *colours):
        patch *= np.exp(gain)
        patch += np.float32(noise) * (rng.random(patch.shape, np.float32) - 0.5)


def _standardised(patch: np.ndarray) -> np.ndarray:
    out = np.empty((len(patch), patch.shape[1] + 2), np.float32)
    _standardise(patch, _CONTRAST_FLOOR, out)
    return out


@kernel
def _standardise(patches: np.ndarray, floor: float, out: np.ndarray) -> None:
    """Each row less its mean, over its contrast; then that mean and that contrast."""
    size = patches.shape[1]
    for i in range(len(patches)):
        total, squares = np.float32(0), np.float32(0)
        for j in range(size):
            total += patches[i, j]
        mean = total / np.float32(size)
        for j in range(size):
            squares += (patches[i, j] - mean) ** 2
        contrast = np.float32(np.sqrt(squares / size + floor**2))
        for j in range(size):
            out[i, j] = (patches[i, j] - mean) / contrast
        out[i, size], out[i, size + 1] = mean, contrast


@kernel
def _gather(
    volume: np.ndarray, centres: np.ndarray, axes: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    """``out[i, j]`` interpolates `volume` at ``centres[i] + offsets[:, j] @ axes[i]``."""
    depth, height, width = volume.shape
    flat, size = volume.reshape(-1), offsets.shape[1]
    fraction, start = np.zeros((3, size), np.float32), np.empty(size, np.uint32)
    right, down = np.uint32(min(width - 1, 1)), np.uint32(width * min(height - 1, 1))
    deep = np.uint32(width * height)
    for i in range(len(centres)):
        for j in range(size):
            start[j] = 0
        for axis in range(0 if depth > 1 else 1, 3):
            length = volume.shape[axis]
            last, corner = np.float32(length - 1), np.int32(max(length - 2, 0))
            centre, a, b, c = centres[i, axis], axes[i, 0, axis], axes[i, 1, axis], axes[i, 2, axis]
            for j in range(size):
                x = centre + a * offsets[0, j] + b * offsets[1, j] + c * offsets[2, j]
                x = min(x, last) if x > 0 else np.float32(0)
                low = min(np.int32(x), corner)
                fraction[axis, j] = x - np.float32(low)
                start[j] = start[j] * np.uint32(length) + np.uint32(low)
        for j in range(size):
            value = bilinear(flat, start[j], right, down, fraction[1, j], fraction[2, j])
            if depth > 1:
                behind = bilinear(
                    flat, start[j] + deep, right, down, fraction[1, j], fraction[2, j]
                )
                value += fraction[0, j] * (behind - value)
            out[i, j] = value
