"""Registering an image to a model's first example, through the landmarks found in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..geometry.image import Image, as_image, transform
from ..geometry.selection import evenly_chosen
from ..geometry.warp import WARP_KINDS, Warp, fit_warp

if TYPE_CHECKING:
    from .posterior import Posterior

# The warp is exact on a lattice of about this many points, and linear between them.
MOST_KNOTS, MOST_SPREAD_KNOTS = 2**16, 2**12
SPREAD_SAMPLES = 32
# A landmark whose spread is this share of the object's radius bends the plate about half way.
HALF_TRUSTED = 0.2
INVERSE_ROUNDS = 8

Map = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Registration:
    """A map between the reference, which is the model's first example, and one image.

    Points are array indices. The fitting is done in world units, and trusts each landmark by the
    inverse of its variance.
    """

    kind: str
    reference: Image  # its place and shape only; a model holds no pixels
    image: Image
    source: np.ndarray  # (K, ndim) world positions in the reference
    target: np.ndarray  # (K, ndim) world positions in the image
    samples: np.ndarray  # (S, K, ndim) draws of `target`
    mirrored: bool

    def __post_init__(self) -> None:
        if self.kind not in WARP_KINDS:
            raise ValueError(f"a registration is one of {', '.join(WARP_KINDS)}, not {self.kind!r}")

    def _fit(self, source: np.ndarray, target: np.ndarray) -> Warp:
        variances = self.samples.var(0).sum(1) + (self.image.spacing.min() / 10) ** 2
        smoothing = 1 / np.mean(1 / variances) / (HALF_TRUSTED**2 * self.target.var(0).sum() or 1)
        return fit_warp(
            source, target, self.kind, 1 / variances, smoothing=smoothing, mirrored=self.mirrored
        )

    @cached_property
    def warp(self) -> Warp:
        """From the reference's world to the image's."""
        return self._fit(self.source, self.target)

    def points_to_image(self, points: ArrayLike) -> np.ndarray:
        """Carry ``(..., ndim)`` points from the reference to the image."""
        return self.image.to_indices(self.warp(self.reference.to_world(points)))

    def points_to_reference(self, points: ArrayLike) -> np.ndarray:
        """Carry ``(..., ndim)`` points from the image to the reference."""
        world, back = self.image.to_world(points), self._fit(self.warp(self.source), self.source)
        # The plate fitted backwards is not quite the inverse, so take off what it misses by.
        first = guess = back(world)
        for _ in range(INVERSE_ROUNDS if self.kind == "thin-plate" else 0):
            guess = guess + first - back(self.warp(guess))
        return self.reference.to_indices(guess)

    def to_reference(self, array: Any = None, *, labels: bool = False) -> np.ndarray:
        """Resample the image, or an array on its grid, onto the reference's grid.

        `labels` are taken from the nearest pixel and keep their type; anything else is
        interpolated to float32, with channels last. What falls outside is zero.
        """
        moving = self.image if array is None else array
        return _resampled(moving, self.image, self.reference.shape, self.points_to_image, labels)

    def to_image(self, array: Any, *, labels: bool = False) -> np.ndarray:
        """Resample an array on the reference's grid, such as an atlas, onto the image's."""
        return _resampled(array, self.reference, self.image.shape, self.points_to_reference, labels)

    def spread(self, points: ArrayLike | None = None) -> np.ndarray:
        """How far the warp varies between posterior samples, as an RMS distance in world units.

        It is measured at ``(..., ndim)`` points of the reference, or else at each of its pixels.
        """
        if points is None:
            return _on_grid(self.spread, self.reference.shape, MOST_SPREAD_KNOTS)[0]
        world = self.reference.to_world(points)
        chosen = evenly_chosen(len(self.samples), SPREAD_SAMPLES)
        moved = [self._fit(self.source, sample)(world) for sample in self.samples[chosen]]
        return np.sqrt(np.var(moved, axis=0, ddof=1).sum(-1))


def register(posterior: "Posterior", kind: str = "thin-plate") -> Registration:
    """Fit a ``"similarity"``, ``"affine"`` or ``"thin-plate"`` map to a posterior's landmarks."""
    model, image = posterior.model, posterior.image
    affine = model.reference_affine
    blank = np.broadcast_to(np.uint8(0), model.reference_shape)
    source, target = transform(affine, model.reference.points), image.to_world(posterior.points)
    # The first example may itself be a mirror image of the rest, so the points have the last word.
    linear = fit_warp(source, target, "affine", mirrored=posterior.mirrored).matrix
    reference, samples = (
        Image(blank, affine, name="the reference"),
        image.to_world(posterior.samples),
    )
    return Registration(kind, reference, image, source, target, samples, np.linalg.det(linear) < 0)


def _on_grid(function: Map, shape: tuple[int, ...], most_knots: int) -> np.ndarray:
    """A smooth function of array indices at every pixel, ``(components, *shape)`` float32."""
    share = min((most_knots / np.prod(shape)) ** (1 / len(shape)), 1)
    axes = [np.linspace(0, n - 1, min(max(int(share * n), 2), n)) for n in shape]
    knots = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    values = np.moveaxis(function(knots).reshape(*knots.shape[:-1], -1), -1, 0)
    factors = np.divide(shape, knots.shape[:-1])
    return np.array([ndimage.zoom(v, factors, np.float32, 1, "nearest") for v in values])


def _resampled(
    array: Any, like: Image, shape: tuple[int, ...], pull: Map, labels: bool
) -> np.ndarray:
    moving = as_image(array, like.ndim, "the array")
    if moving.shape != like.shape:
        raise ValueError(f"{moving.name} has shape {moving.shape}, but {like.name} {like.shape}")
    where, pixels = _on_grid(pull, shape, MOST_KNOTS), moving.channels_last()
    pixels = pixels if labels else pixels.astype(np.float32)
    channels = [
        ndimage.map_coordinates(channel, where, order=int(not labels), mode="grid-constant")
        for channel in np.moveaxis(pixels, -1, 0)
    ]
    return channels[0] if moving.channel_axis is None else np.stack(channels, axis=-1)
