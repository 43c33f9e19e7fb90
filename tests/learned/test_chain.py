"""The default sampler against known posteriors, and steering a chain."""

from itertools import islice

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from napari_scaletemplate.evidence.base import windows
from napari_scaletemplate.inference.gibbs import GibbsWalker
from napari_scaletemplate.inference.target import Target
from napari_scaletemplate.priors.shape import ShapePrior

AXIS = np.arange(-12.0, 13)
GRID = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), -1)
PRIOR = ShapePrior(
    np.zeros((2, 2)), np.tile(2 * np.eye(2), (2, 1, 1)), np.tile(2 * np.eye(2), (2, 1, 1))
)
FREE = np.full((2, 2), np.nan)


def bump(centre, width):
    return -((GRID - centre) ** 2).sum(-1) / (2 * width**2)


SCORES = np.array([np.logaddexp(bump([-3, 1], 1.5), bump([3, 0], 1.5) + 1), bump([1, -2], 2.5)])


def draws(pins=FREE, regions=(), count=20_000, **settings):
    table = windows(SCORES[:, None, None].astype(np.float32), np.full((2, 2), -12.0), 1.0)
    target = Target(None, PRIOR, (table,), regions, pins, np.zeros(2, bool), **settings)
    walker = GibbsWalker(PRIOR, target, np.ones((2, 3)), np.random.default_rng(0))
    walker.settle()
    return walker.advance(count)[..., :2].reshape(count, 4)


def on_a_grid(power=1.0, stiffness=1.0, extra=lambda states: 0):
    first, second = np.indices((AXIS.size**2, AXIS.size**2)).reshape(2, -1)
    states = np.c_[GRID.reshape(-1, 2)[first], GRID.reshape(-1, 2)[second]]
    log = power * (SCORES[0].ravel()[first] + SCORES[1].ravel()[second] + extra(states))
    mass = np.exp(log + multivariate_normal(cov=PRIOR.covariance / stiffness).logpdf(states))
    return np.average(states, axis=0, weights=mass), np.cov(states.T, aweights=mass)


def test_the_energy_is_the_gaussians():
    point = np.array([[1.0, -2], [0.5, 3]])
    expected = point.ravel() @ np.linalg.solve(PRIOR.covariance, point.ravel()) / 2
    assert PRIOR.energy(np.c_[point, [1, 1]]) == pytest.approx(expected)


@pytest.mark.parametrize("settings", [{}, {"power": 0.5, "stiffness": 2.0}])
def test_draws_match_a_bimodal_posterior_integrated_on_a_grid(settings):
    sample, (mean, covariance) = draws(**settings), on_a_grid(**settings)
    np.testing.assert_allclose(sample.mean(0), mean, atol=0.08)
    np.testing.assert_allclose(np.cov(sample.T), covariance, atol=0.2)


def test_region_evidence_is_sampled_too():
    sample = draws(regions=(lambda nodes: -((nodes[:1, 1] - 3) ** 2) / 4,), count=6000)
    mean, _ = on_a_grid(extra=lambda states: -((states[:, 1] - 3) ** 2) / 4)
    np.testing.assert_allclose(sample.mean(0), mean, atol=0.3)


def test_a_pinned_node_conditions_the_other():
    sample = draws(np.array([[4.0, -1], [np.nan, np.nan]]))
    mean, covariance = on_a_grid(extra=lambda states: -1e3 * (states[:, :2] != [4, -1]).any(1))
    np.testing.assert_allclose(sample.mean(0), mean, atol=0.08)
    np.testing.assert_allclose(np.cov(sample.T), covariance, atol=0.15)


def test_pins_hold_are_followed_and_can_be_released(model_2d, phantoms_2d):
    phantom = phantoms_2d[5]
    chain = model_2d.chain(phantom.image)
    chain.hide("eye")
    before = chain.posterior()
    assert before.visible[5] == 0

    pin = phantom.landmarks[2] + [12, 0]
    chain.pin("nose", pin)
    np.testing.assert_allclose(next(chain).points[2], pin)
    pinned = chain.posterior()
    np.testing.assert_allclose(pinned.samples[:, 2], np.tile(pin, (len(pinned.samples), 1)))
    assert pinned.points[5, 0] > before.points[5, 0] + 2

    chain.release(2)
    np.testing.assert_allclose(chain.posterior().points, before.points)


def test_pins_choose_between_two_specimens(model_2d, phantoms_2d):
    first, second = phantoms_2d[5:7]
    picture = np.hstack([first.image, second.image])
    for truth in (first.landmarks, second.landmarks + np.array([0, 160])):
        posterior = model_2d.locate(picture, pinned={"tail": truth[0]})
        assert np.linalg.norm(posterior.points - truth, axis=1).mean() < 1.5


def test_less_power_spreads_the_draws(model_2d, phantoms_2d):
    chain = model_2d.chain(phantoms_2d[5].image)
    usual = np.std([draw.points for draw in islice(chain, 200)], axis=0).mean()
    chain.set(power=0.1)
    assert np.std([draw.points for draw in islice(chain, 200)], axis=0).mean() > 2 * usual


def test_bad_steering_is_refused(model_2d, phantoms_2d):
    chain = model_2d.chain(phantoms_2d[5].image)
    for message, action in {
        "no node named 'ear'": lambda: chain.pin("ear", (1, 2)),
        "no landmark with index 8": lambda: chain.release(8),
        "tail cannot be pinned": lambda: chain.pin(0, (1, np.nan)),
        "stiffness must be positive": lambda: chain.set(stiffness=0),
    }.items():
        with pytest.raises(ValueError, match=message):
            action()
