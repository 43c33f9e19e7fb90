"""What every widget needs to start work: a layer to work on, and a job in the background."""

from collections.abc import Callable
from concurrent import futures
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Layer
from qtpy.QtCore import QSignalBlocker, QTimer, Signal
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QApplication, QComboBox, QProgressBar, QSizePolicy, QVBoxLayout, QWidget

from ..layers.background import Progress, Result, Task
from ..layers.frames import unproxied
from .controls import button, narrow, note, notify, notifying, row

TICK_MS = 33


class Job(QWidget):
    """One background job at a time, with a progress bar and Cancel button shown while it runs.

    Put it in the widget's layout and leave it visible: closing or hiding the dock then cancels
    the job and emits `closed`. Errors become notifications.
    """

    busy_changed = Signal(bool)
    progressed = Signal(int, int)
    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        # The running task and what to do with its result. A list, so that it outlives the widget.
        self._running: list[tuple[Task[Any], Callable[[Any], object]]] = []
        running = self._running
        self.destroyed.connect(lambda: running[0][0].cancel() if running else None)
        self._shown = (0, 0)
        self.description, self.bar = note(), QProgressBar()
        self.cancel_button = button("Cancel", "Stop this work", self.cancel)
        self._parts = self.description, row(self.bar, self.cancel_button)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in self._parts:
            layout.addWidget(part)
            part.hide()
        self._timer = QTimer(self, interval=TICK_MS, timeout=self._poll)
        self._hidden = QTimer(self, interval=0, singleShot=True, timeout=self._close_if_hidden)

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def start(
        self, description: str, work: Callable[[Progress], Result], done: Callable[[Result], object]
    ) -> None:
        """Run ``work(progress)`` on a thread, then ``done(result)`` on the GUI thread.

        `work` must touch no layer or widget. It calls ``progress(done, total)`` now and then,
        which raises once the job is cancelled. Any earlier job is cancelled, its result dropped.
        """
        self.cancel()
        self._running.append((Task(work), done))
        self._shown = (0, 0)
        self.description.setText(description)
        self.bar.setRange(0, 0)
        self._timer.start()
        self._show_busy()

    def cancel(self) -> None:
        if self._running:
            self._finish()[0].cancel()

    def wait(self) -> None:
        """For scripts: return once the job, and any that it leads to, is done."""
        while self._running:
            futures.wait([self._running[0][0].future], TICK_MS / 1000)
            QApplication.processEvents()

    def _finish(self) -> tuple[Task[Any], Callable[[Any], object]]:
        finished = self._running.pop()
        self._timer.stop()
        self._show_busy()
        return finished

    def _show_busy(self) -> None:
        for part in self._parts:
            part.setVisible(self.busy)
        self.busy_changed.emit(self.busy)

    def _poll(self) -> None:
        task = self._running[0][0]
        if task.future.done():
            done = self._finish()[1]
            if isinstance(error := task.future.exception(), Exception):
                notify(error)
            else:
                with notifying():
                    done(task.future.result())
        elif task.progress != self._shown:
            self._shown = task.progress
            self.bar.setRange(0, self._shown[1])
            self.bar.setValue(self._shown[0])
            self.progressed.emit(*self._shown)

    def hideEvent(self, event: QHideEvent) -> None:
        # Minimising is spontaneous, and floating a dock hides it for only an instant.
        if not event.spontaneous():
            self._hidden.start()

    def _close_if_hidden(self) -> None:
        if not self.isVisible():
            self.cancel()
            self.closed.emit()


class LayerChooser(QComboBox):
    """Chooses among the viewer's layers of some `kinds`, following additions and renaming.

    `changed` gives the new layer, or None, whenever the choice changes, by removal too.
    """

    changed = Signal(object)

    def __init__(
        self,
        viewer: ViewerModel,
        tooltip: str,
        kinds: type | tuple[type, ...] = Image,
        accept: Callable[[Layer], bool] = lambda layer: True,
    ) -> None:
        super().__init__()
        narrow(self).setToolTip(tooltip)
        self._all = unproxied(viewer).layers
        self._kinds, self._accept = kinds, accept
        self._layers: list[Layer] = []
        self._layer: Layer | None = None
        self._list_layers()
        self.choose_likely()
        self.currentIndexChanged.connect(self._on_index_changed)
        self._on_index_changed()
        for name in ("inserted", "removed", "renamed", "reordered"):
            self._all.events[name].connect(self._list_layers)

    @property
    def layer(self) -> Layer | None:
        return self._layer

    @layer.setter
    def layer(self, layer: Layer | None) -> None:
        if layer is not None and unproxied(layer) not in self._layers:
            raise ValueError(f"{layer.name} is not a layer that can be chosen here")
        self.setCurrentIndex(-1 if layer is None else self._layers.index(unproxied(layer)))

    def offers(self, layer: Layer) -> bool:
        return layer in self._layers

    def choose_likely(self) -> None:
        """Choose what a person is looking at: the active layer, or else the uppermost in view."""
        ranked = sorted(self._layers, key=lambda x: (x.visible, x is self._all.selection.active))
        self.layer = ranked[-1] if ranked else None

    def required(self, what: str = "an image") -> Layer:
        """The chosen layer, or a `ValueError` that asks for one."""
        if self._layer is None:
            raise ValueError(f"Open {what} first")
        return self._layer

    def _list_layers(self) -> None:
        self._layers = [x for x in self._all if isinstance(x, self._kinds) and self._accept(x)]
        with QSignalBlocker(self):
            self.clear()
            self.addItems([layer.name for layer in self._layers])
            if self._layer in self._layers:
                self.setCurrentIndex(self._layers.index(self._layer))
        self._on_index_changed()

    def _on_index_changed(self) -> None:
        layer = self._layers[self.currentIndex()] if self.currentIndex() >= 0 else None
        if layer is not self._layer:
            self._layer = layer
            self.changed.emit(layer)
