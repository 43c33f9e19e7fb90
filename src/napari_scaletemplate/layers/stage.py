"""Arranging and changing a viewer's layers, with no more redrawing than is needed."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer


def set_visible(visible: bool, *layers: Layer) -> None:
    """Even an idle assignment to `visible` would reset a layer's mode."""
    for layer in layers:
        if layer.visible != visible:
            layer.visible = visible


def reveal(viewer: ViewerModel, image_layer: Layer, index: tuple[int, ...] = ()) -> None:
    """Show an image at the `index` of its leading axes, hiding the images that overlap it."""
    set_visible(True, image_layer)
    corner = image_layer.data_to_world([*index, *[0] * (image_layer.ndim - len(index))])
    for axis, position in enumerate(corner[: len(index)], viewer.dims.ndim - image_layer.ndim):
        viewer.dims.set_point(axis, position)
    for other in viewer.layers:
        # Layers that add up are the channels of one image.
        apart = (
            other is not image_layer and not other.blending == image_layer.blending == "additive"
        )
        if isinstance(other, Image) and apart and overlap(other, image_layer):
            set_visible(False, other)


def overlap(first: Layer, second: Layer) -> bool:
    (low, high), (other_low, other_high) = (x.extent.world[:, -2:] for x in (first, second))
    return bool((other_low <= high).all() and (low <= other_high).all())


def look_at(viewer: ViewerModel, layer: Layer, point: np.ndarray) -> None:
    """Move the sliders to the slice that holds a point of `layer`."""
    for axis, position in enumerate(layer.data_to_world(point), viewer.dims.ndim - layer.ndim):
        if axis in viewer.dims.not_displayed:
            viewer.dims.set_point(axis, position)


def raise_layers(viewer: ViewerModel, *layers: Layer) -> None:
    """Put layers on top of the others, in this order, adding any that are not in the viewer."""
    if list(viewer.layers)[-len(layers) :] == list(layers):
        return
    for layer in layers:
        if layer in viewer.layers:
            viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))
        else:
            viewer.add_layer(layer)


def add_below(viewer: ViewerModel, layer: Layer, above: Layer | None) -> None:
    """Add a layer and then move it down: inserting it in place confuses napari's layer list."""
    viewer.add_layer(layer)
    if above in viewer.layers:
        viewer.layers.move(len(viewer.layers) - 1, viewer.layers.index(above))


def remove_layers(viewer: ViewerModel, *layers: Layer | None) -> None:
    """Together, because napari collects all garbage after each removal or batch of them."""
    if present := [layer for layer in layers if layer in viewer.layers]:
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)


def update(layer: Layer, **values: Any) -> None:
    """Set those of a layer's arrays that differ, since each assignment redraws it."""
    for name, value in values.items():
        if not np.array_equal(getattr(layer, name), value):
            setattr(layer, name, value)


def assign(layer: Layer, data: Any) -> None:
    """Redraw a layer with new data, without the events that stand for a person's edit."""
    with layer.events.data.blocker():
        layer.data = data
