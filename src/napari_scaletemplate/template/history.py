"""Undo and redo, for any immutable value."""

from collections.abc import Hashable
from typing import Generic, TypeVar

State = TypeVar("State")


class History(Generic[State]):
    """The states that something has been through. They share their parts, so all are kept."""

    def __init__(self, first: State) -> None:
        self._states = [first]
        self._position = 0
        self._gesture: Hashable = None

    @property
    def current(self) -> State:
        return self._states[self._position]

    @property
    def can_undo(self) -> bool:
        return self._position > 0

    @property
    def can_redo(self) -> bool:
        return self._position < len(self._states) - 1

    def record(self, state: State, gesture: Hashable = None) -> None:
        """Move on to `state`. Consecutive changes with the same `gesture` are one step."""
        if state == self.current:
            return
        if gesture is None or gesture != self._gesture:
            self._position += 1
        self._states[self._position :] = [state]
        self._gesture = gesture

    def undo(self) -> None:
        self._position -= self.can_undo
        self._gesture = None

    def redo(self) -> None:
        self._position += self.can_redo
        self._gesture = None
