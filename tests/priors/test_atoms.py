import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import special_ortho_group

from napari_scaletemplate.priors.atoms import (
    atoms_exp,
    atoms_log,
    atoms_mean,
    atoms_reaching,
    join,
    sphere_exp,
    sphere_log,
    sphere_mean,
    split,
    spokes_of,
    transformed,
    unit,
)
from napari_scaletemplate.priors.residues import principal_modes


def random_atoms(ndim, seed):
    rng = np.random.default_rng(seed)
    spokes = unit(rng.normal(size=(5, 2, ndim)))
    return join(10 * rng.normal(size=(5, ndim)), spokes, rng.normal(size=(5, 2)))


def test_the_frechet_mean_of_the_three_axes_is_their_diagonal():
    assert_allclose(sphere_mean(np.eye(3)), 0.577350, atol=1e-6)


def test_the_frechet_mean_averages_angles_and_not_chords():
    angles = np.array([0, 0, 1.8])
    assert_allclose(sphere_mean(np.c_[np.cos(angles), np.sin(angles)]), [np.cos(0.6), np.sin(0.6)])


def test_a_quarter_turn_has_a_tangent_as_long_as_its_arc():
    x, y, _ = np.eye(3)
    assert_allclose(sphere_log(x, y), np.pi / 2 * y)
    assert_allclose(sphere_exp(x, np.pi / 2 * y), y, atol=1e-12)
    assert_allclose(sphere_exp(x, sphere_log(x, x)), x)


def test_a_tangent_measures_growth_and_turns_in_radii():
    base = np.array([[0, 0, 1, 0, -1, 0, np.log(2), 0]])
    other = np.array([[3, 4, 0, 1, -1, 0, np.log(6), np.log(1.5)]])
    assert_allclose(atoms_log(base, other), [[3, 4, 0, np.pi, 0, 0, *(2 * np.log([3, 1.5]))]])


@pytest.mark.parametrize("ndim", [2, 3])
def test_exp_undoes_log_and_the_mean_lies_halfway(ndim):
    base, other = random_atoms(ndim, 0), random_atoms(ndim, 1)
    tangent = atoms_log(base, other)
    assert_allclose(atoms_exp(base, tangent), other, atol=1e-9)
    assert_allclose(atoms_mean(np.array([base, other])), atoms_exp(base, tangent / 2), atol=1e-6)


@pytest.mark.parametrize("ndim", [2, 3])
def test_tangents_follow_a_similarity_of_their_atoms(ndim):
    turn = special_ortho_group.rvs(ndim, random_state=0)

    def moved(atoms):
        hubs, spokes, logs = split(atoms)
        return join(3 * hubs @ turn.T, spokes @ turn.T, logs + np.log([3, 1]))

    base, other = random_atoms(ndim, 0), random_atoms(ndim, 1)
    expected = transformed(atoms_log(base, other), np.tile(3 * turn, (5, 1, 1)))
    assert_allclose(atoms_log(moved(base), moved(other)), expected, atol=1e-9)


def test_an_end_atom_adds_an_elongated_bisector():
    atom, ends = np.array([[1, 1, 1, 0, 0, 1, np.log(2), np.log(1.5)]]), np.array([0])
    tips = spokes_of(atom, ends)[0]
    assert_allclose(tips, [[3, 1], [1, 3], [1 + 3 / np.sqrt(2)] * 2])
    assert_allclose(atoms_reaching(atom[:, :2], tips, ends), atom, atol=1e-5)


def test_principal_modes_stop_at_95_percent_of_the_variance():
    directions, deviations = principal_modes(np.diag(np.sqrt([6, 90, 3, 1])), np.ones(4), 8)
    assert_allclose(deviations**2, [90, 6])
    assert_allclose(np.abs(directions), np.eye(4)[[1, 0]], atol=1e-12)
