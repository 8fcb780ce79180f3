"""Drives a real napari window with the mouse and keyboard. The benchmarks use it too."""

import sys
import time

import napari
import numpy as np
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEventLoop, QPoint, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QPushButton

LEFT_BUTTON = Qt.MouseButton.LeftButton
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def wait(milliseconds):
    """In a true event loop. `QTest.qWait` sleeps between events, which delays results."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


class Window:
    def __enter__(self):
        self.errors, self._hook = [], sys.excepthook
        sys.excepthook = lambda kind, error, traceback: self.errors.append(error)
        notification_manager.notification_ready.connect(self._on_notification)
        self.viewer = napari.Viewer(show=False)
        self.viewer.show()
        self.viewer.window.resize(1366, 768)
        self.canvas = self.viewer.window._qt_viewer.canvas.native
        return self

    def __exit__(self, *_):
        self.viewer.close()
        wait(1)
        notification_manager.notification_ready.disconnect(self._on_notification)
        sys.excepthook = self._hook

    def restart(self):
        """Close the window, and open a new one."""
        errors = self.errors
        self.__exit__()
        self.__enter__()
        self.errors += errors

    def _on_notification(self, notification):
        if error := getattr(notification, "exception", None):
            self.errors.append(error)

    def open(self, name):
        self.panel = self.viewer.window.add_plugin_dock_widget("napari-graphcut-priors", name)[1]
        self.settle()
        self.viewer.reset_view()
        return self.panel

    @property
    def labels(self):
        return np.asarray(self.panel.workspace.labels.data)

    @property
    def strokes(self):
        return np.asarray(self.panel.workspace.canvas.layer.data)

    def until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            wait(2)

    def settle(self):
        wait(5)
        self.until(lambda: not getattr(getattr(self.panel, "files", None), "loading", False))
        if workspace := self.panel.workspace:
            self.until(lambda: not workspace.document.scheduler.busy)

    def on_screen(self, point):
        """Where a point of the stroke layer's data is on the canvas."""
        world = np.array(self.panel.workspace.canvas.layer.data_to_world(point))
        shown = np.array(self.viewer.dims.displayed) - self.viewer.dims.ndim
        camera = self.viewer.scene.camera
        y, x = (world[shown] - camera.center[-2:]) * camera.zoom
        return QPoint(round(x + self.canvas.width() / 2), round(y + self.canvas.height() / 2))

    def press(self, point):
        QTest.mousePress(self.canvas, LEFT_BUTTON, pos=self.on_screen(point))

    def move(self, point):
        wait(20)  # napari thins out quick moves
        QTest.mouseMove(self.canvas, self.on_screen(point))
        wait(20)

    def release(self, point):
        QTest.mouseRelease(self.canvas, LEFT_BUTTON, pos=self.on_screen(point))

    def paint(self, *points):
        self.press(points[0])
        for point in points[1:]:
            self.move(point)
        self.release(points[-1])
        self.settle()

    def encircle(self, *points):
        """A right click, then the mouse goes round and back to where it began."""
        QTest.mouseClick(self.canvas, Qt.MouseButton.RightButton, pos=self.on_screen(points[0]))
        for point in (*points[1:], points[0]):
            self.move(point)
        self.settle()

    def point_at(self, point):
        self.viewer.cursor.position = self.panel.workspace.canvas.layer.data_to_world(point)

    def key(self, key, modifiers=Qt.KeyboardModifier.NoModifier):
        QTest.keyClick(self.canvas, getattr(Qt.Key, f"Key_{key}"), modifiers)
        self.settle()

    def undo(self):
        self.key("Z", CTRL)

    def redo(self):
        self.key("Z", CTRL | SHIFT)

    def click(self, text):
        buttons = self.panel.findChildren(QPushButton)
        QTest.mouseClick(next(b for b in buttons if b.text().split(" (")[0] == text), LEFT_BUTTON)
        self.settle()

    def screenshot(self, path):
        wait(300)
        native = self.viewer.window._qt_window
        native.screen().grabWindow(native.winId()).save(str(path))
