"""Take images that need not fit in memory from Zarr to Zarr, and measure time and peak memory.

    python benchmarks/out_of_core.py [--check] [--shrink 8] [--folder DIR]

Each job is medialness at eight scales of a float32 image, in a process of its own, beside the same
job on a tenth of the pixels. The largest writes about 8 GB to `--folder`, and then removes it.
Peak memory is the whole process's, as Linux and macOS report it.
"""

import argparse
import math
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import zarr

import napari_scaletemplate as st

MOST_BYTES, MOST_SLOWDOWN = 2e9, 12.0
SIGMAS = np.geomspace(1, 16, 8)
JOBS = {"2D": ((16_384, 16_384), 1024), "3D": ((512, 512, 512), 128)}


def write_source(path, shape, chunk):
    noise = da.random.default_rng(0).standard_normal(shape, chunk, dtype=np.float32)
    noise.to_zarr(path)


def convert(source, target):
    """Seconds, peak bytes, and the greatest error in a patch across seams, over its range."""
    st.ScaleSpace(np.zeros((32, 32)), 4).feature("medialness")  # loads the kernels
    start = time.perf_counter()
    pixels = zarr.open_array(source)
    st.ScaleSpace(pixels, SIGMAS).feature("medialness").to_zarr(target)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )

    stored, margin = zarr.open_array(target), int(6 * SIGMAS[-1])
    seams = [min(chunk, n - 8) for chunk, n in zip(stored.chunks[1:], pixels.shape, strict=True)]
    around = tuple(slice(max(seam - margin, 0), seam + margin) for seam in seams)
    patch = [slice(seam - 8, seam + 8) for seam in seams]
    local = [slice(p.start - a.start, p.stop - a.start) for p, a in zip(patch, around, strict=True)]
    direct = st.ScaleSpace(pixels[around], SIGMAS).feature("medialness")[:, *local]
    return seconds, peak, np.abs(stored[:, *patch] - direct).max() / np.ptp(direct)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(shape, chunk, folder):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        source, target = (str(Path(scratch, name)) for name in ("image.zarr", "medialness.zarr"))
        in_new_process(write_source, source, shape, chunk)
        return in_new_process(convert, source, target)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--shrink", type=float, default=1, help="divide the pixel counts by this")
    parser.add_argument("--folder", help="where to put the Zarr arrays")
    parser.add_argument("--check", action="store_true", help="exit 1 if a job falls short")
    arguments, short = parser.parse_args(), False
    print("| Image | Seconds | Peak memory, GB | Error at a seam | Time over the tenth's |")
    print("|---|---|---|---|---|")
    for job in arguments.jobs:
        full, chunk = JOBS[job]
        times = []
        for share in (10 * arguments.shrink, arguments.shrink):
            shape = tuple(math.ceil(length / share ** (1 / len(full))) for length in full)
            seconds, peak, error = measure(shape, chunk, arguments.folder)
            times.append(seconds)
            slowdown = seconds / times[0]
            short |= peak > MOST_BYTES or slowdown > MOST_SLOWDOWN or not error < 1e-3
            size = " x ".join(map(str, shape))
            print(
                f"| {size} | {seconds:.1f} | {peak / 1e9:.2f} | {error:.1e} | {slowdown:.1f} |",
                flush=True,
            )
    sys.exit(1 if short and arguments.check else 0)


if __name__ == "__main__":
    main()
