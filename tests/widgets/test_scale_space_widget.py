import numpy as np
import pytest
from napari.utils.notifications import notification_manager
from numpy.testing import assert_allclose
from qtpy.QtTest import QTest

from napari_scaletemplate.geometry.metric import distance


def test_a_stack_then_every_kind_of_click(person):
    viewer, bar = person.viewer, np.zeros((160, 200), np.uint16)
    bar[75:86, 20:180] = 50_000
    image = viewer.add_image(bar, name="bar", scale=(0.5, 0.5), translate=(30, -8), units="mm")
    widget = person.open("Scale space")
    assert (widget.finest.text(), widget.coarsest.value()) == ("0.500 mm", 5.625)

    person.press(widget, "Add layer")
    widget.job.wait()
    assert viewer.layers["bar medialness"].data.shape == (12, 160, 200)
    assert widget.source.count() == 1
    viewer.dims.set_point(0, 0)
    assert "scale 0.5 mm" in widget.slider_note.text()

    def click(point):
        person.click(image, point)
        widget.probe_job.wait()
        widget.plot.grab()
        return widget.plot.finding.curve

    sigmas, response = click((80, 100)).T
    assert sigmas[response.argmax()] == pytest.approx(2.75, rel=0.05)

    widget.click.setCurrentText("Traces a core")
    assert_allclose(click((82, 100))[:, 1], 2.75, rtol=0.1)
    (core,) = viewer.layers["bar cores"].metadata["cores"]
    assert_allclose(core.points[:, 0], 80, atol=0.1)

    widget.click.setCurrentText("Picks the ends of a geodesic")
    click((40, 50))
    path = click((40, 150))
    assert path[-1, 0] == pytest.approx(50, abs=0.5)
    assert f"{distance((0, 0.5), (path[-1, 0], 0.5)):.3f}" in widget.finding.text()

    person.drag(image, (40, 50), (60, 90))
    assert not widget.probe_job.busy
    assert widget.plot.finding.curve is path

    viewer.window.remove_dock_widget(widget)
    QTest.qWait(30)
    person.click(image, (80, 100))
    assert not widget.probe_job.busy


def test_bad_requests_are_notified_and_work_can_be_cancelled(person):
    widget = person.open("Scale space")
    with notification_manager:
        person.press(widget, "Add layer")
        assert "Open an image" in notification_manager.records[-1].message
        person.viewer.add_image(np.zeros((20, 64, 64)))
        widget.finest.setValue(30)
        person.press(widget, "Add layer")
        assert "finest scale" in notification_manager.records[-1].message
    assert widget.feature.findData("tubeness") >= 0
    widget.finest.setValue(1)
    widget.kind.setCurrentText("Erosion")
    widget.add_layer()
    assert widget.job.busy
    widget.job.cancel_button.click()
    QTest.qWait(100)
    assert len(person.viewer.layers) == 1
