"""Make the manual's pictures from the bundled samples.

    xvfb-run -a -s "-screen 0 1600x1000x24" python scripts/make_pictures.py [NAME ...]

With no name, all are made. This needs the test extra, and xvfb-run only without a display.
"""

import argparse
import contextlib
import tempfile
from pathlib import Path
from unittest.mock import patch

import napari
import numpy as np
import PIL.Image
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from skimage.exposure import rescale_intensity

import napari_scaletemplate as st
from napari_scaletemplate.evidence.base import node_scores
from napari_scaletemplate.layers import recovery
from napari_scaletemplate.widgets.sampler import open_sampler

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"
NAMES = st.samples.PHANTOM_NAMES
WINDOW, DOCK_WIDTH = (1280, 760), 340
ANIMATION_WIDTH, FRAME_MS = 960, 110
YELLOW, BLUE = "#ffd740", "#40c4ff"


@contextlib.contextmanager
def new_viewer():
    viewer = napari.Viewer()
    viewer.theme = "dark"
    viewer.window.resize(*WINDOW)
    yield viewer
    viewer.close()


def docked(viewer, name):
    dock, widget = viewer.window.add_plugin_dock_widget("napari-scaletemplate", name)
    QTest.qWait(100)
    dock.parent().resizeDocks([dock], [DOCK_WIDTH], Qt.Orientation.Horizontal)
    QTest.qWait(100)
    return widget


def screenshot(viewer, settle_ms=400):
    QTest.qWait(settle_ms)
    return PIL.Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")


def fitted(examples):
    return st.fit([e.image for e in examples], [e.landmarks for e in examples], names=NAMES)


def editor(path):
    first, second = st.samples.phantoms(2)
    with new_viewer() as viewer:
        viewer.add_image(second.image, name="second")
        viewer.add_image(first.image, name="first")
        widget = docked(viewer, "Template editor")
        session = widget.session
        session.add(first.landmarks)
        for old, new in zip(session.template.names, NAMES, strict=True):
            session.rename(old, new)
        for step in (session.assistant.suggest, session.assistant.connect):
            step()
            widget.job.wait()
        session.show()
        session.select(["neck"])
        widget.nodes.section.expand()
        viewer.reset_view()
        screenshot(viewer).save(path, optimize=True)


def sampler(path):
    *examples, unseen = st.samples.phantoms(2)
    with new_viewer() as viewer:
        layer = viewer.add_image(unseen.image, name="unseen")
        docked(viewer, "Sampler").steering.section.expand()
        widget = open_sampler(viewer, fitted(examples), layer)
        widget.wait(draws=80)
        widget.session.pause()
        widget.wait()
        viewer.reset_view()
        screenshot(viewer).save(path, optimize=True)


def animation(path):
    """The ventricles of an unseen slice: the chain runs, a point is dragged away and released."""
    sample = st.samples.ventricles()
    model, image = st.fit([sample.image], template=sample.template), sample.neighbours[0]
    best = model.locate(image).points
    node = int(best[:, 1].argmax())
    with new_viewer() as viewer:
        layer = viewer.add_image(image.array, name=image.name, interpolation2d="cubic")
        docked(viewer, "Sampler")
        widget = open_sampler(viewer, model, layer)
        widget.wait(draws=20)
        viewer.scene.camera.center = (best.min(0) + best.max(0)) / 2
        viewer.scene.camera.zoom = 0.57 * WINDOW[1] / np.ptp(best, axis=0).max()
        frames = []

        def film(count):
            for _ in range(count):
                widget.wait(draws=1)
                frames.append(screenshot(viewer, settle_ms=1))

        film(12)
        for pull in np.linspace(0, 6, 6):
            widget.session.pin(model.names[node], best[node] + (0, pull))
            film(1)
        film(8)
        widget.session.release(model.names[node])
        film(6)
    size = ANIMATION_WIDTH, ANIMATION_WIDTH * frames[0].height // frames[0].width
    frames = [frame.resize(size, PIL.Image.Resampling.LANCZOS) for frame in frames]
    # One palette and no dithering, so that only what moves is stored for each frame.
    palette = frames[-8].quantize(255, PIL.Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (f.quantize(palette=palette, dither=PIL.Image.Dither.NONE) for f in frames)
    first.save(path, save_all=True, append_images=rest, duration=FRAME_MS, loop=0)


def scale_space(path):
    image = st.samples.ventricles().image
    with new_viewer() as viewer:
        viewer.add_image(image.array, name=image.name, units=("mm", "mm"))
        widget = docked(viewer, "Scale space")
        widget.add_layer()
        widget.job.wait()
        widget.probe.plot_response(np.array([80.0, 70.0]), widget.request)
        widget.probe_job.wait()
        viewer.reset_view()
        screenshot(viewer).save(path, optimize=True)


def study(path):
    phantoms = st.samples.phantoms(12)
    pixels = [rescale_intensity(p.image, out_range=np.uint8) for p in phantoms]
    Path("photos").mkdir()
    for number, array in enumerate(pixels):
        PIL.Image.fromarray(array).save(f"photos/{number}.png")
    model = st.fit(pixels[:2], [p.landmarks for p in phantoms[:2]], names=NAMES)
    st.locate_images(model, ["photos"], "study", workers=1)
    with new_viewer() as viewer:
        widget = docked(viewer, "Study")
        for step in (lambda: widget.open("study"), widget.panel.accept, widget.panel.reject):
            step()
            widget.wait()
        shown = phantoms[int(Path(widget.panel.canvas.case.record.name).stem)]
        widget.panel.mark({3: shown.landmarks[3], 0: None})
        widget.wait()
        for edit in (widget.images, widget.model, widget.folder):
            edit.line_edit.value = str(edit.value.relative_to(Path.cwd()))
        screenshot(viewer).save(path, optimize=True)


def method(path):
    """The default method's stages on one unseen phantom, learned from three."""
    *examples, unseen = st.samples.phantoms(4)
    model = fitted(examples)
    turned = np.rot90(unseen.image)
    posterior = model.locate(turned)
    figure = Figure(figsize=(12, 4.45), layout="constrained")
    titles = "1. Pose of the mean shape", "2. Evidence near four landmarks", "3. Posterior samples"
    pose, evidence, samples = figure.subplots(1, 3)
    for axes, title in zip((pose, evidence, samples), titles, strict=True):
        axes.imshow(turned, cmap="gray")
        axes.set(title=title, xlim=(10, 150), ylim=(150, 10))
        axes.set_axis_off()
    _draw_pose(pose, posterior)
    _draw_evidence(evidence, posterior, ("tail", "nose", "fin tip", "front spot"))
    samples.scatter(*posterior.samples.reshape(-1, 2).T[::-1], s=2, c=BLUE, alpha=0.3, lw=0)
    samples.scatter(*posterior.points.T[::-1], s=9, c=YELLOW, lw=0)
    figure.savefig(path, dpi=100)


def _draw_pose(axes, posterior):
    mean = posterior.template.points
    (top, left), (bottom, right) = mean.min(0), mean.max(0)
    box = [(top, left), (top, right), (bottom, right), (bottom, left), (top, left)]
    axes.plot(*posterior.view.to_indices(box).T[::-1], c=BLUE, lw=1)
    for name, (row, column) in zip(NAMES, posterior.view.to_indices(mean), strict=True):
        axes.plot(column, row, "o", c=YELLOW, ms=4)
        label = axes.annotate(name, (column, row), (4, 4), textcoords="offset points", c=YELLOW)
        label.set_path_effects([withStroke(linewidth=2, foreground="black")])


def _draw_evidence(axes, posterior, names):
    (filters,), view, nodes = posterior.model.evidence, posterior.view, posterior.nodes
    table, reach = filters.tabulate(view, nodes), filters.reach * filters.step
    steps = np.linspace(-reach, reach, 41)
    offsets = np.stack(np.meshgrid(steps, steps, [0], indexing="ij"), -1)[:, :, 0]
    scores = np.apply_along_axis(lambda offset: node_scores(table, nodes + offset), -1, offsets)
    for node in posterior.template.indices(names):
        rows, columns = np.moveaxis(view.to_indices((nodes[node] + offsets)[..., :2]), -1, 0)
        axes.pcolormesh(columns, rows, scores[..., node], cmap="inferno", shading="gouraud")


PICTURES = {
    "editor.png": editor,
    "sampler.png": sampler,
    "sampler.gif": animation,
    "scale-space.png": scale_space,
    "study.png": study,
    "method.png": method,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PICTURES))
    names = parser.parse_args().names or PICTURES
    if unknown := set(names) - set(PICTURES):
        parser.error(f"there is no picture {', '.join(unknown)}")
    # Keep the editor's unsaved work apart from the real user's.
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        patch.object(recovery, "recovery_folder", lambda: Path(scratch) / "unsaved"),
    ):
        for name in names:
            PICTURES[name](FOLDER / name)
            print(f"{name}: {(FOLDER / name).stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
