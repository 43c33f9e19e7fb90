"""Walking along a prior's shape modes."""

from functools import lru_cache

import numpy as np

from ..geometry.flows import similarity_flows
from ..geometry.image import transform
from ..geometry.pose import fit_pose
from ..model.model import Model
from ..model.posterior import Posterior
from ..priors.medial import MedialPrior
from ..priors.shape import ShapePrior

MOST_MODES = 12


def mode_shares(model: Model) -> np.ndarray:
    """Each leading mode's share of the variance in shape, largest first.

    Shifts, turns and zooms are not shape. A prior without modes gives an empty array.
    """
    return _modes(model)[1]


def walk_mode(
    model: Model, mode: int, deviations: float, posterior: Posterior | None = None
) -> np.ndarray:
    """The mean shape, moved some standard deviations along one mode.

    A medial prior's modes are the whole complex's principal geodesics, so its nodes follow curves.

    Returns
    -------
    points : (K, ndim)
        Array indices of the first example or, given a `posterior`, of that posterior's image.
    """
    steps, prior = _modes(model)[0], model.prior
    if not 0 <= mode < len(steps):
        raise ValueError(f"this model has {len(steps)} shape modes, so none has index {mode}")
    if isinstance(prior, MedialPrior):
        points = prior.decode(deviations * steps[mode, None])[0]
    else:
        assert isinstance(prior, ShapePrior)
        points = prior.mean + deviations * steps[mode].reshape(prior.mean.shape)
    if posterior is not None:
        return posterior.view.to_indices(points)
    world = transform(model.reference_affine, model.reference.points)
    pose = fit_pose(model.template.points, world, mirrored=model.examples[0].mirrored)
    return transform(np.linalg.inv(model.reference_affine), pose(points))


@lru_cache(maxsize=1)
def _modes(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Steps of one deviation, in the prior's own coordinates, and their shares of the variance."""
    prior = model.prior
    if isinstance(prior, MedialPrior):
        rows = prior.regions[0][0][prior.poses :]
        steps = np.eye(prior.size)[rows]
        sizes = np.concatenate([(level.modes**2).sum((1, 2)) for level in prior.levels])
        variances, total = sizes[rows], sizes[prior.poses :].sum()
    elif isinstance(prior, ShapePrior):
        flows = similarity_flows(prior.mean).reshape(-1, prior.mean.size)
        shape_only = np.eye(prior.mean.size) - np.linalg.pinv(flows) @ flows
        variances, directions = np.linalg.eigh(shape_only @ prior.covariance @ shape_only)
        order = np.flatnonzero(variances > 1e-9 * np.trace(prior.covariance))[::-1]
        variances, total = variances[order], variances.sum()
        steps = directions.T[order] * np.sqrt(variances)[:, None]
    else:
        return np.empty((0, 0)), np.empty(0)
    return steps[:MOST_MODES], variances[:MOST_MODES] / total
