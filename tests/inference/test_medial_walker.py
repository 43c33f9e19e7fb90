from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from napari_scaletemplate.inference.icm import Landscape
from napari_scaletemplate.inference.medial_walker import MedialWalker
from napari_scaletemplate.inference.target import Target
from napari_scaletemplate.priors.medial import BOUND
from napari_scaletemplate.priors.medial_learning import learn_medial
from napari_scaletemplate.template.examples import Example, Examples
from napari_scaletemplate.template.template import Outline, Template


@pytest.fixture(scope="module")
def prior():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    template = Template.from_points(np.c_[60 * np.cos(angles), 25 * np.sin(angles)])
    template = replace(template, outlines=(Outline(template.names),))
    example = Example(None, template.points, np.ones(12, bool))
    return learn_medial(Examples(template, (example,), 46.0))([0])


def mean_shape(prior):
    return prior.decode(np.zeros((1, prior.size)))[0]


def target_for(prior, *regions):
    return Target(None, prior, (), regions, np.full((12, 2), np.nan), np.zeros(12, bool))


def settled(prior, target):
    walker = MedialWalker(prior, target, mean_shape(prior), np.random.default_rng(0))
    return walker, walker.settle()[:, :2]


def near(goal, deviation):
    return lambda nodes: -((nodes[:, :2] - goal) ** 2).sum(1) / (2 * deviation**2)


def test_no_conditional_step_raises_the_cost_or_touches_another_region(prior):
    def rugged(nodes):
        return 3 * np.sin(nodes[:, :2]).sum(1)

    landscape, state = Landscape(prior, target_for(prior, rugged)), np.zeros(prior.size)
    first = cost = landscape.evaluate(state[None])[0][0]
    for block in (block for level in prior.regions for block in level):
        step = landscape.improve(state, block, 2.0)
        assert step.cost <= cost + 1e-9
        assert not np.delete(step.coefficients - state, block).any()
        state, cost = step.coefficients, landscape.evaluate(step.coefficients[None])[0][0]
    assert cost < first - 10


def test_settling_recovers_a_shape_of_the_prior(prior):
    goal = prior.draw(1, np.random.default_rng(3))[0]
    assert np.abs(goal - mean_shape(prior)).max() > 4
    assert_allclose(settled(prior, target_for(prior, near(goal, 0.3)))[1], goal, atol=0.5)


def test_conditional_modes_stay_within_three_deviations(prior):
    landscape = Landscape(prior, target_for(prior, near(mean_shape(prior) + 100, 0.3)))
    assert np.abs(landscape.conditional_modes(np.zeros((1, prior.size)))).max() == BOUND


def test_the_chain_samples_a_skewed_target_that_its_gaussian_misses(prior):
    edge = mean_shape(prior)[0, 0] + 1

    def one_sided(nodes):
        return -np.maximum(edge - nodes[..., :1, 0], 0)

    shapes = prior.draw(20_000, np.random.default_rng(1))
    weights, values = np.exp(one_sided(shapes)[:, 0]), shapes[:, 0, 0]
    mean = np.average(values, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    walker, best = settled(prior, target_for(prior, one_sided))
    draws = walker.advance(2400)[400:, 0, 0]
    assert abs(best[0, 0] - mean) > 0.5 * deviation
    assert draws.mean() == pytest.approx(mean, abs=0.15 * deviation)
    assert draws.std() == pytest.approx(deviation, rel=0.12)
    assert 0.1 < walker.acceptance()["shape"] < 1


def test_power_and_stiffness_take_effect_between_calls(prior):
    target = target_for(prior, near(mean_shape(prior), 0.5))
    walker, free = settled(prior, target)[0], prior.draw(4000, np.random.default_rng(1)).std(0)
    assert (walker.advance(160)[..., :2].std(0) < 0.6).all()
    target.power, target.stiffness = 0.0, 4.0
    assert_allclose(walker.advance(480)[..., :2].std(0), free / 2, rtol=0.25)


def test_a_pin_holds_its_node_and_draws_the_neighbours_after_it(prior):
    target, mean = target_for(prior), mean_shape(prior)
    walker = settled(prior, target)[0]
    target.pins[3] = mean[3] + (0, 12)
    draws = walker.advance(160)[..., :2]
    assert (draws[:, 3] == target.pins[3]).all()
    assert ((draws.mean(0) - mean)[[2, 4], 1] > 8).all()
