import dask.array as da
import numpy as np
import pytest
from napari.components import ViewerModel

from napari_scaletemplate.geometry.ellipsoids import region_axes
from napari_scaletemplate.geometry.mesh import cross_section
from napari_scaletemplate.layers.belonging import image_under
from napari_scaletemplate.layers.sampler import SamplerSession
from napari_scaletemplate.layers.sources import sources


@pytest.fixture
def session():
    session = SamplerSession(ViewerModel())
    yield session
    session.cancel()


def run(session, model, layer):
    session.start(model, layer)
    session.wait(3)
    session.pause()
    session.wait()
    return session.posterior


def error(points, truth):
    return np.linalg.norm(points - truth, axis=-1).mean()


def test_regions_hold_nine_tenths_of_a_gaussian():
    covariance = np.array([[4, 1, 0], [1, 2, 0.5], [0, 0.5, 1]])
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 20_000)
    inside = np.linalg.norm(draws @ np.linalg.inv(region_axes(covariance[None])[0]), axis=1) < 1
    assert inside.mean() == pytest.approx(0.9, abs=0.01)


def test_a_plane_cuts_a_triangle_between_two_sides():
    triangles = np.array([[[0, 0, 0], [4, 4, 0], [4, 0, 8]], [[5, 0, 0], [6, 1, 0], [7, 0, 1]]])
    assert cross_section(triangles, 0, 1).tolist() == [[[1, 1, 0], [1, 0, 2]]]


def test_results_lie_on_a_turned_lazy_multiscale_colour_image(session, model_2d, phantoms_2d):
    phantom = phantoms_2d[5]
    pixels = da.from_array(np.repeat(phantom.image[..., None], 3, -1))
    layer = session.viewer.add_image(
        [pixels, pixels[::2, ::2]],
        rgb=True,
        scale=(0.2, 0.2),
        rotate=20,
        translate=(9, 4),
        units="mm",
    )
    posterior = run(session, model_2d, layer)
    points = session.canvas.points
    shown = [layer.world_to_data(points.data_to_world(point)) for point in points.data]
    assert error(shown, phantom.landmarks) < 2.5
    assert points.units == layer.units
    assert len(session.canvas.results["90% regions"].data) == 8
    session.replay(7)
    np.testing.assert_array_equal(points.data, posterior.samples[7])
    session.resume()
    session.pause()
    session.wait()
    np.testing.assert_array_equal(points.data, session.posterior.points)


def test_steering_reaches_the_chain(session, model_2d, phantoms_2d):
    phantom, (first, second, *_) = phantoms_2d[5], model_2d.names
    free = run(session, model_2d, session.viewer.add_image(phantom.image))
    session.pin(first, phantom.landmarks[0] + 6)
    session.canvas.points.remove([1])
    assert (session.state, session.steering.hidden) == ("running", {second})
    session.stop()
    session.wait()
    assert session.posterior.points[0] == pytest.approx(phantom.landmarks[0] + 6, abs=1e-3)
    assert session.posterior.spread[1] > free.spread[1]
    assert list(map(str, session.canvas.points.symbol[:3])) == ["square", "x", "disc"]

    session.release()
    session.set(power=0.125)
    session.wait()
    session.pause()
    session.wait()
    assert error(session.posterior.points, phantom.landmarks) < 3
    assert session.posterior.spread.mean() > free.spread.mean()
    with pytest.raises(ValueError, match="no node named 'nose ring'"):
        session.pin("nose ring", (1, 2))


def test_the_verdict_names_a_mirror_image(session, model_2d, phantoms_2d):
    run(session, model_2d, session.viewer.add_image(phantoms_2d[5].image[:, ::-1]))
    assert session.outcome.verdict == "mirrored"


def test_noise_is_not_found_and_earlier_results_are_kept(session, model_2d, phantoms_2d):
    viewer, noise = session.viewer, np.random.default_rng(0).normal(size=(160, 160))
    run(session, model_2d, viewer.add_image(phantoms_2d[5].image, name="fish"))
    assert session.outcome.verdict == "settled"
    run(session, model_2d, viewer.add_image(noise))
    assert session.outcome.verdict == "not found"
    assert not viewer.layers["fish points"].visible


def test_a_series_gives_tracks_and_a_warp(session, model_2d, phantoms_2d):
    frames = phantoms_2d[4:7]
    series = session.viewer.add_image(np.stack([p.image for p in frames]), scale=(10, 1, 1))
    session.viewer.dims.set_point(0, 20)
    assert error(run(session, model_2d, series).points, frames[2].landmarks) < 2.5
    session.track()
    tracks = session.canvas.results["tracks"]
    truth = np.array([p.landmarks for p in frames]).swapaxes(0, 1).reshape(-1, 2)
    assert error(tracks.data[:, 2:], truth) < 2.5
    assert tracks.scale.tolist() == [10, 1, 1]

    session.show_warped()
    warped, first = session.canvas.results["warped"].data, phantoms_2d[0]
    inside = first.labels > 0
    likeness = [
        np.corrcoef(x[inside], first.image[inside])[0, 1] for x in (warped, frames[2].image)
    ]
    assert likeness[0] > max(likeness[1], 0.5)


def test_a_volume_gives_ellipsoids(session, model_3d, phantoms_3d):
    phantom = phantoms_3d[5]
    posterior = run(session, model_3d, session.viewer.add_image(phantom.image))
    assert error(posterior.points, phantom.landmarks) < 2.5
    vertices = session.canvas.results["90% regions"].data[0].reshape(8, -1, 3)
    assert vertices.mean(1) == pytest.approx(posterior.points, abs=0.1)


def test_labels_that_were_corrected_are_not_overwritten(session, label_model_2d, phantoms_2d):
    layer = session.viewer.add_image(phantoms_2d[5].image)
    run(session, label_model_2d, layer)
    painted = session.canvas.results["labels"]
    painted.paint((3, 3), 9)
    run(session, label_model_2d, layer)
    assert (painted.data[3, 3], session.canvas.results["labels"].data[3, 3]) == (9, 0)


def test_removing_the_image_ends_the_chain(session, model_2d, phantoms_2d):
    layer = session.viewer.add_image(phantoms_2d[5].image)
    session.start(model_2d, layer)
    session.wait()
    thread = session._stream.task.future
    session.viewer.layers.remove(layer)
    assert session.state == "idle"
    assert type(thread.exception(timeout=30)).__name__ == "CancelledError"


def test_marks_are_paired_with_their_images_by_name(phantoms_2d):
    viewer = ViewerModel()
    images = [viewer.add_image(phantoms_2d[n].image, name=f"cell {n}") for n in (1, 11)]
    labels = [viewer.add_labels(phantoms_2d[n].labels, name=f"cell {n} mask") for n in (1, 11)]
    assert [image_under(viewer, layer) for layer in labels] == images
    viewer.add_points(phantoms_2d[1].landmarks, name="cell 1 points")
    viewer.add_points(phantoms_2d[11].landmarks[:3], name="cell 11 points")
    points, masks, *singles = sources(viewer)
    assert (masks.title, len(singles)) == ("All 2 Labels layers", 4)
    assert [image.name for image in masks.read().images] == ["cell 11", "cell 1"]
    with pytest.raises(ValueError, match="8 points of cell 1 points do not match the 3"):
        points.read()


def test_searching_another_image_does_not_hand_it_the_labels(session, model_2d, phantoms_2d):
    viewer = session.viewer
    unseen, example = (viewer.add_image(phantoms_2d[n].image) for n in (5, 0))
    labels = viewer.add_labels(phantoms_2d[0].labels, name="mask")
    run(session, model_2d, unseen)
    assert (example.visible, labels.visible) == (False, False)
    assert image_under(viewer, labels) is example


def test_the_next_image_takes_over_the_cloud_and_leaves_the_results(session, model_2d, phantoms_2d):
    viewer = session.viewer
    first = viewer.add_image(phantoms_2d[5].image, name="a")
    second = viewer.add_image(phantoms_2d[6].image, name="b", scale=(3, 3))
    found, cloud = run(session, model_2d, first).points, session.canvas.cloud
    run(session, model_2d, second)
    first.translate = (7, 7)
    assert viewer.layers["b cloud"] is cloud and "a cloud" not in viewer.layers
    assert (cloud.scale.tolist(), cloud.translate.tolist()) == ([3, 3], [0, 0])
    assert error(cloud.data.reshape(-1, *found.shape), phantoms_2d[6].landmarks) < 3
    np.testing.assert_array_equal(viewer.layers["a points"].data, found)
    assert not viewer.layers["a points"].visible
