"""The demo's results as one picture, drawn without a display."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from skimage.exposure import rescale_intensity

from ..storage import PathLike, replacing
from ..template.template import Template
from .demo import Demo

PICTURE_NAME = "scaletemplate-demo.png"
_SIDE = 320
_HEADING = 36
_GIVEN, _FOUND, _SAMPLED = "#40c4ff", "#ffd740", "#ff6d0070"
_SHOWN_SAMPLES = 60
_AROUND_VENTRICLES = np.s_[52:142, 35:125]


class _Panel:
    """A square window of an image, enlarged, on which points are drawn in array indices."""

    def __init__(self, image: Any, window: tuple[slice, slice] = np.s_[0:, 0:]) -> None:
        grey = rescale_intensity(np.asarray(image), out_range=np.uint8)[window]
        self.picture = Image.fromarray(grey).resize((_SIDE, _SIDE)).convert("RGB")
        self._pen = ImageDraw.Draw(self.picture, "RGBA")
        self._corner, self._zoom = np.array([part.start for part in window]), _SIDE / len(grey)

    def _xy(self, points: np.ndarray) -> list[list[float]]:
        return ((points.reshape(-1, 2) - self._corner + 0.5) * self._zoom - 0.5)[:, ::-1].tolist()

    def dots(self, points: np.ndarray, radius: float, **style: Any) -> None:
        for x, y in self._xy(points):
            self._pen.ellipse((x - radius, y - radius, x + radius, y + radius), **style)

    def template(self, template: Template, points: np.ndarray, colour: str) -> None:
        for outline in template.outlines:
            corners = self._xy(points[template.indices(outline.nodes)])
            self._pen.polygon([tuple(corner) for corner in corners], outline=colour)
        self.dots(points, 2.5, fill=colour)

    def caption(self, text: str) -> None:
        self._pen.text((8, 6), text, "white", font_size=15, stroke_width=2, stroke_fill="black")


def _phantom_panels(demo: Demo) -> list[_Panel]:
    panels = [_Panel(phantom.image) for phantom in demo.phantoms]
    rows = zip(panels, demo.phantoms, demo.in_phantoms, demo.errors, strict=True)
    for panel, phantom, posterior, errors in rows:
        panel.dots(posterior.samples[:_SHOWN_SAMPLES], 1, fill=_SAMPLED)
        panel.dots(phantom.landmarks, 7, outline=_GIVEN, width=2)
        panel.dots(posterior.points, 2.5, fill=_FOUND)
        panel.caption(f"mean error {errors.mean():.2f} pixels")
    return panels


def _slice_panels(demo: Demo) -> list[_Panel]:
    sample = demo.ventricles
    drawn, *others = (_Panel(i, _AROUND_VENTRICLES) for i in (sample.image, *sample.neighbours))
    drawn.template(sample.template, sample.template.points, _GIVEN)
    drawn.caption(f"{sample.image.name}: the template")
    for panel, image, posterior in zip(others, sample.neighbours, demo.in_slices, strict=True):
        panel.template(sample.template, posterior.points, _FOUND)
        panel.caption(image.name if posterior.found else f"{image.name}: not found")
    return [drawn, *others]


def write_picture(demo: Demo, path: PathLike) -> None:
    """Save a row of phantoms above a row of brain slices, each with what was found in it."""
    rows = {
        "New phantoms. Blue: truth. Yellow: found. Orange: posterior samples.": _phantom_panels(
            demo
        ),
        "Brain MR (ICBM152). Blue: the one example. Yellow: found.": _slice_panels(demo),
    }
    height = _HEADING + _SIDE
    sheet = Image.new("RGB", (_SIDE * max(map(len, rows.values())), height * len(rows)))
    for row, (heading, panels) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((8, row * height + 8), heading, "white", font_size=18)
        for column, panel in enumerate(panels):
            sheet.paste(panel.picture, (column * _SIDE, row * height + _HEADING))
    with replacing(path) as scratch:
        sheet.save(scratch)
