import numpy as np
import pytest
from numpy.testing import assert_allclose

from napari_scaletemplate.geometry import metric


def random_points(seed, count=50):
    rng = np.random.default_rng(seed)
    return np.c_[rng.normal(0, 5, (count, 2)), rng.lognormal(0, 1, count)]


@pytest.mark.parametrize(
    ("a", "b", "distance", "midpoint"),
    [
        ((1, 1), (3, 1), 1.762747, (2, 1.414214)),
        ((0, 0, 1), (0, 1, 1), 0.962424, (0, 0.5, 1.118034)),
        ((0, 1), (0, 4), 1.386294, (0, 2)),
        ((0, 0, 1), (3, 4, 2), 2.703576, (1, 1.333333, 2.748737)),
    ],
)
def test_known_distances_and_midpoints(a, b, distance, midpoint):
    assert metric.distance(a, b) == pytest.approx(distance, abs=1e-6)
    assert_allclose(metric.midpoint(a, b), midpoint, atol=1e-6)


def test_weight_prices_scale_against_space():
    assert metric.distance((1, 1), (3, 1), weight=2) == pytest.approx(1.924847, abs=1e-6)


def test_tiny_and_huge_separations():
    assert metric.distance((0, 1), (1e-9, 1)) == pytest.approx(1e-9, rel=1e-6, abs=0)
    assert metric.distance((0, 1), (1e9, 1)) == pytest.approx(41.446532, abs=1e-6)
    assert_allclose(metric.geodesic((0, 1), (1e9, 1))[-1], (1e9, 1), rtol=1e-6)


def test_known_direction_and_transport():
    a, b = (0, 0, 1), (3, 4, 2)
    assert_allclose(metric.direction(a, b), (0.201802, 0.269069, 0.941742), atol=1e-6)
    assert_allclose(metric.transport((1, 1, 3), a, b), (10, 13, 6))


def test_known_angles_of_a_triangle():
    corners = np.array([(1, 1), (5, 1), (1, 4)])
    angles = metric.angle(corners, np.roll(corners, 1, 0), np.roll(corners, 2, 0))
    assert_allclose(np.degrees(angles), (26.565051, 12.094757, 91.789911), atol=1e-6)


@pytest.mark.parametrize("weight", [1.0, 2.5])
def test_geodesics_are_evenly_spaced_shortest_paths(weight):
    a, b = random_points(0), random_points(1)
    path = metric.geodesic(a, b, 9, weight)
    assert_allclose(path[:, -1], b, atol=1e-8)
    steps = metric.distance(path[:, :-1], path[:, 1:], weight)
    assert_allclose(steps.T, np.tile(metric.distance(a, b, weight) / 8, (8, 1)))


def test_a_point_is_its_own_destination():
    a = random_points(0)
    assert_allclose(metric.exp_map(a, metric.log_map(a, a)), a)


def test_zoom_shift_and_inversion_keep_distances():
    a, b = random_points(0), random_points(1)
    for move in (lambda z: 3 * z + (5, -2, 0), lambda z: z / (z**2).sum(1, keepdims=True)):
        assert_allclose(metric.distance(move(a), move(b)), metric.distance(a, b))


def test_scales_and_weights_must_be_positive():
    with pytest.raises(ValueError, match="positive scale"):
        metric.distance((0, 1), (0, 0))
    with pytest.raises(ValueError, match="weight"):
        metric.distance((0, 1), (0, 2), weight=0)
