import imageio.v3 as iio
import nibabel as nib
import numpy as np
import pytest
from napari.utils.notifications import notification_manager
from qtpy.QtCore import Qt

import napari_scaletemplate as st


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


@pytest.fixture
def widget(viewer):
    widget = viewer.window.add_plugin_dock_widget("napari-scaletemplate", "Study")[1]
    yield widget
    widget.wait()


@pytest.fixture
def press(viewer, widget, qtbot):
    def type_keys(keys):
        for key in keys:
            qtbot.keyClick(viewer.window._qt_viewer.canvas.native, getattr(Qt.Key, f"Key_{key}"))
            widget.wait()

    return type_keys


def test_a_review_by_keyboard_and_mouse(widget, viewer, study, press):
    order, panel = st.Review(study).order(), widget.panel
    widget.open(study.folder)
    widget.wait()
    assert viewer.layers[0].name == order[0] == "noise.png"
    press("XA")
    assert [study.record(name).state for name in order[:2]] == ["rejected", "accepted"]

    name, canvas = order[2], panel.canvas
    first = study.record(name).doubts.argmax()
    # Nearby: a wild point would drag the others off their features, so that they seem hidden.
    corrected = (study.record(name).points[first].round() + 1).tolist()
    viewer.cursor.position = tuple(corrected)
    press("C")
    second, third, fourth = np.argsort(-study.record(name).doubts)[:3]
    assert not study.record(name).missing.any()
    press("LM")
    record = study.record(name)
    assert record.points[first].tolist() == corrected and record.missing[second]
    assert set(np.flatnonzero(record.by_person)) == {first, second}

    dragged = canvas.points.data.copy()
    dragged[third] += 3
    canvas.points.data = dragged
    assert study.record(name).points[third].tolist() == dragged[third].tolist()
    canvas.points.selected_data = {fourth}
    canvas.points.remove_selected()
    widget.wait()
    record = study.record(name)
    assert record.missing[fourth]
    np.testing.assert_array_equal(canvas.points.data, record.points)
    assert (study.folder / "landmarks.csv").read_text().count("person,corrected") == 4

    press("U")
    assert study.record(name).state == "unreviewed"
    press("NB")
    assert viewer.layers[0].name == name and len(viewer.layers) == 3


def test_from_a_folder_to_an_exported_file(widget, home, press):
    for number in range(7, 12):
        (home / "images" / f"{number}.png").unlink()
    (home / "images" / "broken.png").write_bytes(b"no")
    widget.open(home / "images")
    widget.model.value = home / "phantom.model"
    widget.run()
    widget.wait()
    panel = widget.panel
    assert widget.study.folder == home / "images-study"
    assert panel.summary.text() == "7 images: 5 to review, 1 learned from, 1 failed"
    panel.list.setCurrentRow(panel.names.index("broken.png"))
    assert "broken.png" in panel.status.text() and panel.canvas is None

    panel.order.setCurrentText("Suggested to annotate")
    widget.wait()
    accepted = panel.names[:2]
    press("AA")
    widget.refit()
    widget.wait()
    assert {example.name for example in widget.study.model.examples} == {"3.png", *accepted}
    shown = panel.canvas.case.record.name
    np.testing.assert_array_equal(panel.canvas.points.data, widget.study.record(shown).points)

    widget.export.sizing.setCurrentText("Units per pixel")
    widget.export.amount.setValue(0.5)
    widget.export.write(home / "all.tps")
    widget.wait()
    assert [specimen.scale for specimen in st.read_specimens(home / "all.tps")] == [0.5] * 10


def test_a_bad_model_is_a_notification(widget, home):
    widget.open(home / "images")
    widget.model.value = home / "images" / "3.png"
    with notification_manager:
        widget.run()
        widget.wait()
        assert "3.png" in notification_manager.records[-1].message


def test_painting_is_saved(widget, tmp_path, label_model_2d, pictures):
    iio.imwrite(tmp_path / "5.png", pictures[5])
    study = st.locate_images(label_model_2d, tmp_path / "5.png", tmp_path / "study")
    widget.open(study.folder)
    widget.wait()
    widget.panel.canvas.labels.paint((5, 5), 2)
    widget.panel.accept()
    assert study.labels("5.png")[5, 5] == 2 and study.record("5.png").painted


def test_a_transposed_volume_is_corrected_in_its_own_indices(
    widget, tmp_path, model_3d, phantoms_3d
):
    volume = phantoms_3d[4].image.transpose(1, 2, 0)
    nib.save(nib.Nifti1Image(volume, np.eye(4)[:, [1, 2, 0, 3]]), tmp_path / "scan.nii")
    study = st.locate_images(model_3d, tmp_path / "scan.nii", tmp_path / "study")
    widget.open(study.folder)
    widget.wait()
    points = widget.panel.canvas.points
    assert np.abs(points.data - phantoms_3d[4].landmarks).mean() < 2
    truth = phantoms_3d[4].landmarks[0]
    points.data = np.vstack([truth, points.data[1:]])
    np.testing.assert_allclose(study.record("scan.nii").world[0], truth)
