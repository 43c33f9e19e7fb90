import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

from napari_scaletemplate import ScaleSpace
from napari_scaletemplate.scalespace.cores import find_cores, trace_core

ALONG = np.linspace(0, 1, 4000)
AXIS, HALF_WIDTH = np.c_[70 + 35 * np.sin(5 * ALONG), 30 + 240 * ALONG], 10 - 7 * ALONG
Z, Y, X = np.ogrid[-32:33:2, -32:33, -32:33]


@pytest.fixture(scope="module")
def outside_bar():
    """Signed distance from a curved, tapering bar."""
    y, x = np.ogrid[:140, :300]
    discs = zip(AXIS[::13], HALF_WIDTH[::13], strict=True)
    return np.min([np.hypot(y - row, x - column) - r for (row, column), r in discs], 0)


def filled(outside):
    return np.clip(0.5 - outside, 0, 1)


@pytest.mark.parametrize("seed", range(6))
def test_the_core_of_a_noisy_bar_keeps_to_its_axis_and_width(outside_bar, seed):
    rng, polarity = np.random.default_rng(seed), (-1) ** seed
    image = polarity * filled(outside_bar) + rng.normal(0, 0.1, outside_bar.shape)
    core = trace_core(ScaleSpace(image, [1, 20]), AXIS[600 * seed + 300] + (2, 0))
    misses, nearest = KDTree(AXIS).query(core.points)
    assert (core.polarity, core.closed) == (polarity, False)
    assert np.ptp(ALONG[nearest]) > 0.95
    assert misses.max() < 0.5
    assert_allclose(core.radii, HALF_WIDTH[nearest], rtol=0.1)
    assert np.abs(outside_bar[*np.rint(core.boundary()).astype(int).T]).max() < 1.5


def test_all_cores_are_found_once_and_edges_are_not(outside_bar):
    y, x = np.ogrid[:140, :300]
    image = filled(outside_bar) + 0.6 * filled(np.abs(np.hypot(y - 105, x - 240) - 22) - 3)
    image += np.random.default_rng(0).normal(0, 0.05, image.shape)
    bar, ring = find_cores(ScaleSpace(image, [1, 14]))
    assert KDTree(AXIS).query(bar.points)[0].max() < 0.5
    assert ring.closed
    assert_allclose(np.linalg.norm(ring.points - (105, 240), axis=1), 22, atol=0.5)


def test_a_lazy_image_with_a_hole_gives_the_core_up_to_the_hole(outside_bar):
    image = filled(outside_bar)
    image[:, 150:200] = np.nan
    core = trace_core(ScaleSpace(da.from_array(image, 64), [1, 20]), AXIS[500], scale=8)
    assert 135 < core.points[:, 1].max() < 150


def test_a_tube_in_thick_slices():
    outside = np.hypot(np.hypot(Z, X) - 20, Y) - 6
    core = trace_core(ScaleSpace(filled(outside), [1, 10], (2, 1, 1)), (16, 33, 51))
    assert (core.dimension, core.closed) == (1, True)
    assert_allclose(core.radii, 6, rtol=0.1)
    z, y, x = (core.boundary() * (2, 1, 1) - 32).T
    assert_allclose(np.hypot(np.hypot(z, x) - 20, y), 6, atol=0.6)


def test_a_sheet_is_covered_once():
    space = ScaleSpace(filled(np.abs(np.sqrt(Z**2 + Y**2 + X**2) - 18) - 4), [2, 8], (2, 1, 1))
    (found,) = find_cores(space, dimension=2)
    directions = np.random.default_rng(0).normal(size=(200, 3))
    sphere = 18 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    for sheet in (found, trace_core(space, (16, 32, 50))):
        assert sheet.dimension == 2
        assert KDTree(sheet.points * (2, 1, 1) - 32).query(sphere)[0].max() < 4
        sides = np.sort(np.linalg.norm(sheet.boundary() * (2, 1, 1) - 32, axis=2))
        assert np.abs(sides - (14, 22)).max() < 0.8


def test_flat_images_and_round_blobs_have_no_core():
    flat = ScaleSpace(np.full((40, 40), 1000.0), [1, 8])
    assert find_cores(flat) == []
    blob = ScaleSpace(np.exp(-(Y[0] ** 2 + X[0] ** 2) / 50), [1, 8])
    for space in (flat, blob):
        with pytest.raises(ValueError, match="no core"):
            trace_core(space, (32, 32), polarity=1)


@pytest.mark.parametrize(
    ("sigmas", "options", "message"),
    [
        (2, {}, "range of scales"),
        ([1, 4], {"scale": 9}, "outside"),
        ([1, 4], {"polarity": 0}, "polarity"),
        ([1, 4], {"dimension": 2}, "dimension"),
    ],
)
def test_bad_input(sigmas, options, message):
    with pytest.raises(ValueError, match=message):
        trace_core(ScaleSpace(np.eye(20), sigmas), (9, 9), **options)


def test_a_bar_that_leaves_the_image_has_one_core_from_side_to_side():
    image = np.zeros((50, 80))
    image[22:28] = 1
    (core,) = find_cores(ScaleSpace(image, np.geomspace(1, 8, 9)))
    assert np.ptp(core.points[:, 1]) > 77
