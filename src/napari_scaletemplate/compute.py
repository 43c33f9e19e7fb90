"""How work reaches the cores: compiled serial kernels, spread over threads from outside."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import count
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
# Told how many steps are done, and of how many. It may raise to cancel the work.
Progress = Callable[[int, int], None]

# Every fast-math licence except the two that assume away NaN and infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_serial = ContextVar("serial", default=False)

# For helpers of kernels that allocate nothing. Counting references to the arrays inside their
# arguments would take longer than their arithmetic. They are plain functions to Python.
borrowing = register_jitable(_nrt=False, error_model="numpy", fastmath={"contract", "arcp", "afn"})


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a hot loop. It stays serial: numba's own threads abort when called from dask's."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the user's cache can be written to.
        _warn_of_no_cache()
        return numba.njit(**options)(function)


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "there is nowhere to keep compiled kernels, so every run compiles them again: "
        "set NUMBA_CACHE_DIR to a folder that you can write to",
        stacklevel=1,
    )


def cores() -> int:
    """How many threads the calling code may use."""
    if _serial.get():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def serial() -> Iterator[None]:
    """Keep `in_threads` on the calling thread, for callers that already fill the cores."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(cores(), "scaletemplate", initializer=_serial.set, initargs=(True,))


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over all cores, keeping the order. Nested calls run serially."""
    items = list(items)
    if len(items) < 2 or cores() == 1:
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)

    return ThreadpoolController()


_blas_lock = threading.Lock()
_blas_users: list[None] = []
_blas_limit = ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that rounding does not depend on the number of cores.

    The limit is process-wide, so the last of any overlapping users lifts it.
    """
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1, user_api="blas"))
        _blas_users.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.pop()
            if not _blas_users:
                _blas_limit.close()


def unwatched(done: int, total: int) -> None:
    """The `Progress` of work that nobody watches."""


def stepper(progress: Progress | None, total: int) -> Callable[[], None]:
    """A function that reports one more step done each time that it is called."""
    done, report = count(1), progress or unwatched
    return lambda: report(next(done), total)
