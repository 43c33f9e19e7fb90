import numpy as np
import pytest
from scipy import ndimage

import napari_scaletemplate as st
from napari_scaletemplate.samples.brain import VOLUME_FILE
from napari_scaletemplate.template.outlines import fill_outlines


@pytest.fixture(scope="module")
def sample():
    return st.samples.ventricles()


def test_the_bundle_is_small_and_carries_its_notice():
    assert sum(path.stat().st_size for path in VOLUME_FILE.parent.iterdir()) < 3_000_000
    assert "Louis Collins" in VOLUME_FILE.with_name("NOTICE.txt").read_text()


def test_the_volume_is_in_atlas_space():
    brain = st.samples.brain()
    # The template's origin is on the midline; the left ventricle has negative x.
    np.testing.assert_allclose(brain.to_world([93, 90, 80]), [0, -8, 21])
    np.testing.assert_allclose(brain.to_world([93, 90, 73]), [-7, -8, 21])


def test_the_outlines_enclose_the_fluid(sample):
    pixels = np.asarray(sample.image)
    labels = fill_outlines(sample.template, sample.template.points, pixels.shape)
    pools, _ = ndimage.label(pixels < 145)
    for label, seed in [(1, (90, 73)), (2, (90, 87))]:
        drawn, fluid = labels == label, pools == pools[seed]
        assert 2 * (drawn & fluid).sum() / (drawn.sum() + fluid.sum()) > 0.9


def test_every_node_responds_to_its_feature_with_its_polarity(sample):
    sample.template.check()
    for node in sample.template.nodes:
        feature = np.asarray(st.ScaleSpace(sample.image, [node.scale]).feature(node.feature))[0]
        response = ndimage.map_coordinates(feature, np.array([node.position]).T, order=1)[0]
        around = feature[60:135, 50:110]
        assert node.polarity * response > 0.1 * np.abs(around).max(), node.name
