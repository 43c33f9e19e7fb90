"""The sampler against answers known by quadrature, and against itself with a correction removed."""

import importlib.util
from functools import cache

import numba
import numpy as np
import pytest
from scipy.special import i0

from napari_scaletemplate import compute
from napari_scaletemplate.evidence.base import NodeTable
from napari_scaletemplate.geometry.lattice import as_3d
from napari_scaletemplate.geometry.metric import distance
from napari_scaletemplate.inference import proposals, sampler, sweeps
from napari_scaletemplate.inference.diagnostics import effective_size
from napari_scaletemplate.inference.metropolis import Metropolis
from napari_scaletemplate.inference.sampler import Sampler
from napari_scaletemplate.inference.target import Target
from napari_scaletemplate.priors.cliques import borrowing
from napari_scaletemplate.priors.graph import GraphPrior
from napari_scaletemplate.template.template import Edge, Figure, Node, Template

STIFFNESS, POWER = 0.5, 1.5
MOST_ERRORS = 4.5  # standard errors of the Monte Carlo mean


def pair_boxes(ndim):
    low = np.array([[-2.0] * ndim + [0.5], [-2.0] * (ndim - 1) + [2.5, 0.5]])
    return low, low + np.array([4.0] * ndim + [1.5])


def pair_template(ndim):
    ends = Node("a", (0,) * ndim, 1), Node("b", (0,) * (ndim - 1) + (4,), 1.5)
    return Template(ends, (Edge("a", "b"),))


def pair_score(y, x, scale):
    """Linear along each axis of the table, so that interpolation is exact."""
    return 0.3 * y - 0.1 * x + 0.05 * x * y + 0.5 * np.log(scale)


def pair_table():
    scale, y, x = np.meshgrid(np.exp([-1, 1]), [-10, 10], [-10, 10], indexing="ij")
    values = pair_score(y, x, scale)[None, :, None]
    return NodeTable(values, [0, 0], as_3d([[-10, -10]] * 2), 20, -1, 2, [0, 0], [1, 1])


def statistics(first, second):
    chord = second - first
    return np.concatenate([first, second, chord**2, distance(first, second)[..., None]], axis=-1)


@cache
def integrated(ndim, measure, potential):
    """The means of `statistics` on a Gauss-Legendre grid, from the formulas alone."""
    knots, shares = np.polynomial.legendre.leggauss({2: 8, 3: 5}[ndim])
    cells = np.indices((len(knots),) * (ndim + 1)).reshape(ndim + 1, -1).T
    low, high = pair_boxes(ndim)
    nodes = low[:, None] + (high - low)[:, None] * (knots[cells] + 1) / 2
    own = shares[cells].prod(1) * np.exp(POWER * pair_score(*np.moveaxis(nodes[..., -3:], -1, 0)))
    own /= nodes[..., -1] ** ((ndim + 1) * (measure == "invariant"))
    first, second = np.broadcast_arrays(nodes[0][:, None], nodes[1][None])
    template = pair_template(ndim)
    ends = np.c_[template.points, template.scales]
    d, d0 = distance(first, second), distance(*ends)
    rest = (ends[1] - ends[0]) / np.linalg.norm(ends[1] - ends[0])
    unit = (second - first) / np.linalg.norm(second - first, axis=-1, keepdims=True)
    pull = 2 * STIFFNESS * d * d0
    if potential == "v2":
        aligned = np.exp(pull * (unit @ rest))
    else:  # averaged over every turn of the template's chord
        a = pull * np.linalg.norm(unit[..., :-1], axis=-1) * np.linalg.norm(rest[:-1])
        aligned = (i0(a) if ndim == 2 else np.sinh(a) / a) * np.exp(pull * unit[..., -1] * rest[-1])
    mass = np.outer(*own) * aligned * np.exp(-STIFFNESS * (d**2 + d0**2))
    return np.tensordot(mass / mass.sum(), statistics(first, second))


def worst_error(moves, ndim=2, measure="invariant", potential="v2"):
    prior = GraphPrior(pair_template(ndim), potential, STIFFNESS, measure)
    chains = Sampler(prior, [pair_table()], prior.nodes, np.random.default_rng(0), 2, moves)
    chains.power[:] = POWER
    chains.confine(*pair_boxes(ndim))
    chains.burn_in(600)
    draws = chains.run(8000, 4)
    assert set(chains.acceptance()) == set(moves)
    values = statistics(draws[..., 0, :], draws[..., 1, :])
    errors = values.std((0, 1)) / np.sqrt(effective_size(values))
    return np.max(np.abs(values.mean((0, 1)) - integrated(ndim, measure, potential)) / errors)


def flat_mean_scale(move, measure):
    prior = GraphPrior(Template((Node("a", (0, 0), 1),)), measure=measure)
    chains = Sampler(prior, [], prior.nodes, np.random.default_rng(0), 2, [move])
    chains.confine(np.array([-5, -5, 0.5]), np.array([5, 5, 2]))
    chains.burn_in(600)
    return chains.run(20_000, 5)[..., -1].mean()


CORRECTED = [["node"], ["wilson"], ["node", "zoom"], ["node", "swell"]]
SYMMETRIC = [["node", "shift"], ["node", "turn"]]


@pytest.mark.parametrize("measure", ["invariant", "lebesgue"])
@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("moves", CORRECTED + SYMMETRIC, ids="+".join)
def test_each_move_keeps_a_two_node_posterior(moves, ndim, measure):
    assert worst_error(moves, ndim, measure) < MOST_ERRORS


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("moves", [["node", "joint"], ["node", "turn", "joint"]], ids="+".join)
def test_a_sampled_rotation_is_integrated_out(moves, ndim):
    assert worst_error(moves, ndim, potential="v2-rotating") < MOST_ERRORS


@pytest.mark.parametrize("move", ["node", "wilson"])
@pytest.mark.parametrize(("measure", "mean"), [("lebesgue", 1.25), ("invariant", 0.8)])
def test_a_flat_target_has_the_reference_measure(move, measure, mean):
    assert flat_mean_scale(move, measure) == pytest.approx(mean, abs=0.015)


def test_wilsons_correction_has_its_reference_value():
    assert proposals.wilson_correction(0.5, 1, 1.5, 0.5, 0.5, 3) == pytest.approx(
        -0.737951, abs=1e-6
    )


def test_the_same_tests_fail_without_the_hastings_corrections(monkeypatch):
    @borrowing
    def careless_node(moves, k, step, nodes, rng):
        # Beside a whole move it stays right, so that the blame falls on that move alone.
        return proposals.propose_node(moves, k, step, nodes, rng) * (len(moves.whole) > 0)

    @borrowing
    def careless_whole(moves, row, step, nodes, rotations, rng):
        return 0 * proposals.propose_whole(moves, row, step, nodes, rotations, rng)

    monkeypatch.setattr(compute, "kernel", numba.njit)  # a copy that stays out of the cache
    spec = importlib.util.find_spec(sweeps.__name__)
    copy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(copy)
    copy.propose_node, copy.propose_whole = careless_node, careless_whole
    monkeypatch.setattr(sampler, "run_chain", copy.run_chain)

    assert worst_error(["node", "shift"]) < MOST_ERRORS
    for measure, mean in ("lebesgue", 1.25), ("invariant", 0.8):
        for moves in CORRECTED:
            assert worst_error(moves, measure=measure) > 2 * MOST_ERRORS
        for move in "node", "wilson":
            assert abs(flat_mean_scale(move, measure) - mean) > 0.04


def peaks_target(template, peaks, regions=()):
    """Each node has a window of its own, with one scale, holding a Gaussian of deviation 0.5."""
    count, side = len(peaks), np.arange(-12, 12.1, 0.25)
    values = -2 * (side[:, None] ** 2 + side**2)[None, None, None]
    table = NodeTable(
        values.astype(np.float32),
        np.zeros(count, int),
        as_3d(np.array(peaks) - 12.0),
        0.25,
        0.0,
        1.0,
        np.zeros(count),
        np.ones(count),
    )
    free, hidden = np.full((count, 2), np.nan), np.zeros(count, bool)
    return Target(None, GraphPrior(template), (table,), regions, free, hidden)


def started(target, seed=0):
    return Metropolis(target.prior, target, target.prior.nodes, np.random.default_rng(seed))


def test_the_walker_honours_power_pins_and_hidden_nodes():
    nodes = Node("a", (0, 0)), Node("b", (0, 10)), Node("c", (10, 0))
    template = Template(nodes, (Edge("a", "b"), Edge("b", "c"), Edge("a", "c")))
    target = peaks_target(template, template.points + 3)
    walker = started(target)
    assert walker.settle()[:, :2] == pytest.approx(template.points + 3, abs=0.3)
    assert walker.acceptance() == {}
    usual = walker.advance(2000)[..., :2].std(0)
    assert usual == pytest.approx(0.5, rel=0.2)
    assert walker.acceptance()["node"] == pytest.approx(0.3, abs=0.08)

    steps = [state.steps.copy() for state in walker.sampler.states]
    target.power, target.pins[0], target.hidden[2] = 4.0, (2, 2), True
    draws = walker.advance(2000)[200:]
    assert (draws[:, 0, :2] == 2).all()
    assert draws[:, 0, 2].std() > 0
    assert draws[:, 1, :2].std(0) == pytest.approx(0.25, rel=0.2)
    assert (draws[:, 2, :2].std(0) > 1.5 * usual[2]).all()
    target.stiffness = 9.0
    assert (walker.advance(2000)[200:, 2].std(0) < 0.6 * draws[:, 2].std(0)).all()
    assert np.array_equal(steps, [state.steps for state in walker.sampler.states])


def test_a_child_figure_is_carried_to_where_its_parent_was_found():
    nodes = [Node(str(n), (0, 6 * n), figure="arm" if n > 1 else "body") for n in range(4)]
    edges = tuple(Edge(str(n), str(n + 1)) for n in range(3))
    template = Template(tuple(nodes), edges, figures=(Figure("arm", "body"),))
    target = peaks_target(template, template.points)
    start = target.prior.nodes + np.outer([0, 0, 1, 1], [40, 0, 0])
    best = Metropolis(target.prior, target, start, np.random.default_rng(0)).settle()
    assert best[:, :2] == pytest.approx(template.points, abs=0.3)


def test_threads_do_not_change_the_draws():
    target = peaks_target(pair_template(2), [[0, 0], [0, 4]])
    with compute.serial():
        alone = started(target).advance(40)
    assert np.array_equal(started(target).advance(40), alone)


def test_region_evidence_is_refused():
    with pytest.raises(ValueError, match="not regions"):
        started(peaks_target(pair_template(2), [[0, 0], [0, 4]], regions=(np.sum,)))
