"""Regions that hold each landmark with a given probability: ellipses in 2D, ellipsoids in 3D."""

import numpy as np
from scipy.spatial import ConvexHull

from ..geometry.ellipsoids import region_axes
from ..geometry.polyline import circle
from .frames import LayerData
from .style import line_vectors

REGION_COLOUR = "#4dd0ff"
ELLIPSE_SEGMENTS, SPHERE_VERTICES = 32, 80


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


def quick_ellipse_layer(points: np.ndarray, covariances: np.ndarray) -> LayerData:
    """As `ellipse_layer`, but ellipses are Vectors, which draw sooner than Shapes."""
    if points.shape[1] == 3:
        return ellipse_layer(points, covariances)
    rings = points[:, None] + circle(ELLIPSE_SEGMENTS, closed=True) @ region_axes(covariances)
    style = {"edge_color": REGION_COLOUR, "vector_style": "line", "opacity": 1.0}
    return line_vectors(rings), {"name": "90% regions", **style}, "vectors"


def _sphere() -> np.ndarray:
    """Unit vectors spread evenly along a golden spiral."""
    steps = np.arange(SPHERE_VERTICES) + 0.5
    heights, turns = 1 - 2 * steps / SPHERE_VERTICES, np.pi * (1 + 5**0.5) * steps
    radii = np.sqrt(1 - heights**2)
    return np.stack([heights, radii * np.cos(turns), radii * np.sin(turns)], 1)
