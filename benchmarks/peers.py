"""Time `locate` beside one ANTs registration and `fit` beside dlib's training; measure memory.

    python benchmarks/peers.py DATA ADAPTERS --python PEERS/bin/python [--check] [--only wings ...]

DATA holds the sets wings, hippocampus-points, chest and hippocampus. Each has ``examples/``,
``test/``, a ``set.json`` that orders the examples, and ``landmarks.csv`` or ``labels/``. ADAPTERS
holds ``peer_ants.py`` and ``peer_dlib.py``, each with a `fit` like ours. `--python` is that of an
environment with antspyx, dlib-bin and scikit-image.

Images are decoded and kernels loaded before anything is timed. A time for `locate` is the median
over distinct test images, and includes reading the points and samples, or the labels and sizes.
We and ANTs may use every core; dlib uses as many as its adapter asks for. Memory is the peak of a
fresh process that fits and then locates, as Linux and macOS report it.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from enlarging import enlarged
from labelled_sets import Cases, read_cases

import napari_scaletemplate as st
from napari_scaletemplate.geometry.warp import fit_warp

TESTS, TRAINING_WINGS, MOST_GIGABYTES = 7, 25, 2.0
PHOTOGRAPH_PIXELS, VOLUME_SIDE, VOLUME_LANDMARKS = 24e6, 256, 50


class Row(NamedTuple):
    """A figure and its goal. A ratio comes with our seconds and the other side's."""

    title: str
    figure: float
    side: str
    goal: float
    seconds: tuple[float, ...] = ()

    @property
    def met(self) -> bool:
        return self.figure >= self.goal if self.side == "at least" else self.figure <= self.goal

    def __str__(self) -> str:
        seconds = "".join(f"{value:9.3f}" for value in self.seconds)
        verdict = f"{self.side} {self.goal:g}: {'met' if self.met else 'SHORT'}"
        return f"{self.title:48}{seconds:18}{self.figure:8.2f}  {verdict}"


def locating_seconds(model: st.Model, images: list[np.ndarray]) -> float:
    def seconds(image: np.ndarray) -> float:
        start = time.perf_counter()
        posterior = model.locate(image)
        if model.labeller is None:
            _ = posterior.points, posterior.samples
        else:
            _ = posterior.labels(), posterior.sizes
        if not posterior.found:
            print("  (one image was not found)")
        return time.perf_counter() - start

    seconds(images[-1])
    return float(np.median([seconds(image) for image in images]))


def peer_seconds(options: argparse.Namespace, adapter: str, cases: Cases, **settings: str) -> float:
    groups = {"image": cases.images, cases.kind: cases.truths, "test": cases.tests}
    arrays = {f"{kind}{n}": array for kind in groups for n, array in enumerate(groups[kind])}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "arrays.npz")
        np.savez(file, **arrays)
        command = [options.python, Path(__file__).with_name("peer_timer.py"), adapter, file]
        environment = os.environ | settings | {"PYTHONPATH": str(options.adapters)}
        return float(subprocess.check_output(command, env=environment).split()[-1])


def memory_row(title: str) -> Row:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 if sys.platform == "darwin" else peak * 1024 / 1e9
    return Row(f"{title}: peak memory, GB", gigabytes, "at most", MOST_GIGABYTES)


def against_ants(name: str, goal: float, metric: str, options: argparse.Namespace) -> Iterator[Row]:
    cases = read_cases(options.data / name, options.examples, TESTS)
    ours = locating_seconds(cases.fit(), cases.tests)
    pairs = cases._replace(
        images=cases.images[:1], truths=cases.truths[:1], tests=cases.tests[: options.pairs]
    )
    ants = peer_seconds(options, "peer_ants", pairs, METRIC=metric)
    yield Row(f"{name}: ANTs ({metric}) over locate", ants / ours, "at least", goal, (ours, ants))
    if cases.kind == "labels":
        yield memory_row(name)


def against_dlib(options: argparse.Namespace) -> Iterator[Row]:
    read_cases(options.data / "wings", 3, tests=0).fit()
    cases = read_cases(options.data / "wings", TRAINING_WINGS, tests=0)
    start = time.perf_counter()
    cases.fit()
    ours, dlib = time.perf_counter() - start, peer_seconds(options, "peer_dlib", cases)
    title = f"{len(cases.images)} wings: dlib's training over fit"
    yield Row(title, dlib / ours, "at least", 10, (ours, dlib))


def photograph(options: argparse.Namespace) -> Iterator[Row]:
    """The same wings, as they are and enlarged to colour photographs."""
    cases = read_cases(options.data / "wings", options.examples, tests=3)
    model, photographs = cases.fit(), []
    for wing in map(PIL.Image.fromarray, cases.tests):
        zoom = np.sqrt(PHOTOGRAPH_PIXELS / (wing.width * wing.height))
        size = round(zoom * wing.width), round(zoom * wing.height)
        photographs.append(np.array(wing.resize(size).convert("RGB")))
    large, small = (locating_seconds(model, images) for images in (photographs, cases.tests))
    yield Row("24 megapixels over a wing", large / small, "at most", 5, (large, small))


def volume(options: argparse.Namespace) -> Iterator[Row]:
    population = [enlarged(p, VOLUME_SIDE) for p in st.samples.phantoms(options.examples + 1, 3)]
    first = population[0]
    points = np.random.default_rng(0).choice(np.argwhere(first.labels), VOLUME_LANDMARKS, False)
    landmarks = [fit_warp(first.landmarks, p.landmarks)(points.astype(float)) for p in population]
    *images, unseen = (np.float32(phantom.image) for phantom in population)
    del population, first
    locating_seconds(st.fit(images, landmarks[:-1]), [unseen])
    yield memory_row(f"{VOLUME_SIDE}^3 voxels, {VOLUME_LANDMARKS} landmarks")


JOBS: dict[str, Callable[[argparse.Namespace], Iterator[Row]]] = {
    "wings": partial(against_ants, "wings", 30, "mi"),
    "hippocampus-points": partial(against_ants, "hippocampus-points", 10, "mi"),
    "chest": partial(against_ants, "chest", 10, "cc"),
    "hippocampus": partial(against_ants, "hippocampus", 10, "mi"),
    "photograph": photograph,
    "volume": volume,
    "training": against_dlib,
}


def rows_of(job: str, options: argparse.Namespace) -> list[Row]:
    return list(JOBS[job](options))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("adapters", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the peers' interpreter")
    parser.add_argument("--examples", type=int, default=5, help="for the models that locate")
    parser.add_argument("--pairs", type=int, default=3, help="registrations to time in each set")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--check", action="store_true", help="exit 1 if a figure falls short")
    options, short = parser.parse_args(), False
    print(f"{'':48}{'ours, s':>9}{'other, s':>9}{'figure':>8}")
    for job in options.only:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            for row in fresh.submit(rows_of, job, options).result():
                print(row, flush=True)
                short |= not row.met
    return int(options.check and short)


if __name__ == "__main__":
    sys.exit(main())
