import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.measure import euler_number

from napari_scaletemplate.scalespace.axis import symmetric_axis

Y, X = np.ogrid[-50:51, -70:71]
RECTANGLE = (np.abs(Y) <= 12) & (np.abs(X) <= 50)


def test_a_rectangle_has_a_spine_and_four_diagonals():
    axis = symmetric_axis(RECTANGLE)
    assert (len(axis.ends), len(axis.segments)) == (4, 5)
    assert sorted(axis.points[axis.branches].tolist()) == [[50, 32], [50, 108]]
    assert_allclose(axis.radii[max(axis.segments, key=len)], 12.5)
    assert not (axis.mask() & ~RECTANGLE).any()
    assert axis.mask().sum() > 0.99 * RECTANGLE.sum()


def test_a_disc_in_world_units_is_one_point():
    axis = symmetric_axis(np.hypot(2 * Y, X) < 30, spacing=(2, 1))
    assert axis.points.tolist() == [[50, 70]]
    assert_allclose(axis.radii, 30, atol=0.6)


def test_a_ring_is_one_closed_segment():
    (segment,) = (axis := symmetric_axis(np.abs(np.hypot(Y, X) - 30) < 8)).segments
    assert segment[0] == segment[-1]
    assert_allclose(np.linalg.norm(axis.points - (50, 70), axis=1), 30, atol=1)


def test_a_rough_edge_sprouts_no_twigs():
    rough = (np.abs(Y) <= 12 + (X % 9 == 0)) & (np.hypot(Y, np.maximum(np.abs(X) - 40, 0)) < 13.5)
    assert len(symmetric_axis(rough).segments) == 1


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_thin_bars_keep_their_length(width):
    for shape in [(width, 40), (width, width, 40)]:
        assert np.ptp(symmetric_axis(np.ones(shape)).points[:, -1]) >= 33


@pytest.mark.parametrize("shape", [(90, 90), (30, 30, 30)])
def test_topology_is_kept(shape):
    mask = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=shape), 2.5) > 0
    skeleton = np.zeros_like(mask)
    skeleton[*symmetric_axis(mask).points.T] = True
    assert euler_number(skeleton) == euler_number(mask)
    touching = np.ones((3,) * mask.ndim)
    assert ndimage.label(skeleton, touching)[1] == ndimage.label(mask, touching)[1]


def test_tubes_give_curves_and_plates_need_sheets():
    z, y, x = np.ogrid[-8:9, -30:31, -30:31]
    tube = symmetric_axis(np.hypot(np.hypot(y, x) - 20, z) < 5)
    assert len(tube.segments) == 1
    assert_allclose(tube.radii, 5, atol=1.5)
    plate = np.hypot(np.maximum(np.hypot(y, x) - 20, 0), z) < 5
    assert symmetric_axis(plate, sheets=True).mask().sum() > 0.97 * plate.sum()


def test_an_empty_mask_has_an_empty_axis():
    axis = symmetric_axis(np.zeros((5, 5)))
    assert (axis.points.shape, axis.segments, axis.mask().any()) == ((0, 2), [], False)
