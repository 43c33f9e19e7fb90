"""Regions that hold a Gaussian's draws with a given probability."""

import numpy as np
from scipy.special import chdtri


def region_axes(covariances: np.ndarray, level: float = 0.9) -> np.ndarray:
    """``(K, ndim, ndim)`` semi-axes, as rows, of the Gaussians' central regions."""
    variances, directions = np.linalg.eigh(covariances)
    # A pinned landmark has no spread, and an ellipse of no size cannot be drawn.
    radii = np.sqrt(chdtri(covariances.shape[-1], 1 - level) * np.maximum(variances, 1e-4))
    return np.swapaxes(directions * radii[:, None], 1, 2)
