"""How a batch scales with cores and with images, and how soon its study opens in the widget.

    xvfb-run -a python benchmarks/batch.py [--check]

It runs ``scaletemplate locate`` on generated phantoms, and times the whole command. Memory is the
peak proportional set size of the command and its workers together. It needs Linux and two cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import psutil

import napari_scaletemplate as st

LEAST_SPEED_UP, MOST_TIME, MOST_MEMORY, MOST_OPENING_SECONDS = 1.7, 11.0, 1.3, 2.0
DISTINCT_IMAGES = 100
MAIN = "import sys; from napari_scaletemplate.cli import main; sys.exit(main())"


def prepare(home: Path, counts: list[int]) -> None:
    """A model, and for each count a folder of that many images."""
    population = st.samples.phantoms(5 + min(DISTINCT_IMAGES, *counts))
    pictures = [np.uint8(255 * (p.image - p.image.min()) / np.ptp(p.image)) for p in population]
    model = st.fit(pictures[:5], [phantom.landmarks for phantom in population[:5]])
    model.save(home / "model")
    for picture in (pictures[5], np.rot90(pictures[5])):  # Compile before anything is timed.
        model.locate(picture)
    files = [iio.imwrite("<bytes>", picture, extension=".png") for picture in pictures[5:]]
    for count in counts:
        (home / str(count)).mkdir()
        for number in range(count):
            (home / str(count) / f"{number}.png").write_bytes(files[number % len(files)])


def batch(home: Path, count: int, cores: int) -> tuple[float, float]:
    """The seconds and peak megabytes of one run."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    command = [sys.executable, "-c", MAIN, "locate", "model", str(count), "-o", f"{count}-{cores}"]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command,
        cwd=home,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
            process.wait(0.5)
    seconds = time.perf_counter() - start
    rows = (home / f"{count}-{cores}" / "landmarks.csv").read_text().count("\n") - 1
    if rows != count * len(st.samples.PHANTOM_NAMES):
        sys.exit(f"the batch of {count} images wrote {rows} rows")
    print(
        f"{count:6} images on {cores} core(s): {seconds:7.1f} s, {peak / 1e6:5.0f} MB", flush=True
    )
    return seconds, peak / 1e6


def opening_seconds(study: Path) -> float:
    """From asking the docked widget to open a study until its first image is on show."""
    import napari
    from qtpy.QtTest import QTest

    viewer = napari.Viewer()
    _, widget = viewer.window.add_plugin_dock_widget("napari-scaletemplate", "Study")
    QTest.qWait(1000)  # The window appears, and a person chooses the folder.
    start = time.perf_counter()
    widget.open(study)
    widget.wait()
    seconds = time.perf_counter() - start
    if widget.panel.canvas is None:
        sys.exit("the widget shows no image")
    viewer.close()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--images", type=int, default=1000, help="the smaller batch's size")
    parser.add_argument("--check", action="store_true", help="exit 1 if a figure falls short")
    arguments = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("this benchmark needs two cores")
    small, large = arguments.images, 10 * arguments.images
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        prepare(home, [small, large])
        one, two, many = batch(home, small, 1), batch(home, small, 2), batch(home, large, 2)
        opening = opening_seconds(home / f"{large}-2")
    figures = [
        ("two cores against one", one[0] / two[0], LEAST_SPEED_UP, np.inf),
        ("time for ten times the images", many[0] / two[0], 0, MOST_TIME),
        ("memory for ten times the images", many[1] / two[1], 0, MOST_MEMORY),
        (f"seconds to open {large} images", opening, 0, MOST_OPENING_SECONDS),
    ]
    for title, value, low, high in figures:
        goal = f"at least {low}" if low else f"at most {high}"
        print(f"{title:34}{value:6.2f}  {goal}: {'met' if low <= value <= high else 'SHORT'}")
    if arguments.check and not all(low <= value <= high for _, value, low, high in figures):
        sys.exit(1)


if __name__ == "__main__":
    main()
