"""Regions that hold each landmark with a given probability: ellipses in 2D, ellipsoids in 3D."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.special import chdtri

from .frames import LayerData

REGION_COLOUR = "#4dd0ff"
SPHERE_VERTICES = 80


def region_axes(covariances: np.ndarray, level: float = 0.9) -> np.ndarray:
    """``(K, ndim, ndim)`` semi-axes, as rows, of the Gaussians' central regions."""
    variances, directions = np.linalg.eigh(covariances)
    # A pinned landmark has no spread, and napari cannot draw an ellipse of no size.
    radii = np.sqrt(chdtri(covariances.shape[-1], 1 - level) * np.maximum(variances, 1e-4))
    return np.swapaxes(directions * radii[:, None], 1, 2)


def ellipse_layer(points: np.ndarray, covariances: np.ndarray, level: float = 0.9) -> LayerData:
    """Shapes (2D) or a Surface (3D) around ``(K, ndim)`` points, in the same coordinates."""
    axes, name = region_axes(covariances, level), f"{level:.0%} regions"
    if points.shape[1] == 2:
        corners = points[:, None] + np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) @ axes
        style = {"shape_type": "ellipse", "edge_color": REGION_COLOUR, "face_color": "transparent"}
        return list(corners), {"name": name, "opacity": 1.0, **style}, "shapes"
    sphere = _sphere()
    faces = ConvexHull(sphere).simplices + len(sphere) * np.arange(len(points))[:, None, None]
    vertices = (points[:, None] + sphere @ axes).reshape(-1, 3)
    style = {"colormap": "cyan", "shading": "none", "blending": "translucent_no_depth"}
    settings = {"name": name, "opacity": 0.3, "contrast_limits": (0, 1), **style}
    return (vertices, faces.reshape(-1, 3)), settings, "surface"


def _sphere() -> np.ndarray:
    """Unit vectors spread evenly along a golden spiral."""
    steps = np.arange(SPHERE_VERTICES) + 0.5
    heights, turns = 1 - 2 * steps / SPHERE_VERTICES, np.pi * (1 + 5**0.5) * steps
    radii = np.sqrt(1 - heights**2)
    return np.stack([heights, radii * np.cos(turns), radii * np.sin(turns)], 1)
