"""An image at halving resolutions, with its intensities and colours in a standard form."""

import numpy as np

from ..compute import kernel
from .image import Image, transform
from .lattice import HALVING_TAPS, as_3d, filtered
from .raster import nearest_known
from .selection import evenly_chosen

MOST_PLANES = 4
# A level whose parent would be larger than this is averaged straight from the pixels.
LARGEST_PARENT = 1_500_000


class Pyramid:
    """Levels of float32 planes, each built when first asked for.

    Plane 0 is luminance, with mean 0 and deviation 1 over the image. The rest are contrasts
    between the channels, in the same unit. Alpha is dropped, and NaN pixels take the nearest value.
    """

    def __init__(self, image: Image) -> None:
        self.image = image
        self.finest = float(image.spacing.min())
        self._pixels = _filled(image)
        self._mixing, self._mean = _standard_planes(self._pixels, image.name)
        self.planes = len(self._mixing)
        self._levels: dict[int, np.ndarray] = {}
        self._from_world = np.linalg.inv(image.affine)
        self._coarseness = np.log2(as_3d(image.spacing, np.inf) / self.finest)

    def _factors(self, level: int) -> np.ndarray:
        """Pixels per cell along z, y and x. Thick slices wait until the other axes catch up."""
        halvings = np.floor(level - self._coarseness + 0.25)
        most = np.floor(np.log2(self._pixels.shape[:3]))
        return 2 ** np.clip(halvings, 0, most).astype(int)

    def level_for(self, step: float) -> int:
        """The coarsest level that resolves samples `step` world units apart."""
        return max(int(np.floor(np.log2(step / self.finest) + 0.25)), 0)

    def cells(self, world: np.ndarray, level: int) -> np.ndarray:
        """World positions as (z, y, x) indices into a level."""
        indices = as_3d(transform(self._from_world, world))
        return ((indices + 0.5) / self._factors(level) - 0.5).astype(np.float32)

    def __getitem__(self, level: int) -> np.ndarray:
        if level not in self._levels:
            factors, finer = self._factors(level), self._factors(level - 1)
            if level == 0 or np.prod(self._pixels.shape[:3] / finer) > LARGEST_PARENT:
                shape = np.ceil(self._pixels.shape[:3] / factors).astype(int)
                stack = np.empty((self.planes, *shape), np.float32)
                rows = self._pixels.reshape(*self._pixels.shape[:2], -1)
                _average(rows, factors, self._mean, self._mixing, stack)
            else:
                axes = np.flatnonzero(factors > finer) + 1
                stack = filtered(self[level - 1], HALVING_TAPS, axes.tolist(), halve=True)
            self._levels[level] = stack
        return self._levels[level]


def _filled(image: Image) -> np.ndarray:
    """The pixels as ``(z, y, x, channels)``, all finite, in one of few types."""
    pixels = image.channels_last()
    pixels = pixels.reshape(*as_3d(image.shape, 1), -1)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        masked = ~np.isfinite(pixels).all(-1)
        if masked.all():
            raise ValueError(f"{image.name} has no finite pixel")
        pixels = pixels[nearest_known(masked)]
    kept = pixels.dtype in (np.uint8, np.uint16)
    pixels = np.ascontiguousarray(pixels, None if kept else np.float32).view()
    pixels.flags.writeable = False  # numba compiles again for arrays that differ in this
    return pixels


def _standard_planes(pixels: np.ndarray, name: str) -> tuple[np.ndarray, float]:
    """The matrix from channels to standard planes, and the mean to subtract beforehand."""
    rows = pixels.reshape(-1, pixels.shape[-1])
    probe = rows[evenly_chosen(len(rows), min(len(rows), 20_011))].astype(float)
    count = rows.shape[1] - _ends_with_alpha(probe)
    if not np.ptp(probe[:, :count], axis=0).any():
        if not np.ptp(rows[:, :count], axis=0).any():
            raise ValueError(f"{name} is constant, so there is nothing to find in it")
        probe = np.array([rows.min(0), rows.max(0)], float)
    colours = probe[:, :count]
    planes = min(count, MOST_PLANES) if np.ptp(colours, axis=1).any() else 1
    mixing = np.zeros((planes, rows.shape[1]))
    mixing[:, :count] = np.cos(np.outer(range(planes), np.arange(count) + 0.5) * np.pi / count)
    deviation = max(colours.mean(1).std(), 0.1 * colours.std(0).max())
    return (mixing / count / deviation).astype(np.float32), float(colours.mean())


def _ends_with_alpha(probe: np.ndarray) -> bool:
    """A stain varies smoothly; alpha is fully opaque or fully clear almost everywhere."""
    last = probe[:, -1]
    extreme = (last == last.max()) | (last == 0)
    return probe.shape[1] in (2, 4) and bool(extreme.mean() > 0.9 and np.mean(last > 0) > 0.02)


@kernel
def _average(
    rows: np.ndarray, factors: np.ndarray, mean: float, mixing: np.ndarray, out: np.ndarray
) -> None:
    """Average boxes of interleaved pixels, ``(z, y, x * channels)``, and mix them into planes."""
    channels = mixing.shape[1]
    width, across = rows.shape[2] // channels, factors[2]
    total = np.empty(rows.shape[2], np.float32)
    boxes = np.empty(out.shape[3], np.float32)
    centre, share = np.float32(mean), np.float32(1 / (factors[0] * factors[1] * across))
    for z in range(out.shape[1]):
        for y in range(out.shape[2]):
            for x in range(len(total)):
                total[x] = 0
            for k in range(z * factors[0], (z + 1) * factors[0]):
                for j in range(y * factors[1], (y + 1) * factors[1]):
                    line = rows[min(k, rows.shape[0] - 1), min(j, rows.shape[1] - 1)]
                    for x in range(len(total)):
                        total[x] += np.float32(line[x]) - centre
            for channel in range(channels):
                for x in range(len(boxes)):
                    boxes[x] = total[np.uint64(x * across * channels + channel)]
                for i in range(1, across):
                    for x in range(len(boxes)):
                        column = min(x * across + i, width - 1)
                        boxes[x] += total[np.uint64(column * channels + channel)]
                for plane in range(len(mixing)):
                    row, weight = out[plane, z, y], share * mixing[plane, channel]
                    for x in range(len(row)):
                        row[x] = weight * boxes[x] + (row[x] if channel else np.float32(0))
