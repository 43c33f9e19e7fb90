"""The ``scaletemplate`` command: argument parsing and printing.

Each command imports what it needs when it runs, so that ``--help`` answers at once.
"""

import argparse
import atexit
import gc
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

BAD_INPUT, BAD_USAGE, SOME_FAILED, INTERRUPTED = 1, 2, 3, 130
MOST_FAILURES_SHOWN = 20


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = _parser().parse_args(argv)
    atexit.register(gc.freeze)  # Collecting numba's many objects would take a third of a short run.
    try:
        with warnings.catch_warnings(), _announcing_compilation():
            warnings.showwarning = lambda message, *_: _complain("warning", message)
            return arguments.run(arguments) or 0
    except (ValueError, OSError, MemoryError) as error:
        _complain("error", str(error) or "there is not enough memory")
        return BAD_INPUT
    except KeyboardInterrupt:
        _complain("error", "interrupted")
        return INTERRUPTED


def _fit(arguments: argparse.Namespace) -> None:
    from .model.fitting import fit

    output = arguments.output
    if not output.parent.is_dir():
        raise FileNotFoundError(f"{output}: the folder {output.parent} does not exist")
    if output.is_dir() or output.resolve() == arguments.annotations.resolve():
        raise FileExistsError(f"{output} cannot become the model: choose another name")
    images, options = _examples(arguments)
    with _progress("Fitting", "step") as progress:
        model = fit(images, **options, progress=progress)
    model.save(output)
    learned = _counted(len(model.names), "landmark")
    if "labels" in options:
        learned = _counted(len({outline.label for outline in model.template.outlines}), "label")
    print(f"Learned {learned} from {_counted(len(images), 'example')}. Wrote {output}")


def _evaluate(arguments: argparse.Namespace) -> None:
    from .model.evaluation import evaluate

    images, options = _examples(arguments)
    if len(images) < 2:
        raise ValueError(f"{arguments.annotations}: leaving one out takes at least two examples")
    with _progress("Evaluating", "step") as progress:
        evaluation = evaluate(images, **options, progress=progress)
    print(evaluation)


def _examples(arguments: argparse.Namespace) -> tuple[list[Any], dict[str, Any]]:
    """The example images, and the other arguments of `fit`."""
    from .io.annotations import read_annotations
    from .io.images import read_image
    from .template.template import Template

    source = arguments.annotations
    chosen = {key: vars(arguments)[key] for key in ("method", "prior", "evidence", "pairs")}
    options = {key: value for key, value in chosen.items() if value}
    if source.name.lower().endswith(".template.json"):
        if arguments.images is None:
            raise ValueError(f"{source}: give --images the image that this template was drawn on")
        return [read_image(arguments.images)], {"template": Template.load(source), **options}
    found = read_annotations(
        source, arguments.images, labels=arguments.labels, frame=arguments.frame
    )
    if curves := [*found.curves, *arguments.curves]:
        options["curves"] = curves
    return found.images, found.fit_arguments | options


def _locate(arguments: argparse.Namespace) -> int:
    from .study import outputs
    from .study.batch import changed_since_review, locate_images

    with _progress("Locating", "image") as progress:
        study = locate_images(
            arguments.model,
            arguments.images,
            arguments.output,
            workers=arguments.workers,
            scheduler=arguments.scheduler,
            progress=progress,
        )
    for name in changed_since_review(study):
        _complain("warning", f"{name} has changed since it was reviewed; its landmarks are kept")
    entries = study.entries()
    failures = [entry.error for entry in entries if entry.error]
    for failure in failures[:MOST_FAILURES_SHOWN]:
        _complain("error", failure)
    found = [entry.found for entry in entries]
    print(
        f"{_counted(len(entries), 'image')}, {progress.done} of them done in this run: "
        f"{found.count(True)} found, {found.count(False)} not found, {len(failures)} failed."
    )
    names = [outputs.LANDMARKS, outputs.IMAGES]
    names += [outputs.SIZES, outputs.LABELS] if study.model.labeller is not None else []
    print("Wrote", ", ".join(str(arguments.output / name) for name in names))
    return SOME_FAILED if failures else 0


def _export(arguments: argparse.Namespace) -> None:
    from .study.export import export_study

    ruler = arguments.ruler and (*arguments.ruler[:2], float(arguments.ruler[2]))
    written = export_study(
        arguments.study,
        arguments.output,
        format=arguments.format,
        scale=arguments.scale,
        ruler=ruler,
        scales_from=arguments.scales_from,
        reflect=arguments.reflect,
        examples=not arguments.no_examples,
    )
    many = f"{len(written)} files in {arguments.output}"
    print("Wrote", many if len(written) > 2 else " and ".join(map(str, written)))


def _report(arguments: argparse.Namespace) -> None:
    from .study.report import write_report

    print("Wrote", write_report(arguments.study, arguments.output))


def _demo(arguments: argparse.Namespace) -> None:
    from .samples.demo import has_display, run_demo

    with _progress("Running the demo", "step") as progress:
        demo = run_demo(progress)
    print(demo)
    if arguments.no_viewer or not has_display():
        from .samples.picture import PICTURE_NAME, write_picture

        write_picture(demo, PICTURE_NAME)
        print("Wrote", Path(PICTURE_NAME).resolve())
        return
    try:
        import napari

        from .widgets.demo import show_demo

        viewer = show_demo(demo)  # noqa: F841  (the window lasts only while it is referred to)
    except ImportError as error:
        raise OSError(f"no viewer: {error}. Install the qt extra, or pass --no-viewer") from error
    napari.run()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _complain(kind: str, message: object) -> None:
    """One line, in which a file's name cannot steer the terminal."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(str(message).split()))
    print(f"scaletemplate: {kind}: {line}", file=sys.stderr)


class _Progress:
    """A bar on a terminal. A log gets a line now and then instead, ever more rarely."""

    def __init__(self, title: str, unit: str) -> None:
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # With no other thread about, a batch's workers start sooner.
        self.bar = tqdm(desc=title, unit=unit, disable=None, leave=False, miniters=1)
        self.done, self._title = 0, title
        self._pause, self._last = 0.5, time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        self.bar.total = total
        self.bar.update(done - self.done)
        self.done = done
        if self.bar.disable and done and time.monotonic() > self._last + self._pause:
            print(f"{self._title}: {done}/{total}", file=sys.stderr)
            self._pause, self._last = min(2 * self._pause, 30), time.monotonic()


@contextmanager
def _progress(title: str, unit: str) -> Iterator[_Progress]:
    progress = _Progress(title, unit)
    with progress.bar:
        yield progress


@contextmanager
def _announcing_compilation() -> Iterator[None]:
    from numba.core import event
    from tqdm import tqdm

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                self.announced = True
                tqdm.write("Compiling kernels for this computer. Later runs start sooner.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _complain("error", f"{message} (see '{self.prog} --help')")
        self.exit(BAD_USAGE)


def label_values(text: str) -> list[int]:
    return [int(value) for value in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="scaletemplate",
        description="Learn landmarks or outlines from a few images, and find them in the rest.",
    )
    parser.add_argument("--version", action="version", version=version("napari-scaletemplate"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Callable[[argparse.Namespace], object], summary: str) -> Callable[..., Any]:
        subparser = commands.add_parser(run.__name__[1:], help=summary, description=summary)
        subparser.set_defaults(run=run)
        return subparser.add_argument

    add = command(_demo, "do the main job on the bundled samples")
    add("--no-viewer", action="store_true", help="write a picture instead of opening napari")

    add = command(_fit, "learn a model from annotated images")
    _add_example_arguments(add)
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the file to write")

    add = command(_locate, "find a model's landmarks in images; run it again to resume")
    add("model", type=Path, metavar="MODEL", help="a file that fit wrote")
    add("images", type=Path, nargs="+", metavar="IMAGES", help="files, or folders to search")
    add("-o", "--output", type=Path, required=True, metavar="STUDY", help="the results' folder")
    add("--workers", type=int, metavar="N", help="images at a time (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="work on this dask.distributed cluster")

    _add_example_arguments(command(_evaluate, "measure error by leaving out each example in turn"))

    add = command(_export, "write a study's landmarks as TPS, CSV, Slicer or another format")
    add("study", type=Path, metavar="STUDY", help="a folder that locate wrote")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write")
    add("--format", help="such as tps, morphoj or wide (default: by the extension)")
    add("--scale", type=float, help="real units per pixel (default: each image's spacing)")
    add("--ruler", nargs=3, metavar=("A", "B", "LENGTH"), help="two landmarks, and their distance")
    add("--scales-from", type=Path, metavar="TPS", help="take each SCALE and ID from this file")
    add("--reflect", action="store_true", help="reflect mirrored specimens")
    add("--no-examples", action="store_true", help="leave out examples that are not in the study")

    add = command(_report, "write one offline HTML page on a study's quality")
    add("study", type=Path, metavar="STUDY", help="a folder that locate wrote")
    add("-o", "--output", type=Path, metavar="FILE", help="(default: STUDY/report.html)")
    return parser


def _add_example_arguments(add: Callable[..., Any]) -> None:
    kinds = "a landmark file, a folder of them or of label images, or a *.template.json"
    add("annotations", type=Path, metavar="ANNOTATIONS", help=kinds)
    add("--images", type=Path, metavar="DIR", help="their images (default: beside the landmarks)")
    add("--labels", type=label_values, metavar="17,53", help="learn only these labels")
    add("--frame", help="what the coordinates mean if the file does not say: y-up, y-down, ...")
    add("--method", help="learned (the default), wilson or pizer")
    add("--prior", help="another prior than the method's own")
    add("--evidence", help="other evidence than the method's own; join several with +")
    repeatable = {"action": "append", "default": []}
    pair, curve = "a left and a right landmark", "landmarks along a curve; the inner ones slide"
    add("--pair", dest="pairs", nargs=2, metavar=("LEFT", "RIGHT"), help=pair, **repeatable)
    add("--curve", dest="curves", nargs="+", metavar="NAME", help=curve, **repeatable)
