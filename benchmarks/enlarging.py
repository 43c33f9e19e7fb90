"""Large inputs with known answers, made from the bundled phantoms."""

import numpy as np
from scipy import ndimage

from napari_scaletemplate.samples import Phantom


def enlarged(phantom: Phantom, side: int) -> Phantom:
    """The phantom with `side` pixels along each axis, in eight bits."""
    zoom, grid = side / len(phantom.image), {"grid_mode": True, "mode": "nearest"}
    grey = np.uint8(255 * (phantom.image - phantom.image.min()) / np.ptp(phantom.image))
    return Phantom(
        ndimage.zoom(grey, zoom, order=1, **grid),
        (phantom.landmarks + 0.5) * zoom - 0.5,
        ndimage.zoom(phantom.labels, zoom, order=0, **grid),
    )
