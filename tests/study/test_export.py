import csv

import numpy as np
import pytest
import tifffile

import napari_scaletemplate as st
from napari_scaletemplate.geometry.pose import fit_pose
from napari_scaletemplate.io.landmarks import FORMATS


def exported(study, name="all.tps", **options):
    path = study.folder.parent / name
    st.export_study(study, path, **options)
    return {specimen.name: specimen for specimen in st.read_specimens(path)}


def test_tps_holds_the_examples_once_and_blanks_what_is_unknown(
    home, study, rerun, pictures, phantoms_2d
):
    (home / "images" / "broken.png").write_bytes(b"no")
    rerun()
    review = st.Review(study)
    review.reject("6.png")
    review.mark_missing("7.png", 1, follow=False)
    specimens = exported(study)
    assert list(specimens) == [*map(str, range(12)), "broken", "mirror", "noise"]
    for number in (0, 3):
        points = specimens[str(number)].to_indices(pictures[number])
        np.testing.assert_allclose(points, phantoms_2d[number].landmarks, atol=1e-3)
    points = specimens["5"].to_indices(pictures[5])
    np.testing.assert_allclose(points, study.record("5.png").points, atol=1e-3)
    assert all(specimens[name].missing.all() for name in ("6", "broken", "noise"))
    assert specimens["7"].missing[1] and not specimens["7"].missing.all()
    assert "0" not in exported(study, examples=False)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_keeps_the_positions(study, pictures, format):
    st.Review(study).accept("noise.png")
    path = study.folder.parent / f"all{FORMATS[format].suffixes[0]}"
    st.export_study(study, path)
    points = st.read_specimens(path)[5].to_indices(st.Image(pictures[5]))
    np.testing.assert_allclose(points, study.record("5.png").measured, atol=0.51)


def test_csv_has_uncertainty_and_provenance(study):
    (path,) = st.export_study(study, study.folder / "all.csv")
    with path.open(newline="") as file:
        rows = {row["image"]: row for row in csv.DictReader(file)}
    assert float(rows["5.png"]["spread"]) == pytest.approx(study.record("5.png").spread[-1], 1e-3)
    assert (rows["5.png"]["placed_by"], rows["3.png"]["placed_by"]) == ("model", "person")
    assert rows["noise.png"]["x"] == rows["noise.png"]["spread"] == ""


def test_a_scale_is_stored_or_else_applied(study):
    tps = exported(study, scale=0.25)["5"]
    assert tps.scale == 0.25
    nts = list(exported(study, "all.nts", scale=0.25).values())[5]
    np.testing.assert_allclose(nts.points, tps.points / 4, atol=1e-3)


def test_a_ruler_has_its_length_in_every_specimen(study):
    first, second = study.model.names[:2]
    st.Review(study).mark_missing("7.png", first, follow=False)
    with pytest.warns(UserWarning, match=r"no real size, 7\.png"):
        specimens = exported(study, ruler=(first, second, 10))
    assert specimens["7"].scale is None
    for specimen in (specimens["0"], specimens["5"]):
        length = np.linalg.norm(specimen.points[0] - specimen.points[1]) * specimen.scale
        assert length == pytest.approx(10, 1e-4)


def test_scale_and_id_carry_over_from_an_empty_tps_file(home, study):
    names = [*range(12), "mirror"]
    records = [
        f"LM=0\nIMAGE=C:\\fish\\{name}.PNG\nID=fish {name}\nSCALE=0.{row + 11}\n"
        for row, name in enumerate(names)
    ]
    (home / "empty.tps").write_text("".join(records))
    specimens = exported(study, scales_from=home / "empty.tps")
    assert (specimens["fish 5"].scale, specimens["fish 5"].image) == (0.16, "5.png")


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (0.55, 0.5)])
def test_real_size_comes_from_the_spacing(tmp_path, model_2d, pictures, spacing):
    resolution = 1 / spacing[1], 1 / spacing[0]
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pictures[5], imagej=True, resolution=resolution, metadata={"unit": "mm"})
    study = st.locate_images(model_2d, path, tmp_path / "study")
    specimen, record = exported(study, examples=False)["a"], study.record("a.tif")
    sides = np.abs(np.diff(specimen.points, axis=0)) * specimen.scale
    np.testing.assert_allclose(
        sides[:, ::-1], np.abs(np.diff(record.points * spacing, axis=0)), atol=1e-3
    )


def test_mirrored_specimens_can_be_reflected(study, exact_mirror):
    for reflect in (False, True):
        specimens = exported(study, reflect=reflect)
        mirror, original = specimens["mirror"].points, specimens["5"].points
        misfit = np.nanmean(np.abs(fit_pose(mirror, original)(mirror) - original))
        assert (misfit < 0.01) == reflect


def test_curves_get_a_sliders_table(home, phantoms_2d):
    first = phantoms_2d[0]
    model = st.fit([first.image], [first.landmarks], curves=[[0, 2, 3, 5]])
    study = st.locate_images(model, home / "images" / "5.png", home / "curved")
    _, sliders = st.export_study(study, home / "all.tps")
    assert sliders.read_text().split() == ["before,slide,after", "1,3,4", "3,4,6"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("all.docx", {}, "name a format"),
        ("landmarks.csv", {}, "own files"),
        ("all.tps", {"scale": -1}, "positive"),
        ("all.tps", {"scale": 1, "ruler": ("a", "b", 1)}, "only one"),
        ("all.tps", {"ruler": ("a", "b", 1)}, "no node named 'a'"),
    ],
)
def test_bad_requests_are_refused(study, name, options, cause):
    with pytest.raises(ValueError, match=cause):
        st.export_study(study, study.folder / name, **options)
