"""Writing an annotation's folder, so that it holds one whole save whatever happens."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ...base.blocks import Block, Blocks
from ...io.files import replacing
from ..document.document import Document
from ..document.gestures import Gesture
from ..document.image import Image
from ..document.records import ObjectState
from . import encoding
from .archive import (
    FORMAT,
    MANIFEST,
    SPARE_MANIFEST,
    VERSION,
    attachment_name,
    read_manifest,
    revision,
)

_PER_FILE = 64
_OWN = ("labels-", "objects-", "gestures-", "attachment-")


@dataclass
class Snapshot:
    """All of a document but its pixels, at one moment and without the preview."""

    header: dict[str, Any]
    objects: list[ObjectState]
    image: Image
    gestures: list[Gesture]

    @classmethod
    def of(cls, doc: Document) -> "Snapshot":
        header = {
            "kind": doc.kind,
            "shape": list(doc.shape),
            "dtype": np.dtype(doc.labels.dtype).name,
            "began blank": doc.began_blank,
            "replayable": doc.replayable,
            "appearance": doc.appearance,
            **encoding.encode_state(doc.without_preview(doc.state)),
        }
        return cls(header, doc.object_states(), doc.image, list(doc.gestures.values()))


class Writer:
    """Writes beside the last good state, which holds until the manifest is replaced.

    The folder is locked from `begin` to `end`, and is written to only between the two.
    """

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self.path, self._blocks = path, Blocks.of(shape)
        self._lock = FileLock(path / ".writing", blocking=False, thread_local=False)
        self._name = f"labels-{uuid.uuid4().hex[:8]}.zarr"
        self._sides: dict[Block, int] = {}
        self._staged: dict[Block, int | None] = {}
        self._parts: dict[tuple[str, int], tuple[list[Any], str, set[str]]] = {}

    def begin(self, expected: str | None) -> None:
        """Take the folder, if it holds no save or the revision that is `expected`."""
        if self._lock.is_locked:
            return
        own = (*_OWN, ".", SPARE_MANIFEST)
        if not self.path.parent.is_dir():
            raise ValueError(f"The folder {self.path.parent} does not exist. Choose another.")
        self.path.mkdir(exist_ok=True)
        if not revision(self.path) and any(not x.name.startswith(own) for x in self.path.iterdir()):
            raise ValueError(f"{self.path} holds other files. Choose a new name.")
        try:
            self._lock.acquire()
        except Timeout:
            raise ValueError(f"Somebody else is saving to {self.path}. Use Save as…") from None
        if revision(self.path) not in (None, expected):
            self.end()
            raise ValueError(
                f"{self.path} holds changes that were made elsewhere. Use Save as… to keep both."
            )

    def end(self) -> None:
        """What was staged and not committed has to be staged again."""
        self._staged = {}
        self._lock.release()

    def resume(self) -> None:
        """Build on the labels that are in the folder."""
        last = read_manifest(self.path)
        self._name, self._sides = last["labels"], {tuple(r[1:]): r[0] for r in last["blocks"]}

    def stage(self, blocks: Iterable[tuple[Block, np.ndarray]]) -> None:
        import zarr  # slow to import

        shape, sides = self._blocks.shape, self._blocks.sides
        layout: Any = {"shape": (2, *shape), "chunks": (1, *sides), "dtype": "uint64"}
        array = zarr.open_array(self.path / self._name, mode="a", fill_value=0, **layout)
        for block, values in blocks:
            side = 1 - self._sides.get(block, 1)
            if filled := values.any():
                array[(slice(side, side + 1), *self._blocks.box(block))] = values[None]
                with self._chunk(side, block).open("rb+") as file:
                    os.fsync(file)
            self._staged[block] = side if filled else None

    def commit(self, snapshot: Snapshot, committed: Callable[[str | None], None]) -> None:
        """`committed` gets the new revision as soon as the folder holds it."""
        grouped: dict[tuple[str, int], list[Any]] = {}
        for entry in snapshot.objects:
            grouped.setdefault(("objects", entry.label // _PER_FILE), []).append(entry)
        for number, gesture in enumerate(snapshot.gestures):
            grouped.setdefault(("gestures", number // _PER_FILE), []).append(gesture)
        parts = {key: self._part(key, entries) for key, entries in grouped.items()}
        sides = {b: side for b, side in (self._sides | self._staged).items() if side is not None}
        manifest = {"format": FORMAT, "version": VERSION, **snapshot.header}
        manifest["image"] = snapshot.image.to_json()
        if source := manifest["image"].get("path"):
            manifest["image"]["relative path"] = _relative(source, self.path)
        manifest |= {
            "labels": self._name,
            "blocks": [[side, *block] for block, side in sides.items()],
            "save": uuid.uuid4().hex,  # since the rest can recur with other pixels
        }
        for kind in ("objects", "gestures"):
            manifest[kind] = [name for key, (_, name, _) in parts.items() if key[0] == kind]
        used = self._write_json(MANIFEST, manifest)

        replaced = [(self._sides[block], block) for block in self._staged if block in self._sides]
        self._sides, self._staged, self._parts = sides, {}, parts
        committed(revision(self.path))
        shutil.copyfile(self.path / MANIFEST, self.path / SPARE_MANIFEST)
        for side, block in replaced:
            self._chunk(side, block).unlink(missing_ok=True)
        used = used.union([self._name], *(files for *_, files in parts.values()))
        for left in self.path.iterdir():
            if left.name not in used and left.name.startswith(_OWN):
                shutil.rmtree(left) if left.is_dir() else left.unlink()

    def _write_json(self, name: str, value: Any) -> set[str]:
        """The names of the file and of its attachments."""
        files = {name}

        def plain(value: Any) -> Any:
            if not isinstance(value, bytes):
                return value.tolist()
            files.add(attachment := attachment_name(value))
            if not (self.path / attachment).exists():
                with replacing(self.path / attachment) as partial:
                    partial.write_bytes(value)
            return {"attachment": attachment}

        with replacing(self.path / name) as partial:
            partial.write_text(json.dumps(value, default=plain))
        return files

    def _chunk(self, side: int, block: Block) -> Path:
        return self.path.joinpath(self._name, "c", *map(str, (side, *block)))

    def _part(self, key: tuple[str, int], entries: list[Any]) -> tuple[list[Any], str, set[str]]:
        """A list in a file of its own, which is written only if it has changed."""
        if (last := self._parts.get(key)) and last[0] == entries:
            return last
        name = f"{key[0]}-{uuid.uuid4().hex[:12]}.json"
        encode = encoding.encode_object if key[0] == "objects" else encoding.encode_argument
        return entries, name, self._write_json(name, list(map(encode, entries)))


def _relative(source: str, path: Path) -> str | None:
    same_drive = Path(source).drive == path.resolve().drive
    return Path(os.path.relpath(source, path.resolve().parent)).as_posix() if same_drive else None
