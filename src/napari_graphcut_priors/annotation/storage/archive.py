"""Reading a saved annotation. docs/saving.md describes the format."""

import hashlib
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...base.blocks import Block, Blocks
from ..document.document import Document, blank
from ..document.gestures import Gesture
from ..document.image import Image
from ..document.lengths import in_same_pixels
from ..document.state import SAVED_KEYS
from . import encoding, migration

FORMAT, VERSION = "napari-graphcut-priors annotation", 3
SUFFIX, MANIFEST, SPARE_MANIFEST = ".graphcut", "annotation.json", "annotation.spare.json"
_REQUIRED = {"kind", "shape", "dtype", "image", "began blank", "state", "settings"}
_REQUIRED |= {"labels", "blocks", "objects", "gestures"}
_LOG, _PIXELS = "the gesture log", "part of its labels"


def enclosing(path: Path) -> Path:
    """The annotation that `path` lies in, if any; else `path`."""
    return next((folder for folder in path.parents if (folder / MANIFEST).is_file()), path)


def revision(path: Path) -> str | None:
    """What tells one save of a folder from any other. None if it holds none."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return hashlib.sha256((path / MANIFEST).read_bytes()).hexdigest()[:16]
    return None


def attachment_name(content: bytes) -> str:
    return f"attachment-{hashlib.sha256(content).hexdigest()[:16]}.bin"


def read_manifest(path: Path) -> dict[str, Any]:
    """In today's format."""
    found = [path / name for name in (MANIFEST, SPARE_MANIFEST) if (path / name).is_file()]
    for file in found:
        try:
            manifest = json.loads(file.read_bytes())
            if manifest["format"] != FORMAT:
                continue
            if manifest["version"] <= VERSION:
                if (manifest := migration.upgrade_manifest(manifest)).keys() >= _REQUIRED:
                    return manifest
                continue
        except (ValueError, KeyError, TypeError):
            continue
        raise ValueError(
            f"{path} has format version {manifest['version']}, and this release reads up to "
            f"{VERSION}. Update napari-graphcut-priors to open it."
        )
    if found:
        raise ValueError(f"{path} is damaged: {MANIFEST} cannot be read. Copy the folder again.")
    raise ValueError(f"{path} is no saved annotation. Choose a folder that ends in {SUFFIX}.")


def read_gestures(path: Path, manifest: dict[str, Any]) -> list[Gesture]:
    lost: list[str] = []
    with _or_lose(_LOG, lost):
        parts = (json.loads((path / name).read_bytes()) for name in manifest["gestures"])
        saved = (migration.upgrade_gesture(g, manifest["version"]) for part in parts for g in part)
        gestures = [Gesture(*encoding.decode_argument(_attached(path, g))) for g in saved]
    if lost:
        raise ValueError(describe_damage(path, lost))
    return gestures


def load(path: Path | str, image: Image | None = None, *, partial: bool = False) -> Document:
    """Open a saved annotation. Without its `image` it can be read, but not edited.

    A damaged folder gives what is intact, with a warning. If labels are missing, that takes
    `partial`.
    """
    doc, lost = salvage(path := Path(path), image)
    if _PIXELS in lost and not partial:
        raise ValueError(f"{describe_damage(path, lost)} Pass partial=True to get the rest.")
    if lost:
        warnings.warn(describe_damage(path, lost), stacklevel=2)
    return doc


def salvage(path: Path, image: Image | None = None) -> tuple[Document, list[str]]:
    """All that is intact, and the names of the parts that are not."""
    while True:
        before, lost = revision(path), list[str]()
        doc = _read(path, image, lost)
        if revision(path) == before:  # else somebody saved meanwhile
            doc.revisions[path.resolve()] = before
            return doc, lost


def describe_damage(path: Path, lost: list[str]) -> str:
    return f"{path} is damaged: it lacks {' and '.join(lost)}. Copy the whole folder again."


@contextmanager
def _or_lose(part: str, lost: list[str]) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception:  # a damaged file fails in as many ways as it has decoders
        if part not in lost:
            lost.append(part)


def _read(path: Path, image: Image | None, lost: list[str]) -> Document:
    manifest = read_manifest(path)
    shape = tuple(manifest["shape"])
    then = Image.from_json(np.broadcast_to(0, shape), manifest["image"])
    image = image or then
    if image.shape != shape:
        raise ValueError(f"The annotation has shape {shape}, but that image has {image.shape}.")

    doc = Document(image, *_read_labels(path, manifest, lost))
    doc.kind, doc.began_blank = manifest["kind"], manifest["began blank"]
    doc.appearance, doc.replayable = manifest.get("appearance", {}), False
    with _or_lose(_LOG, lost):
        doc.gestures.update(enumerate(read_gestures(path, manifest)))
        doc.replayable = manifest.get("replayable", True)
    for key in SAVED_KEYS:
        if key.name in manifest["state"]:
            with _or_lose(f"its {key.name}", lost):
                saved = _attached(path, manifest["state"][key.name])
                doc.state[key] = encoding.decode_value(key, saved)
    for name, values in manifest["settings"].items():
        with _or_lose("some settings", lost):
            settings = encoding.decode_settings(name, values)
            doc.state[type(settings)] = in_same_pixels(settings, then.geometry, image.geometry)
    for name in manifest["objects"]:
        with _or_lose("some objects' names and strokes", lost):
            for saved in json.loads((path / name).read_bytes()):
                label, doc.records[saved["id"]], followed = encoding.decode_object(saved)
                doc.followed[label] = followed
    return doc


def _read_labels(
    path: Path, manifest: dict[str, Any], lost: list[str]
) -> tuple[Any, list[Block] | None]:
    """The labels, and the blocks that hold any."""
    import zarr  # slow to import

    if elsewhere := manifest.get("labels in place"):
        if not Path(elsewhere).is_dir():
            raise ValueError(f"Its labels were in {elsewhere}, which is gone. Put that back.")
        return zarr.open_array(elsewhere, mode="r+"), None
    labels, filled = blank(tuple(manifest["shape"]), manifest["dtype"]), []
    blocks = Blocks.of(labels.shape)
    with _or_lose(_PIXELS, lost):
        stored = zarr.open_array(path / manifest["labels"], mode="r")
        for side, *index in manifest["blocks"]:
            with _or_lose(_PIXELS, lost):
                box = blocks.box(block := tuple(index))
                if not (values := np.asarray(stored[side, *box])).any():
                    raise FileNotFoundError  # zarr reads a missing chunk as zeros
                labels[box] = values
                filled.append(block)
    return labels, filled


def _attached(path: Path, value: Any) -> Any:
    """JSON values, with the `bytes` that they refer to."""
    match value:
        case {"attachment": str(name)}:
            if attachment_name(content := (path / Path(name).name).read_bytes()) != name:
                raise ValueError(f"{name} is damaged.")
            return content
        case dict():
            return {key: _attached(path, part) for key, part in value.items()}
        case list():
            return [_attached(path, part) for part in value]
    return value
