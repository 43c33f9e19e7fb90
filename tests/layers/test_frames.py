import dask.array as da
import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Points

from napari_scaletemplate.layers import frames

TWISTED = {
    "scale": (2, 0.5),
    "translate": (7, -3),
    "rotate": 25,
    "shear": [0.2],
    "affine": np.array([[0, -1.5, 4], [1, 0, 9], [0, 0, 1]]),
    "units": "mm",
}


def test_an_image_lies_where_its_layer_does():
    layer = Image(np.zeros((8, 9)), name="twisted", **TWISTED)
    image = frames.layer_image(layer)
    assert (image.name, image.unit) == ("twisted", "mm")
    assert image.to_world([3, 5]) == pytest.approx(layer.data_to_world([3, 5]))


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_placed_layer_lies_over_its_image(ndim):
    layer = Image(np.zeros((8, 9)), **TWISTED)
    points = Points(ndim=ndim, **frames.placement(layer, ndim))
    assert points.data_to_world([1, 3, 5])[-2:] == pytest.approx(layer.data_to_world([3, 5]))
    assert points.units[-2:] == layer.units


def test_points_and_spacing_convert_between_units():
    layer = Image(np.zeros((8, 9)), scale=(2, 500), units=("mm", "um"))
    points = Points(ndim=2, units="mm")
    assert frames.convert_points([[4, 3]], points, layer) == pytest.approx(np.array([[2, 6]]))
    assert frames.layer_image(layer).spacing == pytest.approx([2000, 500])


def test_a_lazy_multiscale_colour_series_gives_its_current_frame_unread():
    pixels = np.random.default_rng(0).integers(0, 255, (3, 64, 80, 4), np.uint8)
    viewer = ViewerModel()
    levels = [da.from_array(pixels), da.from_array(pixels[:, ::2, ::2])]
    layer = viewer.add_image(levels, rgb=True, scale=(5, 1, 1), axis_labels=("t", "y", "x"))
    viewer.dims.set_point(0, 10)
    image = frames.layer_image(layer, viewer)
    assert isinstance(image.array, da.Array)
    assert image.unit is None
    np.testing.assert_array_equal(image.channels_last(), pixels[2, ..., :3])


def test_a_flat_layer_is_refused_as_a_volume():
    with pytest.raises(ValueError, match="flat is 2D, where 3D is needed"):
        frames.layer_image(Image(np.zeros((8, 9)), name="flat"), ndim=3)
