import numpy as np
import pytest
from scipy import ndimage

from napari_scaletemplate.geometry.pose import fit_pose
from napari_scaletemplate.samples import PHANTOM_NAMES, phantoms


@pytest.fixture(params=["phantoms_2d", "phantoms_3d"])
def population(request):
    return request.getfixturevalue(request.param)


def test_a_phantom_depends_on_its_seed_and_place_alone():
    first = phantoms(1, seed=3)[0].image
    np.testing.assert_array_equal(phantoms(2, seed=3)[0].image, first)
    assert not np.array_equal(phantoms(1, seed=4)[0].image, first)


def test_the_parts_make_one_object_clear_of_the_border(population):
    for phantom in population:
        assert set(np.unique(phantom.labels)) == {0, 1, 2, 3}
        assert ndimage.label(phantom.labels)[1] == 1
        interior = phantom.labels[(slice(1, -1),) * phantom.labels.ndim]
        assert interior.sum() == phantom.labels.sum()


def test_tips_lie_on_the_boundaries_of_their_parts(population):
    for phantom in population:
        for name, label in [("tail", 1), ("neck", 1), ("neck", 2), ("nose", 2), ("fin tip", 3)]:
            point = phantom.landmarks[PHANTOM_NAMES.index(name)]
            for side in (phantom.labels == label, phantom.labels != label):
                assert np.linalg.norm(np.argwhere(side) - point, axis=1).min() < 1.5


def test_spots_show_where_their_landmarks_are(population):
    for phantom in population:
        values = ndimage.map_coordinates(phantom.image, phantom.landmarks.T, order=1)
        body = np.median(phantom.image[phantom.labels == 1])
        assert values[PHANTOM_NAMES.index("front spot")] < body - 0.15
        assert values[PHANTOM_NAMES.index("back spot")] > body + 0.15


def test_shapes_vary_beyond_their_pose_but_are_never_mirror_images(population):
    first = population[0].landmarks
    radius = np.sqrt(first.var(axis=0).sum())

    def misfit(points, mirrored):
        moved = fit_pose(points, first, mirrored=mirrored)(points)
        return np.linalg.norm(moved - first, axis=1).mean() / radius

    for phantom in population[1:]:
        assert 0.02 < misfit(phantom.landmarks, False) < 0.25
        assert misfit(phantom.landmarks, False) < misfit(phantom.landmarks, True)


def test_other_dimensions_are_refused():
    with pytest.raises(ValueError, match="not 4D"):
        phantoms(1, ndim=4)
