"""Wilson's recipe for a template: cores, corners and boundary pairs, from label images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from ..geometry.image import Image
from ..geometry.mesh import usual_edge
from ..geometry.pose import Pose
from ..geometry.pyramid import Pyramid
from ..geometry.raster import fill
from ..geometry.view import View
from .alignment import align
from .connections import connect, with_edges
from .correspondence import correspond
from .examples import Examples
from .responses import Responses, lattice_step, levels, log_contrast, stencil
from .suggestions import SUPPORT
from .surface import Surface
from .template import Node, Template

ORIGIN_SCALE = 1 / 3  # of the object's radius
MOST_FACING = -0.5  # the cosine between the normals of two nodes that face each other
CORE_SPACING = 1.5  # scales between medial nodes
CORNER_CONTRAST = 0.9  # a mask responds with 1 at a right angle
_ACROSS = np.linspace(0.25, 0.75, 11)


def template_from_labels(
    images: Sequence[Image], labels: Sequence[np.ndarray]
) -> tuple[Template, list[np.ndarray]]:
    """Build a connected template, and find its nodes' array indices in each image.

    Corresponding outlines give the boundary nodes, whose sharpest become corners. Medial nodes
    run along the core of each outline, each joined to the boundary nodes on either side, and one
    coarse node at the centre holds the whole. The masks give features and scales, and the images
    polarities. The template is in the first image's array indices.
    """
    template, points = correspond(images, labels)
    examples = align(images, points, template)
    count, first = len(template.nodes), examples.items[0].view
    origin = Node("origin", (), ORIGIN_SCALE * examples.radius)
    nodes, links = [*template.nodes, origin], []
    # Each node is a mixture of boundary nodes, and has its peak at an offset in the frame.
    mixtures, offsets = (
        [*np.eye(count), np.full(count, 1 / count)],
        np.zeros((count, template.ndim)),
    )
    surface = Surface.of(examples.template)
    for number in range(1, surface.count + 1):
        figure = _Figure(surface.part(number - 1), first)
        for row, scale, peak in zip(figure.rows, figure.scales, figure.corners(), strict=True):
            node = replace(nodes[row], scale=scale, feature="boundariness", figure=str(number))
            if peak is not None:
                node = replace(node, scale=figure.corner_scale, feature="cornerness")
                offsets[row] = peak
            nodes[row] = node
        for place, (pair, across, scale) in enumerate(figure.core(), 1):
            nodes.append(Node(f"core {number}.{place}", (), scale, figure=str(number)))
            mixtures.append((1 - across) * mixtures[pair[0]] + across * mixtures[pair[1]])
            links += [(nodes[-1].name, nodes[row].name) for row in pair]
            links.append((nodes[-1].name, origin.name))
    mixing = np.array(mixtures)
    signs = _polarities(examples, nodes, mixing @ (examples.shapes + offsets))
    nodes = [replace(node, polarity=sign) for node, sign in zip(nodes, signs, strict=True)]
    built = replace(template, nodes=tuple(nodes)).moved(mixing @ examples.template.points)
    built = connect(with_edges(built, links))

    points = [item.view.to_indices(mixing @ item.points) for item in examples.items]
    built = built.moved(points[0], built.scales * first.pose.zoom)
    for indices, item in zip(points, examples.items, strict=True):
        absent = mixing @ ~item.placed > 0
        absent[count] = False
        indices[absent] = np.nan
    return built, points


class _Figure:
    """One outline of the mean shape, and the features of its mask, in frame units."""

    def __init__(self, surface: Surface, view: View) -> None:
        points, cells = surface.points, surface.cells
        self.rows, self._points, self._normals = surface.rows, points, surface.normals
        radii, self._opposite = surface.balls(-1)
        self._radii, spacing = np.minimum(radii, np.ptp(points)), usual_edge(points, cells)
        pixel = view.image.spacing.min() / view.pose.zoom
        # Boundariness holds its peak until the far side of the figure comes into view.
        self.scales = np.maximum(np.minimum(0.7 * self._radii, spacing / 4), pixel).tolist()
        self.corner_scale = float(max(spacing / 2, 2 * pixel))
        sigmas = levels(min(self.scales), max(self.corner_scale, 1.2 * self._radii.max()))
        margin = SUPPORT * self.corner_scale
        step = lattice_step(points, margin, sigmas[0])
        mask = _mask_view(points, cells, margin, step)
        self._mask = Responses(mask, points, margin, step, sigmas)
        self._contrast = np.ptp(mask.pyramid[0])

    def corners(self) -> list[np.ndarray | None]:
        """For each node that is a sharper corner than its neighbours, the offset to the peak."""
        offsets = self.corner_scale * stencil(self._points.shape[1], 1.0)
        probes = self._points[:, None] + offsets
        responses = np.abs(self._mask.at("cornerness", probes, self.corner_scale))
        sharpness = np.exp(log_contrast("cornerness", responses.max(1), 1e-6)) / self._contrast
        peaks = offsets[responses.argmax(1)]
        # Several nodes may reach one peak. The corner is the one that it lies straight behind.
        merits = sharpness + 0.1 * np.abs((peaks * self._normals).sum(1)) / self.corner_scale
        near = cdist(self._points + peaks, self._points + peaks) < 2 * self.corner_scale
        sharp = (sharpness > CORNER_CONTRAST) & ((near * merits).argmax(1) == range(len(merits)))
        return [peak if corner else None for peak, corner in zip(peaks, sharp, strict=True)]

    def core(self) -> list[tuple[np.ndarray, float, float]]:
        """Maxima of medialness over scale and across the figure, evenly spread, widest first.

        Each is the rows of the two nodes that it lies between, how far across, and its scale.
        """
        facing = (self._normals * self._normals[self._opposite]).sum(1) < MOST_FACING
        kept, places = [], np.empty((0, self._points.shape[1]))
        for n in sorted(np.flatnonzero(facing), key=lambda n: -self._radii[n]):
            pair = [n, self._opposite[n]]
            probes = np.column_stack([1 - _ACROSS, _ACROSS]) @ self._points[pair]
            sigmas = levels(self._mask.sigmas[0], 1.2 * self._radii[n])
            medialness = self._mask.at("medialness", probes[:, None], sigmas)
            across, level = np.unravel_index(medialness.argmax(), medialness.shape)
            gap = CORE_SPACING * max(sigmas[level], 2 * self.scales[n])
            if (np.linalg.norm(places - probes[across], axis=1) > gap).all():
                places = np.vstack([places, probes[across]])
                kept.append((self.rows[pair], float(_ACROSS[across]), float(sigmas[level])))
        return kept


def _mask_view(points: np.ndarray, cells: np.ndarray, margin: float, step: float) -> View:
    """What a boundary encloses, as an image in the frame."""
    corner = points[cells].min((0, 1)) - margin
    shape = np.ceil((points[cells].max((0, 1)) + margin - corner) / step).astype(int) + 1
    indices = (points - corner) / step
    mask = fill(indices, cells, tuple(shape))
    mask[*indices[cells[0, 0]].round().astype(int)] = True  # a sliver may miss every cell
    return View(Pyramid(Image(mask)), Pose(np.eye(len(shape)) / step, -corner / step))


def _polarities(examples: Examples, nodes: Sequence[Node], peaks: np.ndarray) -> list[int]:
    """The sign that each node's feature most often has at `peaks`, ``(examples, K, ndim)``."""
    scales, votes = np.array([node.scale for node in nodes]), np.zeros(len(nodes))
    margin, sigmas = SUPPORT * scales.max(), levels(scales.min(), scales.max())
    for item, points in zip(examples.items, peaks, strict=True):
        step = lattice_step(points, margin, sigmas[0])
        responses = Responses(item.view, points, margin, step, sigmas)
        for feature in "medialness", "cornerness":
            rows = [row for row, node in enumerate(nodes) if node.feature == feature]
            votes[rows] += np.cbrt(responses.at(feature, points[rows], scales[rows]))
    return np.where(votes < 0, -1, 1).tolist()
