"""A person at a real viewer: every action is a Qt mouse or key event."""

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QPushButton

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier


class Person:
    """Points are given in the data coordinates of a layer, on the slice that is shown."""

    def __init__(self, viewer):
        self.viewer = viewer
        self.canvas = viewer.window._qt_viewer.canvas.native

    def open(self, name):
        widget = self.viewer.window.add_plugin_dock_widget("napari-scaletemplate", name)[1]
        QTest.qWait(30)
        return widget

    def press(self, widget, text):
        """Click the button with this text, unfolding the section that it is in."""
        (button,) = (b for b in widget.findChildren(QPushButton) if b.text() == text)
        assert button.isEnabled(), text
        parent = button.parentWidget()
        while parent is not widget:
            if hasattr(parent, "expand"):
                parent.expand(animate=False)
                for _ in range(4):  # Each pass lays out one more level of parents.
                    QApplication.processEvents()
            parent = parent.parentWidget()
        QTest.mouseClick(button, LEFT)

    def key(self, key, modifiers=PLAIN):
        QTest.keyClick(self.canvas, key, modifiers)

    def click(self, layer, point, modifiers=PLAIN):
        self.move(layer, point, NO_BUTTON)
        self.down(layer, point, modifiers)
        self.up(layer, point, modifiers)

    def double_click(self, layer, point):
        self.click(layer, point)
        self._send(QEvent.Type.MouseButtonDblClick, layer, point, LEFT, LEFT)
        self.up(layer, point)

    def drag(self, layer, start, end):
        self.down(layer, start)
        for point in np.linspace(start, end, 3)[1:]:
            self.move(layer, point)
        self.up(layer, end)

    def down(self, layer, point, modifiers=PLAIN):
        self._send(QEvent.Type.MouseButtonPress, layer, point, LEFT, LEFT, modifiers)

    def up(self, layer, point, modifiers=PLAIN):
        self._send(QEvent.Type.MouseButtonRelease, layer, point, LEFT, NO_BUTTON, modifiers)

    def move(self, layer, point, held=LEFT):
        self._send(QEvent.Type.MouseMove, layer, point, NO_BUTTON, held)
        QTest.qWait(20)  # napari throttles movements.

    def _send(self, kind, layer, point, button, held, modifiers=PLAIN):
        camera = self.viewer.scene.camera
        down, across = (
            np.array(layer.data_to_world(point))[-2:] - camera.center[-2:]
        ) * camera.zoom
        place = QPointF(self.canvas.width() / 2 + across, self.canvas.height() / 2 + down)
        event = QMouseEvent(kind, place, self.canvas.mapToGlobal(place), button, held, modifiers)
        QApplication.sendEvent(self.canvas, event)


@pytest.fixture
def person(make_napari_viewer):
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1366, 768)
    return Person(viewer)
