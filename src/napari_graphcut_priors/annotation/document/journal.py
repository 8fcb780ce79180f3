"""A write-ahead journal for labels that are edited where they lie on disk.

It lists what the step under way is writing over, and is deleted when the step ends. So a journal
that nobody holds is that of a killed process, and its step is taken back.
"""

import mmap
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ...base import boxes
from ...base.boxes import Box
from .changes import compact

_NAME = ".graphcut-step"


def zarr_folder(labels: Any) -> Path | None:
    root = getattr(getattr(labels, "store", None), "root", None)
    return Path(root).resolve() / labels.path if root else None


class Journal:
    def __init__(self, labels: Any, path: Path) -> None:
        self._labels, self._path = labels, path
        self._lock = FileLock(f"{path}.lock", blocking=False, thread_local=False)

    @classmethod
    def of(cls, labels: Any) -> "Journal | None":
        """None for labels in memory."""
        if stored := zarr_folder(labels):
            return cls(labels, stored / _NAME)
        if isinstance(labels, np.memmap) and isinstance(labels.base, mmap.mmap):
            file = Path(labels.filename or "")
            return cls(labels, file.with_name(f"{_NAME}-{file.name}"))
        return None

    def note(self, box: Box, mask: np.ndarray, old: np.ndarray, new: Any) -> None:
        """Call it before the write."""
        if not self._lock.is_locked:
            try:
                self._lock.acquire()
            except Timeout:
                raise ValueError("Another window is editing these labels. Try again.") from None
        corners = np.array([boxes.starts(box), boxes.stops(box)])
        with self._path.open("ab") as file:
            for array in (corners, np.packbits(mask), compact(old), compact(new)):
                np.save(file, array)

    def end_step(self) -> None:
        if self._lock.is_locked:
            self._path.unlink(missing_ok=True)
            self._lock.release()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()

    def take_back_unfinished(self) -> None:
        if not self._path.exists():
            return
        try:
            self._lock.acquire()
        except Timeout:
            return
        entries = []
        # The last entry may be cut short, but then its write had not begun.
        with suppress(EOFError, ValueError, FileNotFoundError), self._path.open("rb") as file:
            while True:
                entries.append([np.load(file) for _ in range(4)])
        for corners, bits, old, new in reversed(entries):
            box = boxes.between(*corners)
            region = np.array(self._labels[box])
            mask = np.unpackbits(bits, count=region.size).view(bool).reshape(region.shape)
            # Another program may have written there since.
            region[mask] = np.where(region[mask] == new, old, region[mask])
            self._labels[box] = region
        self.end_step()
