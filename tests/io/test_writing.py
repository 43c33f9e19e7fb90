"""Whatever a format can hold comes back as it was written."""

import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import roifile
from hypothesis import given, settings
from hypothesis import strategies as s
from numpy import nan
from numpy.testing import assert_allclose

import napari_scaletemplate as st
from napari_scaletemplate.io.landmarks import FORMATS

KEEPS_NAMES = {"fcsv", "markups", "dlib", "imagej", "coco", "deeplabcut", "wide", "long"}
TOLERANCE = {"dlib": 0.5 + 1e-9, "imagej": 1e-3}
AFFINE = np.array([[0, -2, 0.1, 5], [1.5, 0, 0, -9], [0, 0.2, 3, 1], [0, 0, 0, 1]])

awkward = ["=SUM(A1)", "-1", "'", 'a"b', "a,b;c", "LM=3", "x", "tip_y", "pos", "NA", "<b>", "10"]
texts = s.sampled_from(awkward) | s.text("abXY é漢_-.()#", min_size=1, max_size=6)
coordinates = s.sampled_from([-1.0, 0.0, 41.0]) | s.floats(-50, 2000).map(lambda x: round(x, 3))


@s.composite
def studies(draw, name):
    holds = FORMATS[name].holds
    ndim = draw(s.sampled_from([2, 3])) if "3D" in holds else 2
    affine = AFFINE if ndim == 3 else np.diag([0.5, 0.25, 1])
    image = st.Image(np.zeros((40,) * ndim), affine)
    point = s.tuples(*[coordinates] * ndim)
    names = draw(s.lists(texts, min_size=2, max_size=4))
    kinds = [closed for closed, key in enumerate(("curves", "outlines")) if key in holds]
    specimens = []
    for number in range(draw(s.integers(1, 3))):
        points = np.array([draw(point | s.just((nan,) * ndim)) for _ in names])
        closed = sorted(draw(s.lists(s.sampled_from(kinds), max_size=2))) if kinds else []
        curves = [np.array([draw(point) for _ in range(3)]) for _ in closed]
        if name == "imagej" and ndim == 3:  # an ROI lies on whole slices, a curve on one
            points[:, 0] = np.abs(points[:, 0]).round()
            curves = [curve * (0, 1, 1) + (2, 0, 0) for curve in curves]
        scale = draw(s.none() | s.floats(1e-4, 10)) if "scale" in holds else None
        specimen = st.Specimen(
            draw(texts), points, names, curves, f"image {number}.png", "indices", scale, closed
        )
        specimens.append(specimen.on(image))
    return image, specimens


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(data=s.data())
def test_round_trip(name, data):
    image, specimens = data.draw(studies(name))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"out{FORMATS[name].suffixes[0]}")
        st.write_specimens(path, specimens)
        again = st.read_specimens(path)
    assert len(again) == len(specimens)
    for before, read in zip(specimens, again, strict=True):
        after, tolerance = read.on(image), TOLERANCE.get(name, 1e-6)
        assert_allclose(after.points, before.points, atol=tolerance)
        assert after.closed == before.closed
        assert_allclose(after.curves, before.curves, atol=tolerance)
        assert after.scale == pytest.approx(before.scale)
        assert name not in KEEPS_NAMES or after.names == before.names
        if name in ("tps", "coco", "wide", "long"):
            # A specimen whose name is blank is called after its image.
            called = before.name or (Path(before.image).stem if name == "tps" else before.image)
            assert (after.name, after.image) == (called, before.image)


@pytest.fixture
def wing():
    points = [[10, 20], [nan, nan], [30.5, 5]]
    specimen = st.Specimen("w1", points, image="w1.jpg", frame="indices", scale=0.5)
    return specimen.on(np.zeros((40, 60)))


def test_tps_is_written_as_tpsdig_writes_it(tmp_path, wing):
    st.write_specimens(tmp_path / "a.tps", [wing])
    expected = "LM=3\n20 30\n-1 -1\n5 9.5\nIMAGE=w1.jpg\nID=w1\nSCALE=0.5\n"
    assert (tmp_path / "a.tps").read_text() == expected


def test_formats_without_a_scale_can_hold_real_size(tmp_path, wing):
    st.write_specimens(tmp_path / "a.nts", [wing], real_size=True)
    expected = "1 1L 6 1 -9999 DIM=2\nw1\n10 15\n-9999 -9999\n2.5 4.75\n"
    assert (tmp_path / "a.nts").read_text() == expected
    with pytest.raises(ValueError, match="no scale, while others"):
        st.write_specimens(tmp_path / "a.nts", [wing, replace(wing, scale=None)], real_size=True)


def test_dlib_names_sort_rightly_as_text(tmp_path):
    st.write_specimens(tmp_path / "a.xml", [st.Specimen("a", np.ones((12, 2)))])
    assert 'name="02"' in (tmp_path / "a.xml").read_text()


def test_roifile_reads_our_points(tmp_path, wing):
    st.write_specimens(tmp_path / "a.roi", [replace(wing, scale=None)])
    roi = roifile.roiread(tmp_path / "a.roi")
    assert roi.roitype == roifile.ROI_TYPE.POINT
    assert_allclose(roi.coordinates(), [[20, 10], [5, 30.5]])


def test_names_stay_text_in_spreadsheets_and_uncertainty_gets_a_column(tmp_path):
    specimen = st.Specimen("@a.png", [[-1, 2]], ["=1+1"], columns={"spread": [0.25]})
    st.write_specimens(tmp_path / "a.csv", [specimen])
    rows = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert rows == [
        ["image", "landmark", "x", "y", "spread"],
        ["'@a.png", "'=1+1", "-1", "2", "0.25"],
    ]


def test_a_csv_remembers_that_y_is_up(tmp_path):
    st.write_specimens(tmp_path / "a.csv", [st.Specimen("a", [[20, 30]], frame="y-up")])
    assert_allclose(
        st.read_specimens(tmp_path / "a.csv")[0].to_indices(np.zeros((40, 60))), [[10, 20]]
    )


def test_what_a_conversion_cannot_keep_is_said(tmp_path):
    specimen = st.Specimen("a", [[1, 2]], curves=[[[0, 0], [1, 1]]], frame="y-up")
    with pytest.warns(UserWarning) as caught:
        st.write_specimens(tmp_path / "a.pts", [specimen])
    assert "no room for the curves" in str(caught[0].message)
    assert "will not lie on the images" in str(caught[1].message)


def test_images_with_one_name_get_files_of_their_own(tmp_path):
    specimens = [st.Specimen("s", [[1, 2]], image=f"{side}/a.png") for side in ("left", "right")]
    files = st.write_specimens(tmp_path / "out", specimens, "pts")
    assert [file.name for file in files] == ["left_a.pts", "right_a.pts"]


def test_a_refused_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.nts").write_text("mine")
    unequal = [st.Specimen("a", np.ones((count, 2)), frame="y-up") for count in (2, 3)]
    with pytest.raises(ValueError, match="equal counts"):
        st.write_specimens(tmp_path / "a.nts", unequal)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
