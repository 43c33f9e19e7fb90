"""Spreading a batch over the local cores, or over a cluster, with dask.

`work` turns an item into a result, and must be picklable. `receive` is called on the caller's
thread with each item and its result, or with None if the item keeps killing its worker.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

import psutil
from dask.local import get_async

from ..compute import serial

Work = Callable[[str], Any]
Receive = Callable[[str, Any], None]

FEW_IMAGES = 16
"""A smaller batch runs on threads: they share the interpreter's lock, but start at once."""
WINDOW = 64
"""Images per worker that dask knows of at a time, so that memory does not grow with the batch."""
CONNECT_SECONDS = 10
WORKER_SECONDS = 120

_resident: list[Work] = []


def _serially(work: Work, item: str) -> Any:
    with serial():
        return work(item)


def _resident_work(item: str) -> Any:
    return _serially(_resident[0], item)


def _start_worker(work: Work, parent: int) -> None:
    _resident.append(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    threading.Thread(target=_exit_when_orphaned, args=(parent,), daemon=True).start()


def _exit_when_orphaned(parent: int) -> None:
    while getattr(psutil.Process().parent(), "pid", None) == parent:
        time.sleep(0.5)
    os._exit(1)


def _processes(work: Work, count: int) -> Executor:
    """Workers joined by pipes. Neither kind imports the caller's script again, as spawning does."""
    start: dict[str, Any] = {"initializer": _start_worker, "initargs": (work, os.getpid())}
    if sys.platform == "linux" and threading.active_count() == 1:
        # A fork has the kernels loaded already, but is safe only here.
        return ProcessPoolExecutor(count, multiprocessing.get_context("fork"), **start)
    import loky

    return loky.ProcessPoolExecutor(count, **start)


def _compute(pool: Executor, count: int, work: Work, items: list[str], receive: Receive) -> None:
    def finished(key: tuple[str, int], result: Any, *_: Any) -> None:
        receive(items[key[1]], result)

    with pool:
        for first in range(0, len(items), WINDOW * count):
            window = range(first, min(first + WINDOW * count, len(items)))
            graph = {("locate", number): (work, items[number]) for number in window}
            # Two tasks a worker, so that none idles while a result is being saved.
            callbacks = [(None, None, None, finished, None)]
            get_async(pool.submit, 2 * count, graph, list(graph), callbacks=callbacks)


def on_cores(work: Work, items: Sequence[str], receive: Receive, count: int) -> None:
    """Work on `count` items at a time on this computer. Nothing listens on a port."""
    if count == 1 or len(items) < FEW_IMAGES:
        task = partial(_serially, work) if len(items) >= count else work
        _compute(ThreadPoolExecutor(count), count, task, list(items), receive)
        return
    # One item first, so that kernels are compiled or loaded once and not by every worker.
    receive(items[0], _serially(work, items[0]))
    waiting = dict.fromkeys(items[1:])

    def tick(item: str, result: Any) -> None:
        del waiting[item]
        receive(item, result)

    def attempt(group: list[str]) -> None:
        """Halve a group that loses a worker, until the item that does it stands alone."""
        workers = min(count, len(group))
        try:
            _compute(_processes(work, workers), workers, _resident_work, group, tick)
        except BrokenExecutor:
            left = [item for item in group if item in waiting]
            if len(group) == 1:
                tick(group[0], None)
                return
            for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
                attempt(half)

    attempt(list(waiting))


def on_cluster(work: Work, items: Sequence[str], receive: Receive, address: str) -> None:
    """Work on the dask.distributed cluster whose scheduler is at `address`."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise OSError("a cluster needs the package 'distributed': install it first") from error

    with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
        # A task and not scattered data, which would be lost with the worker that holds it.
        shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
        waiting, running, finishing = iter(items), {}, as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for item in islice(waiting, count):
                future = client.submit(_serially, shared, item, pure=False)
                running[future] = item
                finishing.add(future)

        submit(WINDOW * max(sum(client.nthreads().values()), 8))
        for future in finishing:
            try:
                result = future.result()
            except KilledWorker:
                result = None
            except Exception as error:
                raise OSError(f"the cluster at {address} failed: {error}") from error
            receive(running.pop(future), result)
            submit(1)
