"""Learning the medial prior from examples, however few."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from ..compute import in_threads
from ..geometry.flows import similarity_flows
from ..template.examples import Example, Examples, Subsets
from ..template.surface import Surface
from .atom_lattice import Lattice, fit_case, mean_lattice
from .atoms import LOG_RADIUS, atoms_log, atoms_mean, atoms_reaching, split, spoke_owners
from .medial import MedialPrior
from .neighbours import Contacts, abutting_atoms, neighbour_field
from .residues import MOST_MODES, Complex, analyse

# Smoothly bent copies of the mean stand in for the variation that a few examples cannot show.
# Together they count as so many examples.
COPIES, COPIES_WORTH = 80, 2.0
# Each bend's deviation and width: in radii of the complex, and then of each object alone.
COMPLEX_BENDS = ((0.06, 1.0), (0.025, 0.35))
OBJECT_BENDS = ((0.06, 1.5), (0.025, 0.5))
THICKNESS = 0.08  # deviation of an object's log radii
POSE = 0.08  # deviation of the turn in radians, the log zoom, and the shift in radii
TOLERANCE, LEAST_TOLERANCE = 0.01, 0.4  # in radii, and in frame units


def learn_medial(examples: Examples, levels: int = len(MOST_MODES)) -> Subsets[MedialPrior]:
    """Fit atoms to each example once, and return what learns a prior from any of them.

    `levels` is 1 for modes of the whole complex alone, 2 to add objects', and 3 to add atoms'.
    """
    template, radius = examples.template, examples.radius
    surface = Surface.of(template)
    parts = [surface.part(number) for number in range(surface.count)]
    lattices = [mean_lattice(part) for part in parts]
    start = _joined(lattices)
    interpolation = _interpolation(template.points, surface, lattices, start)
    abutting = abutting_atoms(start, radius) | block_diag(*(each.abutting for each in lattices))
    holes = np.array([outline.hole for outline in template.outlines])
    normals = np.zeros(template.points.shape)
    normals[surface.rows] = surface.normals

    def fit_atoms(example: Example) -> np.ndarray:
        pairs = zip(lattices, parts, strict=True)
        return np.vstack([fit_case(each, part, example.points[part.rows]) for each, part in pairs])

    cases = np.array(in_threads(fit_atoms, examples.items))

    def fit(subset: Sequence[int]) -> MedialPrior:
        rows = list(subset)
        mean = replace(start, atoms=atoms_mean(cases[rows]))
        weights = np.r_[np.ones(len(rows)), np.full(COPIES, COPIES_WORTH / COPIES)]
        weights /= len(rows) - 1 + COPIES_WORTH
        sample = np.concatenate([cases[rows], _bent_copies(mean, radius)])
        (first, *finer), coefficients = analyse(mean, sample, weights, levels)
        field = neighbour_field(mean, [first, *finer], abutting, coefficients, weights)
        poses = _pose_modes(mean, radius)
        modes = np.concatenate([poses, first.modes])
        return MedialPrior(
            mean,
            (replace(first, modes=modes, regions=np.zeros(len(modes), int)), *finer),
            len(poses),
            block_diag(np.eye(len(poses)), field),
            Contacts.of(surface, holes, examples.shapes[rows], radius),
            interpolation,
            normals,
            template.scales,
            max(TOLERANCE * radius, LEAST_TOLERANCE),
        )

    return fit


def _joined(lattices: Sequence[Lattice]) -> Complex:
    counts = [len(lattice.atoms) for lattice in lattices]
    firsts = np.cumsum(counts) - counts
    return Complex(
        np.vstack([lattice.atoms for lattice in lattices]),
        np.concatenate([first + each.ends for first, each in zip(firsts, lattices, strict=True)]),
        np.repeat(range(len(counts)), counts),
    )


def _interpolation(
    points: np.ndarray, surface: Surface, lattices: Sequence[Lattice], mean: Complex
) -> np.ndarray:
    """From all spoke tips to all nodes, each of which follows the outline nearest to it.

    A node that outlines share takes their average.
    """
    distances = cdist(points, surface.points)
    nearest = distances <= distances.min(1, keepdims=True)
    follows = nearest @ (surface.objects[:, None] == np.arange(surface.count))
    listed = np.isin(np.arange(len(points)), surface.rows)
    follows[listed] = False
    follows[surface.rows, surface.objects] = True
    shares = follows / follows.sum(1, keepdims=True)
    owners = mean.objects[spoke_owners(len(mean.objects), mean.ends)]
    matrix = np.zeros((len(points), len(owners)))
    for number, lattice in enumerate(lattices):
        matrix[:, owners == number] = shares[:, number, None] * lattice.interpolation(points)
    return matrix


def _anchors(mean: Complex) -> np.ndarray:
    """Hubs, then spoke tips."""
    return np.vstack([split(mean.atoms)[0], mean.tips(mean.atoms)])


def _carried(mean: Complex, moves: np.ndarray) -> np.ndarray:
    """The mean's atoms when its anchors make ``(N, anchors, ndim)`` moves."""
    hubs, tips = np.split(_anchors(mean) + moves, [len(mean.atoms)], axis=1)
    return atoms_reaching(hubs, tips, mean.ends)


def _bent_copies(mean: Complex, radius: float) -> np.ndarray:
    rng, anchors = np.random.default_rng(0), _anchors(mean)
    owners = np.r_[mean.objects, mean.objects[spoke_owners(len(mean.objects), mean.ends)]]
    squares = cdist(anchors, anchors, "sqeuclidean")

    def bends(size: float, kinds: Sequence[tuple[float, float]]) -> np.ndarray:
        return np.sum(
            [(d * size) ** 2 * np.exp(-squares / (w * size) ** 2 / 2) for d, w in kinds], 0
        )

    covariance = bends(radius, COMPLEX_BENDS) + 1e-8 * radius**2 * np.eye(len(anchors))
    for number in np.unique(owners):
        own = owners == number
        size = float(np.linalg.norm(anchors[own].std(0)))
        covariance += np.outer(own, own) * bends(size, OBJECT_BENDS)
    moves = np.linalg.cholesky(covariance) @ rng.normal(size=(COPIES, *anchors.shape))
    copies = _carried(mean, moves)
    thickness = rng.normal(0, THICKNESS, (COPIES, owners.max() + 1))
    copies[..., LOG_RADIUS] += thickness[:, mean.objects]
    return copies


def _pose_modes(mean: Complex, radius: float) -> np.ndarray:
    """The tangent vectors of shifting, zooming and turning the whole complex."""
    moves = 1e-4 * similarity_flows(_anchors(mean), radius)
    return POSE * atoms_log(mean.atoms, _carried(mean, moves)) / 1e-4
