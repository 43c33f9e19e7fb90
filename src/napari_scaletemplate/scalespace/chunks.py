"""Scale spaces of lazy images: overlapping windows in, dask chunks out."""

import math
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..compute import serial
from ..geometry.image import Image
from .window import Operator, Region, Window, slices

Stacker = Callable[[np.ndarray, Window, Region], np.ndarray]

CHUNK_SIDE = {2: 2048, 3: 128}


class _Uncopied:
    """Hides an array's ``copy`` method, which dask would call even on a memory-mapped file."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self.shape, self.dtype, self.ndim = array.shape, array.dtype, len(array.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        return np.asarray(self._array[key])


def lazy_channels(image: Image) -> Any:
    """The pixels as a dask array of shape ``(*image.shape, channel)``."""
    import dask.array as da

    array = image.array
    if not isinstance(array, da.Array):
        stored = getattr(array, "chunks", None) or (1,) * len(array.shape)
        chunks = [size * math.ceil(CHUNK_SIDE[image.ndim] / size) for size in stored]
        array = da.from_array(_Uncopied(array), tuple(chunks), name=False)
    if image.channel_axis is None:
        return array[..., None]
    return da.moveaxis(array, image.channel_axis, -1).rechunk({image.ndim: -1})


def widened(region: Region, margins: Sequence[int], shape: Sequence[int]) -> list[range]:
    """A region with its margins, as far as the image goes."""
    return [
        range(max(span.start - margin, 0), min(span.stop + margin, length))
        for span, margin, length in zip(region, margins, shape, strict=True)
    ]


def _spans(length: int, given: int, margin: int, ndim: int) -> list[range]:
    """Equal chunks: the given ones, split if huge, and joined while their margins dwarf them."""
    side = given if given <= 2 * CHUNK_SIDE[ndim] else CHUNK_SIDE[ndim]
    side *= math.ceil(1.5 * margin / side)
    return [range(start, min(start + side, length)) for start in range(0, length, side)]


def lazy_stack(
    image: Image, operator: Operator, stacker: Stacker, groups: np.ndarray, layers: int
) -> Any:
    """Apply `stacker` to every chunk and every group of sigmas ``(group, level, axis)``.

    Each call gives `layers` layers, so the result has shape ``(groups * layers, *image.shape)``.
    """
    import dask.array as da

    windows, ndim = lazy_channels(image), image.ndim
    margins = operator.margins(groups.reshape(-1, ndim))
    spans = [_spans(image.shape[a], windows.chunksize[a], margins[a], ndim) for a in range(ndim)]
    # Dask's own overlap would merge a short last chunk into its neighbour, which Zarr cannot store.
    for axis, length in enumerate(image.shape):
        wide = widened(spans[axis], [margins[axis]] * len(spans[axis]), [length] * len(spans[axis]))
        parts = [windows[(slice(None),) * axis + (part,)] for part in slices(wide)]
        windows = da.concatenate([part.rechunk({axis: -1}) for part in parts], axis)
    axes = "zyx"[-ndim:]
    counts = {"s": len(groups)} | {name: len(s) for name, s in zip(axes, spans, strict=True)}
    sizes = [(layers,) * len(groups), *(tuple(map(len, along)) for along in spans)]
    return da.blockwise(
        partial(_chunk, operator, stacker, groups, spans, margins, image.shape),
        "s" + axes,
        windows,
        axes + "c",
        *(item for name, count in counts.items() for item in (da.arange(count, chunks=1), name)),
        name=f"scale-space-{uuid.uuid4().hex}",
        adjust_chunks=dict(zip(counts, sizes, strict=True)),
        align_arrays=False,
        meta=np.empty((0,) * (ndim + 1), np.float32),
    )


def _chunk(
    operator: Operator,
    stacker: Stacker,
    groups: np.ndarray,
    spans: Sequence[Sequence[range]],
    margins: Sequence[int],
    shape: Sequence[int],
    channels: list[np.ndarray],
    group: np.ndarray,
    *place: np.ndarray,
) -> np.ndarray:
    sigmas = groups[group.item()]
    region = [along[number.item()] for along, number in zip(spans, place, strict=True)]
    held, needed = widened(region, margins, shape), widened(region, operator.margins(sigmas), shape)
    crop = [range(n.start - h.start, n.stop - h.start) for n, h in zip(needed, held, strict=True)]
    with serial():
        return stacker(sigmas, Window(channels[0][slices(crop)], [n.start for n in needed]), region)
