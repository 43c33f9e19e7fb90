"""Files open in napari on their images, and save with nothing lost."""

import nibabel
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
from napari.components import ViewerModel
from napari.plugins.io import save_layers
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import napari_scaletemplate as st
from napari_scaletemplate.io.landmarks import FORMATS
from napari_scaletemplate.layers import file_axes, recovery
from napari_scaletemplate.layers.imports import file_template
from napari_scaletemplate.layers.readers import open_path
from napari_scaletemplate.layers.sources import sources

PLUGIN = "napari-scaletemplate"
RECORD = (
    "LM=3\n20 30\n-1 -1\n5 9.5\nCURVES=1\nPOINTS=2\n1 2\n3 4\nIMAGE={0}.png\nID={0}\nSCALE=0.5\n"
)
TURNED = np.array([[0, -2, 0, 5], [0, 0, 3, -9], [1.5, 0, 0, 1], [0, 0, 0, 1]])


@pytest.fixture
def viewer(npe2pm, tmp_path, monkeypatch):
    npe2pm.register(PLUGIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(recovery, "recovery_folder", lambda: tmp_path / "unsaved")
    return ViewerModel()


def save(path, *layers):
    assert save_layers(path, list(layers), plugin=PLUGIN)


def test_a_tps_file_opens_on_its_images_and_saves_unchanged(viewer, tmp_path):
    PIL.Image.new("L", (60, 40), 7).save("a.png")
    PIL.Image.new("RGB", (30, 50), (1, 2, 3)).save("b.png")
    (tmp_path / "in.tps").write_text(RECORD.format("a") + RECORD.format("b"))
    images, curves, points = viewer.open("in.tps", plugin=PLUGIN)
    assert_array_equal(images.data[:, 0, 0], [[7, 7, 7], [1, 2, 3]])
    assert_allclose(points.data[[0, 2]], [[0, 10, 20], [1, 20, 20]])
    save("out.tps", points, curves)
    assert (tmp_path / "out.tps").read_text() == (tmp_path / "in.tps").read_text()


def test_corrections_are_saved(viewer, tmp_path):
    (tmp_path / "in.tps").write_text(RECORD.format("a"))
    with pytest.warns(UserWarning, match="without images"):
        _, points = viewer.open("in.tps", plugin=PLUGIN)
    points.add([11, 12])
    save("added.tps", points)
    assert_allclose(st.read_specimens("added.tps")[0].points, [[20, 30], [12, 11], [5, 9.5]])
    points.remove([0, 2])
    save("deleted.tps", points)
    (specimen,) = st.read_specimens("deleted.tps")
    assert_allclose(specimen.points, [[nan, nan], [nan, nan], [5, 9.5]])
    assert (len(specimen.curves), specimen.scale) == (1, 0.5)


@pytest.mark.parametrize("name", FORMATS)
def test_drawn_points_are_saved_in_the_pixels_of_a_transformed_image(viewer, name):
    PIL.Image.new("L", (60, 40)).save("a.png")
    # Slicer's formats hold world positions, which a shift of the image would rightly change.
    shift = (0 if FORMATS[name].space == "slicer" else 100, 0)
    image = viewer.add_image(np.zeros((40, 60)), name="a", translate=shift)
    points = viewer.add_points(np.add([[10, 20], [30, 5]], shift) / 2, scale=(2, 2))
    path = f"a{FORMATS[name].suffixes[0]}"
    save(path, points, image)
    assert_allclose(open_path(viewer, path)[-1].data, [[10, 20], [30, 5]])


@pytest.mark.parametrize("volume_name", ["head.nii.gz", "other.nii.gz"])
def test_slicer_points_lie_on_their_voxel(viewer, volume_name):
    volume = np.zeros((4, 5, 6), np.uint8)
    volume[1, 2, 3] = 9
    nibabel.save(nibabel.Nifti1Image(volume, TURNED), volume_name)
    st.write_specimens("head.fcsv", [st.Specimen("head", [[-1, 0, 2.5]], frame="LPS")])
    (image,) = viewer.open(volume_name, plugin=PLUGIN)
    points = viewer.open("head.fcsv", plugin=PLUGIN)[-1]
    voxel = np.round(image.world_to_data(points.data_to_world(points.data[0]))).astype(int)
    assert image.data[tuple(voxel)] == 9
    save("out.mrk.json", points)
    assert_allclose(st.read_specimens("out.mrk.json")[0].points, [[-1, 0, 2.5]], atol=1e-9)
    drawn = viewer.add_points([points.data_to_world(points.data[0])], units=image.units)
    for layers in ([points], [drawn, image]):
        save("out.csv", *layers)
        assert_allclose(
            st.read_specimens("out.csv")[0].to_indices(st.Image(volume, TURNED)), [[1, 2, 3]]
        )


def test_labels_are_saved_with_their_affine(viewer):
    affine = np.diag([-2, 1, 3, 1.0])
    save("a.nii.gz", viewer.add_labels(np.ones((2, 3, 4), np.uint8), affine=affine))
    assert_allclose(nibabel.load("a.nii.gz").affine, affine)


def test_a_template_opens_and_saves(viewer):
    st.Template.from_points([[1, 2], [30, 4], [5, 60]]).save("a.template.json")
    (layer,) = viewer.open("a.template.json", plugin=PLUGIN)
    layer.data = layer.data + 1
    save("b.template.json", layer)
    assert_allclose(st.Template.load("b.template.json").points, [[2, 3], [31, 5], [6, 61]])


@pytest.mark.parametrize("name", ["a.png", "a.JPG", "a.tif", "a.bmp", "a.csv", "a.zarr", "."])
def test_ordinary_files_are_left_to_napari(viewer, npe2pm, name):
    assert not list(npe2pm.iter_compatible_readers(name))
    assert list(npe2pm.iter_compatible_readers("a.dlc.csv"))


def test_a_photograph_opens_upright_and_napari_s_version_is_warned_of(viewer, npe2pm, monkeypatch):
    exif, warnings = PIL.Image.Exif(), []
    exif[PIL.ExifTags.Base.Orientation] = 6
    PIL.Image.new("L", (60, 40)).save("a.jpg", exif=exif)
    monkeypatch.setattr(file_axes, "show_warning", warnings.append)
    (upright,) = open_path(viewer, "a.jpg")
    st.EditorSession(viewer, upright).add([[1, 2]])
    assert (upright.data.shape, warnings) == ((60, 40), [])
    npe2pm.register("napari")
    (stored,) = viewer.open("a.jpg")
    st.EditorSession(viewer, stored).add([[1, 2]])
    assert (stored.data.shape, len(warnings)) == ((40, 60), 1)


def test_the_editor_s_files_hold_a_turned_volume_s_own_indices(viewer):
    volume, voxels = np.arange(120, dtype=np.uint8).reshape(4, 5, 6), [[1, 2, 3], [3, 0, 5]]
    nibabel.save(nibabel.Nifti1Image(volume, TURNED), "head.nii")
    (layer,) = open_path(viewer, "head.nii")
    shown = [np.argwhere(layer.data == volume[tuple(voxel)])[0] for voxel in voxels]
    assert not np.array_equal(shown, voxels)
    editor = st.EditorSession(viewer, layer)
    editor.add(shown)
    editor.save("a.template.json")
    editor.save_examples("a.csv")
    assert_allclose(st.Template.load("a.template.json").points, voxels)
    assert_allclose(st.read_annotations("a.csv").landmarks[0], voxels)

    assert_allclose(file_template("a.csv", editor.sheet, {}).points, shown)
    editor.open("a.template.json")
    assert_allclose(editor.template.points, shown)
    (dropped,) = open_path(viewer, "a.template.json")
    (source,) = (source for source in sources(viewer) if source.key is dropped)
    assert_allclose(source.read().template.points, shown)
    editor.adopt(dropped)
    assert_allclose(editor.template.points, shown)
