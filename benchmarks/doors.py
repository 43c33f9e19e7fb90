"""Time start-up, and each feature through the API, the command line and the widgets.

    xvfb-run -a -s "-screen 0 1600x1000x24" python benchmarks/doors.py [--check] [--ndim 3]

The inputs are generated phantoms at two sizes. An untimed pass through the API compiles the
kernels; each task is then timed once, in seconds. The API starts from files, and its baseline is
reading and decoding the images that the task is about. The API is the baseline of the other doors,
which show in brackets what they add to it. A command is timed as a whole process. A widget starts
from layers that are open, and is timed until its result is on show; at the first size, that
includes napari's first drawing of each kind of layer. Only start-up has goals for --check.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path

from door_tasks import Inputs, api_tasks, command_lines, widget_tasks

SIDES = {2: (160, 1024), 3: (48, 128)}
START_UP_REPEATS, MOST_COMPILING_SECONDS = 3, 20
COMMAND = Path(sysconfig.get_path("scripts"), "scaletemplate")
# The least that any command can take: numba, linear algebra, and one kernel from the cache.
LEAST_COMMAND = """
import gc, numba, scipy.linalg
numba.njit(cache=True)(lambda x: x + 1)(1)
gc.freeze()
"""
TIMED_DEMO = """
import sys
from numba.core import event
from napari_scaletemplate.cli import main
with event.install_listener("numba:compile", event.TimingListener()) as compiling:
    status = main(["demo", "--no-viewer"])
print(compiling.duration if compiling.done else 0)
sys.exit(status)
"""


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def run(*command: object, **variables: str) -> str:
    ended = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(f"{command} failed:\n{ended.stderr}")
    return ended.stdout


def best_seconds(*command: object) -> float:
    return min(seconds(run, *command) for _ in range(START_UP_REPEATS))


def verdict(title: str, value: float, most: float) -> bool:
    print(f"{title:44}{value:7.2f}  at most {most:.3g}: {'met' if value <= most else 'SHORT'}")
    return value <= most


def start_up() -> bool:
    python = sys.executable, "-c"
    baseline = best_seconds(*python, "import skimage.feature, dask.array")
    print(f"{'import skimage.feature, dask.array':44}{baseline:7.2f}")
    commands = {
        "import napari_scaletemplate": (*python, "import napari_scaletemplate"),
        "scaletemplate --help": (COMMAND, "--help"),
    }
    met = [verdict(title, best_seconds(*line), baseline) for title, line in commands.items()]
    Path("least.py").write_text(LEAST_COMMAND)
    least = best_seconds(sys.executable, "least.py")
    print(f"{'a script that calls one cached kernel':44}{least:7.2f}")
    for title, most in (("first", MOST_COMPILING_SECONDS), ("second", 0)):
        start = time.perf_counter()
        output = run(*python, TIMED_DEMO, NUMBA_CACHE_DIR=str(Path("kernels").resolve()))
        whole, compiling = time.perf_counter() - start, float(output.split()[-1])
        met.append(verdict(f"{title} demo ({whole:.1f} in all): compiling", compiling, most))
        if ("Compiling" in output) != (compiling > 0):
            print("SHORT: the demo must say that it compiles, and only then")
            met.append(False)
    return all(met)


def timed(tasks: Iterable[tuple[str, Callable[[], object]]]) -> dict[str, float]:
    return {name: seconds(work) for name, work in tasks}


def measure(ndim: int, side: int, doors: list[str], shown: bool) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        inputs, api, reading = Inputs.write(ndim, side), {}, {}
        for name, files, work in api_tasks(inputs):
            reading[name], api[name] = seconds(inputs.decode, files), seconds(work)
        lines = command_lines(inputs) if "command" in doors else {}
        command = {name: seconds(run, COMMAND, *line.split()) for name, line in lines.items()}
        widget = timed(widget_tasks(inputs)) if "widget" in doors else {}
    if not shown:
        return
    title = " x ".join([str(side)] * ndim)
    print(f"\n{title:26}{'reading':>8}{'API':>8}{'command':>16}{'widget':>16}")
    for name, base in api.items():
        others = (
            f"{door[name]:.2f} ({door[name] - base:+.2f})" if name in door else "-"
            for door in (command, widget)
        )
        row = f"{name:26}{reading[name]:8.3f}{base:8.3f}" + "".join(f"{x:>16}" for x in others)
        print(row, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = ["start-up", "api", "command", "widget"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--ndim", type=int, choices=SIDES, default=2)
    parser.add_argument("--sides", type=int, nargs="+", help="pixels along each axis")
    parser.add_argument("--check", action="store_true", help="exit 1 if start-up falls short")
    options, met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # On Linux, the editor's unsaved work then stays out of the user's own.
        os.environ["XDG_STATE_HOME"] = folder
        if "start-up" in options.only:
            met = start_up()
        if doors := [part for part in options.only if part != "start-up"]:
            measure(options.ndim, SIDES[options.ndim][0], [], shown=False)
            for side in options.sides or SIDES[options.ndim]:
                measure(options.ndim, side, doors, shown=True)
    return int(options.check and not met)


if __name__ == "__main__":
    sys.exit(main())
