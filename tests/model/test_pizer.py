import numpy as np
import pytest
from napari.components import ViewerModel
from numpy.testing import assert_allclose, assert_array_equal

import napari_scaletemplate as st
from napari_scaletemplate.geometry.pose import fit_pose
from napari_scaletemplate.layers.modes import mode_shares, walk_mode
from napari_scaletemplate.layers.regions import has_regions, mismatch_image, mismatch_layer


def fitted(population, **options):
    return st.fit([p.image for p in population], labels=[p.labels for p in population], **options)


def dice(found, truth):
    masks = [(found == value, truth == value) for value in np.unique(truth[truth > 0])]
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in masks])


@pytest.fixture(scope="module")
def model(phantoms_2d):
    return fitted(phantoms_2d[:3], method="pizer")


@pytest.fixture(scope="module")
def posterior(model, phantoms_2d):
    return model.locate(phantoms_2d[5].image)


def test_three_examples_segment_three_touching_objects(posterior, phantoms_2d):
    assert dice(posterior.labels(), phantoms_2d[5].labels) > 0.88
    assert all(sizes.std() > 0 for sizes in posterior.sizes.values())


def test_one_volume_is_enough(phantoms_3d):
    posterior = fitted(phantoms_3d[:1], method="pizer").locate(phantoms_3d[1].image)
    assert dice(posterior.labels(), phantoms_3d[1].labels) > 0.75


@pytest.mark.parametrize(
    ("prior", "evidence"),
    [("medial", "profiles+correlation"), ("medial", "filters"), ("shape", "histograms")],
)
def test_parts_combine_and_survive_saving(phantoms_2d, tmp_path, prior, evidence):
    fitted(phantoms_2d[:1], method="pizer", prior=prior, evidence=evidence).save(tmp_path / "m")
    posterior = st.load(tmp_path / "m").locate(phantoms_2d[5].image)
    assert dice(posterior.labels(), phantoms_2d[5].labels) > 0.8


def test_a_saved_model_gives_the_same_draws(model, posterior, phantoms_2d, tmp_path):
    model.save(tmp_path / "m")
    again = st.load(tmp_path / "m").locate(phantoms_2d[5].image)
    assert_array_equal(again.samples, posterior.samples)


def test_landmarks_alone_are_refused(phantoms_2d):
    with pytest.raises(ValueError, match="outlines"):
        st.fit([phantoms_2d[0].image], [phantoms_2d[0].landmarks], method="pizer")


@pytest.mark.parametrize("name", ["model", "model_2d"])
def test_a_mode_changes_the_shape_around_the_first_example(request, name):
    model = request.getfixturevalue(name)
    shares, reference = mode_shares(model), model.reference.points
    assert (np.diff(shares) <= 0).all()
    assert 0.5 < shares.sum() <= 1 + 1e-9
    back, middle, forth = (walk_mode(model, 0, deviations) for deviations in (-2, 0, 2))
    size = np.linalg.norm(reference.std(0))
    assert np.linalg.norm(middle - reference, axis=1).mean() < 0.15 * size
    assert np.abs(fit_pose(back, forth)(back) - forth).max() > 0.05 * size
    assert_allclose((back + forth) / 2, middle, atol=0.1 * size)
    with pytest.raises(ValueError, match="shape modes"):
        walk_mode(model, len(shares), 1)


def test_a_mode_can_be_walked_where_the_object_was_found(model, posterior):
    offsets = walk_mode(model, 0, 0, posterior) - posterior.points
    assert np.linalg.norm(offsets, axis=1).mean() < 0.2 * np.linalg.norm(posterior.points.std(0))


def test_the_picture_points_at_a_damaged_stretch_of_outline(model, posterior, phantoms_2d):
    image, centre = phantoms_2d[5].image, posterior.points[5]
    distance = np.linalg.norm(np.indices(image.shape).T - centre, axis=-1).T
    noise = np.random.default_rng(0).uniform(image.min(), image.max(), image.shape)
    picture = mismatch_image(model, model.locate(np.where(distance < 10, noise, image)))
    band = picture > 0
    assert 0 < band.mean() < 0.3
    assert picture[band & (distance < 6)].mean() > 2 * np.median(picture[band & (distance > 20)])

    data, options, kind = mismatch_layer(model, posterior)
    layer = getattr(ViewerModel(), f"add_{kind}")(data, **options)
    assert layer.colormap.map([0, 1])[:, 3].tolist() == [0, 1]


def test_a_model_without_regions_has_no_picture(model, model_2d, posterior):
    assert has_regions(model)
    assert not has_regions(model_2d)
    with pytest.raises(ValueError, match="no region statistics"):
        mismatch_image(model_2d, posterior)
