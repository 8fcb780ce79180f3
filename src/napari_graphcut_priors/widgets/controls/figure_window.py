"""A window for a matplotlib figure, whose toolbar saves it."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QVBoxLayout, QWidget


def show_figure(parent: QWidget, title: str, figure: Any) -> QDialog:
    from matplotlib.backends import backend_qt, backend_qtagg  # slow to import

    window = QDialog(parent)
    window.setWindowTitle(title)
    window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    figure.set_dpi(100)
    canvas, column = backend_qtagg.FigureCanvasQTAgg(figure), QVBoxLayout(window)
    toolbar = backend_qt.NavigationToolbar2QT(canvas, window)
    toolbar.setStyleSheet("QToolButton { background: #9aa0a8 }")  # its icons are black or white
    column.addWidget(toolbar)
    column.addWidget(canvas)
    window.show()
    return window
