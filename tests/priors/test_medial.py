from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from napari_scaletemplate.geometry.contours import boundaries
from napari_scaletemplate.geometry.lattice import lattice
from napari_scaletemplate.geometry.mesh import self_intersects
from napari_scaletemplate.geometry.simplification import simplify
from napari_scaletemplate.priors.atom_lattice import fit_case, mean_lattice
from napari_scaletemplate.priors.atoms import radii, split, spokes_of
from napari_scaletemplate.priors.medial_learning import learn_medial
from napari_scaletemplate.priors.neighbours import Contacts, neighbour_field
from napari_scaletemplate.priors.residues import Complex, Level
from napari_scaletemplate.template.examples import Example, Examples
from napari_scaletemplate.template.outlines import outline_cells
from napari_scaletemplate.template.surface import Surface
from napari_scaletemplate.template.template import Outline, Template

SEMI_AXES = {2: (30.0, 10.0), 3: (14.0, 9.0, 5.0)}


def ellipsoids(semi_axes, shifts=(0,)):
    """A template of equal ellipsoids, moved by `shifts` along their shortest axis."""
    ndim, half = len(semi_axes), int(max(semi_axes)) + 2
    field = np.linalg.norm((lattice(0.0, (2 * half + 1,) * ndim, 1.0) - half) / semi_axes, axis=-1)
    points, cells = simplify(*boundaries(field, 1)[0], 24 if ndim == 2 else 70)
    every = np.vstack([points - half + shift * np.eye(ndim)[-1] for shift in shifts])
    template, faces = Template.from_points(every), tuple(map(tuple, cells)) * (ndim == 3)
    names = np.reshape(template.names, (len(shifts), -1)).tolist()
    outlines = (Outline(tuple(own), number + 1, faces) for number, own in enumerate(names))
    return replace(template, outlines=tuple(outlines))


def learned(template, shapes):
    items = tuple(Example(None, shape, np.ones(len(shape), bool)) for shape in shapes)
    radius = np.linalg.norm(template.points.std(0))
    return learn_medial(Examples(template, items, radius))(range(len(items)))


@pytest.mark.parametrize("semi_axes", [*SEMI_AXES.values(), (12.0, 12.0), (8.0, 8.0, 8.0)])
def test_spokes_reach_an_ellipsoid_from_inside(semi_axes):
    lattice = mean_lattice(Surface.of(ellipsoids(semi_axes)))
    tips, directions = spokes_of(lattice.atoms, lattice.ends)
    assert_allclose(np.linalg.norm(tips / semi_axes, axis=1), 1, atol=0.1)
    assert (np.linalg.norm(split(lattice.atoms)[0] / semi_axes, axis=1) < 1).all()
    normals = tips / np.square(semi_axes)
    assert np.mean((directions * normals).sum(1) / np.linalg.norm(normals, axis=1)) > 0.9


@pytest.mark.parametrize("ndim", [2, 3])
def test_atoms_lie_midway_and_thicken_with_their_object(ndim):
    surface = Surface.of(ellipsoids(SEMI_AXES[ndim]))
    lattice = mean_lattice(surface)
    assert np.abs(split(lattice.atoms)[0][:, -1]).max() < 1
    thicker = fit_case(lattice, surface, surface.points * np.r_[np.ones(ndim - 1), 1.3])
    inner = np.setdiff1d(range(len(thicker)), lattice.ends)
    assert_allclose((radii(thicker) / radii(lattice.atoms))[inner], 1.3, atol=0.1)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_first_mode_is_the_bend_that_the_examples_show(ndim):
    template = ellipsoids(SEMI_AXES[ndim])
    bend = np.zeros(template.points.shape)
    bend[:, -1] = (template.points[:, 0] ** 2 - template.points[:, 0].var()) / SEMI_AXES[ndim][0]
    prior = learned(template, [template.points + t * bend for t in np.linspace(-0.6, 0.6, 12)])
    assert abs(np.corrcoef(prior.slopes[prior.poses].ravel(), bend.ravel())[0, 1]) > 0.9
    seen, unseen = (np.c_[template.points + b / 2, template.scales] for b in (bend, bend[:, ::-1]))
    assert prior.energy(seen) < 0.5 * prior.energy(unseen)


@pytest.mark.parametrize("ndim", [2, 3])
def test_one_example_of_two_objects_gives_varied_valid_shapes(ndim):
    template = ellipsoids(SEMI_AXES[ndim], np.array([-1.05, 1.05]) * SEMI_AXES[ndim][-1])
    prior = learned(template, [template.points])
    assert [len(level) for level in prior.regions] == [1, 2, len(prior.mean.atoms)]
    assert_allclose(prior.decode(np.zeros((1, prior.size)))[0], template.points, atol=0.3)
    shapes = prior.draw(40, np.random.default_rng(0))
    assert shapes.std(0).min() > 0.5
    for outline in template.outlines:
        cells = outline_cells(template, outline)
        assert np.mean([not self_intersects(shape, cells) for shape in shapes]) >= 0.95


def test_a_node_on_no_outline_moves_with_the_complex():
    plain = ellipsoids(SEMI_AXES[2])
    template = replace(Template.from_points([*plain.points, (5, 14)]), outlines=plain.outlines)
    prior = learned(template, [template.points])
    coefficients = prior.encode(plain.points[[*range(24), 0]] + 2, np.r_[[0.1] * 24, np.inf])[0]
    assert_allclose(prior.decode(coefficients[None])[0, -1], (7, 16), atol=0.3)


def test_objects_may_slide_and_part_but_not_overlap():
    template = ellipsoids(SEMI_AXES[2], (-10, 10))
    surface = Surface.of(template)
    contacts = Contacts.of(surface, np.zeros(2, bool), template.points[None], 10.0)

    def overlap(move):
        return contacts.overlaps(template.points + np.outer(surface.objects, move)).max()

    assert overlap((0, 3)) == 0
    assert overlap((3, 0)) < 0.3
    assert overlap((0, -3)) > 2.5


def test_a_region_is_predicted_from_its_neighbour_and_parent_but_not_from_a_stranger():
    mean = Complex(np.zeros((3, 8)), np.array([0]), np.arange(3))
    levels = [Level(np.zeros((1, 3, 8)), np.zeros(1, int), False)]
    levels += [Level(np.zeros((3, 3, 8)), np.arange(3), True)]
    abutting = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    parent, child = np.random.default_rng(0).normal(size=(2, 4000))
    coefficients = np.c_[parent, child, child, (child + parent) / np.sqrt(2)]
    field = neighbour_field(mean, levels, abutting, coefficients, np.full(4000, 1 / 4000))
    slopes = np.eye(4) - field / np.diag(field)[:, None]
    # The ridge halves every slope.
    assert_allclose(slopes[2:], [[0, 0.5, 0, 0], [0.5 / np.sqrt(2), 0, 0, 0]], atol=0.03)
    assert_allclose((coefficients @ field.T).std(0), 1, atol=0.05)
