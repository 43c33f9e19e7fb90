"""The last few draws of a chain, as dots that fade with age."""

import numpy as np
from napari.layers import Points

from .frames import place_over
from .sheet import Sheet
from .stage import assign
from .style import pen_width

CLOUD_POINTS = 800
MOST_CLOUD_DRAWS = 40
OLDEST, NEWEST = (1, 0.2, 0.7, 0.05), (1, 0.2, 0.7, 0.7)


class Cloud:
    def __init__(self, ndim: int) -> None:
        self.layer = Points(
            ndim=ndim,
            border_width=0,
            canvas_size_limits=(2, 5),
            blending="translucent_no_depth",
            metadata={"derived": True},
        )
        self._recent = np.empty((0, 0, ndim))

    def begin(self, sheet: Sheet, points: np.ndarray) -> None:
        """Start afresh on an image, with every draw at ``(K, ndim)`` points."""
        ages = int(np.clip(CLOUD_POINTS // len(points), 2, MOST_CLOUD_DRAWS))
        self._recent = np.tile(points, (ages, 1, 1))
        self.layer.name = f"{sheet.layer.name} cloud"
        place_over(self.layer, sheet.layer)
        self.add(points)
        self.layer.size = 1.5 * pen_width(sheet.layer, sheet.ndim)
        self.layer.face_color = np.repeat(np.linspace(OLDEST, NEWEST, ages), len(points), 0)

    def add(self, points: np.ndarray) -> None:
        self._recent = np.concatenate([self._recent[1:], points[None]])
        assign(self.layer, self._recent.reshape(-1, points.shape[1]))
