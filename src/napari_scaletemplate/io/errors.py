"""Errors that name the file they are about."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def naming(subject: object, caught: type[Exception] = ValueError) -> Iterator[None]:
    """Turn `caught` errors into one-line ValueErrors that start with `subject`."""
    try:
        yield
    except caught as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        cause = cause if cause.startswith(str(subject)) else f"{subject}: {cause}"
        if isinstance(error, OSError) and error.errno:
            raise type(error)(f"{subject}: {error.strerror}") from error
        raise ValueError(cause) from error
