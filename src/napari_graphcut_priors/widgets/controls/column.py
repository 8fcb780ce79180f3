"""A panel's scrolling column, and how panels share the height of the window."""

from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from .parts import delayed


class _Tall(QScrollArea):
    """As wide as its content, and scrolling where that is too tall for the screen."""

    def __init__(self, last_input: QWidget | None) -> None:
        super().__init__()
        self._last_input = last_input
        self._share_later = delayed(self, 0, self._share_height)

    def minimumSizeHint(self) -> Any:
        content: Any = self.widget()
        return QSize(content.minimumSizeHint().width() + 22, 150)

    def sizeHint(self) -> Any:
        content: Any = self.widget()
        return QSize(self.minimumSizeHint().width(), min(content.sizeHint().height(), 560))

    def showEvent(self, event: Any) -> None:
        if not event.spontaneous():
            self._share_later.start()
        super().showEvent(event)

    def _share_height(self) -> None:
        """Qt gives a new dock the least that it can, which shows next to nothing."""
        window = self.window()
        if not isinstance(window, QMainWindow):
            return
        shown = {
            dock: column
            for dock in window.findChildren(QDockWidget)
            if (column := dock.findChild(_Tall)) and dock.isVisible() and not dock.isFloating()
        }
        left = next((dock.x() for dock, column in shown.items() if column is self), None)
        if len(stacked := [dock for dock in shown if dock.x() == left]) > 1:
            share = sum(dock.height() for dock in stacked) // len(stacked)
            window.resizeDocks(stacked, [share] * len(stacked), Qt.Orientation.Vertical)
            for column in {shown[dock] for dock in stacked} - {self}:
                delayed(column, 0, column._scroll_past_inputs).start()

    def _scroll_past_inputs(self) -> None:
        if self._last_input is not None and (bar := self.verticalScrollBar()):
            bar.setValue(max(bar.value(), self._last_input.geometry().bottom()))


def scrolling_column(panel: QWidget, last_input: QWidget | None = None) -> QVBoxLayout:
    """What lies above the foot of `last_input` makes room when another panel opens."""
    area, content, frame = _Tall(last_input), QWidget(), QVBoxLayout(panel)
    column = QVBoxLayout(content)
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # so that nothing moves
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    frame.setContentsMargins(0, 0, 4, 0)
    frame.setSpacing(3)
    frame.addWidget(area, stretch=1)
    column.setContentsMargins(2, 2, 2, 0)
    column.setSpacing(4)
    panel.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
    return column
