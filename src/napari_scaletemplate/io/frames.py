"""The coordinate systems that landmark files use, and how each maps to array indices."""

import numpy as np

from .names import TIFF_SUFFIXES, ZARR_SUFFIXES, has_suffix

FRAMES = ("indices", "y-down", "y-up", "calibrated", "world", "RAS", "LPS")
WORLD_FRAMES = ("world", "RAS", "LPS")
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def checked_frame(text: str) -> str:
    """The frame that `text` names, in any letter case."""
    for frame in FRAMES:
        if frame.lower() == text.lower():
            return frame
    raise ValueError(f"the frame must be one of {', '.join(FRAMES)}, not {text!r}")


def shape_frame(ndim: int) -> str:
    """The frame of TPS, and so of the morphometric formats that state none."""
    return "y-up" if ndim == 2 else "world"


def table_frame(ndim: int) -> str:
    """The frame of a table's x, y and z, unless it states another."""
    return "y-down" if ndim == 2 else "world"


def frame_to_indices(
    frame: str, shape: tuple[int, ...], affine: np.ndarray, image_name: str
) -> np.ndarray:
    """The homogeneous matrix that takes points in `frame` to an image's array indices."""
    ndim = len(shape)
    matrix = np.eye(ndim + 1)
    if frame == "indices":
        return matrix
    from_xyz = matrix[[*reversed(range(ndim)), ndim]]
    if frame == "y-down":
        return from_xyz
    if frame == "y-up":
        matrix[1, 1], matrix[1, -1] = -1, shape[-2]
        return from_xyz @ matrix
    if frame == "calibrated":
        matrix[0, 0], matrix[1, 1] = 1 / np.linalg.norm(affine[:-1, [ndim - 1, ndim - 2]], axis=0)
        return from_xyz @ matrix
    # Scans are read with a RAS world. Pictures and stacks have no anatomy: their world runs
    # along the array's axes, and Slicer takes their x, y and z to be L, P and S.
    is_scan = ndim == 3 and not has_suffix(image_name, TIFF_SUFFIXES + ZARR_SUFFIXES)
    if frame == ("LPS" if is_scan else "RAS"):
        matrix[0, 0] = matrix[1, 1] = -1
    return np.linalg.inv(affine) @ (matrix if is_scan else from_xyz @ matrix)
