"""Keeps a study's CSV tables up with its review."""

from concurrent.futures import Future, ThreadPoolExecutor

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QWidget

from ..layers.notices import notify
from ..study.study import Study
from ..study.tables import write_tables

TABLES_DELAY_MS = 2000


class TableKeeper:
    """Rewrites a study's tables once a person pauses; for a large study it takes seconds."""

    def __init__(self, parent: QWidget) -> None:
        self._stale: Study | None = None
        self._writer = ThreadPoolExecutor(1, "scaletemplate-tables")
        self._writing: list[Future[None]] = []
        self._timer = QTimer(parent, interval=TABLES_DELAY_MS, timeout=self._tick)
        QApplication.instance().aboutToQuit.connect(self.flush)

    def request(self, study: Study) -> None:
        self._stale = study
        self._timer.start()

    def flush(self) -> None:
        if self._stale is not None:
            self._writing.append(self._writer.submit(write_tables, self._stale))
        self._stale = None

    def wait(self) -> None:
        while self._writing:
            if isinstance(error := self._writing.pop(0).exception(), Exception):
                notify(error)

    def _tick(self) -> None:
        if all(future.done() for future in self._writing):
            self.wait()
            if self._stale is None:
                self._timer.stop()
            self.flush()
