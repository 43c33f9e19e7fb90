"""Making nodes from what a person already has: other layers, and landmark files."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Points, Shapes

from ..io.landmarks import read_specimens
from ..io.names import stem
from ..model.labeller import check_labels
from ..storage import PathLike
from ..template import edits, sketch
from ..template.checks import MOST_NODES
from ..template.correspondence import correspond
from ..template.from_cores import template_from_cores
from ..template.template import Template
from .file_axes import in_layer_order, template_in_layer_order
from .frames import convert_points, require_axes
from .sheet import Sheet


def held_template(layer: Points, image_layer: Layer | None = None) -> Template:
    """The template in a layer's metadata, with its nodes wherever they have been dragged.

    One that came from a file is given in the axis order of `image_layer`.
    """
    template = layer.metadata["template"]
    if len(layer.data) != len(template.nodes):
        raise ValueError(
            f"{layer.name} has {len(layer.data)} points for {len(template.nodes)} nodes; "
            "add and remove nodes in the Template editor"
        )
    template = template.moved(layer.data)
    if image_layer is not None and layer.metadata.get("in_file_order"):
        return template_in_layer_order(template, image_layer)
    return template


def can_import(layer: Layer) -> bool:
    """Traced cores, and any Points, Shapes or Labels."""
    return "cores" in layer.metadata or isinstance(layer, Points | Shapes | Labels)


def layer_importer(layer: Layer, sheet: Sheet, traits: dict[str, Any]) -> Callable[[], Template]:
    """Read a layer now, and return the slow part of making it a template on `sheet`."""
    if isinstance(layer, Labels):
        index = sheet.index[len(sheet.index) - max(layer.ndim - sheet.ndim, 0) :]
        image, labels = sheet.image(), Sheet(layer, index).image()

        def outlines() -> Template:
            traced = correspond([image], [check_labels(image, labels.array)])[0]
            return edits.set_nodes(traced, traced.names, **traits)

        return outlines
    require_axes(layer, sheet.ndim)
    if "template" in layer.metadata:
        template = held_template(layer, sheet.layer)
    elif "cores" in layer.metadata:
        template = template_from_cores(layer.metadata["cores"], sheet.image())
    elif isinstance(layer, Shapes):
        template = _from_shapes(layer, sheet, traits)
    else:
        template = points_template(layer, sheet, traits)
    if not template.nodes:
        raise ValueError(f"{layer.name} has nothing on {sheet.name}")
    return lambda: template


def file_template(path: PathLike, sheet: Sheet, traits: dict[str, Any]) -> Template:
    """The landmarks that a file gives for the sheet's image, or its only specimen's."""
    specimens = read_specimens(path)
    named = [s for s in specimens if stem(sheet.layer.name) in (stem(s.name), stem(s.image or ""))]
    if not named and len(specimens) != 1:
        raise ValueError(f"{path}: none of its {len(specimens)} specimens is {sheet.layer.name}")
    specimen = in_layer_order((named or specimens)[0], sheet.layer, sheet.image())
    template = _named(specimen.points, list(specimen.names), traits)
    for curve, closed in zip(specimen.curves, specimen.closed, strict=True):
        kind = "polygon" if closed else "path"
        template = sketch.add_stroke(template, kind, curve, sketch.ROUNDING, **traits)
    return template


def _on_sheet(points: np.ndarray, layer: Layer, sheet: Sheet) -> np.ndarray:
    """Points in the sheet's indices; NaN for those at another time point."""
    if len(points) > MOST_NODES:
        raise ValueError(f"{layer.name} has {len(points)} points; a template may have {MOST_NODES}")
    shared = min(layer.ndim, sheet.layer.ndim)
    indices = convert_points(points[:, -shared:], layer, sheet.layer)
    leading = indices[:, : -sheet.ndim]
    here = (np.rint(leading) == sheet.index[len(sheet.index) - leading.shape[1] :]).all(1)
    return np.where(here[:, None], indices[:, -sheet.ndim :], np.nan)


def points_template(layer: Points, sheet: Sheet, traits: dict[str, Any]) -> Template:
    """The layer's points at the sheet's time point, named by a feature if one tells them apart."""
    points = _on_sheet(layer.data, layer, sheet)
    here = np.isfinite(points).all(1)
    column = next((c for c in ("name", "landmark", "label") if c in layer.features), None)
    names = [str(name) for name in layer.features[column][here]] if column else []
    unique = len(set(names) - {""}) == here.sum()
    return _named(points[here], names if unique else None, traits)


def _from_shapes(layer: Shapes, sheet: Sheet, traits: dict[str, Any]) -> Template:
    template = Template()
    for kind, vertices in zip(layer.shape_type, layer.data, strict=True):
        if np.isfinite(indices := _on_sheet(vertices, layer, sheet)).all():
            template = sketch.add_stroke(template, kind, indices, sketch.ROUNDING, **traits)
    return template


def _named(points: np.ndarray, names: list[str] | None, traits: dict[str, Any]) -> Template:
    nodes = Template.from_points(points, names).nodes
    return Template(tuple(replace(n, **traits) for n in nodes if np.isfinite(n.position).all()))
