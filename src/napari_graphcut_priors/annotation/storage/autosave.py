"""Autosaves: where they go, and which ones were left behind."""

import os
import shutil
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
import psutil

from ..document.document import Document
from .archive import MANIFEST, SUFFIX, read_manifest
from .saver import Saver

_open_here: set[Path] = set()


def folder() -> Path:
    default = platformdirs.user_data_path("napari-graphcut-priors", False) / "autosave"
    return Path(os.environ.get("GRAPHCUT_PRIORS_AUTOSAVE", default))


def _identity(process: psutil.Process) -> list[Any]:
    return [process.pid, round(process.create_time())]


def start(document: Document, recovered: Path | None = None) -> Saver:
    """A saver for a new autosave, or for the one that `document` was `recovered` from."""
    extra: dict[str, Any] = {"process": _identity(psutil.Process())}
    # Labels in a zarr folder are edited in place, and may be far too large to copy.
    if root := getattr(getattr(document.labels, "store", None), "root", None):
        extra["labels in place"] = str(Path(root).resolve() / document.labels.path)
    path = recovered or folder() / f"{uuid.uuid4().hex}{SUFFIX}"
    _open_here.add(path)
    return Saver(document, path, resume=recovered is not None, extra=extra)


def release(path: Path) -> None:
    """Let an autosave be offered for recovery, though this process still runs."""
    _open_here.discard(path)


def discard(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)


class Leftover(NamedTuple):
    time: datetime
    path: Path
    kind: str
    image_name: str


def leftovers() -> list[Leftover]:
    """The autosaves that nobody has open, newest first."""
    found = []
    for path in set(folder().glob(f"*{SUFFIX}")) - _open_here:
        with suppress(ValueError):  # never completed, or from a newer release
            manifest = read_manifest(path)
            if not _runs_elsewhere(manifest.get("process", [0])):
                time = datetime.fromtimestamp((path / MANIFEST).stat().st_mtime)
                found.append(
                    Leftover(time, path, manifest["kind"], manifest["image"].get("name", ""))
                )
    return sorted(found, reverse=True)


def _runs_elsewhere(identity: list[Any]) -> bool:
    with suppress(psutil.Error):
        return identity[0] != os.getpid() and _identity(psutil.Process(identity[0])) == identity
    return False
