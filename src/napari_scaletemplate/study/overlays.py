"""Small pictures of an image with its landmarks, as data for the report to draw."""

import base64
from itertools import combinations
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from skimage.transform import resize

from ..geometry.ellipsoids import region_axes
from ..geometry.image import Image
from ..template.template import Template
from .record import LEAST_VISIBLE, Record

SIDE = 400
"""The longer side of an overlay, in the units of all its positions."""
NEAR_SLICES = 2


class Mark(NamedTuple):
    """A landmark. `region` is the matrix, by columns, from the unit circle to its 90% region."""

    name: str
    x: float
    y: float
    region: list[float]
    hidden: bool
    near: bool


class Overlay(NamedTuple):
    width: int
    height: int
    jpeg: str
    marks: list[Mark]
    outlines: list[list[list[float]]]


def overlays(image: Image, record: Record, template: Template) -> list[Overlay]:
    """One for a picture; for a volume, the three slices through its most doubtful landmark."""
    last = np.array(image.shape) - 1
    centre = record.points[record.doubts.argmax()].round().clip(0, last).astype(int)
    pixels, views = image.channels_last(), []
    for axes in map(list, combinations(range(image.ndim), 2)):
        plane = pixels[tuple(slice(None) if a in axes else at for a, at in enumerate(centre))]
        sides = image.spacing[axes] * plane.shape[:2]
        size = np.maximum(np.round(SIDE * sides / sides.max()), 1).astype(int)
        zoom = size / plane.shape[:2]
        spots = ((record.points[:, axes] + 0.5) * zoom)[:, ::-1].round(1)
        covariances = record.covariances[:, axes][:, :, axes] * np.outer(zoom, zoom)
        columns = region_axes(covariances)[..., ::-1].reshape(-1, 4).round(2).tolist()
        near = (np.abs(np.delete(record.points - centre, axes, axis=1)) <= NEAR_SLICES).all(1)
        marks = [
            Mark(name, x, y, columns[k], record.visible[k] < LEAST_VISIBLE, near[k])
            for k, (name, (x, y)) in enumerate(zip(template.names, spots.tolist(), strict=True))
        ]
        outlines = [
            spots[template.indices(outline.nodes)].tolist()
            for outline in template.outlines
            if not outline.faces
        ]
        views.append(Overlay(int(size[1]), int(size[0]), _jpeg(plane, size), marks, outlines))
    return views


def _jpeg(plane: np.ndarray, size: np.ndarray) -> str:
    """A ``(rows, columns, channels)`` plane as a base-64 JPEG with its contrast stretched."""
    rows, columns = np.maximum(np.array(plane.shape[:2]) // (2 * size), 1)
    values = plane[::rows, ::columns].astype(np.float32)
    values = values[..., :3] if values.shape[-1] in (3, 4) else values.mean(-1)
    known = np.isfinite(values)
    low, high = np.quantile(values[known], [0.002, 0.998]) if known.any() else (0, 0)
    shades = np.where(known, (values - low) / ((high - low) or 1), 0).clip(0, 1)
    small = (255 * resize(shades, tuple(size))).astype(np.uint8)
    return base64.b64encode(iio.imwrite("<bytes>", small, extension=".jpg", quality=80)).decode()
