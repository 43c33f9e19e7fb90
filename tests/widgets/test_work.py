import threading
import time

import numpy as np
from napari.components import ViewerModel
from napari.utils.notifications import notification_manager

from napari_scaletemplate.widgets.layer_chooser import LayerChooser
from napari_scaletemplate.widgets.work import Job


def test_a_job_reports_errors_and_stays_usable(qtbot):
    job, results = Job(), []
    qtbot.addWidget(job)
    job.start("Failing", lambda progress: int("one"), results.append)
    job.wait()
    assert "invalid literal" in notification_manager.records[-1].message
    job.start("Working", lambda progress: 1, results.append)
    job.wait()
    assert results == [1]


def test_hiding_stops_a_job(qtbot):
    job, stopped, results = Job(), threading.Event(), []
    qtbot.addWidget(job)
    job.show()

    def endless(progress):
        try:
            while True:
                progress(1, 2)
                time.sleep(0.005)
        finally:
            stopped.set()

    with qtbot.waitSignal(job.progressed):
        job.start("Endless", endless, results.append)
    job.hide()
    qtbot.waitUntil(stopped.is_set)
    assert not job.busy
    assert not results


def test_the_chooser_follows_the_layer_list(qtbot):
    viewer, choices = ViewerModel(), []
    chooser = LayerChooser(viewer, "An image")
    qtbot.addWidget(chooser)
    chooser.changed.connect(choices.append)
    first, second = (viewer.add_image(np.zeros((4, 4))) for _ in range(2))
    viewer.add_points()
    second.name = "renamed"
    assert [chooser.itemText(i) for i in range(chooser.count())] == [first.name, "renamed"]
    viewer.layers.remove(first)
    viewer.layers.clear()
    assert choices == [first, second, None]
