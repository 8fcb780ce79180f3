"""Saves one annotation: by itself after each change, and to the user's folder on request."""

from pathlib import Path

from psygnal import Signal
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QFileDialog

from ...annotation.document.document import Document
from ...annotation.document.journal import zarr_folder
from ...annotation.document.state import HIGHEST
from ...annotation.storage import autosave
from ...annotation.storage.archive import SUFFIX
from ...annotation.storage.autosave import Autosave
from ...annotation.storage.saver import Saver
from ..controls.parts import delayed

AUTOSAVE_MILLISECONDS = 2000


class SaveController:
    """The one owner of an annotation's folders, from its opening until `close`."""

    notice = Signal(str)
    saved = Signal()
    failed = Signal(str)

    def __init__(self, document: Document, loaded_from: Path | None, owner: QObject) -> None:
        """`loaded_from` holds all of the document."""
        self.document = document
        self.path: Path | None = None
        """Where Save goes."""
        self._autosave: Autosave | None = None
        self._saver: Saver | None = None
        self._asked = self._closed = False
        self._safe_edits: int | None = document.edits
        """The count of edits at which the user has nothing to lose."""
        if loaded_from and autosave.is_autosave(loaded_from):
            self.path, self._safe_edits = self._start_autosave(loaded_from).project, None
        elif loaded_from:
            self.path = self._use(Saver(document, loaded_from, resume=True)).path
        self._timer = delayed(owner, AUTOSAVE_MILLISECONDS, self._on_timer)
        document.changed.connect(self._on_changed)
        document.labels_replaced.connect(self._on_labels_replaced)
        document.scheduler.soon(self._watch_labels_in_place)

    @property
    def unsaved(self) -> bool:
        doc = self.document
        anything = self.path or doc.get(HIGHEST) or doc.records or not doc.began_blank
        return bool(anything) and doc.edits != self._safe_edits

    def save(self, path: Path, replace: bool = False) -> None:
        """Once the strokes made so far have their results. With `replace`, over other work."""
        if self._saver is None or self._saver.path != path.resolve() or replace:
            self._finish_asked()
            self._use(Saver(self.document, path, replace=replace))
        self._asked = True
        self.document.scheduler.queue(self._request, after_result=True)

    def close(self) -> Exception | None:
        """Finish all work and all saving. Returns the error, if that left work unsaved.

        Work that the user has not saved is then offered for recovery.
        """
        self._closed = True
        self._timer.stop()
        self.document.changed.disconnect(self._on_changed)
        self.document.labels_replaced.disconnect(self._on_labels_replaced)
        self.document.scheduler.pump()
        if self.document.scheduler.busy:
            self._flush_autosave()  # in case the user will not wait
        self.document.scheduler.finish()
        self._finish_asked()
        error = self._flush_autosave()
        if self._saver is not None:
            self._saver.close()
        self._end_autosave(keep=self.unsaved)
        return error

    # The user's folder

    def _use(self, saver: Saver) -> Saver:
        if self._saver is not None:
            self._saver.close()
        self._saver = saver
        saver.saved.connect(self._on_saved)
        saver.failed.connect(self._on_failure)
        return saver

    def _request(self) -> None:
        if self._saver is not None and not self._saver.closed:
            self._asked = False
            self._saver.request()

    def _on_labels_replaced(self) -> None:
        if self._asked:  # the queue has been emptied
            self.document.scheduler.queue(self._request, after_result=True)

    def _finish_asked(self) -> None:
        if self._saver is not None and (self._asked or self._saver.busy):
            self._asked = False
            try:
                self._saver.flush()
            except Exception as error:
                self._on_failure(error)

    def _on_saved(self) -> None:
        assert self._saver is not None
        self.path, self._safe_edits = self._saver.path, self._saver.edits
        if not self.unsaved:
            self._end_autosave(keep=False)
            self.document.scheduler.soon(self._watch_labels_in_place)
        elif self._autosave is not None:  # which must name the new revision
            self._autosave.project = self.path
            self._autosave.request()
        self.notice.emit(f"Saved as {self.path}.")
        self.saved.emit()

    def _on_failure(self, error: Exception) -> None:
        self._report(f"Could not save: {str(error).rstrip('.')}. The last saved state is intact.")

    def _report(self, message: str) -> None:
        self.notice.emit(message)
        self.failed.emit(message)

    # The autosave

    def _start_autosave(self, recovered: Path | None = None) -> Autosave:
        if self._autosave is None:
            self._autosave = Autosave(self.document, recovered)
            self._autosave.project = self._autosave.project or self.path
            self._autosave.failed.connect(self._on_autosave_failure)
        return self._autosave

    def _end_autosave(self, keep: bool) -> None:
        if self._autosave is not None:
            ended, self._autosave = self._autosave, None
            ended.close()
            if not keep:
                autosave.discard(ended.path)

    @property
    def _autosave_lags(self) -> bool:
        return self.unsaved and not (self._autosave and self._autosave.edits == self.document.edits)

    def _on_changed(self) -> None:
        if self._autosave_lags and not self._timer.isActive():
            self._timer.start()

    def _on_timer(self) -> None:
        if self._autosave_lags:
            self._request_autosave()

    def _watch_labels_in_place(self) -> None:
        """So that Recover is offered even after a kill in the middle of the first step."""
        if zarr_folder(self.document.labels) and not self._closed:
            self._request_autosave()

    def _request_autosave(self) -> None:
        try:
            self._start_autosave().request()
        except OSError as error:
            self._on_autosave_failure(error)

    def _flush_autosave(self) -> Exception | None:
        try:
            if self._autosave_lags or (self._autosave and self._autosave.busy and self.unsaved):
                self._start_autosave().flush()
        except Exception as error:
            return error
        return None

    def _on_autosave_failure(self, error: Exception) -> None:
        self._report(f"Could not autosave: {str(error).rstrip('.')}. Save your work yourself.")


def rescue(document: Document, layer_name: str, error: Exception) -> None:
    """The last chance for work that could not be autosaved."""
    while True:
        title = f"{layer_name} could not be saved ({error}). Save it elsewhere"
        if not (name := QFileDialog.getSaveFileName(None, title, f"rescued{SUFFIX}")[0]):
            return
        try:
            Saver(document, Path(name.removesuffix(SUFFIX) + SUFFIX)).flush()
            return
        except (ValueError, OSError) as again:
            error = again
