"""Keeps a folder up to date with a document, writing only what changed, off the main thread."""

from concurrent import futures
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from ...base.blocks import Block
from ...base.boxes import Box
from ..document.document import Document
from .archive import Snapshot, Writer

_COPIED_BLOCKS = 16
"""A save ends by copying this many blocks at most, on the main thread, so that it holds one
moment's state. Any more are written beforehand, while the user goes on."""


class Saver:
    saved = Signal()
    failed = Signal(Exception)

    def __init__(
        self,
        document: Document,
        path: Path,
        *,
        resume: bool = False,
        extra: dict[str, Any] | None = None,
    ) -> None:
        """With `resume`, the document has just been loaded from `path`.

        `extra` goes into the manifest. If it has "labels in place", no pixels are written.
        """
        self.document, self.path, self._resume, self._extra = document, path, resume, extra or {}
        self._worker = futures.ThreadPoolExecutor(1, "graphcut-priors-save")
        self._pass: tuple[futures.Future, set[Block], bool] | None = None
        self._writer: Writer | None = None
        self._wanted, self._census = False, document.label_index
        self._dirty: set[Block] = set() if resume else document.label_index.filled()
        document.pixels_changed.connect(self._on_pixels)

    def _on_pixels(self, box: Box) -> None:
        self._dirty.update(self.document.blocks.touching(box))

    @property
    def busy(self) -> bool:
        return self._wanted or self._pass is not None

    def request(self) -> None:
        """Save soon. The document's scheduler drives the rest."""
        self._wanted = True
        self._go_on()

    def flush(self) -> None:
        """Save now, on this thread. It raises what goes wrong."""
        self._end_pass()
        self.document.drop_preview()
        self._restart_if_replaced()
        self._write(self._read(self._dirty), self._snapshot())
        self._dirty, self._wanted = set(), False
        self.saved.emit()

    def close(self) -> None:
        self._wanted = False
        self._end_pass()
        self.document.pixels_changed.disconnect(self._on_pixels)

    def _go_on(self) -> None:
        if self._pass and not self._pass[0].done():
            return
        self._end_pass()
        if not self._wanted:
            return
        self._restart_if_replaced()
        blocks, self._dirty = self._dirty, set()
        if self.document.previewing:  # its owner asks again after the next change
            self._dirty = blocks
            return
        last = len(blocks) <= _COPIED_BLOCKS or "labels in place" in self._extra
        if last:
            self._wanted, work = (
                False,
                partial(self._write, list(self._read(blocks)), self._snapshot()),
            )
        else:
            work = partial(self._write, self._read(blocks), None)
        self._pass = self._worker.submit(work), blocks, last
        self._pass[0].add_done_callback(lambda _: self.document.scheduler.alongside(self._go_on))

    def _end_pass(self) -> None:
        if self._pass:
            (future, blocks, last), self._pass = self._pass, None
            if error := future.exception():
                self._dirty |= blocks
                self._wanted = False
                self.failed.emit(error)
            elif last and not self._wanted:
                self.saved.emit()

    def _restart_if_replaced(self) -> None:
        if replaced := self._census is not self.document.label_index:
            self._extra.pop("labels in place", None)
        if replaced or (self._writer and not self._writer.intact):
            self._census, self._writer, self._resume = self.document.label_index, None, False
            self._dirty = self._census.filled()

    def _snapshot(self) -> Snapshot:
        snapshot = Snapshot.of(self.document)
        snapshot.header |= self._extra
        return snapshot

    def _read(self, blocks: set[Block]) -> Any:
        labels, box = self.document.labels, self.document.blocks.box
        wanted = () if "labels in place" in self._extra else sorted(blocks)
        return ((block, np.array(labels[box(block)])) for block in wanted)

    def _write(self, blocks: Any, snapshot: Snapshot | None) -> None:
        self._writer = self._writer or Writer(self.path, self.document.shape, self._resume)
        self._writer.stage(blocks)
        if snapshot is not None:
            self._writer.commit(snapshot)
