"""Files as each tool writes them, read to known values."""

import json
import zipfile

import numpy as np
import pytest
import roifile
from numpy import nan
from numpy.testing import assert_allclose

import napari_scaletemplate as st
from napari_scaletemplate.io import landmarks, limits


@pytest.fixture
def read(tmp_path):
    def read(name, content, encoding="utf-8"):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(content.encode(encoding))
        return st.read_specimens(tmp_path / name)

    return read


FCSV = (
    "# Markups fiducial file version = 5.4\n# CoordinateSystem = {}\n"
    "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    '1,10,20,3,0,0,0,1,1,1,0,"tip, left",,,2,0\n2,7,7,7,0,0,0,1,1,1,0,stale,,,3,0\n'
)
DLIB = (
    '<dataset><images><image file="a.png"><box>'
    '<part name="0" x="20" y="10"/></box></image></images></dataset>'
)
LABELME = {"shapes": [{"label": "tip", "points": [[20, 10]], "shape_type": "point"}]}
COCO = {
    "images": [{"id": 7, "file_name": "a.png"}],
    "annotations": [{"image_id": 7, "keypoints": [20, 10, 1]}],
}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tps", "LM=1\n20 30\n"),
        ("a.nts", "1 1 2 0 DIM=2\n20 30\n"),
        ("a.txt", "[individuals]\n1\n[landmarks]\n1\n[dimensions]\n2\n[rawpoints]\n20 30\n"),
        ("a.txt", "ID\tx1\ty1\na\t20\t30\n"),
        ("a.txt", "20\t10\n"),
        ("a.pts", "version: 1\nn_points: 1\n{\n21 11\n}"),
        ("a.pts", "index\n1\n20 10\n"),
        ("a.xml", DLIB),
        ("a.json", LABELME),
        ("a.json", COCO),
        ("a.csv", "index,axis-0,axis-1\n0.0,10,20\n"),
        ("a.csv", " ,Area,X,Y\n1,0,20,10\n"),
        ("a.csv", "image,landmark,x,y\na.png,1,20,10\n"),
        ("a.csv", "id,X0,Y0\na.png,20,10\n"),
        ("a.csv", "scorer,s,s\nbodyparts,tip,tip\ncoords,x,y\na.png,20,10\n"),
        ("a.fcsv", "# CoordinateSystem = LPS\n1,20,10,0,0,0,0,1,1,1,0,tip,,\n"),
        ("a.fcsv", "# Fiducial List file a\ntip,-20,-10,0,1,1\n"),
    ],
)
def test_every_format_means_the_same_pixel(read, name, content):
    (specimen,) = read(name, content)
    assert_allclose(specimen.to_indices(st.Image(np.zeros((40, 60)))), [[10, 20]])


def test_tps_keys_come_in_any_order_and_a_keyword_in_a_name_is_text(read):
    first, second = read(
        "a.TPS",
        "lm=2\r\n1,5 2,5\r\n-1 -1\r\nSCALE=0,25\r\nID=LM=3 SCALE=9\r\nIMAGE=C:\\é\\a.jpg\r\n"
        "LM=2\r\n-1 4\r\nNA NA\r\nVARIABLES=OrigNum=2\r\nSCALE=\r\nIMAGE=b.jpg\r\n\x1a",
        "cp1252",
    )
    assert_allclose(first.points, [[1.5, 2.5], [nan, nan]])
    assert_allclose(second.points, [[-1, 4], [nan, nan]])
    assert (first.name, first.image, first.scale) == ("LM=3 SCALE=9", "C:\\é\\a.jpg", 0.25)
    assert (second.name, second.scale) == ("b", None)


def test_tps_with_only_outlines(read):
    (specimen,) = read("a.tps", "LM=0\nCURVES=1\nPOINTS=2\n0 0\n1 1\nOUTLINES=1\nPOINTS=1\n5 6\n")
    assert specimen.points.shape == (0, 2)
    assert specimen.closed == (False, True)
    assert_allclose(specimen.curves[1], [[5, 6]])


def test_tps_with_three_columns_under_lm(read):
    (specimen,) = read("a.tps", "lm=1\tPf-001\n1\t-2\t3\n")
    assert (specimen.name, specimen.frame) == ("Pf-001", "world")
    assert_allclose(specimen.points, [[1, -2, 3]])


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ('"note\n1 2L 4 1 -999 dim=2\na b\n1 2 -999\n-999 5 6 7 8\n', ["a", "b"]),
        ("1 2L 4 0\nspecimen a\nspecimen b\n1 2 NA NA\n5 6 7 8\n", ["specimen a", "specimen b"]),
        ("1 2B 4L 0\nx1 y1 x2 y2\na 1 2\nNA NA\nb 5 6 7 8\n", ["a", "b"]),
        ("1 2E 4 0\n1 2 NA NA a\n5 6 7 8 b\n", ["a", "b"]),
        ("1 2 2 0 DIM=2\n1 2\nNA NA\n1 2 2 0 DIM=2\n5 6\n7 8\n", ["1", "2"]),
    ],
)
def test_nts_layouts(read, content, names):
    specimens = read("a.nts", content)
    assert [specimen.name for specimen in specimens] == names
    assert_allclose([s.points for s in specimens], [[[1, 2], [nan, nan]], [[5, 6], [7, 8]]])


@pytest.mark.parametrize("header", ["", "Id;" + ";".join(f"RawCoord{n}" for n in range(1, 10))])
def test_morphoj_rows_of_odd_length_are_3d(read, header):
    (specimen,) = read("a.txt", f"{header}\nHomo sapiens 1;1;2;3;4;5;6;9999;9999;9999\n")
    assert specimen.name == "Homo sapiens 1"
    assert_allclose(specimen.points, [[1, 2, 3], [4, 5, 6], [nan] * 3])


@pytest.mark.parametrize(("system", "sign"), [("LPS", -1), ("1", -1), ("RAS", 1), ("0", 1)])
def test_slicer_positions_go_through_the_whole_affine(read, system, sign):
    affine = np.array([[0, -2, 0.1, 5], [1.5, 0, 0, -9], [0, 0.2, 3, 1], [0, 0, 0, 1]])
    image = st.Image(np.zeros((4, 4, 4)), affine)
    (specimen,) = read("a.fcsv", FCSV.format(system))
    assert specimen.names == ("tip, left", "stale")
    world = image.to_world(specimen.to_indices(image))
    assert_allclose(world, [[10 * sign, 20 * sign, 3], [nan] * 3])


def test_slicer_positions_on_a_tiff_stack_run_across_down_and_through(read):
    stack = st.Image(np.zeros((4, 30, 30)), spacing=(3, 2, 1), name="stack.tif")
    assert_allclose(read("a.fcsv", FCSV.format("LPS"))[0].to_indices(stack)[0], [1, 10, 10])


def test_markups_keep_only_defined_points_and_one_coordinate_system(read):
    points = [
        {"label": "a", "position": [1, 2, 3]},
        {"label": "b", "position": "", "positionStatus": "missing"},
        {"label": "c", "position": [9, 9, 9], "positionStatus": "preview"},
    ]
    curve = {"type": "ClosedCurve", "coordinateSystem": "RAS", "controlPoints": points[:1]}
    (specimen,) = read(
        "a.json", {"markups": [{"type": "Fiducial", "controlPoints": points}, curve]}
    )
    assert (specimen.frame, specimen.closed) == ("LPS", (True,))
    assert_allclose(specimen.points, [[1, 2, 3], [nan] * 3, [nan] * 3])
    assert_allclose(specimen.curves[0], [[-1, -2, 3]])


def test_landmark_editor_pts(read):
    (specimen,) = read("a.pts", "Version 1.0\n2\nS0000 1e0 2 3\nS0001 9999 9999 9999\n")
    assert specimen.names == ("S0000", "S0001")
    assert_allclose(specimen.points, [[1, 2, 3], [nan] * 3])


def test_numbers_sorted_as_text_come_back_in_order(read):
    order = sorted(map(str, range(1, 13)))
    parts = "".join(f'<part name="{n}" x="{n}" y="0"/>' for n in order)
    shapes = [{"label": n, "points": [[int(n), 0]], "shape_type": "point"} for n in order]
    files = {
        "a.xml": f'<dataset><images><image file="a"><box>{parts}</box></image></images></dataset>',
        "a.json": {"shapes": shapes},
        "a.csv": "landmark,x,y\n" + "".join(f"{n},{n},0\n" for n in order),
        "b.csv": ",".join(f"x{n},y{n}" for n in order) + "\n" + ",".join(f"{n},0" for n in order),
    }
    for name, content in files.items():
        assert_allclose(read(name, content)[0].points[:, 0], range(1, 13))


def test_coco_points_flagged_zero_are_missing(read):
    annotation = {"image_id": 7, "category_id": 2, "keypoints": [5, 5, 0, 0, 0, 2]}
    categories = [{"id": 2, "keypoints": ["nose", "eye"]}]
    (specimen,) = read("a.json", COCO | {"annotations": [annotation], "categories": categories})
    assert specimen.names == ("nose", "eye")
    assert_allclose(specimen.points, [[nan, nan], [0, 0]])


def test_deeplabcut_with_two_animals_and_a_path_in_three_columns(read):
    first, second = read(
        "a.csv",
        "scorer,,,s,s,s,s\nindividuals,,,m1,m1,m2,m2\nbodyparts,,,nose,nose,nose,nose\n"
        "coords,,,x,y,x,y\nlabeled-data,video,img1.png,1,2,,\n",
    )
    assert first.image == second.image == "labeled-data/video/img1.png"
    assert_allclose([first.points, second.points], [[[1, 2]], [[nan, nan]]])


def test_imagej_results_are_calibrated_and_count_slices_from_one(read):
    (specimen,) = read("Results.csv", " ,X,Y,Slice\n1,2.0,3.0,4\n")
    stack = st.Image(np.zeros((5, 9, 9)), spacing=(7, 0.5, 0.25))
    assert_allclose(specimen.to_indices(stack), [[3, 6, 8]])


def test_imagej_areas_count_from_corners_and_points_from_centres(tmp_path):
    area = roifile.ImagejRoi.frompoints([[1, 1], [5, 1], [5, 4]], name="area")
    point = roifile.ImagejRoi.frompoints([[2.25, 3.5]], name="snout")
    point.roitype = roifile.ROI_TYPE.POINT
    roifile.roiwrite(tmp_path / "RoiSet.zip", [area, point])
    (specimen,) = st.read_specimens(tmp_path / "RoiSet.zip")
    assert (specimen.names, specimen.closed) == (("snout",), (True,))
    assert_allclose(specimen.points, [[2.25, 3.5]])
    assert_allclose(specimen.curves[0][0], [0.5, 0.5])


CLEAN = "image,landmark,x,y\né.png,tip,1200.5,2\né.png,base,-3,4.25\n"
SPREADSHEETS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";")
    .replace("0.5", "0,5")
    .replace(".25", ",25"),
    "tabs": CLEAN.replace(",", "\t"),
    "a title": "Wings, May\n\n" + CLEAN,
    "a separator line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n"),
    "other case": CLEAN.replace("image,landmark,x,y", "Image ,LANDMARK,X (px),Y (px)"),
    "units": CLEAN.replace("y\n", "y\n,,px,px\n"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "a typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "row names from R": CLEAN.replace("\né", "\n7,é"),
    "totals": CLEAN + "Total,,1197.5,6.25\n",
    "wide": "File,tip_x,tip_y,sex,base_x,base_y\né.png,1200.5,2,f,-3,4.25\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("change", SPREADSHEETS)
def test_tables_from_spreadsheets_read_like_clean_ones(read, change, encoding):
    (specimen,) = read("a.csv", SPREADSHEETS[change], encoding)
    assert (specimen.image, specimen.names) == ("é.png", ("tip", "base"))
    assert_allclose(specimen.points, [[1200.5, 2], [-3, 4.25]])


@pytest.mark.parametrize(
    "content",
    [
        "id,name,x,y\na,p,1,0\na,q,2,0\na,r,3,0\nb,p,4,0\nb,q,5,0\nb,r,6,0\n",
        "fish,x,y\na,1,0\na,2,0\na,3,0\nb,4,0\nb,5,0\nb,6,0\n",
        "specimen,lm,x,y\na,1,1,0\nb,1,4,0\na,2,2,0\nb,2,5,0\na,3,3,0\nb,3,6,0\n",
        "id,x,y,x,y,x,y\na,1,0,2,0,3,0\nb,4,0,5,0,6,0\n",
        ",x01,y01,x02,y02,x03,y03,centre_x,centre_y\na,1,0,2,0,3,0,9,9\nb,4,0,5,0,6,0,9,9\n",
    ],
)
def test_table_layouts(read, content):
    specimens = read("a.csv", content)
    assert [specimen.name for specimen in specimens] == ["a", "b"]
    assert_allclose([specimen.points[:, 0] for specimen in specimens], [[1, 2, 3], [4, 5, 6]])


def test_images_that_were_not_found_have_no_positions(read):
    first, second = read("landmarks.csv", "image,landmark,x,y,found\na,1,5,6,1\nb,1,5,6,0\n")
    assert_allclose([first.points, second.points], [[[5, 6]], [[nan, nan]]])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tps", "", "empty"),
        ("a.tps", "LM=2\n1 2\nID=a\n", "1 points, not 2"),
        ("a.tps", "LM=1\n1 two\n", "line 2: 'two' is not a number"),
        ("a.tps", "LM=1\n1 1e999\n", "infinite"),
        ("a.tps", "LM=99999999999\n", "more than the limit"),
        ("a.nts", "1 2 4 0\n1 2 3\n", "promises 8 entries, but 3 follow"),
        ("a.csv", 'landmark,x,y\n1,"1,234",5\n2,7,8\n', "thousands or decimals"),
        ("a.csv", "landmark,x,y\n1,1,5,2,5\n2,7,8\n", "line 2 has 5 cells under 3"),
        ("a.csv", "id,x1,y1,x2\na,1,2,3\n", "'2' has no y column"),
        ("a.csv", "landmark,x,y\n1,0,0\n2,0,0\n2,0,0\n", "line 4 repeats landmark '2'"),
        ("a.csv", ",X,Y\n,X,Y", "line 2: 'X' is not a number"),
        ("a.csv", "weight,length\n1,2\n", "no known landmark format"),
        ("a.json", '{"markups": [{"type": "Fiducial", "controlPoints": 3}]}', "controlPoints"),
        ("a.csv", "index,axis-0,axis-1\n", "headings but no rows"),
        (
            "a.json",
            '{"markups": [{"type": "Fiducial", "controlPoints": [{"positionStatus": "ok"}]}]}',
            "'ok' is none of",
        ),
        ("a.json", "[" * 100_000, "damaged"),
        ("a.xml", '<!DOCTYPE d [<!ENTITY e "e">]><dataset>&e;</dataset>', "entities"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_get_one_line_with_their_name_and_the_cause(read, name, content, cause):
    with pytest.raises(ValueError, match=cause) as error:
        read(name, content)
    assert name in str(error.value)
    assert "\n" not in str(error.value)


def test_limits_on_files_landmarks_and_archives(tmp_path, read, monkeypatch):
    with zipfile.ZipFile(tmp_path / "RoiSet.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.roi", bytes(limits.MOST_ARCHIVE_BYTES + 1))
    with pytest.raises(ValueError, match="unpacked bytes is more than the limit"):
        st.read_specimens(tmp_path / "RoiSet.zip")
    # Every row brings a new image and a new landmark, so the filled table would be huge.
    with pytest.raises(ValueError, match="points in a file is more than the limit"):
        read("a.csv", "image,landmark,x,y\n" + "".join(f"{n},{n},0,0\n" for n in range(5000)))
    monkeypatch.setattr(landmarks, "MOST_FILE_BYTES", 5)
    with pytest.raises(ValueError, match="bytes in a landmark file is more than the limit"):
        read("a.tps", "LM=1\n1 2\n")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("漢", "utf-8"), ("é", "utf-8"), ("é", "cp1252"), ("Ø€ž", "cp1252"), ("漢", "utf-16")],
)
def test_one_odd_letter_among_many_digits_is_decoded(read, name, encoding):
    assert read("a.tps", "LM=1\n1 2\n" * 500 + f"ID={name}\n", encoding)[-1].name == name


def test_negative_numbers_in_accounting_formats(read):
    (specimen,) = read("a.csv", "landmark,x,y\n1,(1.5),2.25-\n2,3,-4\n")
    assert_allclose(specimen.points, [[-1.5, -2.25], [3, -4]])


def test_labelme_shapes_of_an_unknown_type_are_not_dropped_silently(read):
    shapes = [{"label": "a", "points": [[1, 2]], "shape_type": kind} for kind in ("point", "dot")]
    with pytest.warns(UserWarning, match="'dot' are left out"):
        assert len(read("a.json", {"shapes": shapes})[0].points) == 1
