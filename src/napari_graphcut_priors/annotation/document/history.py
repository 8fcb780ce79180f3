"""The one undo history."""

from collections import deque
from collections.abc import Iterable
from typing import Protocol

MAX_BYTES = 256 * 2**20


class Change(Protocol):
    """Holds the other state of something. Swapping twice restores it, so undo and redo are one."""

    @property
    def nbytes(self) -> int: ...

    def swap(self) -> None: ...


def revert(changes: list[Change]) -> None:
    """Take applied changes back. Calling it again applies them again."""
    changes.reverse()
    for change in changes:
        change.swap()


class History:
    """Steps of applied changes. The oldest go when they outgrow `max_bytes`; the last one stays."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self.max_bytes = max_bytes
        self.done: deque[list[Change]] = deque()
        self.undone: list[list[Change]] = []
        self._aside: list[Change] = []
        self._sizes: deque[int] = deque()

    @property
    def nbytes(self) -> int:
        return sum(self._sizes)

    def add(self, changes: list[Change]) -> None:
        self.undone.clear()
        aside, self._aside = self._aside, []
        self.amend(aside)
        self.done.append([])
        self._sizes.append(0)
        self.amend(changes)

    def amend(self, changes: list[Change]) -> None:
        """Add a late result to the last step.

        Steps that wait for redo assume the state without it, so it is then kept aside.
        """
        if self.undone:
            self._aside += changes
        elif self.done:
            self.done[-1] += changes
            self._sizes[-1] += _size(changes)
            excess = self.nbytes - self.max_bytes
            while excess > 0 and len(self.done) > 1:
                self.done.popleft()
                excess -= self._sizes.popleft()

    def undo(self) -> None:
        if self.done:
            self._drop_aside()
            self.undone.append(self.done.pop())
            self._sizes.pop()
            revert(self.undone[-1])

    def redo(self) -> None:
        if self.undone:
            self._drop_aside()
            self.done.append(self.undone.pop())
            revert(self.done[-1])
            self._sizes.append(_size(self.done[-1]))

    def _drop_aside(self) -> None:
        revert(self._aside)
        self._aside = []


def _size(changes: Iterable[Change]) -> int:
    return sum(change.nbytes for change in changes)
