"""Keeps a folder up to date with a document, writing only what changed, off the main thread."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from ...base.blocks import Block
from ...base.boxes import Box
from ..document.document import Document
from .archive import revision
from .writer import Snapshot, Writer

_COPIED_BLOCKS = 16
"""A save ends by copying the changed blocks on the main thread, so that it holds one moment's
state. While there are more than this, they are written in passes, and the user goes on."""
_MOST_PASSES = 3
"""After these it ends anyway, since labels may change as fast as they are written."""

Pixels = Iterable[tuple[Block, np.ndarray]]


class Saver:
    """Each request ends in `saved` or in `failed`. The document's scheduler drives it."""

    saved = Signal()
    failed = Signal(Exception)

    def __init__(
        self,
        document: Document,
        path: Path,
        *,
        resume: bool = False,
        replace: bool = False,
        extra: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """With `resume`, the document has just been loaded from `path`, whole.

        A save there that the document has not seen is written over only with `replace`. What
        `extra` returns goes into the manifest. If it has "labels in place", no pixels are written.
        """
        self.document, self.path, self._extra = document, path.resolve(), extra
        if replace:
            document.revisions[self.path] = revision(self.path)
        self.edits: int | None = document.edits if resume else None
        """The document's count of edits in the last save."""
        self._worker = futures.ThreadPoolExecutor(1, "graphcut-priors-save")
        self._pass: tuple[futures.Future, int | None] | None = None
        self._wanted, self._passes, self.closed = False, 0, False
        self._staged: set[Block] = set()
        self._start_afresh()
        if resume:
            self._writer.resume()
            self._dirty.clear()
        document.pixels_changed.connect(self._on_pixels)

    @property
    def busy(self) -> bool:
        return self._wanted or self._pass is not None

    def request(self) -> None:
        """Save soon."""
        self._wanted = True
        self._go_on()

    def flush(self) -> None:
        """Save now, on this thread. It raises what goes wrong."""
        self._wanted = False
        self._end_pass()
        edits = self.document.edits
        try:
            self._write(self._read(self._take_dirty()), self._snapshot())
        except Exception:
            self._give_up()
            raise
        self._committed(edits)

    def close(self) -> None:
        self._wanted, self.closed = False, True
        self._end_pass()
        self._give_up()
        self._worker.shutdown()
        self.document.pixels_changed.disconnect(self._on_pixels)

    def _on_pixels(self, box: Box) -> None:
        self._dirty.update(self.document.blocks.touching(box))

    def _go_on(self) -> None:
        if self._pass and not self._pass[0].done():
            return
        self._end_pass()
        if not self._wanted or self._pass:
            return
        try:
            self._start_pass()
        except Exception as error:
            self._give_up()
            self.failed.emit(error)

    def _start_pass(self) -> None:
        blocks, edits = self._take_dirty(), None
        self._passes += 1
        if len(blocks) <= _COPIED_BLOCKS or self._passes > _MOST_PASSES:
            self._wanted, edits = False, self.document.edits
            work = partial(self._write, list(self._read(blocks)), self._snapshot())
        else:
            work = partial(self._write, self._read(blocks), None)
        self._pass = self._worker.submit(work), edits
        self._pass[0].add_done_callback(lambda _: self.document.scheduler.soon(self._go_on))

    def _end_pass(self) -> None:
        if self._pass:
            (future, edits), self._pass = self._pass, None
            if error := future.exception():
                self._give_up()
                self.failed.emit(error)
            elif edits is not None:
                self._committed(edits)

    def _committed(self, edits: int) -> None:
        self._staged, self._passes, self.edits = set(), 0, edits
        self._writer.end()
        if not self._wanted:
            self.saved.emit()

    def _give_up(self) -> None:
        self._dirty |= self._staged
        self._staged, self._passes, self._wanted = set(), 0, False
        self._writer.end()

    def _start_afresh(self) -> None:
        self._index = self.document.label_index
        self._writer, self._dirty = Writer(self.path, self.document.shape), self._index.filled()

    def _take_dirty(self) -> set[Block]:
        doc = self.document
        deleted = self.edits is not None and not self._staged and not revision(self.path)
        if deleted or self._index is not doc.label_index:
            self._writer.end()
            self._start_afresh()
        # A preview is not saved, and may become a step without any pixel changing.
        previewed = {block for box in doc.previewed_boxes() for block in doc.blocks.touching(box)}
        blocks, self._dirty = self._dirty, previewed
        self._staged |= blocks
        return set() if "labels in place" in self._extra() else blocks

    def _snapshot(self) -> Snapshot:
        snapshot = Snapshot.of(self.document)
        snapshot.header |= self._extra()
        return snapshot

    def _read(self, blocks: set[Block]) -> Iterator[tuple[Block, np.ndarray]]:
        labels, box = self.document.committed(), self.document.blocks.box
        return ((block, labels[box(block)]) for block in sorted(blocks))

    def _write(self, blocks: Pixels, snapshot: Snapshot | None) -> None:
        revisions = self.document.revisions
        self._writer.begin(expected=revisions.get(self.path))
        self._writer.stage(blocks)
        if snapshot is not None:
            self._writer.commit(snapshot, partial(revisions.__setitem__, self.path))
