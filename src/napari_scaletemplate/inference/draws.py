"""Draws from a graph prior alone, and the shapes that they have."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.image import transform
from ..priors.cliques import TRIANGLE
from ..priors.graph import USUAL_STIFFNESS, GraphPrior
from ..template.connections import connect, link_figures, world_nodes
from ..template.template import Template
from .sampler import Sampler

CHAINS, BURN_IN_SWEEPS, SWEEPS_PER_DRAW = 4, 300, 10
MOST_VALUES = 200_000_000


def draw_prior(
    template: Template,
    count: int = 200,
    potential: str = "v2",
    *,
    fixed: Sequence[int | str] | None = None,
    stiffness: float | None = None,
    affine: np.ndarray | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Draw configurations from a template's prior, with no image.

    Parameters
    ----------
    template
        One that has no edges is connected first.
    potential, stiffness
        As for `GraphPrior`.
    fixed
        Names or rows of the nodes to hold still, without which the prior is improper. The default
        is the coarsest node, and for ``"amit-kong"`` one of its neighbours too.
    affine
        From the template's array indices to the world, in which its scales are measured.

    Returns
    -------
    ``(count, K, ndim + 1)`` array indices and world scales.
    """
    template.check()
    affine = np.eye(template.ndim + 1) if affine is None else affine
    joined = (link_figures if template.edges else connect)(template, affine)
    in_world = joined.moved(world_nodes(template, affine)[:, :-1])
    prior = GraphPrior(in_world, potential, USUAL_STIFFNESS if stiffness is None else stiffness)
    draws = sample_prior(prior, count, np.random.default_rng(seed), fixed)
    draws[..., :-1] = transform(np.linalg.inv(affine), draws[..., :-1])
    return draws


def sample_prior(
    prior: GraphPrior,
    count: int,
    rng: np.random.Generator,
    fixed: Sequence[int | str] | None = None,
) -> np.ndarray:
    """``(count, K, ndim + 1)`` draws in the prior's own units; `fixed` is as for `draw_prior`."""
    if not 0 < count <= MOST_VALUES // prior.nodes.size:
        raise ValueError(
            f"cannot make {count} draws; ask for 1 to {MOST_VALUES // prior.nodes.size}"
        )
    rows = _held_rows(prior, fixed)
    low, high = np.full(prior.nodes.shape, -np.inf), np.full(prior.nodes.shape, np.inf)
    low[:, -1] = 0
    low[rows] = high[rows] = prior.nodes[rows]
    sampler = Sampler(prior, (), prior.nodes, rng, CHAINS)
    sampler.confine(low, high)
    sampler.burn_in(BURN_IN_SWEEPS)
    draws = sampler.run(-(-count // CHAINS), SWEEPS_PER_DRAW)
    return draws.swapaxes(0, 1).reshape(-1, *prior.nodes.shape)[:count]


def _held_rows(prior: GraphPrior, fixed: Sequence[int | str] | None) -> list[int]:
    names, needed = prior.template.names, [int(prior.nodes[:, -1].argmax())]
    if prior.form.springs == TRIANGLE and len(prior.edges):
        needed = next(edge for edge in prior.edges.tolist() if needed[0] in edge)
    if fixed is None:
        return needed
    chosen = sorted(set(map(prior.template.row, fixed)))
    if len(chosen) < len(needed):
        raise ValueError(
            f"the prior {prior.potential!r} is improper unless {len(needed)} of its nodes are "
            f"fixed; try fixed={[names[row] for row in needed]}"
        )
    return chosen


def standard_shapes(
    points: ArrayLike, axes: Sequence[int] = (0, 1), reflect: int | None = None
) -> np.ndarray:
    """Remove position, size and turn from ``(..., K, ndim)`` positions, leaving their shapes.

    The centroid goes to the origin and the sum of squares to one. Node ``axes[0]`` turns onto
    the first axis and, in 3D, ``axes[1]`` into the first coordinate plane. Shapes are reflected
    where that makes the last coordinate of node `reflect` positive.
    """
    shapes = np.array(points, float)
    shapes -= shapes.mean(-2, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=(-2, -1), keepdims=True)
    ndim = shapes.shape[-1]
    basis, heights = np.linalg.qr(shapes[..., axes[: ndim - 1], :].swapaxes(-1, -2), "complete")
    basis[..., :-1] *= np.copysign(1, heights.diagonal(0, -2, -1))[..., None, :]
    basis[..., -1] *= np.linalg.det(basis)[..., None]
    shapes = shapes @ basis
    if reflect is not None:
        shapes[..., -1] *= np.copysign(1, shapes[..., reflect, -1:])
    return shapes
