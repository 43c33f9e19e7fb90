"""Corresponding nodes on the boundaries of label images: polygons in 2D, meshes in 3D."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ..compute import in_threads, serial_blas
from ..geometry.image import Image
from ..geometry.mesh import boundary_size, cell_normals, neighbour_mean
from ..geometry.pose import Pose
from ..geometry.pyramid import Pyramid
from ..geometry.simplification import simplify
from ..geometry.view import View
from .pieces import Piece, find_pieces, match_pose, pair_pieces
from .template import Node, Outline, Template

_NODES = {2: 64, 3: 150}
_FEWEST_NODES = {2: 8, 3: 20}  # per outline
_DENSITY = 3  # boundary points that are matched, per node
_MOST_AVERAGED = 8


def correspond(
    images: Sequence[Image], labels: Sequence[np.ndarray]
) -> tuple[Template, list[np.ndarray]]:
    """Put the same outlines on every label image.

    Each piece of a label, and each hole in it, gets an outline; specks get none.

    Returns
    -------
    template
        The outlines, in the first image's array indices. Nodes are named ``label.number``.
    points
        For each image, ``(K, ndim)`` array indices; NaN on outlines that it lacks.
    """
    with serial_blas():
        found = in_threads(lambda pair: find_pieces(*pair), zip(images, labels, strict=True))
        poses = _poses(images, found)
        aligned = [
            [piece.at(pose.inverse()(piece.points)) for piece in pieces]
            for pieces, pose in zip(found, poses, strict=True)
        ]
        references = _typical_pieces(aligned)
        partners = zip(*(pair_pieces(references, pieces) for pieces in aligned), strict=True)
        fitted = in_threads(
            lambda job: _fit_outline(*job),
            zip(references, partners, _node_counts(references), strict=True),
        )
    means = [mean for mean, _ in fitted]
    shapes = np.concatenate([shapes for _, shapes in fitted], axis=1)
    first = np.where(np.isnan(shapes[0]), np.vstack([mean.points for mean in means]), shapes[0])
    points = [
        image.to_indices(pose(shape))
        for image, pose, shape in zip(images, poses, shapes, strict=True)
    ]
    return _template(means, images[0].to_indices(poses[0](first))), points


def _poses(images: Sequence[Image], found: Sequence[list[Piece]]) -> list[Pose]:
    """From the world of the first example with the most labels, to each example's world."""
    still = Pose(np.eye(images[0].ndim), np.zeros(images[0].ndim))
    fullest = int(np.argmax([len({piece.label for piece in pieces}) for pieces in found]))
    view = View(Pyramid(images[fullest]), still)

    def pose(index: int) -> Pose:
        if index == fullest:
            return still
        return match_pose(found[fullest], found[index], (view, View(Pyramid(images[index]), still)))

    return in_threads(pose, range(len(images)))


def _typical_pieces(aligned: Sequence[list[Piece]]) -> list[Piece]:
    """Each label as it is in an example with the usual number of pieces, and a middling size."""
    typical = []
    for label in sorted({piece.label for pieces in aligned for piece in pieces}):
        cases = [own for pieces in aligned if (own := [p for p in pieces if p.label == label])]
        usual = Counter(map(len, cases)).most_common(1)[0][0]
        cases = sorted((own for own in cases if len(own) == usual), key=lambda own: own[0].width)
        typical += cases[len(cases) // 2]
    return typical


def _node_counts(pieces: Sequence[Piece]) -> list[int]:
    ndim = pieces[0].points.shape[1]
    extents = np.array([boundary_size(piece.points, piece.cells) for piece in pieces])
    return [max(round(_NODES[ndim] * e / extents.sum()), _FEWEST_NODES[ndim]) for e in extents]


def _simplified(piece: Piece, count: int) -> Piece:
    points, cells = simplify(piece.points, piece.cells, count)
    return replace(piece, points=points, cells=cells)


def _fit_outline(
    reference: Piece, partners: Sequence[Piece | None], count: int
) -> tuple[Piece, np.ndarray]:
    """The mean outline, and its nodes on each partner, ``(examples, count, ndim)``."""
    dense = _simplified(reference, _DENSITY * count)
    present = [partner for partner in partners if partner is not None][:_MOST_AVERAGED]
    mean = dense.at(np.mean([_carry(dense, dense, partner) for partner in present], 0))
    outline = _simplified(mean, count)
    absent = np.full(outline.points.shape, np.nan)
    return outline, np.array([absent if p is None else _carry(outline, mean, p) for p in partners])


def _carry(outline: Piece, source: Piece, target: Piece) -> np.ndarray:
    """Where the points of `outline`, which lies on `source`, belong on `target`."""
    moved = outline.at(_morph(outline.points, source, target))
    # Normals count as coordinates, so that no point crosses to the far side of a thin part.
    reach = 0.1 * target.width
    tree = KDTree(np.c_[target.points, reach * target.normals])
    average = neighbour_mean(outline.cells, len(outline.points))
    for smoothing in (0.5, 0.25, 0.0):
        nearest = tree.query(np.c_[moved.points, reach * moved.normals])[1]
        normals = target.normals[nearest]
        step = normals * ((target.points[nearest] - moved.points) * normals).sum(1, keepdims=True)
        moved = moved.at(moved.points + step + smoothing * (average @ step - step))
    # Chords cut inside a curved boundary, so push them out until they enclose as much.
    lack = (abs(target.size) - abs(moved.size)) / boundary_size(moved.points, moved.cells)
    return moved.points + np.clip(lack, -reach, reach) * moved.normals


def _morph(riders: np.ndarray, source: Piece, target: Piece) -> np.ndarray:
    """Move `riders` with a field that takes `source` to `target`.

    Soft matches, made from both sides, pull on a smooth field whose stiffness falls.
    """
    count = len(source.points)
    centre, radius = target.points.mean(0), np.linalg.norm(target.points.std(0))
    goals, facing, shares = _patches(target, 1.5 * count)
    goals = (goals - centre) / radius
    moved = np.vstack([source.points, riders]) - source.points.mean(0)
    moved /= np.linalg.norm(source.points.std(0))
    for width in np.geomspace(0.7, 0.12, 14):
        own = source.at(moved[:count])
        reach = 0.3 * width
        match = _affinity(
            np.c_[own.points / reach, 1.5 * own.normals], np.c_[goals / reach, 1.5 * facing]
        )
        match = match / match.sum(0) * shares + match * shares / (match @ shares)[:, None] / count
        mass = match.sum(1, keepdims=True)
        smooth = _affinity(moved / width, own.points / width)
        moved += smooth @ (match @ goals - mass * own.points) / (smooth @ mass)
    return centre + radius * moved[count:]


def _patches(piece: Piece, count: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut a boundary into about `count` patches: their centres, normals and shares of it."""
    areas = np.linalg.norm(cell_normals(piece.points, piece.cells), axis=1)
    side = 1.2 * (areas.sum() / count) ** (1 / (piece.cells.shape[1] - 1))
    centres, normals = piece.points[piece.cells].mean(1), piece.normals[piece.cells].mean(1)
    boxes = ((centres - centres.min(0)) / side).astype(int)
    patch = np.unique(np.ravel_multi_index(boxes.T, boxes.max(0) + 1), return_inverse=True)[1]
    totals = np.bincount(patch, areas)
    average = sparse.csr_array((areas / totals[patch], (patch, np.arange(len(patch)))))
    return average @ centres, average @ normals, (totals / totals.sum()).astype(np.float32)


def _affinity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A unit Gaussian of the distance between each pair of rows, never quite zero."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    exponent = first @ second.T - (first**2).sum(1)[:, None] / 2 - (second**2).sum(1) / 2
    return np.exp(np.maximum(exponent, -50))


def _template(pieces: Sequence[Piece], points: np.ndarray) -> Template:
    outlines, numbered = [], Counter[int]()
    for piece in pieces:
        start = numbered[piece.label] + 1
        names = tuple(f"{piece.label}.{start + n}" for n in range(len(piece.points)))
        numbered[piece.label] += len(names)
        faces = tuple(map(tuple, piece.cells.tolist())) if points.shape[1] == 3 else ()
        outlines.append(Outline(names, piece.label, faces, piece.hole))
    every_name = [name for outline in outlines for name in outline.nodes]
    nodes = (Node(name, tuple(row)) for name, row in zip(every_name, points.tolist(), strict=True))
    return Template(tuple(nodes), outlines=tuple(outlines))
