"""The closed boundaries in a label image, and how two images' boundaries lie to each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from skimage.transform import downscale_local_mean

from ..geometry.contours import boundaries
from ..geometry.image import Image
from ..geometry.mesh import enclosed_size, vertex_normals
from ..geometry.pose import Pose, fit_pose
from ..geometry.selection import evenly_chosen
from ..geometry.view import View

MOST_PIECES = 16  # per label
_LONGEST_SIDE = {2: 384, 3: 64}
# A piece is a speck unless it has this share of its label's largest, or is many pixels across.
_LARGE_SHARE, _SMALL_SHARE, _MANY_PIXELS = 0.2, 0.02, 6
# How much better, in log misfit, a turned or mirrored match must be than an upright one.
_TURN_COST, _MIRROR_COST = 0.4, 0.1


@dataclass(frozen=True, eq=False)
class Piece:
    """One closed boundary of a label, in world units, facing away from what it encloses."""

    label: int
    hole: bool
    points: np.ndarray
    cells: np.ndarray

    @cached_property
    def size(self) -> float:
        return float(enclosed_size(self.points, self.cells))

    @cached_property
    def normals(self) -> np.ndarray:
        return vertex_normals(self.points, self.cells) * np.sign(self.size)

    @property
    def width(self) -> float:
        """The side of a square or cube of the same size."""
        return abs(self.size) ** (1 / self.points.shape[1])

    def at(self, points: np.ndarray) -> "Piece":
        return replace(self, points=points)


def _thinned(points: np.ndarray, most: int) -> np.ndarray:
    """At most `most` rows, taken evenly."""
    return points[evenly_chosen(len(points), min(most, len(points)))]


def find_pieces(image: Image, labels: np.ndarray) -> list[Piece]:
    """Every label's boundaries but for specks, by label and then largest first."""
    pieces = []
    for value in np.unique(labels[labels > 0]):
        mask = labels == value
        (box,) = ndimage.find_objects(mask.view(np.uint8))
        steps = -(-np.array(mask[box].shape) // _LONGEST_SIDE[mask.ndim])
        share = downscale_local_mean(mask[box].astype(np.float32), tuple(steps))
        share = ndimage.gaussian_filter(np.pad(share, 2), 0.6)
        # Blurring thins a thin object; a lower level then keeps its size.
        level = min(0.5, 0.95 * np.sort(share, axis=None)[-max(1, round(share.sum()))])
        corner = np.array([side.start for side in box]) + (steps - 1) / 2
        found = [
            (enclosed_size(points, cells) * steps.prod(), corner + (points - 2) * steps, cells)
            for points, cells in boundaries(-share, -level)
        ]
        found.sort(key=lambda piece: -abs(piece[0]))
        largest = abs(found[0][0])
        least = np.clip(_MANY_PIXELS**mask.ndim, _SMALL_SHARE * largest, _LARGE_SHARE * largest)
        pieces += [
            Piece(int(value), bool(size < 0), image.to_world(points), cells)
            for size, points, cells in found[:MOST_PIECES]
            if abs(size) >= least
        ]
    return pieces


def pair_pieces(pieces: Sequence[Piece], others: Sequence[Piece]) -> list[Piece | None]:
    """For each piece, the one among `others` of like label, place and size, if there is one."""
    unlike = 1e6

    def cost(piece: Piece, other: Piece) -> float:
        if (piece.label, piece.hole) != (other.label, other.hole):
            return unlike
        gap = np.linalg.norm(piece.points.mean(0) - other.points.mean(0))
        return gap / (piece.width + other.width) + abs(np.log(piece.width / other.width))

    costs = np.array([[cost(piece, other) for other in others] for piece in pieces])
    pairs = dict(zip(*linear_sum_assignment(costs), strict=True))
    return [
        others[pairs[row]] if row in pairs and costs[row, pairs[row]] < unlike else None
        for row in range(len(pieces))
    ]


def match_pose(source: Sequence[Piece], target: Sequence[Piece], views: tuple[View, View]) -> Pose:
    """The similarity that lays `source` on `target`, at any angle and mirrored or not.

    The images, seen in world coordinates by `views`, decide what symmetric shapes leave open.
    """
    shared = sorted({p.label for p in source} & {p.label for p in target})
    if not shared:
        ndim = views[0].image.ndim
        return Pose(np.eye(ndim), np.zeros(ndim))
    clouds = _cloud(source, shared), _cloud(target, shared)
    trees = [KDTree(cloud) for cloud in clouds]
    all_ours, all_theirs = (cloud[:, :-1] for cloud in clouds)
    centre, their_centre = all_ours.mean(0), all_theirs.mean(0)
    radius, their_radius = np.linalg.norm(all_ours.std(0)), np.linalg.norm(all_theirs.std(0))
    (ours, our_labels), (theirs, their_labels) = (
        np.hsplit(_thinned(cloud, 60 + 4 * len(shared)), [-1]) for cloud in clouds
    )
    probes = np.repeat(ours, 6, 0)
    probes = probes + np.random.default_rng(0).normal(0, 0.3 * radius, probes.shape)
    seen = views[0].sample(probes, radius / 10)[0]

    def improved(pose: Pose, rounds: int) -> tuple[float, Pose]:
        for _ in range(rounds):
            gaps, nearest = trees[1].query(np.hstack([pose(ours), our_labels]))
            gaps_back, back = trees[0].query(np.hstack([pose.inverse()(theirs), their_labels]))
            pairs = np.vstack([ours, all_ours[back]]), np.vstack([all_theirs[nearest], theirs])
            pose = fit_pose(*pairs, mirrored=pose.mirrored)
        misfit = (gaps.mean() / their_radius + gaps_back.mean() / radius) / 2
        other = views[1].sample(pose(probes), their_radius / 10)[0]
        likeness = np.cov(seen, other)[0, 1] / (seen.std() * other.std() + 1e-6)
        turned = np.trace(pose.rotation) < len(centre) - 0.6
        cost = np.log((misfit + 0.03) * (1.2 - likeness))
        return cost + _TURN_COST * turned + _MIRROR_COST * pose.mirrored, pose

    linears = _turns(all_ours, all_theirs) * their_radius / radius
    upright, *rest = (improved(Pose(m, their_centre - m @ centre), 1) for m in linears)
    best = [upright, *sorted(rest, key=lambda match: match[0])[:4]]
    return min((improved(pose, 10) for _, pose in best), key=lambda match: match[0])[1]


def _cloud(pieces: Sequence[Piece], labels: list[int]) -> np.ndarray:
    """Boundary points, with a last coordinate that puts different labels far apart."""
    parts = []
    for label in labels:
        points = np.vstack([piece.points for piece in pieces if piece.label == label])
        points = points[evenly_chosen(len(points), 2000 // len(labels))]
        parts.append(np.c_[points, np.full(len(points), 1e15 * label)])
    return np.vstack(parts)


def _turns(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """No turn, then turns and reflections that pair the clouds' principal axes in every way."""
    ndim = source.shape[1]
    if ndim == 2:
        turns = Rotation.create_group("C16").as_matrix()[:, :2, :2]
    else:
        turns = Rotation.create_group("O").as_matrix()
    turns = np.concatenate([turns, turns * np.r_[-1, np.ones(ndim - 1)]])
    ours, theirs = (np.linalg.eigh(np.cov(cloud.T))[1] for cloud in (source, target))
    return np.concatenate([np.eye(ndim)[None], theirs @ turns @ ours.T])
