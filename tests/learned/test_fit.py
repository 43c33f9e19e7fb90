"""What `fit` and `evaluate` accept, and what they refuse."""

import numpy as np
import pytest

import napari_scaletemplate as st


@pytest.fixture
def examples(phantoms_2d):
    return [p.image for p in phantoms_2d[:3]], [p.landmarks.copy() for p in phantoms_2d[:3]]


def errors(model, phantom, rows=slice(None)):
    return np.linalg.norm(model.locate(phantom.image).points - phantom.landmarks[rows], axis=1)


def test_one_example_is_enough(phantoms_2d):
    model = st.fit([phantoms_2d[0].image], [phantoms_2d[0].landmarks])
    assert errors(model, phantoms_2d[5]).mean() < 2


@pytest.mark.parametrize("rows", [[5], [0, 2], [0, 1, 2]])
@pytest.mark.parametrize("count", [1, 3])
def test_one_two_or_collinear_landmarks(phantoms_2d, rows, count):
    def marks(phantom):
        points = phantom.landmarks[rows]
        return np.linspace(points[0], points[-1], len(rows))

    model = st.fit([p.image for p in phantoms_2d[:count]], [marks(p) for p in phantoms_2d[:count]])
    posterior = model.locate(phantoms_2d[5].image)
    assert np.linalg.norm(posterior.points - marks(phantoms_2d[5]), axis=1).mean() < 2.5
    assert posterior.found and not posterior.mirrored and np.isfinite(posterior.samples).all()


def test_two_landmarks_in_a_volume(phantoms_3d):
    model = st.fit(
        [p.image for p in phantoms_3d[:2]], [p.landmarks[[0, 2]] for p in phantoms_3d[:2]]
    )
    assert errors(model, phantoms_3d[5], [0, 2]).max() < 2.5


def test_examples_may_lack_landmarks(examples, phantoms_2d):
    images, points = examples
    points[0][[0, 5]] = points[1][[2, 3]] = points[2][[0, 7]] = np.nan
    assert errors(st.fit(images, points), phantoms_2d[5]).mean() < 1.5


def ellipse(rng, angles):
    """An ellipse with an off-centre spot, and points at `angles` on its rim and on the spot."""
    radii, centre = rng.uniform(0.95, 1.05, 2) * [30, 50], rng.uniform(62, 66, 2)
    offsets = np.moveaxis(np.indices((128, 128)), 0, -1) - centre
    image = 1 / (1 + np.exp(30 * (np.linalg.norm(offsets / radii, axis=-1) - 1)))
    image -= np.exp(-((offsets - [12, 0]) ** 2).sum(-1) / 30)
    rim = centre + radii * np.c_[-np.sin(angles), np.cos(angles)]
    return (
        image + rng.normal(0, 0.02, image.shape),
        np.vstack([rim, centre + np.array([12, 0])]),
        centre,
        radii,
    )


def test_semilandmarks_stay_on_their_curve_and_are_doubted_along_it():
    rng, even = np.random.default_rng(0), np.linspace(0, np.pi, 9)
    cases = [ellipse(rng, even + np.r_[0, rng.normal(0, 0.06, 7), 0]) for _ in range(4)]
    model = st.fit([c[0] for c in cases], [c[1] for c in cases], curves=[range(9)])
    image, _, centre, radii = ellipse(rng, even)
    posterior = model.locate(image)
    rim = posterior.points[:9]
    assert np.abs(np.linalg.norm((rim - centre) / radii, axis=1) - 1).max() < 0.04
    assert (np.diff(rim[:, 1]) < 0).all()
    across, along = posterior.covariances[4].diagonal()
    assert along > 3 * across


def test_a_pair_teaches_its_mirror_image():
    rng, angles = np.random.default_rng(1), np.array([0, np.pi / 2, np.pi])
    image, points, *_ = ellipse(rng, angles)
    image[:, :30] = 0  # the left end cannot be learned from this example as it is
    model = st.fit([image], [points], pairs=[(0, 2)])
    test, truth, *_ = ellipse(rng, angles)
    posterior = model.locate(test)
    assert not posterior.mirrored
    assert np.linalg.norm(posterior.points - truth, axis=1).max() < 2.5


def test_progress_counts_up_to_its_total(examples):
    calls = []
    st.fit(*examples, progress=lambda done, total: calls.append((done, total)))
    assert calls == [(done, len(calls)) for done in range(1, len(calls) + 1)]


def test_refitting_keeps_names_and_curves(examples):
    model = st.fit(*examples, names=list("abcdefgh"), curves=[["a", "b", "c"]])
    again = model.refit(examples[0][:1], examples[1][:1])
    assert again.names == model.names and again.template.curves == model.template.curves


def test_bad_examples_are_named(examples):
    images, points = examples

    def refused(message, images=images, second=points[1], **options):
        with pytest.raises(ValueError, match=message):
            st.fit(images, [points[0], second, points[2]], **options)

    refused("example 2 has 7 landmarks", second=points[1][:7])
    refused("landmark 1 .* outside example 2", second=points[1] + 400)
    refused("landmark 1 .* outside example 2", second=points[1] * np.inf)
    refused("every landmark of example 2 is missing", second=points[1] * np.nan)
    refused("example 3 is constant", images=[*images[:2], np.ones((160, 160))])
    refused("2 images but 3 sets of landmarks", images=images[:2])
    refused("two landmarks are named 'a'", names=list("aabcdefg"))
    refused("unknown method 'best'.*learned", method="best")
    refused("unknown evidence 'luck'.*filters", evidence="luck")
    refused("needs outlines", evidence="histograms")
    refused("no node named 'z'", curves=[["1", "z", "3"]])
    refused("check the left-right pairs", pairs=[(5, 6)])
    for marks in points:
        marks[3] = np.nan
    refused("landmark 4 is missing from every example")


def test_a_2d_model_refuses_a_volume(model_2d, phantoms_3d):
    with pytest.raises(ValueError, match=r"brain is 3D.*2D is needed"):
        model_2d.locate(st.Image(phantoms_3d[0].image, name="brain"))


def test_evaluation_names_mislabelled_examples(phantoms_2d):
    points = [p.landmarks.copy() for p in phantoms_2d[:7]]
    points[2][[6, 7]] = points[2][[7, 6]]
    evaluation = st.evaluate([p.image for p in phantoms_2d[:7]], points)
    assert [str(s) for s in evaluation.suspects] == ["example 3: landmarks 7 and 8 look swapped"]
    assert np.median(evaluation.errors) < 1.5 and evaluation.errors[2, 6] > 10
    assert "look mislabelled" in str(evaluation)


def test_evaluation_of_labels_gives_dice(phantoms_2d):
    cases = phantoms_2d[:2]
    evaluation = st.evaluate([p.image for p in cases], labels=[p.labels for p in cases])
    assert evaluation.names == ("1", "2", "3")
    assert evaluation.dice.mean() > 0.85 and evaluation.errors.mean() < 1.5


def test_a_model_of_more_examples_asks_for_a_better_match(phantoms_2d):
    def chance(count):
        chosen = phantoms_2d[:count]
        model = st.fit([p.image for p in chosen], [p.landmarks for p in chosen])
        return model.calibration.chance_match

    assert chance(1) < chance(3) < chance(5) == chance(6)


def test_label_images_may_be_stacked_in_one_array(phantoms_2d):
    images, labels = (
        np.stack([getattr(p, key) for p in phantoms_2d[:2]]) for key in ("image", "labels")
    )
    found = st.fit(images, labels=labels).locate(phantoms_2d[2].image).labels()
    assert (found == phantoms_2d[2].labels).mean() > 0.97
