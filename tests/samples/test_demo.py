import sys

import napari
import numpy as np
import PIL.Image
import pytest
from napari.layers import Points

from napari_scaletemplate.samples.demo import has_display, run_demo
from napari_scaletemplate.samples.picture import write_picture
from napari_scaletemplate.template.outlines import fill_outlines


@pytest.fixture(scope="module")
def demo():
    return run_demo()


def test_the_demo_reports_the_error_that_it_measured(demo):
    assert demo.errors.mean() < 2
    assert f"Mean error {demo.errors.mean():.2f} pixels" in str(demo)
    assert "5 of 5 new images" in str(demo)
    assert "4 of 4 other slices" in str(demo)


def test_the_ventricles_found_in_other_slices_hold_fluid(demo):
    for image, posterior in zip(demo.ventricles.neighbours, demo.in_slices, strict=True):
        labels = fill_outlines(demo.ventricles.template, posterior.points, image.shape)
        for label in (1, 2):
            assert (image.array[labels == label] < 145).mean() > 0.8


def test_the_picture_marks_each_landmark_where_it_was_found(demo, tmp_path):
    write_picture(demo, tmp_path / "demo.png")
    with PIL.Image.open(tmp_path / "demo.png") as picture:
        for row, column in demo.in_phantoms[0].points:
            assert picture.getpixel((int(2 * column + 0.5), int(2 * row + 36.5))) == (255, 215, 64)


def test_the_viewer_opens_with_the_sampler_running(demo, qtbot):
    from napari_scaletemplate.widgets.demo import show_demo

    viewer = show_demo(demo)
    seen = set()

    def points_have_moved():
        seen.update(np.asarray(la.data).tobytes() for la in viewer.layers if isinstance(la, Points))
        return len(seen) > 5

    try:
        qtbot.waitUntil(points_have_moved, timeout=60_000)
    finally:
        napari.Viewer.close_all()


@pytest.mark.parametrize(
    ("platform", "variable", "expected"),
    [
        ("linux", "OTHER", False),
        ("linux", "DISPLAY", True),
        ("linux", "WAYLAND_DISPLAY", True),
        ("darwin", "OTHER", True),
    ],
)
def test_only_linux_can_lack_a_display(monkeypatch, platform, variable, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.delenv("DISPLAY", raising=False)
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        patch.setenv(variable, "set")
        assert has_display() is expected
