"""The manual's tutorial, click by click."""

import imageio.v3 as iio
import numpy as np
from qtpy.QtWidgets import QFileDialog, QPushButton

import napari_scaletemplate as st
from napari_scaletemplate.layers import recovery
from napari_scaletemplate.widgets import controls


def test_from_pictures_to_a_saved_model(person, tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "recovery_folder", lambda: tmp_path / "unsaved")
    first, second, third = st.samples.phantoms(3)
    editor = person.open("Template editor")

    def pixels(phantom):
        return (255 * phantom.image.clip(0, 1)).astype("uint8")

    def open_picture(name, phantom):
        iio.imwrite(tmp_path / name, pixels(phantom))
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda _: ([str(tmp_path / name)], ""))
        (button,) = (b for b in editor.findChildren(QPushButton) if b.text() == "Open")
        button.menu().actions()[0].trigger()
        person.open("Template editor")

    open_picture("1.png", first)
    person.press(editor, "Place nodes")
    for point in first.landmarks:
        person.click(editor.session.canvas.nodes, point)
    open_picture("2.png", second)
    person.press(editor, "Find it in another image")
    sampler = person.open("Sampler")
    sampler.wait(draws=2)
    person.press(sampler, "Stop")
    sampler.wait()
    assert np.median(np.abs(sampler.session.posterior.points - second.landmarks)) < 3

    monkeypatch.setattr(controls, "ask_path", lambda *_: str(tmp_path / "fish.model"))
    editor.parent().raise_()
    for text in ("Propose", "Add example and refit", "Save model…"):
        person.press(editor, text)
        editor.job.wait()
    model = st.load(tmp_path / "fish.model")
    assert len(model.examples) == 2
    assert np.median(np.abs(model.locate(pixels(third)).points - third.landmarks)) < 3
