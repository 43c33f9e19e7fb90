"""How the Sampler feels: frame rate, stalls, delays and memory, in a real viewer with 100 nodes.

Without a display, run it under ``xvfb-run -a -s "-screen 0 1600x1000x24"``.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle

import napari
import numpy as np
import psutil
from qtpy.QtCore import QEventLoop, Qt, QTimer

import napari_scaletemplate as st
from napari_scaletemplate.geometry.warp import fit_warp
from napari_scaletemplate.samples import phantoms
from napari_scaletemplate.template.connections import connect
from napari_scaletemplate.widgets.sampler import SamplerWidget, open_sampler

NODES = 100
REPEATS = 5


def hundred_node_model() -> tuple[st.Model, np.ndarray]:
    """A model of points scattered over the phantom's body, and an image that it has not seen."""
    *examples, unseen = phantoms(5)
    inside = np.argwhere(examples[0].labels > 0)
    points = np.random.default_rng(0).choice(inside, NODES, replace=False).astype(float)
    landmarks = [fit_warp(examples[0].landmarks, e.landmarks)(points) for e in examples]
    template = connect(st.Template.from_points(points))
    return st.fit([e.image for e in examples], landmarks, template=template), unseen.image


@contextmanager
def every(milliseconds: int, action: Callable[[], object]) -> Iterator[None]:
    timer = QTimer(interval=milliseconds, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(action)
    timer.start()
    yield
    timer.stop()


def run_until(condition: Callable[[], bool], limit: float = 120) -> float:
    """Run the event loop, and return how many seconds the condition took to hold."""
    loop, start = QEventLoop(), time.perf_counter()
    with every(2, lambda: (condition() or time.perf_counter() > start + limit) and loop.quit()):
        loop.exec()
    return time.perf_counter() - start


def run_for(seconds: float) -> float:
    return run_until(lambda: False, seconds)


def frame_rate(sampler: SamplerWidget, seconds: float) -> float:
    """How often the cloud's data is replaced."""
    cloud, seen = sampler.session.canvas.cloud, []

    def count(_event: object) -> None:
        if not seen or cloud.data is not seen[-1]:
            seen.append(cloud.data)

    cloud.events.set_data.connect(count)
    elapsed = run_for(seconds)
    cloud.events.set_data.disconnect(count)
    return len(seen) / elapsed


def bare_rate(sampler: SamplerWidget, seconds: float) -> float:
    """The same layers, fed ready-made data by a timer while no chain runs."""
    canvas = sampler.session.canvas
    layers = canvas.cloud, canvas.overlay.wires.layer, canvas.points
    rng = np.random.default_rng(0)
    frames = cycle([[x.data + rng.normal(0, 0.3, x.data.shape) for x in layers] for _ in range(9)])

    def show() -> None:
        for layer, data in zip(layers, next(frames), strict=True):
            # Unblocked, each assignment would count as a person's drag, and be slower.
            with layer.events.data.blocker():
                layer.data = data

    with every(33, show):
        return frame_rate(sampler, seconds)


def start_delay(sampler: SamplerWidget) -> float:
    sampler.session.cancel()
    run_for(0.3)
    before = time.perf_counter()
    sampler.run_button.click()
    run_until(lambda: sampler.session.draws > 0)
    return time.perf_counter() - before


def pin_delay(sampler: SamplerWidget, node: int) -> float:
    """Until a draw that was made with the pin in place is shown."""
    session = sampler.session
    run_for(0.3 + 0.4 * node)
    before = time.perf_counter()
    session.pin(session.model.names[node], session.canvas.points.data[node] + 2)
    run_until(lambda: session.draws > 0)
    return time.perf_counter() - before


def pause_and_resume(sampler: SamplerWidget) -> None:
    for state in ("running", "paused"):
        run_until(lambda state=state: sampler.session.state == state)
        run_for(0.5)
        sampler.run_button.click()
    run_for(0.5)


def memory_growth(seconds: float) -> float:
    """Megabytes between the second and last fifths of the run; the first fills the buffers."""
    sizes: list[float] = []
    with every(int(10 * seconds), lambda: sizes.append(psutil.Process().memory_info().rss / 1e6)):
        run_for(seconds)
    fifths = np.array_split(sizes, 5)
    return float(np.median(fifths[-1]) - np.median(fifths[1]))


def measure(seconds: float, minutes: float) -> list[tuple[str, float, str, float]]:
    model, image = hundred_node_model()
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    sampler = open_sampler(viewer, model, viewer.add_image(image))
    pause_and_resume(sampler)  # The first run compiles kernels and shaders, and makes the layers.
    sampler.session.cancel()
    bare = bare_rate(sampler, seconds)

    beats: list[float] = []
    with every(5, lambda: beats.append(time.perf_counter())):
        starts = [start_delay(sampler) for _ in range(REPEATS)]
        streamed = frame_rate(sampler, seconds)
        pins = [pin_delay(sampler, node) for node in range(REPEATS)]
        pause_and_resume(sampler)
    growth = memory_growth(60 * minutes)
    viewer.close()
    print(f"Frames a second: {streamed:.1f} streaming, {bare:.1f} from a bare timer")
    return [
        ("frame rate over the bare timer's", streamed / min(bare, 30), "at least", 0.8),
        ("longest stall of the GUI thread, s", np.diff(beats).max(), "at most", 0.1),
        (f"Start to first draw, worst of {REPEATS}, s", max(starts), "at most", 0.5),
        (f"pin to next draw, worst of {REPEATS}, s", max(pins), "at most", 0.2),
        (f"memory growth in {minutes:g} minutes, MB", growth, "at most", 10),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a limit is missed")
    parser.add_argument("--seconds", type=float, default=10, help="for each frame rate")
    parser.add_argument("--minutes", type=float, default=5, help="for the memory run")
    options, missed = parser.parse_args(), False
    for name, value, side, limit in measure(options.seconds, options.minutes):
        met = value >= limit if side == "at least" else value <= limit
        missed |= not met
        print(f"{name:44}{value:8.3f}   {side} {limit:<5}{'' if met else 'MISSED'}")
    return int(options.check and missed)


if __name__ == "__main__":
    sys.exit(main())
