"""The foot of a panel. Its height is fixed, so that nothing moves when it changes."""

import html
import time
from typing import Any

from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QStackedWidget, QVBoxLayout, QWidget

from .parts import plain_label, side_by_side

_STATUS_LINES = 3
_SECONDS_BETWEEN_UPDATES = 0.1
"""Each update of the progress bar repaints the window."""


class Footer(QWidget):
    """The status line. Below it, the progress or else who has the brush."""

    def __init__(self, take_button: Any, cancel_button: Any) -> None:
        super().__init__()
        self._buttons, self._updated = (take_button, cancel_button), 0.0
        self.status, self.owner, self.progress = plain_label(), plain_label(), QProgressBar()
        self.status.setMinimumWidth(1)  # a long word must not widen the dock
        self.owner.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self.owner.setStyleSheet("color: #5fa35f")
        self.copy = widgets.PushButton(text="Make a writable copy", visible=False)
        self._working, self._slot = QWidget(), QStackedWidget()
        self._working.setLayout(row := side_by_side(self.progress, cancel_button))
        row.setContentsMargins(0, 0, 0, 0)
        for page in (self.owner, take_button.native, self._working):
            self._slot.addWidget(page)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addWidget(self.status)
        column.addLayout(side_by_side(self._slot, self.copy))

    def showEvent(self, event: Any) -> None:
        line = self.status.fontMetrics().lineSpacing()  # napari's font is known only now
        self.status.setFixedHeight(_STATUS_LINES * line + 8)
        self._slot.setFixedHeight(line + 8)
        super().showEvent(event)

    def say(self, text: str) -> None:
        self.status.setText(text)
        self.status.setToolTip(f"<p>{html.escape(text)}</p>")

    def show_state(self, busy: bool, has_brush: bool, could_have: bool) -> None:
        self.owner.setText("● This panel has the brush and keys." if has_brush else "")
        idle = self._buttons[0].native if could_have and not has_brush else self.owner
        self._slot.setCurrentWidget(self._working if busy else idle)

    def show_progress(self, done: int, total: int) -> None:
        if not total or time.monotonic() > self._updated + _SECONDS_BETWEEN_UPDATES:
            self._updated = time.monotonic() if total else 0.0
            self.progress.setRange(0, total)
            self.progress.setValue(done)
