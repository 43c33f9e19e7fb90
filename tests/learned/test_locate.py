"""Finding phantoms' landmarks, however the phantoms lie."""

import numpy as np
import pytest
from scipy import ndimage

import napari_scaletemplate as st
from napari_scaletemplate.compute import serial
from napari_scaletemplate.geometry.pose import Pose, fit_pose
from napari_scaletemplate.inference.placing import Placement
from napari_scaletemplate.samples import phantoms


def error(posterior, truth):
    return np.linalg.norm(posterior.points - truth, axis=1).mean()


def posed(phantom, degrees=0.0, zoom=1.0, side=260):
    """The phantom turned and zoomed, off the centre of a larger picture."""
    angle = np.radians(degrees)
    linear = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    shift = side * np.array([0.45, 0.55]) - linear @ [80, 80]
    back = np.linalg.inv(linear)
    image = ndimage.affine_transform(phantom.image, back, -back @ shift, (side, side), cval=0.15)
    return image, phantom.landmarks @ linear.T + shift


def test_unseen_phantoms_are_found(model_2d, phantoms_2d):
    for phantom in phantoms_2d[4:]:
        posterior = model_2d.locate(phantom.image)
        assert error(posterior, phantom.landmarks) < 1.5
        assert posterior.found and not posterior.mirrored
        assert posterior.samples.shape[0] >= 200 and (posterior.visible > 0.5).all()


@pytest.mark.parametrize(
    ("degrees", "zoom", "side"), [(100, 1, 260), (217, 2.3, 420), (310, 0.5, 400)]
)
def test_any_turn_and_zoom(model_2d, phantoms_2d, degrees, zoom, side):
    image, truth = posed(phantoms_2d[5], degrees, zoom, side)
    posterior = model_2d.locate(image)
    assert error(posterior, truth) < 1.5 * max(zoom, 1)
    assert posterior.found and not posterior.mirrored


def test_a_mirror_image_is_located_and_reported(model_2d, phantoms_2d):
    phantom = phantoms_2d[6]
    posterior = model_2d.locate(phantom.image[:, ::-1])
    assert posterior.mirrored
    assert error(posterior, phantom.landmarks * [1, -1] + [0, 159]) < 1.5


def test_left_and_right_examples_may_be_mixed(phantoms_2d):
    images = [p.image for p in phantoms_2d[:3]]
    points = [p.landmarks for p in phantoms_2d[:3]]
    images[0], points[0] = images[0][::-1], points[0] * [-1, 1] + [159, 0]
    model = st.fit(images, points)
    assert [example.mirrored for example in model.examples] == [True, False, False]
    posterior = model.locate(phantoms_2d[7].image)
    assert error(posterior, phantoms_2d[7].landmarks) < 1.5 and not posterior.mirrored


def test_a_symmetric_object_is_not_flipped():
    sample = st.samples.ventricles()
    model = st.fit([sample.image], [sample.template.points])
    assert not any(model.locate(image).mirrored for image in sample.neighbours)


@pytest.mark.parametrize(
    "stored",
    [
        lambda image: (image.clip(0, 1.2) * 50_000).astype(np.uint16),
        lambda image: np.asfortranarray(image.astype(">f8") * 1e-3 - 7),
        lambda image: np.dstack([image, image, image, np.ones_like(image)]),
        lambda image: st.Image(np.stack([image] * 3), channel_axis=0),
        lambda image: np.where(np.random.default_rng(0).random(image.shape) < 0.02, np.nan, image),
    ],
)
def test_storage_does_not_matter(model_2d, phantoms_2d, stored):
    image = phantoms_2d[5].image
    assert error(model_2d.locate(stored(image)), model_2d.locate(image).points) < 0.3


def test_colour_alone_is_enough(phantoms_2d):
    def painted(phantom):
        return np.dstack([phantom.image, np.full_like(phantom.image, 0.5), 1 - phantom.image])

    model = st.fit([painted(p) for p in phantoms_2d[:3]], [p.landmarks for p in phantoms_2d[:3]])
    assert error(model.locate(painted(phantoms_2d[5])), phantoms_2d[5].landmarks) < 1.5


def test_volumes_are_located_in_world_orientation(model_3d, phantoms_3d):
    phantom = phantoms_3d[5]
    upright = model_3d.locate(phantom.image)
    assert error(upright, phantom.landmarks) < 1.2 and upright.found

    affine = np.array([[0, 0, 1, 0], [-1, 0, 0, 47], [0, 2, 0, 0], [0, 0, 0, 1.0]])
    image = st.Image(phantom.image.transpose(1, 2, 0)[::-1, ::2], affine=affine)
    posterior = model_3d.locate(image)
    assert not posterior.mirrored
    assert np.linalg.norm(image.to_world(posterior.points) - upright.points, axis=1).mean() < 0.6


def test_a_turned_and_mirrored_volume_is_found(model_3d, phantoms_3d):
    phantom = phantoms_3d[4]
    posterior = model_3d.locate(phantom.image.transpose(2, 1, 0))
    assert posterior.mirrored and error(posterior, phantom.landmarks[:, ::-1]) < 1.2


def test_an_absent_object_is_not_found(model_2d):
    noise = np.random.default_rng(0).random((160, 160))
    for image in (noise, ndimage.gaussian_filter(noise, 3), noise[:3, :2]):
        posterior = model_2d.locate(image)
        assert not posterior.found and np.isfinite(posterior.points).all()
        assert posterior.doubt > 1 and not posterior.visible.any()


@pytest.mark.parametrize("cropped", [False, True])
def test_hidden_landmarks_are_doubted_and_drag_no_others(model_2d, phantoms_2d, cropped):
    phantom = phantoms_2d[8]
    edge = int(phantom.landmarks[5, 1]) - 6
    image = (
        phantom.image[:, :edge] if cropped else np.where(np.arange(160) < edge, phantom.image, 0)
    )
    posterior = model_2d.locate(image)
    hidden, clear = phantom.landmarks[:, 1] > edge + 3, phantom.landmarks[:, 1] < edge - 10
    assert hidden.sum() == 2 and posterior.found
    assert (posterior.visible[hidden] < 0.5).all() and (posterior.visible[clear] > 0.5).all()
    assert posterior.spread[hidden].min() > 2 * np.median(posterior.spread[clear])
    assert np.linalg.norm(posterior.points - phantom.landmarks, axis=1)[clear].mean() < 1.5


def test_ellipses_cover_the_truth_about_nine_times_in_ten(model_2d):
    inside = []
    for phantom in phantoms(20, seed=7):
        posterior = model_2d.locate(phantom.image)
        offsets = np.vstack([phantom.landmarks[None], posterior.samples]) - posterior.samples.mean(
            0
        )
        lengths = np.einsum(
            "ski,kij,skj->sk", offsets, np.linalg.inv(posterior.covariances), offsets
        )
        inside.append(lengths[0] < np.quantile(lengths[1:], 0.9, axis=0))
    assert 0.8 < np.mean(inside) < 0.99


def test_every_specimen_in_a_picture_is_found_once(model_2d, phantoms_2d):
    first, second, third = phantoms_2d[5:8]
    picture = np.hstack([first.image, second.image[::-1, ::-1], third.image[::-1]])
    truths = [
        first.landmarks,
        [159, 319] - second.landmarks,
        third.landmarks * [-1, 1] + [159, 320],
    ]
    found = sorted(model_2d.locate_all(picture), key=lambda posterior: posterior.points[0, 1])
    assert [posterior.mirrored for posterior in found] == [False, False, True]
    assert max(map(error, found, truths)) < 1.5
    assert model_2d.locate_all(np.random.default_rng(0).random((160, 160))) == []


def test_the_seed_decides_the_answer_whatever_the_threads(model_2d, phantoms_2d):
    image = phantoms_2d[5].image
    with serial():
        examples = phantoms_2d[:4]
        again = st.fit([p.image for p in examples], [p.landmarks for p in examples])
        alone = again.locate(image, seed=3)
    np.testing.assert_array_equal(alone.samples, model_2d.locate(image, seed=3).samples)
    assert not np.array_equal(alone.samples, model_2d.locate(image, seed=4).samples)


def test_a_match_counts_for_less_where_and_as_large_as_no_example_was(model_2d, phantoms_2d):
    search, phantom = model_2d.locator.search, phantoms_2d[5]
    usual = fit_pose(search.prior.mean, phantom.landmarks)
    poses = usual, Pose(usual.linear, usual.shift + 70), Pose(usual.linear / 2, usual.shift + 70)
    merits = [
        search.merit(st.Image(phantom.image), Placement(pose, search.prior.mean, 1.0))
        for pose in poses
    ]
    assert merits[0] == 1 > merits[1] > merits[2]
