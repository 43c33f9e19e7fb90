"""Run one `Band` per axis over an image, in cache-sized strips and on every core."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..compute import cores, in_threads
from .bands import Band
from .formulas import DERIVATIVES
from .tiles import LANES, ROWS, SUM, aligned_empty, filter_columns, filter_planes

Formula = Callable[[np.ndarray, np.ndarray], None]

TASK_PIXELS = 2**20  # four megabytes: two threads seldom wait for the same fresh huge page
STRIP_PIXELS = 2**15  # the derivatives of so many pixels stay in the second-level cache
LEAST_THREADED_PIXELS = 2**17
PLAIN = np.zeros((1, 4), np.intp)


class Filtering(NamedTuple):
    """One filtered image, waiting to be computed.

    Attributes
    ----------
    source
        Contiguous float32 pixels, 2D or 3D.
    bands
        The filter along each axis.
    out
        Contiguous float32, as long on each axis as its band.
    terms
        Rows of z order, y order, x order and the component that the term adds to.
    formula
        Turns components ``(component, pixel)`` into output pixels, if there are several.
    mode
        How a band combines its inputs.
    """

    source: np.ndarray
    bands: Sequence[Band]
    out: np.ndarray
    terms: np.ndarray = PLAIN
    formula: Formula | None = None
    mode: int = SUM


def run(filterings: Sequence[Filtering]) -> None:
    """Fill every `out`. The answer does not depend on how the work is split."""
    pixels = sum(filtering.out.size for filtering in filterings)
    workers = cores() if pixels >= LEAST_THREADED_PIXELS else 1
    task_pixels = min(TASK_PIXELS, pixels // workers)
    tasks = [task for filtering in filterings for task in _tasks(filtering, task_pixels)]
    # Each worker draws from one queue, which costs far less than a future for every task.
    queue = iter(tasks)

    def work(_: int) -> None:
        for task in queue:
            task()

    in_threads(work, range(min(workers, len(tasks))))


def _tasks(job: Filtering, task_pixels: int) -> list[Callable[[], None]]:
    if job.source.shape[-1] < LANES:
        padding = [(0, 0)] * (job.source.ndim - 1) + [(0, LANES - job.source.shape[-1])]
        job = job._replace(source=np.pad(job.source, padding))
    blocks = len(job.bands[0].starts)
    if job.source.ndim == 3:
        return [partial(_filter_slab, job, block) for block in range(blocks)]
    step = math.ceil(blocks / math.ceil(job.out.size / task_pixels))
    return [
        partial(
            _filter_strips, job, job.source[None, None], job.out, first, min(first + step, blocks)
        )
        for first in range(0, blocks, step)
    ]


def _filter_slab(job: Filtering, block: int) -> None:
    """Compute `ROWS` planes of a volume."""
    weights, starts, _ = job.bands[0]
    voxels = job.source.reshape(len(job.source), -1)[starts[block] :]
    planes = aligned_empty(len(weights), ROWS, *job.source.shape[1:])
    for order in set(job.terms[:, 0].tolist()):
        filter_columns(job.mode, weights[order, block], voxels, planes[order].reshape(ROWS, -1))
    out = job.out[block * ROWS : (block + 1) * ROWS]
    _filter_strips(job, planes, out, 0, len(out) * len(job.bands[1].starts))


def _filter_strips(
    job: Filtering, planes: np.ndarray, out: np.ndarray, first: int, stop: int
) -> None:
    """Compute a range of the strips of `out`, which are counted on through its planes."""
    y, x = job.bands[-2:]
    pixels = out.reshape(1, -1)
    arguments = job.mode, planes, *y[:2], *x[:2], job.terms, y.length, x.length

    def first_pixel(strip: int) -> int:
        plane, block = divmod(strip, len(y.starts))
        return (plane * y.length + block * ROWS) * x.length

    if job.formula is None:
        filter_planes(*arguments, first, stop, pixels[:, first_pixel(first) :])
        return
    step = math.ceil(STRIP_PIXELS / (ROWS * x.length))
    # An odd number of vectors keeps the components from competing for the same cache sets.
    pitch = LANES * (math.ceil(step * ROWS * x.length / LANES) | 1)
    components = aligned_empty(len(DERIVATIVES), pitch)
    for start in range(first, stop, step):
        end = min(start + step, stop)
        filter_planes(*arguments, start, end, components)
        job.formula(components, pixels[0, first_pixel(start) : first_pixel(end)])
