import csv
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import imageio.v3 as iio
import nibabel as nib
import numpy as np
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.study.batch import changed_since_review


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_holds_what_locate_gives_in_natural_order(study, pictures, phantoms_2d):
    rows = table(study.folder / "landmarks.csv")
    assert list(rows[0])[:6] == ["image", "landmark", "x", "y", "found", "visible"]
    images = [f"{n}.png" for n in (*range(3, 12), "mirror", "noise")]
    assert [(r["image"], r["landmark"]) for r in rows] == [
        (image, name) for image in images for name in study.model.names
    ]
    points = np.array([[row["y"], row["x"]] for row in rows], float).reshape(len(images), -1, 2)
    np.testing.assert_allclose(points[2], study.model.locate(pictures[5]).points, atol=1e-3)
    assert np.abs(points[2] - phantoms_2d[5].landmarks).mean() < 2
    assert np.isfinite(points[-1]).all()
    assert {row["image"] for row in rows if row["found"] == "0"} == {"noise.png"}


def test_an_example_among_the_images_keeps_its_points(study, phantoms_2d):
    record = study.record("3.png")
    assert record.state == "example" and record.by_person.all()
    np.testing.assert_array_equal(record.points, phantoms_2d[3].landmarks)


def test_running_again_does_only_what_is_new_or_changed(home, study, rerun, pictures):
    before = (study.folder / "landmarks.csv").read_bytes()
    assert rerun() == 0
    assert rerun(st.load(home / "phantom.model")) == 0
    assert (study.folder / "landmarks.csv").read_bytes() == before
    iio.imwrite(home / "images" / "4.png", pictures[6])
    iio.imwrite(home / "images" / "new.PNG", pictures[7], extension=".png")
    assert rerun() == 2
    np.testing.assert_array_equal(study.record("4.png").points, study.record("6.png").points)


def test_no_batch_overwrites_a_review(home, study, rerun, model_2d, pictures):
    review = st.Review(study)
    kept = [review.place("4.png", 0, (20, 30)), review.accept("5.png"), review.reject("6.png")]
    iio.imwrite(home / "images" / "4.png", pictures[9])
    (home / "images" / "5.png").unlink()
    assert rerun(model_2d) == 8
    assert [study.record(r.name).to_json() for r in kept] == [r.to_json() for r in kept]
    assert changed_since_review(study) == ["4.png", "5.png"]


def test_a_review_made_during_a_batch_stands(home, study, model_2d):
    def correct_at_the_start(done, total):
        if done == 0:
            st.Review(study).place("9.png", 0, (20, 30), follow=False)

    st.locate_images(model_2d, home / "images", study.folder, progress=correct_at_the_start)
    assert study.record("9.png").points[0].tolist() == [20, 30]


def test_other_landmarks_start_a_study_over_unless_it_was_reviewed(study, rerun, phantoms_2d):
    first = phantoms_2d[0]
    models = [st.fit([first.image], [first.landmarks[:count]]) for count in (4, 5)]
    assert rerun(models[0]) == 11
    assert len(table(study.folder / "landmarks.csv")) == 11 * 4
    st.Review(study).accept("4.png")
    with pytest.raises(ValueError, match="reviewed with other landmarks"):
        rerun(models[1])
    assert len(st.Study(study.folder).model.names) == 4


def test_bad_images_are_recorded_and_tried_again(home, study, rerun, pictures):
    (home / "images" / "broken.png").write_bytes(b"not a picture")
    iio.imwrite(home / "images" / "flat.png", np.zeros((50, 50), np.uint8))
    assert rerun() == 2
    assert all(name in cause for name, cause in study.failures().items())
    assert [r["image"] for r in table(study.folder / "images.csv") if r["error"]] == [
        "broken.png",
        "flat.png",
    ]
    iio.imwrite(home / "images" / "broken.png", pictures[4])
    (home / "images" / "flat.png").unlink()
    assert rerun() == 1
    assert not study.failures()


def test_names_widen_with_the_inputs_and_keep_their_reviews(home, study, rerun, pictures):
    st.Review(study).accept("4.png")
    (home / "more").mkdir()
    iio.imwrite(home / "more" / "4.png", pictures[9])
    assert rerun(images=home / "more") == 1
    assert [study.record(f"{folder}/4.png").state for folder in ("images", "more")] == [
        "accepted",
        "unreviewed",
    ]


def test_moved_images_are_found_again(home, study, rerun):
    st.Review(study).accept("4.png")
    rerun()  # The copy forgets where its original's images are.
    shutil.move(home / "images", home / "elsewhere")
    assert rerun(images=home / "elsewhere") == 0
    assert study.root == home / "elsewhere"
    assert study.record("4.png").state == "accepted"


def test_a_table_edited_by_hand_is_kept(study, rerun):
    (study.folder / "landmarks.csv").write_text("my corrections")
    rerun()
    rerun()
    (copy,) = study.folder.glob("edited-*")
    assert copy.read_text() == "my corrections"


def test_a_folder_of_annotations_does_not_become_a_study(home):
    (home / "landmarks.csv").write_text("truth")
    with pytest.raises(FileExistsError, match=r"landmarks\.csv"):
        st.locate_images(home / "phantom.model", home / "images", home)
    assert (home / "landmarks.csv").read_text() == "truth"


def test_names_stay_text_in_a_spreadsheet_and_read_back(home, study, rerun, pictures):
    name = "=SUM(1,2) 'é.png"
    iio.imwrite(home / "images" / name, pictures[4])
    rerun()
    for file in ("landmarks.csv", "images.csv"):
        assert f"'{name}" in {row["image"] for row in table(study.folder / file)}
    assert name in {
        specimen.image for specimen in st.read_specimens(study.folder / "landmarks.csv")
    }


def test_volumes_get_indices_and_world_positions(tmp_path, model_3d, phantoms_3d):
    affine = np.eye(4)
    affine[:3, 3] = 10, -20, 5
    nib.save(nib.Nifti1Image(phantoms_3d[4].image, affine), tmp_path / "scan.nii.gz")
    study = st.locate_images(model_3d, tmp_path / "scan.nii.gz", tmp_path / "study")
    rows = table(study.folder / "landmarks.csv")
    assert list(rows[0])[:8] == ["image", "landmark", *"ijkxyz"]
    values = np.array([[row[axis] for axis in "ijkxyz"] for row in rows], float)
    assert np.abs(values[:, :3] - phantoms_3d[4].landmarks).mean() < 2
    np.testing.assert_allclose(values[:, 3:], values[:, :3] + affine[:3, 3], atol=2e-3)
    assert st.write_report(study).read_text("utf-8").count("<image ") == 3


def test_outlines_give_label_images_and_sizes(tmp_path, label_model_2d, pictures, phantoms_2d):
    (tmp_path / "a").mkdir()
    iio.imwrite(tmp_path / "a" / "5.bmp", pictures[5])
    # The study lies among the images, and must not take its own labels for more of them.
    for _ in range(2):
        study = st.locate_images(label_model_2d, tmp_path, tmp_path / "study")
    assert [entry.name for entry in study.entries()] == ["a/5.bmp"]
    labels = iio.imread(study.folder / "labels" / "a" / "5.png")
    assert (labels == phantoms_2d[5].labels).mean() > 0.97
    for row in table(study.folder / "sizes.csv"):
        assert float(row["low"]) <= float(row["size"]) <= float(row["high"])
        assert float(row["size"]) == pytest.approx((labels == int(row["label"])).sum(), rel=0.2)
        assert row["unit"] == "px^2"
    iio.imwrite(tmp_path / "a" / "5.png", pictures[6])
    with pytest.raises(ValueError, match="would share"):
        st.locate_images(label_model_2d, tmp_path, tmp_path / "study")


def test_what_is_not_a_readable_study_is_refused(home, study):
    with pytest.raises(FileNotFoundError, match="not a study"):
        st.Study(home)
    path = study.folder / "study.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="upgrade"):
        st.Study(study.folder)
    path.write_bytes(b"garbage" * 1000)
    with pytest.raises(ValueError, match=r"study\.sqlite is damaged"):
        st.Study(study.folder)


def test_a_version_1_study_still_opens(tmp_path):
    home = shutil.copytree(Path(__file__).parent / "version-1", tmp_path / "version-1")
    study = st.Study(home / "study")
    assert {entry.name: entry.state for entry in study.entries()} == {
        "1.png": "example",
        "2.png": "corrected",
        "3.png": "unreviewed",
    }
    record = study.record("2.png")
    assert record.points[0].tolist() == [40.5, 61.25]
    assert record.by_person.tolist() == [True, True, False]
    assert record.missing.tolist() == [False, True, False]
    (written,) = st.export_study(study, tmp_path / "all.tps")
    assert len(st.read_specimens(written)) == 4
    assert st.Review(study).follow("2.png").points[0].tolist() == [40.5, 61.25]
