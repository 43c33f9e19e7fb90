"""Work in the background, with a progress bar."""

from collections.abc import Callable
from concurrent import futures
from typing import Any

from qtpy.QtCore import QTimer, Signal
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QApplication, QProgressBar, QSizePolicy, QWidget

from ..compute import Progress
from ..layers.background import Result, Task
from ..layers.notices import notify, notifying
from .controls import button, note, row, stack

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
        stack(self, *self._parts)
        for part in self._parts:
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
