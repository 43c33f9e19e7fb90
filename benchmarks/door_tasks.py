"""What doors.py times: the same tasks, by the same names, through each door.

Tasks work in the current folder and in order, because later ones use what earlier ones wrote.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import imageio.v3 as iio
import nibabel as nib
import numpy as np
from enlarging import enlarged

import napari_scaletemplate as st
from napari_scaletemplate.layers.readers import open_path
from napari_scaletemplate.scalespace.space import default_sigmas

EXAMPLES, IMAGES, SEED = 3, 8, 2718
NAMES = st.samples.PHANTOM_NAMES
Work = Callable[[], object]
# For each kind of model: its annotations and its method.
MODELS = {
    "landmarks": ("examples.csv", "learned"),
    "labels": ("labels", "learned"),
    "wilson": ("examples.csv", "wilson"),
    "pizer": ("labels", "pizer"),
}


@dataclass(frozen=True)
class Inputs:
    """Phantoms and their files: first the examples, and then the unseen images."""

    phantoms: list[st.samples.Phantom]
    files: list[str]

    @classmethod
    def write(cls, ndim: int, side: int) -> "Inputs":
        phantoms = [enlarged(p, side) for p in st.samples.phantoms(IMAGES, ndim, SEED)]
        files, specimens = [], []
        for folder in ("images", "labels"):
            Path(folder).mkdir()
        for number, phantom in enumerate(phantoms):
            name = f"{number}.png" if ndim == 2 else f"{number}.nii.gz"
            files.append(f"images/{name}")
            if ndim == 2:
                iio.imwrite(files[-1], phantom.image)
            else:
                nib.save(nib.Nifti1Image(phantom.image, np.eye(4)), files[-1])
            if number < EXAMPLES:
                st.write_labels(f"labels/{name}", phantom.labels, st.Image(phantom.image))
                place = {"image": name, "frame": "indices", "shape": phantom.image.shape}
                specimens.append(st.Specimen(name, phantom.landmarks, **place))
        st.write_specimens("examples.csv", specimens)
        st.Template.from_points(phantoms[0].landmarks, NAMES).save("first.template.json")
        return cls(phantoms, files)

    def decode(self, files: list[str]) -> None:
        for file in files:
            iio.imread(file) if file.endswith(".png") else np.asarray(nib.load(file).dataobj)


def api_tasks(inputs: Inputs) -> Iterator[tuple[str, list[str], Work]]:
    """Each task's name, the image files that it is about, and its work."""
    files, truth = inputs.files, inputs.phantoms[EXAMPLES]
    examples, first, one = files[:EXAMPLES], files[:1], [files[EXAMPLES]]

    def image(file: str = one[0]) -> st.Image:
        return st.read_image(file)

    def learn(action: Callable[..., object], source: str, method: str = "learned") -> object:
        found = st.read_annotations(source, "images")
        return action(found.images, **found.fit_arguments, method=method)

    def fit(kind: str) -> None:
        learn(st.fit, *MODELS[kind]).save(f"{kind}.model")

    def locate(kind: str) -> object:
        model = st.load(f"{kind}.model")
        posterior = model.locate(image())
        return posterior.samples if model.labeller is None else posterior.labels()

    yield "open an image", one, lambda: np.asarray(image().array)
    for kind in MODELS:
        yield f"fit, {kind}", examples, partial(fit, kind)
        yield f"locate, {kind}", one, partial(locate, kind)
    template, model = st.Template.load("first.template.json"), st.load("landmarks.model")
    yield "fit, a template", first, lambda: st.fit([image(*first)], template=template)
    yield "locate with a pin", one, lambda: model.locate(image(), pinned={0: truth.landmarks[0]})
    yield "locate all", one, lambda: model.locate_all(image())
    posterior = model.locate(image())
    yield "warp to the reference", one, lambda: posterior.registration().to_reference()
    yield "evaluate", examples, lambda: learn(st.evaluate, "examples.csv")

    yield f"a study of {IMAGES}", files, lambda: st.locate_images(model, "images", "study")
    review, name = st.Review(st.Study("study")), Path(*one).name
    yield "correct a landmark", one, lambda: review.place(name, 0, truth.landmarks[0])
    yield "export", [], lambda: st.export_study("study", "api.tps")
    yield "report", files, lambda: st.write_report("study")
    yield "refit", files, review.refit

    def each_node(improve: Callable[[st.Image, st.Node], st.Node]) -> list[st.Node]:
        return list(map(partial(improve, image(*first)), template.nodes))

    yield "suggest features", first, partial(each_node, st.suggest)
    yield "snap to peaks", first, partial(each_node, st.snap)
    yield "connect", [], lambda: st.connect(template)
    joined = st.connect(template)
    yield "draw from the prior", [], lambda: st.draw_prior(joined)
    draws = st.draw_prior(joined)
    yield "estimate stiffness", [], lambda: st.estimate_stiffness(st.GraphPrior(joined), draws)

    def space() -> st.ScaleSpace:
        return st.ScaleSpace(source := image(), default_sigmas(source))

    yield "medialness", one, lambda: space().feature("medialness")
    yield "dilation", one, lambda: space().dilation()
    yield "trace a core", one, lambda: st.trace_core(space(), truth.landmarks[NAMES.index("fin")])
    yield "find cores", one, lambda: st.find_cores(space())
    yield "symmetric axis", one, lambda: st.symmetric_axis(truth.labels)


def command_lines(inputs: Inputs) -> dict[str, str]:
    lines, first, one = {}, inputs.files[0], inputs.files[EXAMPLES]
    for kind, (source, method) in MODELS.items():
        lines[f"fit, {kind}"] = f"fit {source} --images images --method {method} -o new.model"
        lines[f"locate, {kind}"] = f"locate {kind}.model {one} -o {kind}-study"
    return lines | {
        "fit, a template": f"fit first.template.json --images {first} -o new.model",
        "evaluate": "evaluate examples.csv --images images",
        f"a study of {IMAGES}": "locate landmarks.model images -o command-study",
        "export": "export command-study -o command.tps",
        "report": "report command-study",
    }


def widget_tasks(inputs: Inputs) -> Iterator[tuple[str, Work]]:
    """Each task's name and work. Work that ends in a notified error stops the benchmark."""
    import napari
    from napari.utils.notifications import NotificationSeverity, notification_manager
    from qtpy.QtTest import QTest

    def until_shown(steps: list[Work]) -> None:
        known = len(notification_manager.records)
        for step in steps:
            step()
        QTest.qWait(1)
        for notice in notification_manager.records[known:]:
            if notice.severity == NotificationSeverity.ERROR:
                raise RuntimeError(notice.message)

    viewer = napari.Viewer()
    for title, tasks in WIDGETS.items():
        widget = viewer.window.add_plugin_dock_widget("napari-scaletemplate", title)[1]
        for name, *steps in tasks(viewer, widget, inputs):
            QTest.qWait(100)
            yield name, partial(until_shown, steps)
        viewer.window.remove_dock_widget(widget)
        QTest.qWait(100)
        viewer.layers.clear()
    viewer.close()


def _sampler(viewer, widget, inputs: Inputs) -> Iterator[tuple]:
    opening = partial(open_path, viewer, inputs.files[EXAMPLES])
    yield "open an image", opening
    to_results = widget.wait, widget.stop, widget.wait
    for kind in reversed(MODELS):
        widget.use(st.load(f"{kind}.model"))
        yield f"locate, {kind}", widget.start, *to_results
    yield "warp to the reference", widget.session.show_warped, widget.wait
    widget.start()
    widget.wait()
    pin = widget.session.model.names[0], inputs.phantoms[EXAMPLES].landmarks[0]
    yield "locate with a pin", partial(widget.session.pin, *pin), *to_results

    for kind, (source, method) in MODELS.items():
        viewer.layers.clear()
        for phantom in inputs.phantoms[:EXAMPLES]:
            viewer.add_image(phantom.image, visible=False)
            if source == "labels":
                viewer.add_labels(phantom.labels, visible=False)
            else:
                viewer.add_points(phantom.landmarks, visible=False)
        widget.use(viewer.layers[-1])
        together = f"All {EXAMPLES} {type(viewer.layers[-1]).__name__} layers"
        widget.source.setCurrentIndex(widget.source.findText(together))
        widget.image.layer = viewer.layers[0]
        widget.method.setCurrentText(method)
        yield f"fit, {kind}", widget.start, widget.job.wait
        widget.session.cancel()


def _study(viewer, widget, inputs: Inputs) -> Iterator[tuple]:
    widget.open("images")
    widget.model.value = Path("landmarks.model").resolve()
    yield f"a study of {IMAGES}", widget.run, widget.wait
    moved = widget.panel.canvas.points.data[0] + 2
    yield "correct a landmark", partial(widget.panel.mark, {0: moved}), widget.wait
    yield "export", partial(widget.export.write, "widget.tps"), widget.wait
    yield "refit", widget.refit, widget.wait


def _editor(viewer, widget, inputs: Inputs) -> Iterator[tuple]:
    session, assistant, wait = widget.session, widget.session.assistant, widget.job.wait
    session.use_image(viewer.add_image(inputs.phantoms[0].image))
    session.add(inputs.phantoms[0].landmarks)
    session.select([])
    yield "fit, a template", partial(assistant.learn, lambda model: None), wait
    yield "snap to peaks", assistant.snap, wait
    yield "suggest features", assistant.suggest, wait
    yield "connect", assistant.connect
    yield "draw from the prior", assistant.show_prior, wait
    session.save("widget.template.json")


def _scale_space(viewer, widget, inputs: Inputs) -> Iterator[tuple]:
    phantom, wait = inputs.phantoms[EXAMPLES], widget.probe_job.wait
    widget.source.layer = viewer.add_image(phantom.image)
    seed = phantom.landmarks[NAMES.index("fin")]
    yield "trace a core", lambda: widget.probe.trace(seed, widget.request), wait
    yield "find cores", widget.find_cores, wait
    yield "medialness", widget.add_layer, widget.job.wait
    widget.kind.setCurrentText("Dilation")
    yield "dilation", widget.add_layer, widget.job.wait
    widget.source.layer = viewer.add_labels(phantom.labels)
    yield "symmetric axis", widget.draw_axis, wait


WIDGETS = {
    "Sampler": _sampler,
    "Study": _study,
    "Template editor": _editor,
    "Scale space": _scale_space,
}
