"""Work on a thread of its own, which can be watched and cancelled. Nothing here needs Qt."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any, Generic, TypeVar

from ..compute import Progress, unwatched

Result = TypeVar("Result")


class Task(Generic[Result]):
    """Runs ``work(progress)`` at once. ``progress(done, total)`` raises once it is cancelled.

    A shared pool would not do: an endless chain must not starve other work.
    """

    def __init__(self, work: Callable[[Progress], Result]) -> None:
        self.future: Future[Result] = Future()
        self.progress = (0, 0)
        self._cancelled = threading.Event()
        threading.Thread(target=self._run, args=(work,), name="scaletemplate-task").start()

    def cancel(self) -> None:
        self._cancelled.set()

    def _report(self, done: int, total: int) -> None:
        # The main thread counts as dead while Python waits for the others in order to exit.
        if self._cancelled.is_set() or not threading.main_thread().is_alive():
            raise CancelledError
        self.progress = (done, total)

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self.future.set_result(work(self._report))
        except Exception as error:
            self.future.set_exception(error)


# Starts ``work(progress)`` and later hands its result to a callback, as a widget's job does.
Runner = Callable[[str, Callable[[Progress], Any], Callable[[Any], object]], None]


def run_now(
    description: str, work: Callable[[Progress], Result], done: Callable[[Result], object]
) -> None:
    """The `Runner` for scripts, which wait for each step."""
    done(work(unwatched))
