"""Autosaves: where they go, and which ones were left behind."""

import os
import shutil
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
from filelock import FileLock, Timeout
from psygnal import SignalInstance

from ..document.document import Document
from ..document.journal import Journal, zarr_folder
from .archive import MANIFEST, SUFFIX, read_manifest
from .saver import Pixels, Saver
from .writer import Snapshot

released = SignalInstance(())
"""After this process has let go of an autosave."""


def folder() -> Path:
    default = platformdirs.user_data_path("napari-graphcut-priors", False) / "autosave"
    return Path(os.environ.get("GRAPHCUT_PRIORS_AUTOSAVE", default)).resolve()


def is_autosave(path: Path) -> bool:
    return path.resolve().parent == folder()


def _owner_lock(path: Path) -> FileLock:
    """Held while the work is open. The system frees it if the process dies."""
    return FileLock(path / ".open", blocking=False, thread_local=False)


class Autosave(Saver):
    """A new autosave, or the one that `document` has just been `recovered` from."""

    def __init__(self, document: Document, recovered: Path | None = None) -> None:
        path = recovered or folder() / f"{uuid.uuid4().hex}{SUFFIX}"
        path.mkdir(parents=True, exist_ok=True)
        self._owner = _owner_lock(path)
        try:
            self._owner.acquire()
        except Timeout:
            raise ValueError("That work is open in another window.") from None
        self.project: Path | None = None
        """The user's own folder for this work."""
        if recovered and (project := read_manifest(path).get("project")):
            self.project = Path(project["path"])
            document.revisions[self.project] = project["revision"]
        super().__init__(document, path, resume=recovered is not None, extra=self._description)

    def _description(self) -> dict[str, Any]:
        doc, extra = self.document, dict[str, Any]()
        if self.project:
            known = doc.revisions.get(self.project)
            extra["project"] = {"path": str(self.project), "revision": known}
        if stored := zarr_folder(doc.labels):  # these may be far too large to copy
            extra["labels in place"] = str(stored)
        return extra

    def _write(self, blocks: Pixels, snapshot: Snapshot | None) -> None:
        if snapshot is not None:
            index = self.document.label_index
            # Labels in place may take long to count, and are being counted already.
            ids = index.known_ids() if "labels in place" in snapshot.header else index.table().ids
            stroked = (state.label for state in snapshot.objects if state.record.strokes)
            snapshot.header["object count"] = len({*ids.tolist(), *stroked})
        super()._write(blocks, snapshot)

    def close(self) -> None:
        """It is then offered for recovery."""
        super().close()
        self._owner.release()
        released.emit()


def discard(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


class Leftover(NamedTuple):
    time: datetime
    path: Path
    manifest: dict[str, Any]

    @property
    def summary(self) -> str:
        project, count = self.manifest.get("project"), self.manifest.get("object count")
        parts = [
            f"Unsaved work on {self.manifest['image'].get('name', 'an image')}",
            f"with {count} object{'s' * (count != 1)}" if count else "",
            f"for {project['path']}" if project else "",
            f"from {self.time:%d %b %H:%M}.",
        ]
        return ", ".join(filter(None, parts))

    def discard(self) -> None:
        """Labels in place keep what was done to them, but for half a step."""
        if (stored := self.manifest.get("labels in place")) and Path(stored).is_dir():
            import zarr  # slow to import

            if journal := Journal.of(zarr.open_array(stored, mode="r+")):
                journal.take_back_unfinished()
        discard(self.path)


def leftovers() -> list[Leftover]:
    """The autosaves that nobody has open, newest first."""
    found = []
    for manifest in folder().glob(f"*{SUFFIX}/{MANIFEST}"):
        # It may be open, just discarded, or from a newer release.
        with suppress(OSError, ValueError), _owner_lock(manifest.parent):
            time = datetime.fromtimestamp(manifest.stat().st_mtime)
            found.append(Leftover(time, manifest.parent, read_manifest(manifest.parent)))
    return sorted(found, reverse=True)
