from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, stats

import napari_scaletemplate as st
from napari_scaletemplate.evidence.coordinates import DEPTHS, ObjectCoordinates, apertures
from napari_scaletemplate.evidence.correlation import correlations, learn_correlation
from napari_scaletemplate.evidence.hierarchy import Hierarchy
from napari_scaletemplate.evidence.histograms import BINS, learn_histograms, quantile_means
from napari_scaletemplate.evidence.profiles import boundary_blurs, learn_profiles, split_into_bands
from napari_scaletemplate.evidence.statistics import LEAST_VARIANCE, MODES, Gaussians
from napari_scaletemplate.geometry.contours import boundaries
from napari_scaletemplate.geometry.lattice import lattice
from napari_scaletemplate.geometry.mesh import polygon_cells
from napari_scaletemplate.geometry.simplification import simplify
from napari_scaletemplate.template.alignment import align
from napari_scaletemplate.template.correspondence import correspond
from napari_scaletemplate.template.surface import Surface, between

LEARNERS = [learn_histograms, learn_profiles, learn_correlation]


@pytest.fixture(scope="module", params=[2, 3])
def examples(request):
    population = request.getfixturevalue(f"phantoms_{request.param}d")[:4]
    images, labels = [st.Image(p.image) for p in population], [p.labels for p in population]
    template, points = correspond(images, labels)
    return align(images, points, template, labels)


def alone(points, cells):
    return Surface(points, cells, np.arange(len(points)), np.zeros(len(points), int))


def circle(count, radius):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return alone(radius * np.c_[np.cos(angles), np.sin(angles)], polygon_cells(count))


def test_quartile_means_of_the_standard_normal():
    counts = stats.norm.pdf(np.linspace(-8, 8, 40_001)).astype(np.float32)[None]
    expected = [-1.271106, -0.324663, 0.324663, 1.271106]
    assert_allclose(quantile_means(counts, -8.0, 8.0, 4)[0], expected, atol=1e-6)


def test_distance_between_quantiles_is_the_earth_movers():
    values = np.linspace(-12, 12, 2001)
    counts = np.array([stats.norm.pdf(values), stats.norm.pdf(values, 1.5, 2)], np.float32)
    first, second = quantile_means(counts, -12.0, 12.0, BINS)
    distance = np.linalg.norm(first - second) / np.sqrt(BINS)
    assert distance == pytest.approx(np.hypot(1.5, 2 - 1), rel=0.01)


def test_energy_is_half_the_mahalanobis_distance_with_minor_variances_pooled():
    variances = np.r_[1.0, 3.0, 10 + np.arange(MODES)]
    turn = stats.special_ortho_group.rvs(len(variances), random_state=0)
    gaussians = Gaussians.of(np.ones((1, len(turn))), (turn * variances @ turn.T)[None])
    offset = np.random.default_rng(0).normal(size=len(turn))
    expected = (offset**2 / (np.r_[2, 2, variances[2:]] + LEAST_VARIANCE)).sum() / 2
    assert_allclose(gaussians.energies(np.float32([1 + turn @ offset])), expected, rtol=1e-4)


def test_tangent_balls_of_a_circle():
    assert_allclose(circle(20, 7).balls(-1)[0], 7)
    assert np.isinf(circle(20, 7).balls(1)[0]).all()


def test_depths_run_outwards_along_the_normals(examples):
    surface = Surface.of(examples.template)
    coordinates = ObjectCoordinates.of(surface, examples)
    positions = coordinates.positions(examples.template.points)
    sites, normals = (
        between(values, coordinates.corners, coordinates.shares)
        for values in (surface.points, surface.normals)
    )
    offsets = positions - sites[:, None]
    assert_allclose(np.linalg.norm(offsets, axis=2), np.abs(coordinates.depths), atol=1e-3)
    assert (np.sign((offsets * normals[:, None]).sum(-1)) == np.sign(DEPTHS)).all()
    assert coordinates.sizes.sum() == pytest.approx(surface.cell_sizes.sum())


def test_the_windows_of_each_level_sum_to_one_within_objects(examples):
    surface = Surface.of(examples.template)
    coordinates = ObjectCoordinates.of(surface, examples)
    hierarchy = Hierarchy.of(surface, coordinates)
    for level in range(3):
        assert_allclose(hierarchy.windows[hierarchy.levels == level].sum(0), 1)
    owners = surface.objects[coordinates.corners[:, 0]]
    assert_allclose(hierarchy.windows[hierarchy.levels == 1], np.eye(surface.count)[owners].T)


def test_histograms_keep_the_aperture_weighted_mean_and_tiny_regions_keep_no_more(examples):
    histograms = learn_histograms(examples)([0]).describer
    regions, sites = histograms.windows.shape
    profiles = np.random.default_rng(0).uniform(-2, 2, (1, sites, len(DEPTHS))).astype(np.float32)
    weights, bands = histograms.windows * histograms.sizes, apertures()
    means = weights @ profiles[0] @ bands.T / np.outer(weights.sum(1), bands.sum(1))

    def luminance(softness):
        described = replace(histograms, softness=np.full(regions, softness)).describe(profiles)
        return described.reshape(regions, 2, -1, BINS)[:, :, 0]

    assert_allclose(luminance(0.01).mean(-1), means, atol=1e-3)
    assert_allclose(luminance(0.01)[0, 0], np.linspace(-2, 2, 2 * BINS + 1)[1::2], atol=0.2)
    assert_allclose(luminance(np.inf), np.repeat(means[..., None], BINS, -1), atol=1e-3)


def test_blurring_along_a_polygon_is_a_periodic_gaussian_and_bands_add_up():
    surface, signal = circle(200, 200 / (2 * np.pi)), np.random.default_rng(0).normal(size=200)
    blurs = boundary_blurs(surface, np.array([0.0, 6.0, 15.0]))
    assert_allclose(blurs[1] @ signal, ndimage.gaussian_filter1d(signal, 6, mode="wrap"), atol=0.01)
    assert_allclose(split_into_bands(blurs).sum(0) @ signal, signal, atol=1e-9)


def test_heat_on_a_sphere_decays_at_its_known_rate():
    field = np.linalg.norm(lattice(0.0, (25,) * 3, 1.0) - 12, axis=-1)
    points, cells = simplify(*boundaries(field, 10)[0], 200)
    height = points[:, 0] - 12
    blurred = boundary_blurs(alone(points, cells), np.array([7.0]))[0] @ height
    assert blurred @ height / (height @ height) == pytest.approx(np.exp(-49 / 100), rel=0.05)


def test_correlation_ignores_exposure_and_is_zero_for_a_constant():
    profiles, windows = np.random.default_rng(0).normal(size=(1, 9, len(DEPTHS))), np.ones((1, 9))
    assert_allclose(correlations(profiles, 3 * profiles + 1, windows), 1)
    assert_allclose(correlations(profiles, -profiles, windows), -1)
    assert_allclose(correlations(profiles, np.ones_like(profiles), windows), 0)


@pytest.mark.parametrize("learn", LEARNERS)
@pytest.mark.parametrize("subset", [[0], [0, 1, 2]])
def test_an_unseen_image_scores_best_at_its_true_outlines(examples, learn, subset):
    unseen = examples.items[3]
    scores, points = learn(examples)(subset).bind(unseen.view), unseen.points
    shifts = 0.15 * examples.radius * np.eye(points.shape[1])
    rivals = [*(points + s for s in (*shifts, *-shifts)), 0.85 * points, 1.15 * points]
    assert scores(points).sum() > max(scores(rival).sum() for rival in rivals)


@pytest.mark.parametrize("learn", LEARNERS)
def test_an_object_is_learned_only_from_examples_that_show_it(examples, learn):
    template, (first, second, *_) = examples.template, examples.items
    placed = first.placed.copy()
    placed[template.indices(template.outlines[-1].nodes)] = False
    fit = learn(replace(examples, items=(replace(first, placed=placed), second)))
    unknown = fit([0]).bind(second.view)(second.points) == 0
    assert 0 < unknown.mean() < 0.5
    both, one = (fit(rows).bind(first.view)(first.points)[unknown] for rows in ([0, 1], [1]))
    assert_allclose(both, one, rtol=1e-3)
