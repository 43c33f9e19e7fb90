from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from napari_scaletemplate.geometry.metric import distance
from napari_scaletemplate.inference.draws import draw_prior, sample_prior, standard_shapes
from napari_scaletemplate.inference.sampler import Sampler
from napari_scaletemplate.inference.stiffness import estimate_stiffness, strains
from napari_scaletemplate.priors.graph import JOINT_STIFFNESS, POTENTIALS, GraphPrior
from napari_scaletemplate.template.connections import connect
from napari_scaletemplate.template.template import Edge, Figure, Node, Template

PAIR = Template((Node("a", (0, 0), 1), Node("b", (0, 1), 1)), (Edge("a", "b"),))


def cloud(ndim, count=5):
    rng = np.random.default_rng(ndim)
    points = rng.uniform(0, 10, (count, ndim))
    return connect(Template.from_points(points).moved(points, rng.uniform(1, 3, count)))


def turned(nodes, angle):
    ndim = nodes.shape[1] - 1
    axis = [0, 0, 1] if ndim == 2 else [0.6, 0, 0.8]
    matrix = Rotation.from_rotvec(angle * np.array(axis)).as_matrix()[:ndim, :ndim]
    return np.c_[nodes[:, :-1] @ matrix, nodes[:, -1]]


@pytest.mark.parametrize(
    ("second", "energies"),
    [((1, 0, 1), (0, 1.852519, 1.852519)), ((0, 2, 2), (0.238291, 0.533065, 0.238291))],
)
def test_pair_energies_have_their_reference_values(second, energies):
    found = [GraphPrior(PAIR, name, 1).energy([(0, 0, 1), second]) for name in ("v1", "v2", "v3")]
    assert found == pytest.approx(energies, abs=1e-6)


def test_amit_kong_has_its_reference_value():
    equilateral = connect(Template.from_points([[0, 0], [0, 1], [np.sqrt(0.75), 0.5]]))
    prior = GraphPrior(equilateral, "amit-kong", 1)
    assert strains(prior, [[[0, 0, 2], [0, 3, 2], [4, 0, 2]]]).sum() == pytest.approx(
        0.393497, abs=1e-6
    )
    assert prior.energy([[0, 0, 2]] * 3) == np.inf


def test_a_vanishing_chord_has_no_angle():
    nodes = [(0, 0, 1), (0, 0, 3)]
    assert GraphPrior(PAIR, "v3").energy(nodes) == GraphPrior(PAIR, "v1").energy(nodes)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("potential", POTENTIALS)
def test_each_potential_has_its_invariances(potential, ndim):
    prior = GraphPrior(cloud(ndim), potential)
    nodes = prior.nodes + np.random.default_rng(0).uniform(-0.5, 0.5, prior.nodes.shape)
    moved = [3 * nodes + np.append(np.full(ndim, 7), 0), turned(nodes, 1.0)]
    rest, strain, zoomed, rotated = strains(prior, [prior.nodes, nodes, *moved]).sum(1)
    assert rest == pytest.approx(0, abs=1e-9)
    assert strain > 0.01
    assert zoomed == pytest.approx(strain)
    assert (rotated == pytest.approx(strain)) == (potential not in ("v2", "v3"))


def test_an_articulated_arm_swings_for_the_price_of_its_joint():
    nodes = [Node(str(n), (0, 10 * n - 20), 1, figure="arm" if n > 1 else "body") for n in range(5)]
    edges = tuple(Edge(str(n), str(n + 1)) for n in range(4))
    template = Template(tuple(nodes), edges, figures=(Figure("arm", "body"),))
    prior = GraphPrior(template, "v2-articulated")
    bent = np.vstack([prior.nodes[:2], turned(prior.nodes[2:], 0.5)])
    assert prior.energy(bent) == pytest.approx(JOINT_STIFFNESS * 2 * (1 - np.cos(0.5)), rel=0.03)
    assert GraphPrior(template, "v2-rotating").energy(bent) > 10 * prior.energy(bent)
    # The angle between the figures follows the joint's von Mises law, widened a little by springs.
    draws = sample_prior(prior, 4000, np.random.default_rng(0))
    body, arm = (np.arctan2(*(draws[:, j] - draws[:, i]).T[:2]) for i, j in ((0, 2), (2, 4)))
    assert np.cos(arm - body).mean() == pytest.approx(0.8635, abs=0.03)


def test_the_pinned_pair_has_its_reference_means():
    loose, directed = (draw_prior(PAIR, 12_000, name, stiffness=10) for name in ("v1", "v2"))
    assert (loose[:, 0] == (0, 0, 1)).all()
    assert distance(loose[:, 0], loose[:, 1]).mean() == pytest.approx(1.092, abs=0.01)
    assert strains(GraphPrior(PAIR), directed).mean() == pytest.approx(0.155, abs=0.006)


@pytest.mark.parametrize("measure", ["invariant", "lebesgue"])
def test_the_inverse_gamma_has_its_mean_and_variation(measure):
    prior = GraphPrior(Template((Node("a", (0, 0), 3),)), "v1-gamma", measure=measure)
    chains = Sampler(prior, [], prior.nodes, np.random.default_rng(0))
    chains.confine(np.zeros(3), np.array([0, 0, np.inf]))
    scales = chains.run(5000, 3)[..., -1].ravel()
    # The invariant measure gives a node a square of side s to roam, which holding it takes away.
    weights = scales**2 if measure == "invariant" else None
    assert np.average(scales, weights=weights) == pytest.approx(3, rel=0.02)
    assert np.sqrt(np.cov(scales, aweights=weights)) == pytest.approx(0.75, rel=0.08)


@pytest.mark.parametrize("potential", POTENTIALS)
def test_draws_follow_the_affine(potential):
    affine, template = np.diag([2.0, 1, -0.5, 1]), cloud(3)
    indexed = template.moved(template.points / [2, 1, -0.5])
    plain = draw_prior(template, 5, potential)
    assert plain.shape == (5, 5, 4)
    assert draw_prior(indexed, 5, potential, affine=affine) * [2, 1, -0.5, 1] == pytest.approx(
        plain
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ()}, r"improper.*fixed=\['\d'\]"),
        ({"fixed": [0], "potential": "amit-kong"}, "improper unless 2"),
        ({"fixed": ["tail"]}, "'tail'"),
        ({"stiffness": 0}, "stiffness must be positive"),
        ({"potential": "v4"}, "'v4'"),
        ({"count": 10**12}, "cannot make"),
    ],
)
def test_bad_requests_for_draws_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        draw_prior(cloud(2), **options)


def test_a_graph_prior_needs_a_connected_graph():
    with pytest.raises(ValueError, match=r"disconnected.*'b'"):
        GraphPrior(replace(PAIR, edges=()))


@pytest.mark.parametrize("ndim", [2, 3])
def test_standard_shapes_forget_the_pose(ndim):
    nodes = GraphPrior(cloud(ndim)).nodes
    mirrored = nodes * np.append(-1, np.ones(ndim))
    poses = np.array([nodes, 3 * turned(nodes, 2.5) + 4, mirrored])[..., :-1]
    plain, posed, flipped = standard_shapes(poses)
    assert posed == pytest.approx(plain)
    assert flipped != pytest.approx(plain)
    assert np.linalg.norm(plain) == pytest.approx(1)
    assert plain[0] == pytest.approx(np.eye(ndim)[0] * np.linalg.norm(plain[0]))
    assert np.ptp(standard_shapes(poses, reflect=2), axis=0) == pytest.approx(0, abs=1e-9)


def test_geyer_thompson_recovers_the_stiffness_of_each_class():
    template = cloud(2)
    examples = sample_prior(GraphPrior(template, "v1", 3), 400, np.random.default_rng(1))
    assert estimate_stiffness(GraphPrior(template, "v1"), examples) == pytest.approx([3], rel=0.12)

    chain = tuple(Edge(str(n), str(n + 1), 1 if n < 3 else 8) for n in range(1, 5))
    truth = GraphPrior(replace(template, edges=chain), "v2", 2)
    examples = sample_prior(truth, 400, np.random.default_rng(1))
    uniform = replace(template, edges=tuple(replace(edge, stiffness=1) for edge in chain))
    found = estimate_stiffness(GraphPrior(uniform), examples, [0, 0, 1, 1])
    assert found == pytest.approx([2, 16], rel=0.15)


def test_examples_equal_to_the_template_give_no_estimate():
    with pytest.raises(ValueError, match="never strain"):
        estimate_stiffness(GraphPrior(PAIR), [GraphPrior(PAIR).nodes])
