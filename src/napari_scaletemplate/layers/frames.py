"""Where layers lie in the world: layers as images, images as layers, points between layers.

napari aligns dimensions on the right, so an image's spatial axes are the last ones of its layer.
Any axes before them (time, scale) are *leading* axes, and follow the viewer's sliders.
"""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.typing import ArrayLike

from ..geometry.image import Image, transform

LayerData = tuple[Any, dict[str, Any], str]

_STACK_LABELS = {"t", "time", "frame", "scale", "sample"}


def unproxied(value: Any) -> Any:
    """The viewer or layer behind napari's plugin proxy, which is slow and defeats ``is``."""
    return getattr(value, "__wrapped__", value)


def is_original(layer: Layer) -> bool:
    """False for the results that this plugin adds, which mark themselves as "derived"."""
    return not layer.metadata.get("derived")


def require_axes(layer: Layer, ndim: int) -> None:
    if layer.ndim < ndim:
        raise ValueError(f"{layer.name} is {layer.ndim}D, where {ndim}D is needed")


def finest(layer: Layer) -> Any:
    """The full-resolution pixels of an Image or Labels layer, still lazy if they were."""
    return layer.data[0] if layer.multiscale else layer.data


def spatial_ndim(layer: Layer) -> int:
    """3 for a volume; 2 if the third axis from the end is absent, one long, or marked as time."""
    if layer.ndim < 3:
        return 2
    label, unit = str(layer.axis_labels[-3]).lower(), layer.units[-3]
    stacked = label in _STACK_LABELS or unit.is_compatible_with("second")
    return 2 if stacked or finest(layer).shape[layer.ndim - 3] == 1 else 3


def layer_affine(layer: Layer, ndim: int | None = None) -> np.ndarray:
    """The homogeneous matrix from the layer's last `ndim` data axes to its own world units.

    Axes that the layer lacks are added in front, untransformed.
    """
    ndim = layer.ndim if ndim is None else ndim
    shared = min(ndim, layer.ndim)
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    linear = np.array([layer.data_to_world(step) - origin for step in np.eye(layer.ndim)]).T
    matrix = np.eye(ndim + 1)
    matrix[-shared - 1 : -1, -shared - 1 : -1] = linear[-shared:, -shared:]
    matrix[-shared - 1 : -1, -1] = origin[-shared:]
    return matrix


def _conversion(units: tuple[Any, ...], wanted: tuple[Any, ...]) -> np.ndarray:
    """Rescales world positions. Like napari, it leaves units that do not convert alone."""
    factors = [
        (1.0 * unit).m_as(other) if unit.is_compatible_with(other) else 1.0
        for unit, other in zip(units, wanted, strict=True)
    ]
    return np.diag([*factors, 1.0])


def leading_shape(layer: Layer, ndim: int) -> tuple[int, ...]:
    """The lengths of the axes before the last `ndim` of an Image or Labels layer."""
    return tuple(finest(layer).shape[: max(layer.ndim - ndim, 0)])


def leading_index(layer: Layer, viewer: ViewerModel, ndim: int) -> tuple[int, ...]:
    """The indices that the viewer's sliders select along the layer's leading axes."""
    shape = leading_shape(layer, ndim)
    position = layer.world_to_data(viewer.dims.point)[: len(shape)]
    return tuple(int(np.clip(round(x), 0, n - 1)) for x, n in zip(position, shape, strict=True))


def layer_image(
    layer: Layer,
    viewer: ViewerModel | None = None,
    ndim: int | None = None,
    index: tuple[int, ...] | None = None,
) -> Image:
    """An Image or Labels layer as an `Image`, at full resolution. No pixels are read.

    Parameters
    ----------
    layer
        Its scale, translation, rotation, shear, affine and units become the image's geometry.
    viewer
        Whose sliders choose the time point. Without one, the first is taken.
    ndim
        The number of spatial axes; by default `spatial_ndim`.
    index
        The time point, instead of the viewer's.
    """
    ndim = spatial_ndim(layer) if ndim is None else ndim
    require_axes(layer, ndim)
    if index is None:
        first = (0,) * (layer.ndim - ndim)
        index = first if viewer is None else leading_index(layer, viewer, ndim)
    pixels, rgb = finest(layer), getattr(layer, "rgb", False)
    selection = (*index, ..., slice(3)) if rgb else index  # Opacity is not a colour.
    if selection:
        pixels = (pixels if isinstance(pixels, np.ndarray) else da.asarray(pixels))[selection]
    unit = layer.units[-1]
    return Image(
        pixels,
        _conversion(layer.units[-ndim:], (unit,) * ndim) @ layer_affine(layer, ndim),
        channel_axis=-1 if rgb else None,
        name=layer.name,
        unit=f"{unit:~P}" if unit.is_compatible_with("metre") else None,
    )


def convert_points(points: ArrayLike, source: Layer, target: Layer) -> np.ndarray:
    """Carry ``(..., ndim)`` points from the last data axes of one layer to those of another."""
    ndim = np.shape(points)[-1]
    for layer in (source, target):
        require_axes(layer, ndim)
    to_world = _conversion(source.units[-ndim:], target.units[-ndim:]) @ layer_affine(source, ndim)
    return transform(np.linalg.inv(layer_affine(target, ndim)) @ to_world, points)


def placement(layer: Layer, ndim: int | None = None) -> dict[str, Any]:
    """Keyword arguments that lay a new layer of `ndim` axes exactly over `layer`.

    With fewer axes than `layer` it shows at every time point. Extra axes go in front.
    """
    ndim = layer.ndim if ndim is None else ndim
    scale = [*[1.0] * ndim, *layer.scale][-ndim:]
    translate = [*[0.0] * ndim, *layer.translate][-ndim:]
    plain = np.diag([*scale, 1.0])
    plain[:-1, -1] = translate
    # Rounding dust off the diagonal would make napari treat the layer as obliquely sliced.
    affine = np.round(layer_affine(layer, ndim) @ np.linalg.inv(plain), 10)
    units = (*["pixel"] * ndim, *layer.units)[-ndim:]
    return {"scale": scale, "translate": translate, "affine": affine, "units": units}


def place_over(layer: Layer, image_layer: Layer) -> None:
    """Give an existing layer the `placement` of another."""
    for name, value in placement(image_layer, layer.ndim).items():
        setattr(layer, name, value)


def on_moved(layer: Layer, callback: Callable[[], None]) -> None:
    """Call a method, held weakly, whenever the layer's place in the world changes."""
    for name in ("scale", "translate", "rotate", "shear", "affine", "units"):
        layer.events[name].connect(callback)


def marker_sizes(radii: ArrayLike, layer: Layer) -> np.ndarray:
    """The `size` of points with these world radii: napari scales markers by the last axis alone."""
    return 2 * np.asarray(radii, float) / abs(layer.scale[-1])
