import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from napari_scaletemplate.geometry.warp import WARP_KINDS, fit_warp


@pytest.mark.parametrize(("ndim", "kernel"), [(2, "thin_plate_spline"), (3, "linear")])
def test_thin_plate_matches_scipy(ndim, kernel):
    source, bend, probes = np.random.default_rng(0).normal(size=(3, 12, ndim))
    source, probes = 50 * source + 300, 50 * probes + 300
    expected = RBFInterpolator(source, source + 5 * bend, kernel=kernel, degree=1)(probes)
    assert fit_warp(source, source + 5 * bend)(probes) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("ndim", [2, 3])
def test_affine_is_weighted_least_squares_and_the_limit_of_smoothing(ndim):
    rng = np.random.default_rng(1)
    source, target = rng.normal(size=(2, 10, ndim))
    weights = rng.uniform(0.1, 3, 10)
    design, root = np.column_stack([source, np.ones(10)]), np.sqrt(weights)[:, None]
    expected = design @ np.linalg.lstsq(root * design, root * target)[0]
    assert fit_warp(source, target, "affine", weights)(source) == pytest.approx(expected, abs=1e-6)
    stiff = fit_warp(source, target, weights=weights, smoothing=1e6)
    assert stiff(source) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", WARP_KINDS)
def test_a_line_of_points_with_gaps_and_repeats_still_gives_the_similarity(kind):
    source = np.array([[0, 0], [0, 1], [0, 1], [np.nan, 0], [0, 4]])
    turn = np.array([[0, 2], [-2, 0]])
    assert fit_warp(source, source @ turn + 7, kind)([3, 1]) == pytest.approx([5, 13], abs=1e-4)


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="'rigid'"):
        fit_warp([[0, 0]], [[0, 0]], "rigid")
