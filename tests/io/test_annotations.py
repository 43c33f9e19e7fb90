"""Annotations meet the right images, and come out as fitting needs them."""

import json

import nibabel
import numpy as np
import PIL.Image
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from napari_scaletemplate.io.annotations import read_annotations


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put(tmp_path):
    def put(name, content=None, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            pixels = np.zeros((40, 60), np.uint8) if content is None else content
            PIL.Image.fromarray(pixels).save(path, **options)

    return put


def test_tps_finds_its_images_by_name_and_flips_by_each_ones_height(put):
    put("photos/deep/A.JPG")
    put("photos/b.png", np.zeros((50, 60), np.uint8))
    put(
        "all.tps",
        "LM=2\n20 30\n-1 -1\nIMAGE=C:\\Users\\me\\a.jpg\nLM=0\nIMAGE=later.jpg\n"
        "LM=2\n0 0\n0 0\nID=later too\nLM=2\n20 30\n1 2\nID=b\n",
    )
    found = read_annotations("all.tps", "photos")
    assert [path.name for path in found.paths] == ["A.JPG", "b.png"]
    assert_allclose(found.landmarks, [[[10, 20], [nan, nan]], [[20, 20], [48, 1]]])


def test_equal_file_names_are_told_apart_by_their_folders(put):
    put("left/a.png")
    put("right/a.png")
    put("a.csv", "image,x,y\nD:\\old\\right\\a.png,1,2\n")
    assert read_annotations("a.csv").paths[0].parent.name == "right"
    put("a.csv", "image,x,y\na.png,1,2\n")
    with pytest.raises(ValueError, match=r"could be .*left.* or .*right"):
        read_annotations("a.csv")


@pytest.mark.parametrize(
    ("second", "error", "cause"),
    [
        ("LM=1\n1 1\nIMAGE=absent.png", FileNotFoundError, "no image absent.png"),
        ("LM=2\n1 1\n2 2\nIMAGE=a.png", ValueError, "has 2 landmarks, but the one on a.png has 1"),
        ("LM=1\n500 1\nIMAGE=a.png", ValueError, "1 points outside the image"),
        ("LM3=1\n1 1 1\nIMAGE=absent.nii", FileNotFoundError, "no image absent.nii"),
    ],
)
def test_bad_annotations_are_named(put, second, error, cause):
    put("a.png")
    put("a.tps", f"LM=1\n1 1\nIMAGE=a.png\n{second}\n")
    with pytest.raises(error, match=rf"a\.tps: .*{cause}"):
        read_annotations("a.tps")


def test_points_belong_to_the_upright_photograph(put):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    put("a.jpg", exif=exif)
    put("a.tps", "LM=1\n5 55\nIMAGE=a.jpg\n")
    assert_allclose(read_annotations("a.tps").landmarks, [[[5, 5]]])
    put("a.tps", "LM=1\n55 5\nIMAGE=a.jpg\n")
    with pytest.raises(ValueError, match="turned photo"):
        read_annotations("a.tps")


def test_a_table_can_be_declared_y_up(put):
    put("a.png")
    put("a.csv", "id,X0,Y0,X1,Y1\na.png,20,30,-1,-1\n")
    assert_allclose(read_annotations("a.csv", frame="y-up").landmarks, [[[10, 20], [nan, nan]]])


def test_named_landmarks_are_matched_by_name_across_files(put):
    for name, labels in {"a": ["tip", "base", "eye"], "b": ["Tip", "base"]}.items():
        put(f"set/{name}.png")
        shapes = [{"label": n, "points": [[len(n), 1]], "shape_type": "point"} for n in labels]
        put(f"set/{name}_landmarks.json", json.dumps({"shapes": shapes}))
    with pytest.warns(UserWarning, match="lacks eye"):
        found = read_annotations("set")
    assert found.names == ["base", "eye", "tip"]
    assert_allclose(found.landmarks[1][:, 1], [4, nan, 3])


def test_slicers_own_labels_are_matched_by_order(put):
    for name, clicks in {"a": (1, 2), "b": (2, 7)}.items():
        put(f"set/{name}.png")
        rows = "".join(f"F-{click},{-x},0,0,1,1\n" for x, click in enumerate(clicks, 1))
        put(f"set/{name}.fcsv", rows)
    assert_allclose(read_annotations("set").landmarks, [[[0, 1], [0, 2]]] * 2)


def test_curves_become_evenly_spaced_sliding_landmarks(put):
    put("a.png")
    record = "LM=1\n0 40\nCURVES=1\nPOINTS=3\n0 40\n{} 40\n20 40\nIMAGE=a.png\n"
    put("a.tps", record.format(3) + record.format(17))
    found = read_annotations("a.tps")
    assert found.fit_arguments["curves"] == [[0, 1, 2]]
    assert_allclose(found.landmarks, [[[0, 0], [0, 10], [0, 20]]] * 2)


def test_outlines_alone_become_labels(put):
    put("a.png")
    corners = "9.5 30.5\n19.5 30.5\n19.5 25.5\n9.5 25.5"
    put("a.tps", f"LM=0\nOUTLINES=1\nPOINTS=4\n{corners}\nIMAGE=a.png\n")
    expected = np.zeros((40, 60))
    expected[10:15, 10:20] = 1
    assert_array_equal(read_annotations("a.tps").fit_arguments["labels"], [expected])


def test_label_images_pair_by_name_and_can_be_picked(put):
    labels = (np.arange(40 * 60).reshape(40, 60) % 3).astype(np.uint8)
    for name in ("images/a.jpg", "images/a_2.jpg", "images/b.jpg"):
        put(name)
    put("labels/a_2.png", labels)
    put("labels/b_mask.png", labels)
    found = read_annotations("labels", ".", labels=[2])
    assert [path.name for path in found.paths] == ["a_2.jpg", "b.jpg"]
    assert_array_equal(found.labels[0], labels * (labels == 2))
    with pytest.raises(ValueError, match="no label image has the label 9"):
        read_annotations("labels", "images", labels=[9])
    put("labels/a_3.png", labels)
    with pytest.raises(FileNotFoundError, match=r"a_3\.png: there is no image"):
        read_annotations("labels", "images")


def test_labels_stored_mirrored_stay_on_their_own_side(tmp_path):
    labels = np.zeros((6, 4, 4), np.uint8)
    labels[1, 2, 3] = 1
    affine = nibabel.affines.from_matvec(np.eye(3), [7, 8, 9])
    mirrored = affine @ nibabel.affines.from_matvec(np.diag([-1, 1, 1]), [5, 0, 0])
    for folder, volume in {"images": (labels, affine), "labels": (labels[::-1], mirrored)}.items():
        (tmp_path / folder).mkdir()
        name = "a_0000.nii.gz" if folder == "images" else "a.nii.gz"
        nibabel.save(nibabel.Nifti1Image(*volume), tmp_path / folder / name)
    assert_array_equal(read_annotations("labels", "images").labels[0], labels)
