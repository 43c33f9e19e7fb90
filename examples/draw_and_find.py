"""Draw a template on one image, watch the Sampler find it in another, and pin a point."""

import napari

import napari_scaletemplate as st
from napari_scaletemplate.widgets.sampler import open_sampler


def session(viewer: napari.Viewer) -> st.Posterior:
    example, unseen = st.samples.phantoms(2)
    unseen_layer = viewer.add_image(unseen.image, name="unseen")
    viewer.add_image(example.image, name="example")

    _, editor = viewer.window.add_plugin_dock_widget("napari-scaletemplate", "Template editor")
    editor.session.add(example.landmarks)
    editor.session.rename("1", "first")
    editor.session.assistant.connect()

    sampler = open_sampler(viewer, editor.session.canvas.nodes, unseen_layer)
    sampler.wait(draws=5)
    sampler.session.pin("first", unseen.landmarks[0])
    sampler.wait(draws=5)
    sampler.session.pause()
    sampler.wait()
    return sampler.session.posterior


if __name__ == "__main__":
    print(session(napari.Viewer()).points)
    napari.run()
