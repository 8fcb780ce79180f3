"""The saved form of an annotation. docs/saved-annotations.md describes it."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...base.blocks import Block, Blocks
from ...io.files import replacing
from ..document.document import Document, blank
from ..document.gestures import Gesture
from ..document.image import Image
from ..document.records import Followed, Record
from ..document.state import SAVED_KEYS
from . import encoding, migration

FORMAT, VERSION = "napari-graphcut-priors annotation", 2
SUFFIX, MANIFEST = ".graphcut", "annotation.json"
_PER_FILE = 64
_OWN = ("labels-", "objects-", "gestures-", "attachment-")

Entry = tuple[Record, dict[Any, Followed]]


@dataclass
class Snapshot:
    """All of a document but its pixels, at one moment."""

    header: dict[str, Any]
    objects: dict[int, Entry]
    image: Image
    gestures: list[Gesture]

    @classmethod
    def of(cls, doc: Document) -> "Snapshot":
        labels = doc.records.keys() | {label for label, planes in doc.followed.items() if planes}
        header = {
            "kind": doc.kind,
            "shape": list(doc.shape),
            "dtype": np.dtype(doc.labels.dtype).name,
            "began blank": doc.began_blank,
            **encoding.encode_state(doc.state),
        }
        return cls(
            header,
            {k: (doc.record(k), dict(doc.followed.get(k, {}))) for k in labels},
            doc.image,
            list(doc.gestures.values()),
        )


def read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"{path} is no saved annotation. Choose a folder that ends in {SUFFIX}.")
    if manifest["version"] > VERSION:
        raise ValueError(
            f"{path} has format version {manifest['version']}, and this release reads up to "
            f"{VERSION}. Update napari-graphcut-priors to open it."
        )
    return migration.upgrade_manifest(manifest)


def _attached(path: Path, value: Any) -> Any:
    """JSON values, with the `bytes` that they refer to."""
    match value:
        case {"attachment": str(name)}:
            return (path / Path(name).name).read_bytes()
        case dict():
            return {key: _attached(path, part) for key, part in value.items()}
        case list():
            return [_attached(path, part) for part in value]
    return value


def read_gestures(path: Path, manifest: dict[str, Any]) -> list[Gesture]:
    parts = (json.loads((path / name).read_bytes()) for name in manifest["gestures"])
    saved = (migration.upgrade_gesture(g, manifest["version"]) for part in parts for g in part)
    return [Gesture(*encoding.decode_argument(_attached(path, gesture))) for gesture in saved]


class Writer:
    """Writes beside the last good state, which holds until the manifest is replaced."""

    def __init__(self, path: Path, shape: tuple[int, ...], resume: bool) -> None:
        """With `resume`, what is at `path` is this annotation, and only changes are written."""
        import zarr  # slow to import

        if (path / MANIFEST).exists():
            last = read_manifest(path)
        elif path.exists() and any(not x.name.startswith((*_OWN, ".")) for x in path.iterdir()):
            raise ValueError(f"{path} holds other files. Choose a new name.")
        else:
            resume = False
        self.path, self._blocks = path, Blocks.of(shape)
        self._name = last["labels"] if resume else f"labels-{uuid.uuid4().hex[:8]}.zarr"
        self._sides = {tuple(row[1:]): row[0] for row in last["blocks"]} if resume else {}
        self._staged: dict[Block, int | None] = {}
        self._parts: dict[tuple[str, int], tuple[list[Any], str]] = {}
        self._attachments: set[str] = set()
        layout: Any = {"shape": (2, *shape), "chunks": (1, *self._blocks.sides), "dtype": "uint64"}
        self._array = zarr.open_array(path / self._name, mode="a", fill_value=0, **layout)

    @property
    def intact(self) -> bool:
        """False once the folder was deleted, or another annotation was saved over it."""
        return (self.path / self._name).exists()

    def stage(self, blocks: Iterable[tuple[Block, np.ndarray]]) -> None:
        for block, values in blocks:
            side = 1 - self._sides.get(block, 1)
            if values.any():
                self._array[side, *self._blocks.box(block)] = values
                with self._chunk(side, block).open("rb+") as file:
                    os.fsync(file)
            self._staged[block] = side if values.any() else None

    def commit(self, snapshot: Snapshot) -> None:
        grouped: dict[int, list[Any]] = {}
        for label, entry in sorted(snapshot.objects.items()):
            grouped.setdefault(label // _PER_FILE, []).append((label, *entry))
        parts: dict[tuple[str, int], tuple[list[Any], str]] = {}
        for number, entries in grouped.items():
            parts["objects", number] = self._part(
                "objects", number, entries, encoding.encode_object
            )
        for start in range(0, len(snapshot.gestures), _PER_FILE):
            entries = snapshot.gestures[start : start + _PER_FILE]
            parts["gestures", start] = self._part(
                "gestures", start, entries, encoding.encode_argument
            )
        sides = {b: side for b, side in (self._sides | self._staged).items() if side is not None}
        manifest = {"format": FORMAT, "version": VERSION, **snapshot.header}
        manifest["image"] = snapshot.image.to_json()
        if source := manifest["image"].get("path"):
            manifest["image"]["relative path"] = _relative(source, self.path)
        manifest |= {
            "labels": self._name,
            "blocks": [[side, *block] for block, side in sides.items()],
        }
        for kind in ("objects", "gestures"):
            manifest[kind] = [name for key, (_, name) in parts.items() if key[0] == kind]
        self._write_json(self.path / MANIFEST, manifest)

        replaced = [(self._sides[block], block) for block in self._staged if block in self._sides]
        self._sides, self._staged, self._parts = sides, {}, parts
        for side, block in replaced:
            self._chunk(side, block).unlink(missing_ok=True)
        for entry_path in self.path.iterdir():
            unused = entry_path.name not in (
                self._name,
                *manifest["objects"],
                *manifest["gestures"],
                *self._attachments,
            )
            if unused and entry_path.name.startswith(_OWN):
                shutil.rmtree(entry_path) if entry_path.is_dir() else entry_path.unlink()

    def _write_json(self, path: Path, value: Any) -> None:
        with replacing(path) as partial:
            partial.write_text(json.dumps(value, default=self._plain))

    def _plain(self, value: Any) -> Any:
        if not isinstance(value, bytes):
            return value.tolist()
        name = f"attachment-{hashlib.sha256(value).hexdigest()[:16]}.bin"
        if name not in self._attachments:
            with replacing(self.path / name) as partial:
                partial.write_bytes(value)
            self._attachments.add(name)
        return {"attachment": name}

    def _chunk(self, side: int, block: Block) -> Path:
        return self.path.joinpath(self._name, "c", *map(str, (side, *block)))

    def _part(
        self, kind: str, number: int, entries: list[Any], encode: Callable[[Any], Any]
    ) -> tuple[list[Any], str]:
        """A list in a file of its own, which is written only if it has changed."""
        if (last := self._parts.get((kind, number))) and last[0] == entries:
            return last
        name = f"{kind}-{uuid.uuid4().hex[:12]}.json"
        self._write_json(self.path / name, list(map(encode, entries)))
        return entries, name


def _relative(source: str, path: Path) -> str | None:
    same_drive = Path(source).drive == path.resolve().drive
    return Path(os.path.relpath(source, path.resolve().parent)).as_posix() if same_drive else None


def load(path: Path | str, image: Image | None = None) -> Document:
    """Open a saved annotation. Without its `image` it can be read, but not edited."""
    import zarr

    manifest = read_manifest(path := Path(path))
    shape = tuple(manifest["shape"])
    if image is None:
        image = Image.from_json(np.broadcast_to(0, shape), manifest["image"])
    if image.shape != shape:
        raise ValueError(f"The annotation has shape {shape}, but that image has {image.shape}.")
    filled = None
    if elsewhere := manifest.get("labels in place"):
        labels = zarr.open_array(elsewhere, mode="r+")
    else:
        labels, blocks = blank(shape, manifest["dtype"]), Blocks.of(shape)
        stored = zarr.open_array(path / manifest["labels"], mode="r")
        filled = [tuple(row[1:]) for row in manifest["blocks"]]
        for (side, *_), block in zip(manifest["blocks"], filled, strict=True):
            values = np.asarray(stored[side, *blocks.box(block)])
            if not values.any():
                raise ValueError(f"{path} lacks part of its labels. Copy the whole folder again.")
            labels[blocks.box(block)] = values

    doc = Document(image, labels, filled)
    doc.kind = manifest["kind"]
    doc.gestures.update(enumerate(read_gestures(path, manifest)))
    doc.began_blank = manifest["began blank"]
    for key in SAVED_KEYS:
        if key.name in manifest["state"]:
            saved = _attached(path, manifest["state"][key.name])
            doc.state[key] = encoding.decode_value(key, saved)
    for name, values in manifest["settings"].items():
        settings = encoding.decode_settings(name, values)
        doc.state[type(settings)] = settings
    for name in manifest["objects"]:
        for saved in json.loads((path / name).read_bytes()):
            label, doc.records[saved["id"]], followed = encoding.decode_object(saved)
            doc.followed[label] = followed
    return doc
