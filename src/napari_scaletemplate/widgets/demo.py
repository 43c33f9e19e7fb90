"""The demo in a viewer."""

import napari

from ..layers.samples import slice_layers
from ..samples.demo import Demo
from .sampler import open_sampler


def show_demo(demo: Demo) -> napari.Viewer:
    """Open the brain slices, with the Sampler running on one that the model has not seen."""
    viewer = napari.Viewer(title="napari-scaletemplate demo")
    for array, options, _ in slice_layers(demo.ventricles):
        viewer.add_image(array, **{**options, "visible": False})
    unseen = viewer.layers[demo.ventricles.neighbours[0].name]
    unseen.visible = True
    sampler = open_sampler(viewer, image_layer=unseen, start=False)
    sampler.use(demo.ventricle_model, f"ventricles, from {demo.ventricles.image.name}")
    sampler.start()
    viewer.scene.camera.zoom *= 2  # The ventricles lie in the middle.
    return viewer
