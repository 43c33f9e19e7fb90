"""Learn from one painted frame of a series, segment another, and track through them all.

It uses no widget, so it also runs on a `napari.components.ViewerModel`, without a display.
"""

import napari
import numpy as np

import napari_scaletemplate as st
from napari_scaletemplate.layers.sources import sources


def session(viewer: napari.Viewer) -> st.Posterior:
    frames = st.samples.phantoms(3)
    series = viewer.add_image(
        np.stack([frame.image for frame in frames]), name="series", axis_labels=("t", "y", "x")
    )
    painted = np.zeros(series.data.shape, np.uint8)
    painted[0] = frames[0].labels
    viewer.add_labels(painted, name="series labels")
    model = sources(viewer)[0].read().fit()

    viewer.dims.set_point(0, 1)
    sampler = st.SamplerSession(viewer)
    sampler.start(model, series)
    sampler.stop()
    sampler.wait()
    sampler.show_boundaries()
    sampler.track()
    return sampler.posterior


if __name__ == "__main__":
    print({label: np.median(sizes) for label, sizes in session(napari.Viewer()).sizes.items()})
    napari.run()
