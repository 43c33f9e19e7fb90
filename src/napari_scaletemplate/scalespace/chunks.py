"""Scale spaces of lazy images: overlapping windows in, dask chunks out."""

import itertools
import math
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..compute import serial
from ..geometry.image import Image
from .window import Operator, Region, Window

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


def _side(given: int, margin: int, ndim: int) -> int:
    """The given chunk side: split if huge, and multiplied while the margins would dwarf it."""
    side = given if given <= 2 * CHUNK_SIDE[ndim] else CHUNK_SIDE[ndim]
    return side * math.ceil(1.5 * margin / side)


def _cover(region: Region, sides: Sequence[int]) -> list[tuple[int, ...]]:
    """The places, in the grid of chunks, of those that overlap `region`."""
    spans = zip(region, sides, strict=True)
    return list(itertools.product(*(range(r.start // n, math.ceil(r.stop / n)) for r, n in spans)))


def lazy_stack(
    image: Image, operator: Operator, stacker: Stacker, groups: np.ndarray, layers: int
) -> Any:
    """Apply `stacker` to every chunk and every group of sigmas ``(group, level, axis)``.

    Each call gives `layers` layers, so the result has shape ``(groups * layers, *image.shape)``.
    Every task gathers its own margins. Dask's overlap would hold the widest for all scales, and
    would merge a short last chunk into its neighbour, which Zarr cannot store.
    """
    import dask.array as da
    from dask.highlevelgraph import HighLevelGraph

    source, shape, ndim = lazy_channels(image), image.shape, image.ndim
    widest = operator.margins(groups.reshape(-1, ndim))
    sides = [_side(source.chunksize[axis], widest[axis], ndim) for axis in range(ndim)]
    source = source.rechunk((*sides, -1))
    name, tasks = f"scale-space-{uuid.uuid4().hex}", {}
    for group, sigmas in enumerate(groups):
        margins = operator.margins(sigmas), operator.margins(sigmas, source.dtype.kind == "f")
        for place in np.ndindex(source.numblocks[:-1]):
            region = _region(place, sides, shape)
            narrow, wide = (widened(region, margin, shape) for margin in margins)
            near = _cover(wide, sides)
            work = partial(_chunk, partial(stacker, sigmas), region, narrow, wide, sides, near)
            tasks[name, group, *place] = work, [(source.name, *other, 0) for other in near]
    graph = HighLevelGraph.from_collections(name, tasks, [source])
    return da.Array(graph, name, ((layers,) * len(groups), *source.chunks[:-1]), np.float32)


def _region(place: Sequence[int], sides: Sequence[int], shape: Sequence[int]) -> list[range]:
    return [
        range(number * side, min((number + 1) * side, length))
        for number, side, length in zip(place, sides, shape, strict=True)
    ]


def _gathered(region: Region, sides: Sequence[int], chunks: dict[Any, np.ndarray]) -> Window:
    like = next(iter(chunks.values()))
    channels = np.empty((*map(len, region), like.shape[-1]), like.dtype)
    for place in _cover(region, sides):
        shifts = [n * side - r.start for n, side, r in zip(place, sides, region, strict=True)]
        target = channels[*(slice(max(a, 0), a + n) for a, n in zip(shifts, sides, strict=True))]
        starts = zip(np.maximum(np.negative(shifts), 0), target.shape, strict=False)
        target[:] = chunks[place][*(slice(start, start + length) for start, length in starts)]
    return Window(channels, [span.start for span in region])


def _chunk(
    stacker: Callable[[Window, Region], np.ndarray],
    region: Region,
    narrow: Region,
    wide: Region,
    sides: Sequence[int],
    places: Sequence[tuple[int, ...]],
    chunks: Sequence[np.ndarray],
) -> np.ndarray:
    """Compute `region` from the pixels of `narrow`, or from those of `wide` if it has holes."""
    held = dict(zip(places, chunks, strict=True))
    window = _gathered(narrow, sides, held)
    if window.missing is not None:
        window = _gathered(wide, sides, held)
    with serial():
        return stacker(window, region)
