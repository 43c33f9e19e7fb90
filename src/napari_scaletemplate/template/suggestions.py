"""Choosing the scale, feature and polarity of nodes from the images that they were placed on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.image import Image
from ..geometry.pose import Pose
from ..geometry.pyramid import Pyramid
from ..geometry.view import View
from .alignment import extent
from .responses import Responses, lattice_step, levels, log_contrast, stencil
from .template import NODE_FEATURES, Node

# Distances in units of a node's scale: to a peak that counts as its own, to one that it may snap
# to, and over which a feature sees the image.
PEAK_REACH, SNAP_REACH, SUPPORT = 1.5, 3.0, 3.0
# Prices in log contrast, of a squared offset from the peak and of a log unit of scale.
OFFSET_PRICE, COARSENESS_PRICE = 0.15, 0.25
FAINTEST_CONTRAST = 0.02
FINEST_PIXELS = 1.5
COARSEST_PIXELS = {2: 48.0, 3: 12.0}
LOOKS = [(name, sign) for name, signed in NODE_FEATURES.items() for sign in (1, -1)[: 1 + signed]]


def choose_looks(
    nodes: Sequence[Node], views: Sequence[View], shapes: np.ndarray, sigmas: np.ndarray
) -> tuple[Node, ...]:
    """Give each node the feature, polarity and scale that peak most consistently near it.

    `shapes` are the nodes' ``(views, K, ndim)`` frame positions, and `sigmas` the scales to try.
    """
    offsets = stencil(shapes.shape[-1], PEAK_REACH)
    contrasts = np.zeros((len(sigmas), len(LOOKS), len(nodes), len(offsets)))
    for level, sigma in enumerate(sigmas):
        margin = (PEAK_REACH + SUPPORT) * sigma
        for view, points in zip(views, shapes, strict=True):
            step = lattice_step(points, margin, sigma)
            responses = Responses(view, points, margin, step, np.array([sigma]))
            probes = points[:, None] + sigma * offsets
            values = {name: responses.at(name, probes, sigma) for name in NODE_FEATURES}
            for look, (name, sign) in enumerate(LOOKS):
                contrasts[level, look] += log_contrast(name, sign * values[name], FAINTEST_CONTRAST)
    merits = (contrasts / len(views) - OFFSET_PRICE * (offsets**2).sum(1)).max(-1)
    merits -= COARSENESS_PRICE * np.log(sigmas)[:, None, None]
    best = np.divmod(merits.reshape(-1, len(nodes)).argmax(0), len(LOOKS))
    return tuple(
        replace(node, scale=float(sigmas[level]), feature=LOOKS[look][0], polarity=LOOKS[look][1])
        for node, level, look in zip(nodes, *best, strict=True)
    )


def suggest(image: Image, node: Node) -> Node:
    """The node with the scale, feature and polarity that suit its position in `image`."""
    pixel = float(image.spacing.min())
    sigmas = levels(
        FINEST_PIXELS * pixel, min(COARSEST_PIXELS[image.ndim] * pixel, extent(image) / 8)
    )
    view = _view_around(image, node, (PEAK_REACH + SUPPORT) * sigmas[-1])
    return choose_looks([node], [view], np.zeros((1, 1, image.ndim)), sigmas)[0]


def snap(image: Image, node: Node) -> Node:
    """The node moved to the nearest peak of its feature at its scale, within three scales."""
    margin, point = (SNAP_REACH + SUPPORT) * node.scale, np.zeros((1, image.ndim))
    view = _view_around(image, node, margin)
    responses = Responses(view, point, margin, node.scale / 5, np.array([node.scale]))
    offsets = stencil(image.ndim, SNAP_REACH)
    # Pricing each step keeps the node from sliding along an edge, or leaping to a stronger peak.
    for share in 1, 1, 1 / 2, 1 / 4, 1 / 8:
        probes = point + share * node.scale * offsets
        values = node.sign * responses.at(node.feature, probes, node.scale)
        merits = log_contrast(node.feature, values, FAINTEST_CONTRAST)
        merits -= OFFSET_PRICE * share**2 * (offsets**2).sum(1)
        merits[np.linalg.norm(probes, axis=1) > SNAP_REACH * node.scale] = -np.inf
        point = probes[merits.argmax()]
    return replace(node, position=tuple(image.to_indices(view.pose(point)).tolist()))


def _view_around(image: Image, node: Node, reach: float) -> View:
    """A view in world units with the node at its origin, which reads only the pixels nearby."""
    if len(node.position) != image.ndim or not image.contains(node.position):
        raise ValueError(f"node {node.name!r} at {node.position} lies outside {image.name}")
    centre, half = np.array(node.position), reach / image.spacing + 2
    first, last = np.maximum(centre - half, 0).astype(int), np.ceil(centre + half).astype(int)
    window = [slice(*ends) for ends in zip(first.tolist(), last.tolist(), strict=True)]
    if image.channel_axis is not None:
        window.insert(image.channel_axis, slice(None))
    affine = image.affine.copy()
    affine[:-1, -1] = image.to_world(first)
    name = f"{image.name} around node {node.name!r}"
    crop = Image(image.array[tuple(window)], affine, None, image.channel_axis, name=name)
    return View(Pyramid(crop), Pose(np.eye(image.ndim), image.to_world(centre)))
