from concurrent.futures import CancelledError

import dask.array as da
import numpy as np
import pytest
import zarr
from napari.components import ViewerModel
from numpy.testing import assert_allclose

from napari_scaletemplate import ScaleSpace
from napari_scaletemplate.layers import scale_space
from napari_scaletemplate.layers.scale_space import Request, add_results, shown_sigma, stack_work
from napari_scaletemplate.layers.scale_space_probe import Probe

SIGMAS = (1.0, 2.0, 4.0)
MEDIALNESS = Request("medialness", SIGMAS, 2)
PIXELS = np.random.default_rng(0).integers(0, 60_000, (3, 64, 80), np.uint16)


def added(viewer, request=MEDIALNESS):
    add_results(viewer, stack_work(viewer.layers[0], request)(lambda done, total: None))
    return viewer.layers[-1]


def medialness(image, spacing=None):
    return ScaleSpace(image, SIGMAS, spacing).feature("medialness")


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(scale_space, "MOST_EAGER_BYTES", 15_000)
    monkeypatch.setattr(scale_space, "MOST_OVERVIEW_PIXELS", 400)


def test_a_stack_lies_over_its_source_and_is_centred_on_zero():
    viewer = ViewerModel()
    source = viewer.add_image(PIXELS[0], scale=(2, 0.5), translate=(5, 7), rotate=30, units="um")
    layer = added(viewer)
    assert_allclose(layer.data, medialness(PIXELS[0], (2, 0.5)), atol=0.1)
    assert_allclose(layer.data_to_world((0, 9, 11))[1:], source.data_to_world((9, 11)))
    assert layer.units[1:] == source.units
    assert layer.contrast_limits[0] == -layer.contrast_limits[1]
    assert shown_sigma(viewer) == 2


def test_opacity_is_not_a_colour():
    viewer = ViewerModel()
    viewer.add_image(np.dstack([*PIXELS, PIXELS[0]]), rgb=True)
    assert_allclose(added(viewer).data, medialness(PIXELS.mean(0)), atol=0.1)


@pytest.mark.parametrize("lazy", [False, True])
def test_time_points_are_taken_one_by_one(lazy, request):
    if lazy:
        request.getfixturevalue("small_memory")
    viewer = ViewerModel()
    viewer.add_image(PIXELS)
    layer = added(viewer)
    assert layer.multiscale == lazy
    assert_allclose((layer.data[0] if lazy else layer.data)[:, 2], medialness(PIXELS[2]))


@pytest.mark.parametrize("name", ["medialness", "dilation"])
def test_a_large_multiscale_zarr_gives_a_lazy_multiscale_stack(small_memory, tmp_path, name):
    viewer = ViewerModel()
    levels = [PIXELS[0, ::step, ::step] for step in (1, 2)]
    viewer.add_image([zarr.create_array(tmp_path / str(len(a)), data=a) for a in levels])
    fine, half, overview = added(viewer, Request(name, SIGMAS, 2)).data
    assert isinstance(fine, da.Array)
    assert_allclose(half, ScaleSpace(levels[1], SIGMAS, 2).feature(name))
    assert isinstance(overview, np.ndarray)
    assert overview.shape == (3, 16, 20)


def test_the_strongest_scale_of_a_volume():
    viewer = ViewerModel()
    viewer.add_image(PIXELS)
    response = added(viewer, Request("tubeness", SIGMAS, 3, strongest=True))
    expected = ScaleSpace(PIXELS, SIGMAS).strongest("tubeness")
    assert_allclose([response.data, viewer.layers[-2].data], expected)


def test_work_stops_when_progress_raises():
    seen = []

    def progress(done, total):
        seen.append((done, total))
        if done == 4:
            raise CancelledError

    with pytest.raises(CancelledError):
        stack_work(ViewerModel().add_image(PIXELS), MEDIALNESS)(progress)
    assert seen == [(done, 9) for done in range(5)]


def test_marks_belong_to_the_time_point_that_is_shown():
    viewer, series, findings = ViewerModel(), np.zeros((3, 50, 80), int), []
    series[2, 22:28] = 1
    layer = viewer.add_labels(series)
    viewer.dims.set_point(0, 2)
    probe = Probe(viewer, layer, 2, findings.append)
    probe.find(MEDIALNESS, polarity=1)
    probe.draw_axis()
    assert findings[0].text == "Cores found: 1"
    for marks in probe.marks.values():
        assert (marks.data[..., 0] == (2, 0)).all()
    viewer.dims.set_point(0, 1)
    assert not probe.suits(layer, 2)


def test_cores_and_geodesics_in_a_volume():
    z, y, _ = np.ogrid[-12:13, -12:13, :40]
    viewer, findings = ViewerModel(), []
    layer = viewer.add_image(np.repeat(np.hypot(z, y) < 4, 40, axis=2))
    probe, request = Probe(viewer, layer, 3, findings.append), Request("medialness", SIGMAS, 3)
    probe.trace((12, 12, 20), request)
    distances = np.linalg.norm(probe.marks["cores"].data[:, :2] - 12, axis=1)
    assert set(np.rint(distances)) == {0, 4}
    probe.pick((12, 12, 5), request)
    probe.pick((12, 12, 35), request)
    assert_allclose(findings[-1].curve[[0, -1]], [(0, 2.7), (30, 2.7)], atol=0.15)
