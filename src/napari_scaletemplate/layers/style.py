"""How the plugin's marks look: colours, line widths and names."""

from functools import cache
from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps import label_colormap
from skimage.color import hsv2rgb, rgb2hsv

from .frames import finest

# These show on dark images and on bright ones.
NODE_COLOUR = "#ff8000"
EDGE_COLOUR = (0.1, 0.65, 1.0)
CURVE_COLOUR = (0.1, 0.8, 0.4, 1.0)
# More names than this hide the image, and are slow to draw.
MOST_NAMES = 30


@cache
def _label_palette() -> Any:
    return label_colormap(49)  # as a new Labels layer has


def label_colours(labels: Any) -> np.ndarray:
    """RGBA for some labels: a Labels layer's own hues, made vivid enough for thin lines."""
    hues = rgb2hsv(_label_palette().map(np.asarray(labels, np.int32))[:, :3])[:, :1]
    return np.c_[hsv2rgb(np.c_[hues, np.full((len(hues), 2), 0.95)]), np.ones(len(hues))]


def pen_width(image_layer: Layer, ndim: int) -> float:
    """A line width, in last-axis pixels, that looks thin with the whole image in view."""
    sides = np.abs(image_layer.scale) * finest(image_layer).shape[: image_layer.ndim]
    return float(sides[-ndim:].max() / abs(image_layer.scale[-1]) / 350)


def name_text(count: int) -> dict[str, Any]:
    """The `text` of a Points layer that has a "name" feature."""
    shown = count <= MOST_NAMES
    return {
        "string": "{name}",
        "color": NODE_COLOUR,
        "size": 10,
        "anchor": "upper_left",
        "visible": shown,
    }


def name_offset(pen: float, ndim: int) -> list[float]:
    """Moves a name off its marker."""
    return [0.0] * (ndim - 2) + [-2 * pen, 3 * pen]


def line_vectors(lines: np.ndarray) -> np.ndarray:
    """``(..., corner, ndim)`` polylines as the data of a Vectors layer."""
    return np.stack([lines[..., :-1, :], np.diff(lines, axis=-2)], -2).reshape(
        -1, 2, lines.shape[-1]
    )
