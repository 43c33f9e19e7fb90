"""Which image a layer of marks belongs to, and showing one image without another's marks."""

import re
from collections.abc import Collection, Hashable
from weakref import WeakKeyDictionary

from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer

from .frames import finest, is_original
from .sheet import Sheet
from .stage import overlap, reveal, set_visible

# Which image each layer of marks lay on before `bring_forward` first changed what is visible.
_seen_on: WeakKeyDictionary[Layer, Hashable] = WeakKeyDictionary()


def image_under(viewer: ViewerModel, layer: Layer) -> Layer | None:
    """The image that a layer was drawn on.

    That is the one whose name its own contains, as "cell 2 labels" does "cell 2"; failing that,
    the nearest visible one below it. For a Labels layer, only images of its shape count.
    """
    layers = list(viewer.layers)
    place = layers.index(layer)
    nearest = [*layers[:place][::-1], *layers[place:]]
    images = [
        x for x in nearest if isinstance(x, ImageLayer) and x.ndim >= layer.ndim and is_original(x)
    ]
    if isinstance(layer, Labels):
        images = [x for x in images if finest(x).shape[: x.ndim] == finest(layer).shape]

    def likeness(image: Layer) -> tuple[int, bool, bool]:
        named = re.search(rf"(?<![^\W_]){re.escape(image.name)}(?![^\W_])", layer.name)
        return (
            len(image.name) if named else 0,
            image.unique_id == _seen_on.get(layer),
            image.visible,
        )

    return max(images, key=likeness, default=None)


def bring_forward(viewer: ViewerModel, sheet: Sheet, own: Collection[Layer]) -> None:
    """Show a sheet. Of the marks over it, hide other images' and the plugin's, except `own`."""
    if sheet.layer not in viewer.layers:
        return
    for layer in filter(is_original, viewer.layers):
        if not isinstance(layer, ImageLayer) and (image := image_under(viewer, layer)):
            _seen_on.setdefault(layer, image.unique_id)
    marks = (x for x in viewer.layers if not isinstance(x, ImageLayer) and x not in own)
    foreign = [
        layer
        for layer in marks
        if layer.visible
        and overlap(layer, sheet.layer)
        and (
            not is_original(layer)
            or "template" in layer.metadata
            or image_under(viewer, layer) is not sheet.layer
        )
    ]
    set_visible(False, *foreign)
    reveal(viewer, sheet.layer, sheet.index)
