"""Bringing annotated images into one frame, by their mean shape."""

from collections.abc import Sequence

import numpy as np

from ..geometry.image import Image
from ..geometry.polyline import arc_lengths, places_along
from ..geometry.pose import Pose, fit_pose
from ..geometry.pyramid import Pyramid
from ..geometry.view import View
from .examples import Example, Examples
from .template import Template

# By dimension: the RMS radius of the mean shape in frame units, and the fewest pixels in a unit.
# The second gives a small object more context instead of more detail.
FRAME_RADIUS = {2: 110.0, 3: 22.0}
FINEST_UNIT = {2: 0.5, 3: 1.0}
# Landmarks huddled closer than this share of the image are framed as if they were not.
LEAST_SHARE_OF_IMAGE = 0.08
# An example counts as a mirror image if reflecting it shrinks its misfit to this share.
MIRRORED_MISFIT = 0.6
# Examples turned less than about 25 degrees (60 in 3D) are pulled towards upright, because few or
# collinear landmarks say little about their turn.
UPRIGHT_TRACE, UPRIGHT_PULL = {2: 1.8, 3: 2.0}, 0.3


def align(
    images: Sequence[Image],
    points: Sequence[np.ndarray],
    template: Template,
    labels: Sequence[np.ndarray] | None = None,
    drawn: bool = False,
) -> Examples:
    """Align examples whose nodes are at `points`, in array indices with NaN for missing ones."""
    shapes = np.array([image.to_world(p) for image, p in zip(images, points, strict=True)])
    ndim = shapes.shape[-1]
    mean, poses = _procrustes(shapes, images)

    first, spread = images[0], float(np.sqrt(mean.var(0).sum()))
    radius = max(spread, LEAST_SHARE_OF_IMAGE * extent(first) / poses[0].zoom)
    pixel = np.median([i.spacing.min() / p.zoom for i, p in zip(images, poses, strict=True)])
    unit = max(radius / FRAME_RADIUS[ndim], FINEST_UNIT[ndim] * float(pixel))
    mean = mean / unit

    items = []
    for index, (image, shape, pose) in enumerate(zip(images, shapes, poses, strict=True)):
        view = View(Pyramid(image), Pose(pose.linear * unit, pose.shift))
        placed = np.isfinite(shape).all(1)
        aligned = _completed(view.pose.inverse()(shape), mean, radius / unit)
        for curve in template.curves:
            rows = template.indices(curve.nodes)
            aligned[rows] = _slid(aligned[rows], mean[rows])
        items.append(Example(view, aligned, placed, None if labels is None else labels[index]))
    mean = np.mean([item.points for item in items], axis=0)
    scales = template.scales / items[0].view.pose.zoom
    return Examples(template.moved(mean, scales), tuple(items), radius / unit, drawn)


def extent(image: Image) -> float:
    """The side of a square or cube as large as the image, in world units."""
    return float((np.prod(image.shape) * image.pixel_size) ** (1 / image.ndim))


def _procrustes(shapes: np.ndarray, images: Sequence[Image]) -> tuple[np.ndarray, list[Pose]]:
    """The centred mean shape, as the commoner side lies in the world, and each example's pose."""
    fullest = int(np.isfinite(shapes).sum((1, 2)).argmax())
    mean = shapes[fullest] - np.nanmean(shapes[fullest], axis=0)
    size = np.sqrt(np.nanvar(mean, axis=0).sum())
    # Huddled landmarks say little about turn and zoom; then images are taken to be alike.
    slack = 0.004 * extent(images[fullest])
    for _ in range(4):
        poses = [
            _pose_of(shape, mean, extent(image) / extent(images[fullest]), slack)
            for shape, image in zip(shapes, images, strict=True)
        ]
        aligned = np.array([p.inverse()(s) for p, s in zip(poses, shapes, strict=True)])
        seen = np.isfinite(aligned).sum(0)
        mean = np.where(seen > 0, np.nansum(aligned, axis=0) / np.maximum(seen, 1), np.nan)
        mean -= np.nanmean(mean, axis=0)
        if size > 10 * slack:
            mean *= size / np.sqrt(np.nanvar(mean, axis=0).sum())
    if np.isnan(mean).any():
        raise ValueError("some examples share no landmark with the others")
    mirrored = [pose.mirrored for pose in poses]
    common = mirrored[0] if 2 * sum(mirrored) == len(poses) else 2 * sum(mirrored) > len(poses)
    upright = Pose(poses[mirrored.index(common)].rotation, np.zeros(mean.shape[1]))
    return upright(mean), [pose @ upright.inverse() for pose in poses]


def _pose_of(shape: np.ndarray, mean: np.ndarray, zoom: float, slack: float) -> Pose:
    near = zoom * np.eye(shape.shape[1])
    shared = np.isfinite(shape + mean).all(1)
    if not shared.any():
        return Pose(near, np.full(len(near), np.nan))
    spread = mean[shared].var(0).sum()
    pull = slack**2 if spread < (10 * slack) ** 2 else 1e-6 * spread
    plain, flipped = (
        fit_pose(mean, shape, mirrored=m, near=near, pull=pull) for m in (False, True)
    )
    if np.trace(plain.rotation) > UPRIGHT_TRACE[len(near)]:
        steadied = fit_pose(
            mean, shape, near=near, pull=max(pull, UPRIGHT_PULL * spread / shared.sum())
        )
    else:
        steadied = plain
    misfits = [np.sqrt(np.mean((pose(mean) - shape)[shared] ** 2)) for pose in (plain, flipped)]
    noise = zoom * (0.03 * np.sqrt(spread) + slack / 4)
    return flipped if misfits[1] + noise < MIRRORED_MISFIT * misfits[0] else steadied


def _completed(points: np.ndarray, mean: np.ndarray, radius: float) -> np.ndarray:
    """Move each missing node from its mean position as its placed neighbours have moved."""
    placed = np.isfinite(points).all(1)
    if placed.all():
        return points
    closeness = np.exp(-2 * (((mean[:, None] - mean[placed]) / radius) ** 2).sum(-1))
    gram = closeness[placed] + 0.1 * np.eye(placed.sum())
    predicted = mean + closeness @ np.linalg.solve(gram, (points - mean)[placed])
    return np.where(placed[:, None], points, predicted)


def _slid(curve: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Slide a curve's inner nodes along it until they divide it as the mean's do."""

    lengths = arc_lengths(mean)
    return places_along(curve, lengths / max(lengths[-1], 1e-9))
