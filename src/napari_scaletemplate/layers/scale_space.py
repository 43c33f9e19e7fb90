"""The scale space of a layer, as new layers with a slider through scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import psutil
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from ..compute import Progress
from ..geometry.image import Image
from ..scalespace.chunks import lazy_channels
from ..scalespace.features import FEATURES
from ..scalespace.space import ScaleSpace
from .frames import LayerData, layer_image, placement

# A larger result is lazy. It is then multiscale, down to a level that one screen can show.
MOST_EAGER_BYTES = 2**31
MOST_OVERVIEW_PIXELS = 2**22
MOST_HELD_PIXELS = 2**24  # zoomed-out copies of the image up to this size stay in memory
CONTRAST_PERCENTILE, CONTRAST_SAMPLES = 99.8, 2**18
SIGNED = Colormap(["#bdf0ff", "#1f7fe0", "black", "#e0531f", "#ffeeb0"], name="blue-black-orange")


@dataclass(frozen=True)
class Request:
    """What to compute.

    Attributes
    ----------
    name
        A feature, "dilation" or "erosion".
    sigmas
        In the layer's world units.
    ndim
        How many of the layer's last axes are spatial. The others are treated one by one.
    strongest
        Whether to keep only the strongest response over scale, and its scale.
    """

    name: str
    sigmas: tuple[float, ...]
    ndim: int
    strongest: bool = False

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    def layers_of(self, space: ScaleSpace) -> Any:
        return np.stack(space.strongest(self.name)) if self.strongest else space.feature(self.name)


@dataclass(frozen=True)
class _Zoom:
    """One resolution of a layer: pixels ``(*leading, *spatial, channel)`` and their spacing."""

    pixels: Any
    spacing: np.ndarray
    name: str

    @property
    def leading(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape[: -len(self.spacing) - 1])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape[-len(self.spacing) - 1 : -1])

    def frame(
        self, index: tuple[int, ...], read: Callable[[Any], Any] = lambda lazy: lazy
    ) -> Image:
        return Image(read(self.pixels[index]), None, self.spacing, -1, name=self.name)

    def fits(self, request: Request) -> bool:
        layers = 2 if request.strongest else len(request.sigmas)
        needed = 4 * layers * math.prod(self.pixels.shape[:-1])
        return needed <= min(MOST_EAGER_BYTES, psutil.virtual_memory().available // 4)


def _zooms(layer: Layer, ndim: int) -> list[_Zoom]:
    image, zooms = layer_image(layer, ndim=ndim), []
    for level in layer.data if layer.multiscale else [layer.data]:
        pixels = level if isinstance(level, np.ndarray) else da.asarray(level)
        pixels = pixels[..., :3] if getattr(layer, "rgb", False) else pixels[..., None]
        spacing = image.spacing * image.shape / pixels.shape[-ndim - 1 : -1]
        zooms.append(_Zoom(pixels, spacing, layer.name))
    return zooms


def _halved(zoom: _Zoom, progress: Progress) -> _Zoom:
    """The means of pairs along each spatial axis, read at once if they are few."""
    steps = np.minimum(zoom.shape, 2)
    frames = [lazy_channels(zoom.frame(index)) for index in np.ndindex(zoom.leading)]
    pixels = da.coarsen(np.mean, da.stack(frames), dict(enumerate(steps.tolist(), 1)), True)
    pixels = pixels.astype(np.float32).reshape(*zoom.leading, *pixels.shape[1:])
    if math.prod(pixels.shape[:-1]) <= MOST_HELD_PIXELS:

        def report(key: Any, graph: Any, state: dict[str, Any]) -> None:
            done = len(state["finished"])
            progress(done, done + len(state["waiting"]) + len(state["ready"]) + 1)

        pixels = pixels.compute(scheduler="threads", callbacks=[(None, None, report, None, None)])
    return _Zoom(pixels, zoom.spacing * steps, zoom.name)


def _computed(zoom: _Zoom, request: Request, progress: Progress) -> np.ndarray:
    """``(layer, *leading, *spatial)``, in steps between which it can be cancelled."""
    groups = [request.sigmas] if request.strongest else [(sigma,) for sigma in request.sigmas]
    layers, frames = 1 + request.strongest, math.prod(zoom.leading)
    stack = np.empty((len(groups), layers, frames, *zoom.shape), np.float32)
    for number, index in enumerate(np.ndindex(zoom.leading)):
        space = ScaleSpace(zoom.frame(index, np.asarray), request.sigmas)
        for done, sigmas in enumerate(groups):
            progress(number * len(groups) + done, frames * len(groups))
            stack[done, :, number] = request.layers_of(space.with_sigmas(sigmas))
    return stack.reshape(-1, *zoom.leading, *zoom.shape)


def _deferred(zoom: _Zoom, request: Request, progress: Progress) -> Any:
    """As `_computed`, but a dask array."""
    stacks = []
    for number, index in enumerate(np.ndindex(zoom.leading)):
        progress(number, math.prod(zoom.leading))
        stacks.append(request.layers_of(ScaleSpace(zoom.frame(index), request.sigmas).lazy()))
    return da.stack(stacks, 1).reshape(len(stacks[0]), *zoom.pixels.shape[:-1])


def _results(zooms: list[_Zoom], request: Request, progress: Progress) -> list[Any]:
    """The result at each resolution, the finest first."""
    if zooms[0].fits(request):
        return [_computed(zooms[0], request, progress)]
    while math.prod(zooms[-1].shape) > MOST_OVERVIEW_PIXELS:
        zooms = [*zooms, _halved(zooms[-1], progress)]
    overview = _computed if zooms[-1].fits(request) else _deferred
    finer = [_deferred(zoom, request, progress) for zoom in zooms[:-1]]
    return [*finer, overview(zooms[-1], request, progress)]


def _display(stack: Any, request: Request) -> dict[str, Any]:
    """A colormap, and contrast limits that serve every scale."""
    middle = [length // 2 for length in stack.shape[1 : -request.ndim]]
    values = np.asarray(stack[:, *middle])
    step = math.ceil((values.size / CONTRAST_SAMPLES) ** (1 / request.ndim))
    values = values[(slice(None),) + (slice(None, None, step),) * request.ndim]
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    limit = float(np.percentile(sizes, CONTRAST_PERCENTILE)) if sizes.size else 1.0
    if FEATURES[request.name].signed:
        return {"colormap": SIGNED, "contrast_limits": (-limit, limit)}
    return {"colormap": "magma", "contrast_limits": (0, limit)}


def stack_work(layer: Layer, request: Request) -> Callable[[Progress], list[LayerData]]:
    """Look at `layer` now, and return the work of computing its result, for any thread.

    A stack has a scale axis in front of the layer's own. One too large for memory is lazy.
    """
    zooms, name, sigmas = _zooms(layer, request.ndim), layer.name, request.sigmas
    ScaleSpace(zooms[0].frame((0,) * len(zooms[0].leading)), sigmas)  # refuses bad scales at once
    extra = () if request.strongest else ("scale",)
    shared = placement(layer, layer.ndim + len(extra)) | {
        "axis_labels": (*extra, *layer.axis_labels),
        "rgb": False,
    }
    looks = ("colormap", "contrast_limits") if isinstance(layer, ImageLayer) else ()
    like_source = {key: getattr(layer, key) for key in looks}

    def described(results: list[Any], title: str, display: dict[str, Any]) -> LayerData:
        metadata = {"derived": True} | ({"sigmas": sigmas} if extra else {})
        own = {"name": f"{name} {title}", "multiscale": len(results) > 1, "metadata": metadata}
        return results if len(results) > 1 else results[0], shared | display | own, "image"

    def work(progress: Progress) -> list[LayerData]:
        results = _results(zooms, request, progress)
        shown = results[-1][:1] if request.strongest else results[-1]
        is_intensity = request.name not in FEATURES or request.name == "intensity"
        display = like_source if is_intensity else _display(shown, request)
        if not request.strongest:
            return [described(results, request.title, display)]
        scales = {"colormap": "viridis", "contrast_limits": (0, max(sigmas))}
        return [
            described([both[1] for both in results], f"{request.title} scale", scales),
            described([both[0] for both in results], f"strongest {request.title}", display),
        ]

    return work


def add_results(viewer: ViewerModel, results: list[LayerData]) -> None:
    """Add what `stack_work` made, with the slider half way through its scales."""
    for result in results:
        layer = viewer.add_layer(Layer.create(*result))
        if sigmas := layer.metadata.get("sigmas"):
            viewer.dims.set_point(viewer.dims.ndim - layer.ndim, len(sigmas) // 2)


def shown_sigma(viewer: ViewerModel) -> float | None:
    """The scale that the slider selects in the topmost stack, if there is one."""
    for layer in reversed(viewer.layers):
        if sigmas := layer.metadata.get("sigmas"):
            level = round(layer.world_to_data(viewer.dims.point)[0])
            return sigmas[level] if 0 <= level < len(sigmas) else None
    return None
