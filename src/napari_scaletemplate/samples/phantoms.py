"""A generated population with known landmarks and labels, in 2D or 3D.

Each phantom is a fish-like object with no mirror symmetry: a body, a head and a fin, which
touch. Its parts vary in size, the whole is bent, and it is then posed, textured and made noisy.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage, special

SIDES = {2: 160, 3: 48}
NAMES = ("tail", "neck", "nose", "fin tip", "fin", "eye", "front spot", "back spot")

# Spheroids in (z, y, x), with the image reaching from -1 to 1; 2D leaves z out.
# The rows are the body, head and fin, which have labels 1, 2 and 3; earlier ones lie on top.
_CENTRES = np.array([[0.0, 0.14, -0.10], [0.08, 0.04, 0.44], [-0.12, -0.26, -0.22]])
_TO_TIPS = np.array([[0.0, 0.05, -0.47], [0.05, -0.07, 0.22], [-0.12, -0.28, -0.12]])
_HALF_WIDTHS = np.array([0.29, 0.19, 0.13])
_BRIGHTNESS = (0.6, 0.9, 0.42)
_BACKGROUND = 0.15
_SPOTS = np.array([[0.10, -0.01, 0.50], [0.10, 0.26, 0.04], [-0.08, 0.14, -0.30]])
_SPOT_CONTRASTS = (-0.6, -0.4, 0.4)
_SPOT_RADIUS = 0.05


@dataclass(frozen=True, eq=False)
class Phantom:
    """One generated image, and the truth about it.

    Attributes
    ----------
    image
        float32, with values of about 0 to 1: 160 pixels or 48 voxels a side.
    landmarks
        ``(8, ndim)`` array indices, in the order of `NAMES`.
    labels
        uint8, shaped like `image`: 1 is the body, 2 the head and 3 the fin.
    """

    image: np.ndarray
    landmarks: np.ndarray
    labels: np.ndarray


def phantoms(count: int, ndim: int = 2, seed: int = 0) -> list[Phantom]:
    """Generate `count` phantoms with `ndim` axes. Asking for more leaves the first ones alike."""
    if ndim not in SIDES:
        raise ValueError(f"phantoms are 2D or 3D, not {ndim}D")
    return [_phantom(ndim, np.random.default_rng([seed, number])) for number in range(count)]


def _phantom(ndim: int, rng: np.random.Generator) -> Phantom:
    side = SIDES[ndim]
    pixel, middle = 2 / side, (side - 1) / 2
    centres = _CENTRES[:, -ndim:]
    to_tips = _TO_TIPS[:, -ndim:] * rng.uniform(0.9, 1.1, (3, 1))
    half_widths = _HALF_WIDTHS * rng.uniform(0.88, 1.12, 3)
    spots = _SPOTS[:, -ndim:] + rng.normal(0, 0.012, (3, ndim))
    linear, shift = _random_pose(ndim, rng)
    bend = _random_bend(ndim, rng)

    indices = np.moveaxis(np.indices((side,) * ndim), 0, -1)
    bent = ((indices - middle) * pixel - shift) @ np.linalg.inv(linear).T
    straight = bent + bend(bent)

    image = np.full(straight.shape[:-1], _BACKGROUND)
    labels = np.zeros(image.shape, np.uint8)
    for part in reversed(range(len(centres))):
        depth = _depth(straight - centres[part], to_tips[part], half_widths[part])
        image += special.expit(3 * depth / pixel) * (_BRIGHTNESS[part] - image)
        labels[depth > 0] = part + 1
    for spot, contrast in zip(spots, _SPOT_CONTRASTS, strict=True):
        image += contrast * np.exp(-((straight - spot) ** 2).sum(-1) / (2 * _SPOT_RADIUS**2))

    tail, nose, fin_tip = centres + to_tips
    marks = np.array([tail, centres[0] - to_tips[0], nose, fin_tip, centres[2], *spots])
    landmarks = (_undo(bend, marks) @ linear.T + shift) / pixel + middle
    return Phantom(_degraded(image, rng), landmarks, labels)


def _depth(offsets: np.ndarray, to_tip: np.ndarray, half_width: float) -> np.ndarray:
    """Roughly how far inside a spheroid each offset from its centre lies; zero on its surface."""
    along = offsets @ to_tip / (to_tip @ to_tip)
    across = (offsets - along[..., None] * to_tip) / half_width
    return half_width * (1 - np.sqrt(along**2 + (across**2).sum(-1)))


def _random_pose(ndim: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to about 12 degrees around each axis, 8% of zoom and 4% of the image's side."""
    turns = np.triu(rng.uniform(-0.2, 0.2, (ndim, ndim)), 1)
    return rng.uniform(0.92, 1.08) * linalg.expm(turns - turns.T), rng.uniform(-0.08, 0.08, ndim)


def _random_bend(ndim: int, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """A displacement made of four long waves, gentle enough never to fold."""
    waves = rng.uniform(-3, 3, (ndim, 4))
    phases = rng.uniform(0, 2 * np.pi, 4)
    amplitudes = rng.uniform(-0.04, 0.04, (4, ndim))
    return lambda points: np.sin(points @ waves + phases) @ amplitudes


def _undo(bend: Callable[[np.ndarray], np.ndarray], straight: np.ndarray) -> np.ndarray:
    """Solve ``bent + bend(bent) == straight`` by fixed-point iteration."""
    bent = straight
    for _ in range(30):
        bent = straight - bend(bent)
    return bent


def _degraded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add a change of gain, blotchy texture and pixel noise."""
    texture = ndimage.gaussian_filter(rng.normal(size=image.shape), len(image) / 50, mode="wrap")
    noise = rng.normal(0, 0.03, image.shape)
    return (rng.uniform(0.85, 1.1) * image + 0.03 * texture / texture.std() + noise).astype("f4")
