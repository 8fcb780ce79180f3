"""Telling when a viewer ends, while Qt and the threads that saving needs still run."""

import gc
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from napari.components import ViewerModel
from qtpy.QtCore import QCoreApplication, QEvent, QObject, QThreadPool, QTimer

from .napari_layers import main_window

_WAITING: "list[EndWatcher]" = []
_WORKERS_MS = _LONGEST_WAIT_TO_COLLECT = 10_000


class EndWatcher(QObject):
    """Calls `action` when the viewer's window closes, Qt quits or Python ends, whichever is first.

    It belongs to the application. Python's garbage collector may run on any thread, and Qt
    crashes if an object is destroyed on another thread than its own; so do its children.
    """

    def __init__(self, viewer: ViewerModel, action: Callable[[], None]) -> None:
        super().__init__(QCoreApplication.instance())
        self._action: Callable[[], None] | None = action
        if window := main_window(viewer):
            window.installEventFilter(self)
        _WAITING.append(self)
        _watch_process()

    def stop(self) -> None:
        if self._action is not None:
            self._action = None
            _WAITING.remove(self)
            self.deleteLater()

    def end(self) -> None:
        if action := self._action:
            self.stop()
            action()

    def eventFilter(self, _: Any, event: Any) -> bool:
        # The window's own button may still lead to a question, and to a no.
        closes = event.type() == QEvent.Type.Close and not event.spontaneous()
        if closes or event.type() == QEvent.Type.DeferredDelete:
            self.end()
        return False


def _end_all() -> None:
    while _WAITING:
        _WAITING[-1].end()
    # A worker that reports after Qt has gone aborts the process.
    pool: Any = QThreadPool.globalInstance()
    pool.waitForDone(_WORKERS_MS)


@cache
def _watch_process() -> None:
    application: Any = QCoreApplication.instance()
    application.aboutToQuit.connect(_end_all)
    # For a script or IPython. `atexit` comes too late: thread pools, zarr's too, have shut down.
    threading._register_atexit(_end_all)  # type: ignore[attr-defined]


def collect(document: Callable[[], object], milliseconds: int = 100) -> None:
    """Free a closed annotation. Qt and any background count let go of it only a little later."""

    def attempt() -> None:
        if document() is not None:
            gc.collect()
            collect(document, 2 * milliseconds)

    if milliseconds < _LONGEST_WAIT_TO_COLLECT:
        QTimer.singleShot(milliseconds, attempt)
