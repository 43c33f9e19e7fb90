"""Features against closed forms, and against their definitions in matrix algebra."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from napari_scaletemplate import ScaleSpace
from napari_scaletemplate.scalespace.features import FEATURES, feature_names


def radius(ndim, half, spacing=1):
    steps = np.broadcast_to(spacing, ndim)
    axes = np.ix_(*(np.arange(-half, half + step / 2, step) for step in steps))
    return np.sqrt(sum(axis**2 for axis in axes))


def blob(ndim, spacing=1):
    return np.exp(-(radius(ndim, 24, spacing) ** 2) / (2 * 4**2))


def texture(shape):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 1)


@pytest.mark.parametrize(
    ("image", "height", "scale"),
    [
        (np.tile(np.abs(np.arange(-40, 41)) <= 5, (9, 1)), 0.483941, 5.5),
        (radius(2, 40) <= 12.2, 0.735759, 12.2 / np.sqrt(2)),
        (radius(3, 16) <= 10.1, 0.925082, 10.1 / np.sqrt(3)),
        (blob(2), 0.5, 4),
        (blob(3), 0.557710, 0.816497 * 4),
    ],
    ids=["bar", "disc", "ball", "2D blob", "3D blob"],
)
def test_medialness_peaks_at_the_known_scale(image, height, scale):
    sigmas = np.geomspace(2.5, 12, 120)
    response = ScaleSpace(image, sigmas).response("medialness", np.array(image.shape) // 2)
    assert response.max() == pytest.approx(height, rel=0.01)
    assert sigmas[response.argmax()] == pytest.approx(scale, rel=0.03)


def test_an_edge_looks_alike_at_every_scale():
    edge = np.tile(np.clip(np.arange(-20, 21) + 0.5, 0, 1), (5, 1))
    response = ScaleSpace(edge, [3, 5, 8, 20, 100]).response("boundariness", (2, 20))
    assert_allclose(response, 0.159155, rtol=0.03)


def test_a_corner_and_the_drift_of_its_extremum():
    step, sigma = np.clip(np.arange(-40, 61) + 0.5, 0, 1), 24
    corner = ScaleSpace(np.outer(step, step), sigma).feature("cornerness")[0]
    assert corner[40, 40] == pytest.approx(-0.012665, rel=0.01)
    assert corner.min() == pytest.approx(-0.029974, rel=0.01)
    extremum = np.unravel_index(corner.argmin(), corner.shape)
    assert_allclose(np.subtract(extremum, 40), 0.868486 * sigma / np.sqrt(2), rtol=0.03)


BLOB_2D = {
    "intensity": 0.579096,
    "boundariness": 0.024145,
    "medialness": 0.375254,
    "cornerness": -0.005034,
    "edge_test": -0.004027,
    "edge_condition": -0.000588,
    "flatness": 0.071277,
    "least_deviation": -0.208475,
    "greatest_deviation": -0.166780,
    "isophote_curvature": -1.341641,
}


@pytest.mark.parametrize("spacing", [(1, 1), (0.25, 1), (1, 2)])
def test_known_values_on_a_2d_blob(spacing):
    space, point = ScaleSpace(blob(2, spacing), 3, spacing), np.divide((25, 26), spacing)
    for name, value in BLOB_2D.items():
        assert space.response(name, point) == pytest.approx(value, rel=0.01), name
    assert space.response("flowline_curvature", point) == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.5, 2, 1)])
def test_known_values_on_a_3d_blob(spacing):
    space, point = ScaleSpace(blob(3, spacing), 3, spacing), np.divide((25, 26, 26), spacing)
    known = {"medialness": 0.406446, "cornerness": -0.007298, "gaussian_cornerness": 0.000562}
    for name, value in known.items():
        assert space.response(name, point) == pytest.approx(value, rel=0.01), name


def definitions(space):
    def tensor(order):
        indices = itertools.product(range(ndim), repeat=order)
        parts = [space.derivative(np.bincount(i, minlength=ndim)).ravel() for i in indices]
        return np.array(parts, float).T.reshape(-1, *[ndim] * order)

    ndim = space.image.ndim
    g, h, t = tensor(1), tensor(2), tensor(3)
    hg, gg, eigen = np.einsum("nab,nb->na", h, g), (g * g).sum(1), np.linalg.eigvalsh(h)
    ghg, trace = (g * hg).sum(1), eigen.sum(1)
    adjugate = np.linalg.inv(h) * np.linalg.det(h)[:, None, None]
    return gg, {
        "intensity": space.derivative([0] * ndim).ravel(),
        "medialness": -trace,
        "boundariness": gg,
        "cornerness": gg * trace - ghg,
        "eigen_medialness": -np.take_along_axis(eigen, np.abs(eigen).argmax(1)[:, None], 1)[:, 0],
        "edge_test": ghg,
        "edge_condition": np.einsum("nabc,na,nb,nc->n", t, g, g, g),
        "isophote_curvature": (gg * trace - ghg) / gg**1.5,
        "flowline_curvature": np.linalg.norm(hg - (ghg / gg)[:, None] * g, axis=1) / gg,
        "signed_flowline_curvature": (g[:, 1] * hg[:, 0] - g[:, 0] * hg[:, 1]) / gg**1.5,
        "flatness": (eigen**2).sum(1),
        "least_deviation": eigen[:, 0],
        "greatest_deviation": eigen[:, -1],
        "gaussian_cornerness": np.einsum("na,nab,nb->n", g, adjugate, g),
        "sheetness": -eigen[:, 0],
        "tubeness": -eigen[:, :2].sum(1),
    }


@pytest.mark.parametrize("shape", [(45, 37), (19, 21, 23)])
def test_every_feature_matches_its_definition_and_its_degree(shape):
    space, tripled = (ScaleSpace(gain * texture(shape), 2) for gain in (1, -3))
    squared_slope, expected = definitions(space)
    steep = squared_slope > np.median(squared_slope)  # curvatures are damped elsewhere
    for name in feature_names(len(shape)):
        found, feature = space.feature(name).ravel()[steep], FEATURES[name]
        tolerance = (5e-3 if feature.degree == 0 else 1e-3) * np.abs(found).max()
        assert_allclose(found, expected[name][steep], atol=tolerance, err_msg=name)
        if name not in ("least_deviation", "greatest_deviation", "sheetness", "tubeness"):
            gain = -1 if feature.degree == 0 and feature.signed else (-3) ** feature.degree
            scaled = tripled.feature(name).ravel()[steep] / gain
            assert_allclose(scaled, found, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("value", [0, 40_000])
def test_a_constant_image_has_no_structure(value):
    space = ScaleSpace(np.full((20, 20), value, np.uint16), [0.2, 1, 8, 300])
    assert_allclose(space.feature("intensity"), value, rtol=1e-5)
    assert_allclose(space.feature("medialness"), 0, atol=1e-5 * value)
    assert_allclose(space.feature("isophote_curvature"), 0, atol=0.05)
