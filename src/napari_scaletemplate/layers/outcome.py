"""A posterior put into words and layers. All of it is slow enough to belong off the GUI thread."""

from dataclasses import dataclass

import numpy as np
from skimage.measure import approximate_polygon

from ..compute import Progress
from ..geometry.image import Image, unit_name
from ..model.model import Model
from ..model.posterior import Posterior
from .ellipses import ellipse_layer
from .frames import LayerData, leading_shape
from .image_layers import own_placement
from .sheet import Sheet
from .style import label_colours

VERDICTS = {
    "settled": "Settled.",
    "needs longer": "Needs longer to settle.",
    "mirrored": "Mirrored: it lies here as a mirror image of the examples.",
    "not found": "Not found: nothing here fits well. Drag a point to its place to help.",
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A `verdict`, which is a key of `VERDICTS`. A `complete` one also has `layers` and `sizes`."""

    posterior: Posterior
    verdict: str
    spread: np.ndarray
    visible: np.ndarray
    complete: bool = False
    layers: tuple[LayerData, ...] = ()
    sizes: str = ""


def summarise(posterior: Posterior, complete: bool) -> Outcome:
    if not posterior.found:
        verdict = "not found"
    elif posterior.mirrored:
        verdict = "mirrored"
    else:
        verdict = "settled" if posterior.settled else "needs longer"
    brief = posterior, verdict, posterior.spread, posterior.visible
    if not complete:
        return Outcome(*brief)
    template, layers = posterior.template, []
    outlined = {name for outline in template.outlines for name in outline.nodes}
    # An outline's nodes are too many, and too free to slide, for their ellipses to say much.
    if landmarks := [row for row, name in enumerate(template.names) if name not in outlined]:
        layers.append(ellipse_layer(posterior.points[landmarks], posterior.covariances[landmarks]))
    if outlined:
        layers.append((posterior.labels().copy(), {"name": "labels", "opacity": 0.4}, "labels"))
    return Outcome(*brief, True, tuple(layers), _sizes(posterior) if outlined else "")


def _sizes(posterior: Posterior) -> str:
    segmentation, image = posterior.segmentation, posterior.image
    unit = unit_name(image.unit, image.affine) + ("²" if image.ndim == 2 else "³")
    lines = []
    for label, sizes in segmentation.physical_sizes.items():
        middle, low, high = (_rounded(x) for x in (np.median(sizes), *segmentation.interval(label)))
        lines.append(f"Label {label}: {middle} {unit} (90%: {low} to {high})")
    return "\n".join(lines)


def _rounded(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def boundary_layer(posterior: Posterior) -> LayerData:
    """The labels' boundaries: polygons in 2D, and a surface in 3D."""
    boundaries = posterior.segmentation.boundaries()
    pieces = [(label, *piece) for label, found in boundaries.items() for piece in found]
    if not pieces:
        raise ValueError(f"no label was found in {posterior.image.name}")
    labels, points, cells = zip(*pieces, strict=True)
    colours = label_colours(labels)
    if posterior.image.ndim == 2:
        polygons = [approximate_polygon(p, 0.2) if len(p) > 16 else p for p in points]
        style = {"shape_type": "polygon", "edge_color": colours, "face_color": "transparent"}
        return (
            polygons,
            {"name": "outlines", "features": {"label": labels}, "opacity": 1.0, **style},
            "shapes",
        )
    counts = [len(vertices) for vertices in points]
    faces = [part + start for part, start in zip(cells, np.cumsum([0, *counts]), strict=False)]
    style = {"vertex_colors": np.repeat(colours, counts, axis=0), "shading": "smooth"}
    return (np.concatenate(points), np.concatenate(faces)), {"name": "surface", **style}, "surface"


def warped_layer(posterior: Posterior, kind: str) -> LayerData:
    """The image on the grid of the model's first example, and in that example's place."""
    registration = posterior.registration(kind)
    pixels, reference = registration.to_reference(), registration.reference
    rgb = posterior.image.channel_axis is not None
    reference = Image(reference.array, reference.affine, unit=posterior.image.unit)
    place = own_placement(reference) | {"translate": np.zeros(reference.ndim)}
    pixels = pixels.astype(posterior.image.array.dtype) if rgb else pixels
    return pixels, {"name": "warped", "rgb": rgb, **place}, "image"


def frames_of(sheet: Sheet) -> list[Sheet]:
    """Every frame of a series, along its last leading axis."""
    if not sheet.index:
        raise ValueError(f"{sheet.name} is a single image, not a series")
    length = leading_shape(sheet.layer, sheet.ndim)[-1]
    return [Sheet(sheet.layer, (*sheet.index[:-1], time)) for time in range(length)]


def tracks_layer(model: Model, images: list[Image], seed: int, progress: Progress) -> LayerData:
    """One track for each node. Frames in which the template is not found are left out."""
    rows, spreads = [], []
    for time, image in enumerate(images):
        progress(time, len(images))
        posterior = model.locate(image, seed=seed)
        if posterior.found:
            rows += [(node, time, *point) for node, point in enumerate(posterior.points)]
            spreads += posterior.spread.tolist()
    if not rows:
        raise ValueError(f"the template was found in none of the {len(images)} frames")
    return np.array(rows), {"name": "tracks", "features": {"spread": spreads}}, "tracks"
