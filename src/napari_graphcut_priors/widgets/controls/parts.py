"""Small Qt pieces that the panels share."""

from collections.abc import Callable
from typing import Any

from napari.utils.notifications import notification_manager
from qtpy.QtCore import QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QLabel


def plain_label() -> QLabel:
    """A label that never reads a layer's or an object's name as markup."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.setWordWrap(True)
    return label


def delayed(parent: QObject, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """A timer that calls `action` once after each `start`."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer


def side_by_side(*controls: Any) -> QHBoxLayout:
    """Qt or magicgui widgets in a row."""
    row = QHBoxLayout()
    for control in controls:
        row.addWidget(getattr(control, "native", control))
    return row


class Connections:
    """To signals that are not Qt's, and so would go on calling a widget that Qt has destroyed."""

    def __init__(self, owner: QObject) -> None:
        self._pairs: list[tuple[Any, Callable[..., None]]] = []
        owner.destroyed.connect(lambda: self.clear())

    def add(self, *pairs: tuple[Any, Callable[..., None]]) -> None:
        for signal, slot in pairs:
            signal.connect(slot)
        self._pairs += pairs

    def clear(self) -> None:
        while self._pairs:
            signal, slot = self._pairs.pop()
            signal.disconnect(slot)


def report(error: Exception, say: Callable[[str], None]) -> None:
    say(str(error) or type(error).__name__)
    if not isinstance(error, ValueError | OSError | MemoryError):  # a bug: keep its traceback
        notification_manager.receive_error(type(error), error, error.__traceback__)


class Bell(QObject):
    """Carries a call from any thread to the main one."""

    rung = Signal()

    def __init__(self, parent: QObject, answer: Callable[[], None]) -> None:
        super().__init__(parent)
        self.answer = answer
        self.rung.connect(self._on_rung, Qt.ConnectionType.QueuedConnection)

    def _on_rung(self) -> None:
        self.answer()
