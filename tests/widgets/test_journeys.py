"""The editor and the Sampler in a real viewer. Viewers are costly, so each test is a journey."""

import threading

import numpy as np
import pytest
from napari.utils.notifications import notification_manager
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox, QScrollBar

import napari_scaletemplate as st
from napari_scaletemplate.layers import recovery
from napari_scaletemplate.widgets import controls

Key = Qt.Key
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
PATIENCE = 90_000


@pytest.fixture(autouse=True)
def own_recovery_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "recovery_folder", lambda: tmp_path / "unsaved")


def error(points, truth):
    return np.linalg.norm(points - truth, axis=-1).mean()


def working():
    return [thread for thread in threading.enumerate() if thread.name == "scaletemplate-task"]


def without_tooltips(widget):
    kinds = QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox
    ours = (c for kind in kinds for c in widget.findChildren(kind) if not isinstance(c, QScrollBar))
    return [c for c in ours if not c.toolTip() and not c.inherits("QTableCornerButton")]


def test_draw_on_one_image_and_find_it_in_another(person, phantoms_2d, qtbot):
    viewer, example, unseen = person.viewer, phantoms_2d[0], phantoms_2d[5]
    other = viewer.add_image(unseen.image, name="unseen")
    image = viewer.add_image(example.image, name="example", scale=(0.9, 0.9), rotate=10)
    editor = person.open("Template editor")
    person.press(editor, "Place nodes")
    for landmark in example.landmarks:
        person.click(image, landmark)
    assert editor.session.template.points == pytest.approx(example.landmarks, abs=0.6)

    person.press(editor, "Find it in another image")
    sampler = person.open("Sampler")
    session = sampler.session
    qtbot.waitUntil(lambda: session.state == "running", timeout=PATIENCE)
    points = viewer.layers["unseen points"]
    before = points.data.copy()
    qtbot.waitUntil(lambda: (points.data != before).all(), timeout=PATIENCE)
    assert other.visible
    assert not image.visible
    person.press(sampler, "Pause")
    qtbot.waitUntil(lambda: session.state == "paused", timeout=PATIENCE)
    assert error(points.data, unseen.landmarks) < 3
    assert viewer.layers["unseen 90% regions"].visible
    QTest.keyClick(sampler.replay, Key.Key_Right)
    np.testing.assert_array_equal(points.data, session.posterior.samples[0])

    # A drag pins its point while the button is still down, and sets the chain going again.
    start = points.data[0].copy()
    person.down(points, start)
    person.move(points, start + 4)
    person.move(points, start + 8)
    qtbot.waitUntil(lambda: session.steering.pins and session.draws > 2, timeout=20_000)
    person.up(points, start + 8)
    assert list(session.steering.pins) == ["1"]
    assert points.data[0] == pytest.approx(start + 8, abs=0.6)
    assert "1 pinned" in sampler.details.text()
    person.key(Key.Key_M)
    assert (session.steering.pins, session.steering.hidden) == ({}, {"1"})
    person.key(Key.Key_R)
    assert not session.steering.hidden
    QTest.keyClick(sampler.steering.power, Key.Key_End)
    assert session.steering.power == 8
    assert without_tooltips(editor) + without_tooltips(sampler) == []

    # An error in the worker is a notification, after which the Sampler still works.
    person.press(sampler, "Stop")
    sampler.wait()
    sampler.image.layer = viewer.add_image(np.ones((160, 160)), name="blank")
    person.press(sampler, "Start")
    qtbot.waitUntil(
        lambda: any("blank" in n.message for n in notification_manager.records), timeout=PATIENCE
    )
    sampler.image.layer = other
    person.press(sampler, "Start")
    qtbot.waitUntil(lambda: session.state == "running", timeout=PATIENCE)

    viewer.window.remove_dock_widget(sampler)
    qtbot.waitUntil(lambda: not working(), timeout=PATIENCE)
    assert session.state == "idle"


def test_edit_with_mouse_keys_and_table(person, phantoms_2d, qtbot, tmp_path, monkeypatch):
    viewer = person.viewer
    other = viewer.add_image(phantoms_2d[1].image, name="second")
    image = viewer.add_image(phantoms_2d[0].image, name="first")
    editor, marks = person.open("Template editor"), phantoms_2d[0].landmarks
    session = editor.session
    session.add(marks)
    drawn = session.template

    person.press(editor, "Select")
    person.click(image, marks[0])
    person.click(image, marks[2], SHIFT)
    assert [index.row() for index in editor.table.selectionModel().selectedRows()] == [0, 2]
    person.key(Key.Key_J)
    person.key(Key.Key_BracketRight)
    assert session.template.edges == (st.Edge("1", "3"),)
    assert (session.template.scales > drawn.scales).nonzero()[0].tolist() == [0, 2]

    # The edge follows the node during the drag, which is one step of the history.
    person.click(image, (2, 2))
    person.down(image, marks[0])
    person.move(image, marks[0] + 5)
    person.move(image, marks[0] + 10)
    qtbot.waitUntil(
        lambda: np.allclose(viewer.layers["template edges"].data[0, 0], marks[0] + 10, atol=0.6)
    )
    np.testing.assert_array_equal(session.template.points, marks)
    person.up(image, marks[0] + 10)
    assert session.template.points[0] == pytest.approx(marks[0] + 10, abs=0.6)
    person.key(Key.Key_Z, CONTROL)
    np.testing.assert_array_equal(session.template.points, marks)

    cell = editor.table.visualRect(editor.table.model().index(1, 0)).center()
    QTest.mouseClick(editor.table.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    assert set(session.canvas.nodes.selected_data) == {1}
    QTest.mouseDClick(editor.table.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    field = editor.table.indexWidget(editor.table.currentIndex())
    QTest.keyClicks(field, "<b>eye")
    QTest.keyClick(field, Key.Key_Return)
    qtbot.waitUntil(lambda: session.template.names[1] == "<b>eye")
    person.press(editor, "Earlier")
    assert session.canvas.nodes.features["name"][0] == "<b>eye"
    person.key(Key.Key_Delete)
    assert len(session.template.nodes) == 7

    person.press(editor, "Outline")
    for corner in (marks[3], (10, 10), (10, 60)):
        person.click(image, corner)
    person.double_click(image, marks[4])
    assert session.template.outlines[0].nodes == ("4", "9", "10", "5")
    person.press(editor, "Draw")
    person.drag(image, marks[5], marks[6])
    assert session.template.edges[-1] == st.Edge("6", "7")
    session.canvas.shapes.mode = "direct"
    person.click(image, (10, 35))
    person.drag(image, (10, 10), (20, 5))
    assert session.template.points[-2] == pytest.approx((20, 5), abs=0.6)

    edited = session.template
    while session.template != drawn:
        person.press(editor, "Undo")
    person.key(Key.Key_Z, CONTROL | SHIFT)
    assert session.template.edges == (st.Edge("1", "3"),) != edited.edges
    person.press(editor, "Connect all")
    monkeypatch.setattr(controls, "ask_path", lambda *_: str(tmp_path / "fish.template.json"))
    person.press(editor, "Save…")
    assert st.Template.load(tmp_path / "fish.template.json") == session.template

    editor.examples.section.expand(animate=False)
    assert editor.examples.image.layer is other
    person.press(editor, "Propose")
    editor.job.wait()
    truth = phantoms_2d[1].landmarks
    person.press(editor, "Select")
    person.drag(other, session.canvas.nodes.data[0].copy(), truth[0] + 6)
    person.press(editor, "Add example and refit")
    editor.job.wait()
    assert session.lesson().landmarks[1][0] == pytest.approx(truth[0] + 6, abs=0.6)
    np.testing.assert_array_equal(session.canvas.nodes.data, marks)

    # With its image gone, the template waits for another instead of jumping to one.
    viewer.layers.remove(image)
    qtbot.waitUntil(lambda: not editor.next_button.isEnabled())
    assert editor.image.layer is None
    assert len(session.template.nodes) == 8


def test_learn_from_labels_and_open_by_dropping(person, phantoms_2d, qtbot, tmp_path):
    viewer, unseen = person.viewer, phantoms_2d[5]
    for number, phantom in enumerate(phantoms_2d[:2]):
        viewer.add_image(phantom.image, name=f"fish {number}")
        viewer.add_labels(phantom.labels, name=f"fish {number} labels", visible=False)
    viewer.add_image(unseen.image, name="unseen")
    sampler = person.open("Sampler")
    assert sampler.source.currentText() == "All 2 Labels layers"
    person.press(sampler, "Start")
    qtbot.waitUntil(lambda: sampler.session.state == "running", timeout=PATIENCE)
    lines = viewer.layers["unseen lines"]
    before = lines.data.copy()
    qtbot.waitUntil(lambda: (lines.data != before).any(), timeout=PATIENCE)
    person.press(sampler, "Stop")
    sampler.wait()
    assert (viewer.layers["unseen labels"].data == unseen.labels)[unseen.labels > 0].mean() > 0.85
    assert "Label 3" in sampler.details.text()
    person.press(sampler, "Outlines")
    sampler.wait()
    assert set(viewer.layers["unseen outlines"].features["label"]) == {1, 2, 3}

    shapes = []
    for key in (Key.Key_Home, Key.Key_End):
        QTest.keyClick(sampler.modes.sliders[0], key)
        shapes.append(viewer.layers["unseen points"].data.copy())
    assert error(*shapes) > 1

    sampler.session.model.save(tmp_path / "fish.model")
    viewer.open(tmp_path / "fish.model", plugin="napari-scaletemplate")
    qtbot.waitUntil(lambda: sampler.source.currentText() == "fish.model")
    sampler.use(viewer.layers["fish 0 labels"])
    sampler.method.setCurrentText("pizer")
    sampler.start()
    sampler.wait()
    sampler.stop()
    sampler.wait()
    person.press(sampler, "Poor regions")
    sampler.wait()
    assert viewer.layers["unseen region mismatch"].data.shape == unseen.image.shape

    person.press(sampler, "Start")
    sampler.wait()
    viewer.close()
    qtbot.waitUntil(lambda: not working(), timeout=PATIENCE)


def test_a_volume_a_dropped_template_and_recovery(person, phantoms_3d, qtbot, tmp_path):
    viewer, marks = person.viewer, phantoms_3d[0].landmarks
    volume = viewer.add_image(phantoms_3d[0].image, scale=(2, 1, 1), units="mm")
    editor = person.open("Template editor")
    st.Template.from_points(marks).save(tmp_path / "fish.template.json")
    (layer,) = viewer.open(tmp_path / "fish.template.json", plugin="napari-scaletemplate")
    qtbot.waitUntil(lambda: len(editor.session.template.nodes) == 8)
    assert (layer.scale.tolist(), layer.units) == ([2, 1, 1], volume.units)

    viewer.dims.set_point(0, 20)
    person.press(editor, "Add")
    person.click(volume, (10, 30, 20))
    drawn = editor.session.template
    assert drawn.points[-1] == pytest.approx((10, 30, 20), abs=0.3)
    viewer.layers.remove(layer)
    qtbot.waitUntil(lambda: editor.next_button.text() == "Show it again")
    person.press(editor, "Show it again")
    assert len(viewer.layers["fish"].data) == 9

    viewer.layers.remove(layer)
    viewer.window.remove_dock_widget(editor)
    fresh = person.open("Template editor")
    person.press(fresh, "Recover")
    assert fresh.session.template == drawn
