"""Errors as napari notifications."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari.utils.notifications import Notification, notification_manager, show_error


def notify(error: Exception) -> None:
    """Show bad input as one line, and anything else with its traceback."""
    if isinstance(error, ValueError | OSError):
        # napari's label guesses at HTML; an invisible word joiner keeps "<b>" from being a tag.
        show_error(str(error).replace("<", "<\N{WORD JOINER}"))
    else:
        notification_manager.dispatch(Notification.from_exception(error))


@contextmanager
def notifying() -> Iterator[None]:
    """Turn bad input into a notification."""
    try:
        yield
    except (ValueError, OSError) as error:
        notify(error)
