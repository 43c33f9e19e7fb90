import runpy
from pathlib import Path

import numpy as np
from napari.components import ViewerModel

import napari_scaletemplate as st

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, viewer):
    return runpy.run_path(str(EXAMPLES / name))["session"](viewer)


def test_draw_and_find(make_napari_viewer):
    posterior, truth = run("draw_and_find.py", make_napari_viewer()), st.samples.phantoms(2)[1]
    np.testing.assert_allclose(posterior.points[0], truth.landmarks[0], atol=1e-3)
    assert np.linalg.norm(posterior.points - truth.landmarks, axis=1).mean() < 3


def test_segment_a_series():
    viewer, truth = ViewerModel(), st.samples.phantoms(3)[1].labels
    assert (run("segment_a_series.py", viewer).labels() == truth)[truth > 0].mean() > 0.8
    assert set(viewer.layers["series tracks"].data[:, 1]) == {0, 1, 2}
