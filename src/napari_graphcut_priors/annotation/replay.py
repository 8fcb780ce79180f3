"""Doing a saved annotation's gestures again, with no window."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..methods.common.result import Patch
from ..methods.common.settings import EditSettings, EMSettings
from .document.cancelling import restore
from .document.document import Document
from .document.gestures import BY_HAND, CANCELLED
from .document.image import Image
from .document.strokes import Stroke
from .storage.archive import read_gestures, read_manifest
from .tools.editor import Editor
from .tools.layering import LayerPainter
from .tools.learner import Learner
from .tools.proposer import Proposer
from .tools.regions import RegionPainter
from .tools.reviewer import Reviewer
from .tools.tool import Tool
from .tools.tracer import Tracer

TOOLS = {
    tool.name: tool
    for tool in (Tracer, Editor, Proposer, Reviewer, Learner, LayerPainter, RegionPainter)
}
_DEFAULTS_OF_VERSION_1 = {
    Tracer.name: EMSettings(boundary="dark"),
    Editor.name: EditSettings(boundary="edge"),
}


def replay(path: Path | str, image: Any, labels: Any = None) -> Document:
    """Compute a saved annotation anew from its strokes and other gestures.

    `labels` are those that it began with, if any; they are not changed. On the same `image`, the
    result has the saved labels. For a multiscale image, give the list of its levels, finest first.
    """
    manifest = read_manifest(path := Path(path))
    if not manifest.get("replayable", True):
        raise ValueError(
            f"{path} has lost part of its gesture log, or its channels or pixel size were changed "
            "midway. Use load to get its labels."
        )
    shape = tuple(manifest["shape"])
    image, *coarser = image if isinstance(image, Sequence) else [image]
    picture = Image.from_json(image, manifest["image"], coarser)
    if picture.shape != shape or len(image.shape) > len(shape) + 1:
        raise ValueError(f"image has shape {image.shape}, but the annotation has {shape}.")
    if (labels is None) != manifest["began blank"] or (
        labels is not None and labels.shape != shape
    ):
        began = "blank, so give none" if manifest["began blank"] else f"with some of shape {shape}"
        raise ValueError(f"labels must be what the annotation began with. It began {began}.")
    doc = Document(picture, None if labels is None else np.array(labels))
    tools: dict[str, Tool] = {}
    errors: list[Exception] = []
    doc.scheduler.failed.connect(errors.append)
    for logged in read_gestures(path, manifest):
        name, gesture, arguments, keywords = logged
        strokes = [part for part in arguments if isinstance(part, Stroke) and part.factors]
        if name == Tracer.name and strokes and strokes[0].factors not in picture.coarser:
            raise ValueError(
                f"image lacks the level, coarser by {strokes[0].factors}, that {path} was outlined "
                "on. Give the list of the multiscale image's levels, finest first."
            )
        doc.scheduler.wait()
        if name == BY_HAND:
            _paint(doc, *arguments)
        elif name == CANCELLED:
            restore(doc, logged)
        else:
            if manifest["version"] == 1 and name in _DEFAULTS_OF_VERSION_1:
                doc.state.setdefault(type(old := _DEFAULTS_OF_VERSION_1[name]), old)
            tools[name] = tools.get(name) or TOOLS[name](doc)
            tools[name].gestures()[gesture](tools[name], *arguments, **keywords)
    doc.scheduler.wait()
    # A stroke that was refused at the time is refused again; anything else is a fault.
    for error in errors:
        if not isinstance(error, ValueError):
            raise error
    return doc


def _paint(doc: Document, *dabs: tuple[Any, ...]) -> None:
    with doc.step():
        for starts, stops, bits, label in dabs:
            doc.write(Patch.unpacked(starts, stops, bits, label))
