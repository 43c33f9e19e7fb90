import imageio.v3 as iio
import numpy as np
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.study import review as review_module


@pytest.fixture
def review(study):
    return st.Review(study)


def test_the_most_doubtful_come_first(study, review):
    order = review.order()
    assert order[0] == "noise.png" and "3.png" not in order
    doubts = [study.record(name).doubt for name in order[1:]]
    assert doubts == sorted(doubts, reverse=True)
    review.reject("noise.png")
    assert review.order() == order[1:]


def test_the_doubtful_fifth_is_more_doubtful_than_the_rest(study, review):
    doubts = {
        (record.name, name): doubt
        for record in study.records(review.order())
        for name, doubt in zip(study.model.names, record.doubts, strict=True)
    }
    chosen = [doubts.pop(key) for key in review.doubtful_landmarks(0.2)]
    assert len(chosen) == 16 and min(chosen) >= max(doubts.values())


def test_a_correction_is_saved_and_the_others_follow(study, review):
    before, name = study.record("5.png"), study.model.names[2]
    review.place("5.png", name, before.points[2] + 6)
    after = st.Study(study.folder).record("5.png")
    np.testing.assert_array_equal(after.points[2], before.points[2] + 6)
    assert after.state == "corrected" and np.flatnonzero(after.by_person).tolist() == [2]
    guided = study.model.locate(study.image("5.png"), pinned={name: after.points[2]})
    np.testing.assert_allclose(after.points, guided.points, atol=1e-3)
    assert np.delete(after.points != before.points, 2, axis=0).any()
    assert review.revert("5.png").to_json() == before.to_json()


def test_missing_and_placed_points_outlast_later_corrections(review):
    review.place("5.png", 0, (20, 30), follow=False)
    review.mark_missing("5.png", 1, follow=False)
    record = review.place("5.png", 2, (80, 80))
    assert record.points[0].tolist() == [20, 30]
    assert record.missing[:3].tolist() == [False, True, False]
    assert np.isfinite(record.points).all()


def test_a_late_answer_never_undoes_a_newer_correction(study, review, monkeypatch):
    locate = review_module.locate_record

    def overtaken(*arguments):
        review.place("5.png", 1, (50, 60), follow=False)
        return locate(*arguments)

    monkeypatch.setattr(review_module, "locate_record", overtaken)
    review.place("5.png", 0, (20, 30))
    assert study.record("5.png").points[:2].tolist() == [[20, 30], [50, 60]]


def test_only_what_was_seen_can_be_accepted(study, review):
    seen = study.record("5.png")
    review.place("5.png", 0, (20, 30), follow=False)
    with pytest.raises(ValueError, match="look again"):
        review.accept(seen)


def test_a_verdict_overrules_the_model(review):
    assert not review.accept("noise.png").missing.any()
    assert review.reject("3.png").missing.all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("nowhere.png", 0, (1, 1)), "no image named"),
        (("5.png", "beak", (1, 1)), "no node named"),
        (("5.png", 99, (1, 1)), "index 99"),
        (("5.png", 0, (1, 1e6)), "inside 5.png"),
        (("5.png", 0, (1, np.nan)), "inside 5.png"),
        (("5.png", 0, (1, 1, 1)), "inside 5.png"),
    ],
)
def test_a_bad_correction_changes_nothing(study, review, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        review.place(*arguments)
    assert study.record("5.png").state == "unreviewed"


def test_suggestions_are_unlike_each_other(review, exact_mirror):
    suggested = review.suggest(5)
    assert len(set(suggested)) == 5
    assert not {"noise.png", "3.png"} & set(suggested)
    assert not {"5.png", "mirror.png"} <= set(suggested)  # They are the same shape.


def test_a_refit_learns_from_the_reviewed_and_redoes_the_rest(study, review, phantoms_2d):
    for number in (4, 6):
        for row, point in enumerate(phantoms_2d[number].landmarks):
            review.place(f"{number}.png", row, point, follow=False)
    review.reject("7.png")
    before = {record.name: record.points for record in study.records()}
    model = review.refit()
    assert sorted(example.name for example in model.examples) == ["3.png", "4.png", "6.png"]
    same = {r.name for r in study.records() if np.array_equal(r.points, before[r.name])}
    assert same == {"3.png", "4.png", "6.png", "7.png"}
    assert len(study.examples()) == 4
    assert np.abs(study.record("5.png").points - phantoms_2d[5].landmarks).mean() < 2


def test_a_refit_does_not_forget_more_examples_than_it_gains(study, review):
    review.accept("5.png")
    with pytest.raises(ValueError, match=r"forget the 3 examples .* only 2: .* 1 more"):
        review.refit()
    assert len(study.model.examples) == 4


def test_painted_labels_are_kept_and_learned_from(tmp_path, label_model_2d, pictures, phantoms_2d):
    others = range(7, 6 + len(label_model_2d.examples))
    for number in (5, 6, *others):
        iio.imwrite(tmp_path / f"{number}.png", pictures[number])
    study = st.locate_images(label_model_2d, tmp_path, tmp_path / "study")
    review, truth = st.Review(study), phantoms_2d[5].labels
    with pytest.raises(ValueError, match="nothing to learn from"):
        review.refit()
    record = review.paint("5.png", truth)
    review.place("5.png", 0, record.points[0] + 1)
    for number in others:
        review.accept(f"{number}.png")
    review.refit()
    np.testing.assert_array_equal(study.labels("5.png"), truth)
    assert study.record("5.png").sizes[0].size == (truth == 1).sum()
    assert (study.labels("6.png") == phantoms_2d[6].labels).mean() > 0.95
    assert not list(study.folder.rglob("edited-*"))
