"""Saves one annotation: by itself after each change, and to the user's folder on request."""

import atexit
from pathlib import Path

from psygnal import Signal
from qtpy.QtCore import QObject

from ...annotation.document.document import Document
from ...annotation.storage import autosave
from ...annotation.storage.saver import Saver
from ..controls.parts import delayed

AUTOSAVE_MILLISECONDS = 2000


class SaveController:
    notice = Signal(str)

    def __init__(self, document: Document, loaded_from: Path | None) -> None:
        self.document = document
        recovered = loaded_from is not None and loaded_from.parent == autosave.folder()
        self._autosaver = self._start_autosaver(loaded_from) if recovered else None
        self._saver: Saver | None = None
        self.path = None if recovered else loaded_from
        self._changes = self._saving = self._autosaving = 0
        self._autosaved = True
        self._owner = QObject()
        self._timer = delayed(self._owner, AUTOSAVE_MILLISECONDS, self._autosave)
        if self._autosaver is not None:
            self._autosaver.request()  # which marks it as open in this process
        document.changed.connect(self._on_changed)
        atexit.register(self.flush)

    def save(self, path: Path) -> None:
        """Once the strokes made so far have their results."""

        def command() -> None:
            if self._saver is None or self._saver.path != path:
                if self._saver is not None:
                    self._saver.close()
                self._saver = Saver(self.document, path)
                self._saver.saved.connect(self._on_saved)
                self._saver.failed.connect(self._on_failure)
            self.document.drop_preview()
            self._saving = self._changes
            self._saver.request()

        self.document.scheduler.queue(command, after_result=True)

    def flush(self) -> None:
        """Finish all saving, as when napari closes."""
        if self._saver is not None and self._saver.busy:
            self._saver.flush()
        if not self._autosaved:
            self._autosaver = self._autosaver or self._start_autosaver(None)
            self._autosaver.flush()

    def close(self) -> None:
        """Any work that the user has not saved is then offered for recovery."""
        self.flush()
        self._timer.stop()
        atexit.unregister(self.flush)
        self.document.changed.disconnect(self._on_changed)
        if self._autosaver is not None:
            autosave.release(self._autosaver.path)

    def _start_autosaver(self, recovered: Path | None) -> Saver:
        saver = autosave.start(self.document, recovered)
        saver.saved.connect(self._on_autosaved)
        saver.failed.connect(self._on_failure)
        return saver

    def _on_changed(self) -> None:
        if self.document.history.done or self.document.history.undone:
            self._changes, self._autosaved = self._changes + 1, False
            if not self._timer.isActive():
                self._timer.start()

    def _autosave(self) -> None:
        if self.document.previewing:
            self._timer.start()
        elif not self._autosaved:
            self._autosaver = self._autosaver or self._start_autosaver(None)
            self._autosaving = self._changes
            self._autosaver.request()

    def _on_autosaved(self) -> None:
        self._autosaved = self._autosaving == self._changes

    def _on_saved(self) -> None:
        assert self._saver is not None
        self.path = self._saver.path
        self.notice.emit(f"Saved as {self.path}.")
        if self._saving == self._changes:
            if self._autosaver is not None:
                self._autosaver.close()
                autosave.discard(self._autosaver.path)
            self._autosaver, self._autosaved = None, True

    def _on_failure(self, error: Exception) -> None:
        self.notice.emit(f"Could not save: {error}. The last saved state is intact.")
