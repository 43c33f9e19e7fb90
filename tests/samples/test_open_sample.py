import numpy as np
import pytest
from napari.components import ViewerModel

import napari_scaletemplate as st


@pytest.fixture(autouse=True)
def _plugin(npe2pm):
    npe2pm.register("napari-scaletemplate")


def opened(key):
    viewer = ViewerModel()
    viewer.open_sample("napari-scaletemplate", key)
    return viewer.layers


@pytest.mark.parametrize(
    ("key", "name", "ndim"), [("phantoms", "phantom 2", 2), ("phantoms_3d", "3D phantom 2", 3)]
)
def test_phantoms_open_with_their_truth(key, name, ndim):
    layers, phantom = opened(key), st.samples.phantoms(2, ndim)[1]
    np.testing.assert_array_equal(layers[name].data, phantom.image)
    np.testing.assert_array_equal(layers[f"{name} labels"].data, phantom.labels)
    np.testing.assert_array_equal(layers[f"{name} landmarks"].data, phantom.landmarks)
    assert tuple(layers[f"{name} landmarks"].features["name"]) == st.samples.PHANTOM_NAMES


def test_the_ventricle_template_opens_over_its_own_slice():
    sample = st.samples.ventricles()
    image, nodes = (layer for layer in opened("ventricles") if layer.visible)
    np.testing.assert_array_equal(image.data, sample.image.array)
    assert nodes.metadata["template"] == sample.template
    assert nodes.units == image.units


def test_the_brain_opens_as_a_volume():
    (layer,) = opened("brain")
    assert layer.data.shape == st.samples.brain().shape
