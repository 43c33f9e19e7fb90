"""Layers as landmark files, templates and label images: the plugin's writers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Layer

from ..io.images import write_labels
from ..io.landmarks import write_specimens
from ..io.names import stem
from ..io.specimen import Specimen
from .file_axes import in_file_order, template_in_file_order
from .frames import LayerData, convert_points, layer_affine, layer_image, spatial_ndim
from .imports import held_template
from .landmark_layers import is_reversed

_CLOSED_SHAPES = ("polygon", "rectangle")
_UNCERTAINTIES = ("spread", "visible")


def save_landmarks(path: str, layer_data: list[LayerData]) -> list[str]:
    """Write a Points layer, with a Shapes layer as its curves, in the format of the suffix.

    Points that came from a file go back with all that it held. For others, selecting the
    image layer too gives the height or the affine that a format may need.
    """
    layers = {kind: Layer.create(data, settings, kind) for data, settings, kind in layer_data}
    points, shapes = layers["points"], layers.get("shapes")
    if "specimens" in points.metadata:
        specimens = [in_file_order(specimen, points) for specimen in _edited(points, shapes)]
    else:
        specimens = [_drawn(stem(path), points, shapes, layers.get("image"))]
    return [str(file) for file in write_specimens(path, specimens)]


def _names(points: Layer) -> list[str]:
    names = points.features.get("name", [""] * len(points.data))
    return [name if isinstance(name, str) else "" for name in names]


def _curves(shapes: Layer | None, points: Layer) -> list[tuple[np.ndarray, bool]]:
    """Each line or polygon in the data coordinates of `points`, and whether it is closed."""
    if shapes is None:
        return []
    if "ellipse" in shapes.shape_type or shapes.ndim != points.ndim:
        raise ValueError(f"{shapes.name} must hold {points.ndim}D lines and polygons, no ellipses")
    return [
        (convert_points(vertices, shapes, points), kind in _CLOSED_SHAPES)
        for vertices, kind in zip(shapes.data, shapes.shape_type, strict=True)
    ]


def _edited(points: Layer, shapes: Layer | None) -> list[Specimen]:
    originals: Sequence[Specimen] = points.metadata["specimens"]

    def owners(positions: np.ndarray) -> np.ndarray:
        numbers = np.rint(positions[:, 0]) if len(originals) > 1 else np.zeros(len(positions))
        if ((numbers < 0) | (numbers >= len(originals))).any():
            raise ValueError(f"{points.name} has points on a slice that is no specimen's")
        return numbers

    def unshown(positions: np.ndarray, specimen: Specimen) -> np.ndarray:
        return positions[:, -specimen.ndim :][:, :: -1 if is_reversed(specimen) else 1]

    names, curves = np.array(_names(points), object), _curves(shapes, points)
    point_owners, curve_owners = owners(points.data), [owners(c)[0] for c, _ in curves]
    specimens = []
    for number, specimen in enumerate(originals):
        rows = point_owners == number
        specimen = _refilled(specimen, names[rows].tolist(), unshown(points.data[rows], specimen))
        if shapes is not None:
            own = [curves[row] for row in np.flatnonzero(np.equal(curve_owners, number))]
            vertices = [unshown(curve, specimen) for curve, _ in own]
            specimen = replace(specimen, curves=vertices, closed=[closed for _, closed in own])
        specimens.append(specimen)
    return specimens


def _refilled(specimen: Specimen, names: list[str], positions: np.ndarray) -> Specimen:
    """Deleted points are missing. Added ones fill the missing places in order, then follow.

    A point that napari adds has no name or a copy of another's; one with a new name follows.
    """
    places: dict[str, np.ndarray | None] = dict.fromkeys(specimen.names)
    unnamed = []
    for name, position in zip(names, positions, strict=True):
        if name and places.get(name) is None:
            places[name] = position
        else:
            unnamed.append(position)
    absent = np.full(specimen.ndim, np.nan)
    rows = [p if p is not None else unnamed.pop(0) if unnamed else absent for p in places.values()]
    points = np.reshape([*rows, *unnamed], (-1, specimen.ndim))
    return replace(specimen, points=points, names=[*places, *[""] * len(unnamed)])


def _drawn(name: str, points: Layer, shapes: Layer | None, image_layer: Layer | None) -> Specimen:
    if points.ndim not in (2, 3):
        raise ValueError(f"{points.name} is {points.ndim}D; landmark files hold 2D or 3D points")
    curves = _curves(shapes, points)
    specimen = Specimen(
        name,
        points.data,
        _names(points),
        curves=[curve for curve, _ in curves],
        closed=[closed for _, closed in curves],
        frame="indices",
        columns={
            key: points.features[key].tolist() for key in _UNCERTAINTIES if key in points.features
        },
    )
    if image_layer is None:
        is_flat = points.ndim == 2
        return specimen if is_flat else specimen.transformed(layer_affine(points), "world")
    image = layer_image(image_layer, ndim=min(points.ndim, spatial_ndim(image_layer)))
    image.name = image_layer.metadata.get("path", image_layer.name)
    specimen = replace(
        specimen,
        points=convert_points(specimen.points, points, image_layer),
        curves=[convert_points(curve, points, image_layer) for curve in specimen.curves],
    )
    return in_file_order(replace(specimen.on(image), name=stem(image.name)), image_layer)


def save_template(path: str, data: Any, settings: dict[str, Any]) -> list[str]:
    layer = Layer.create(data, settings, "points")
    if "template" not in layer.metadata:
        raise ValueError(f"{layer.name} is no template; make it one in the Template editor")
    template_in_file_order(held_template(layer), layer).save(path)
    return [path]


def save_labels(path: str, data: Any, settings: dict[str, Any]) -> list[str]:
    image = layer_image(Layer.create(data, settings, "labels"), ndim=len(settings["scale"]))
    write_labels(path, np.asarray(image.array), image)
    return [path]
