"""An annotation's model: when it applies, and the rejected outlines that it learns from."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from ...methods.common.result import Patch
from ...methods.common.settings import TissueSettings
from ...methods.learning.api import load_model
from ...models.object_model import ObjectModel
from .document import Document
from .state import MODEL, REJECTED, REJECTIONS

_MOST_REJECTED, _MOST_AT_ONCE = 200, 20


@lru_cache(2)
def _read(saved: bytes) -> ObjectModel:
    return load_model(saved)


def model_of(doc: Document) -> ObjectModel | None:
    """Its lengths are in the image's pixels, so that a new pixel size changes nothing."""
    return _read(saved) if (saved := doc.get(MODEL)) else None


def why_unused(doc: Document, model: ObjectModel, settings: TissueSettings) -> str | None:
    """What keeps a model from being used with these settings."""
    if model.lessons.channels != (doc.image.array.shape[-1] if doc.image.colour else 1):
        return f"it is for {model.lessons.channels} channel(s)"
    if settings.boundary not in ("auto", model.lessons.boundary):
        return "the boundary is not set to auto"
    return "the energy is 'thesis'" if getattr(settings, "energy", None) == "thesis" else None


def with_model(doc: Document, settings: TissueSettings) -> dict[str, Any]:
    """A segmenter's arguments: the settings that are in effect, and any `model`."""
    if (model := model_of(doc)) is None or why_unused(doc, model, settings):
        return settings.in_effect()
    own = settings.model_copy(update={"boundary": model.lessons.boundary})
    return own.in_effect() | {"model": model}


def note_rejected(doc: Document, patches: Iterable[Patch]) -> None:
    """Within a step: the user has said that these pixels are no object."""
    some = islice((patch for patch in patches if patch.mask.any()), _MOST_AT_ONCE)
    packed = (patch.tight()._replace(label=0).packed() for patch in some)
    if new := tuple((tuple(first), tuple(stop), bits) for first, stop, bits, _ in packed):
        doc.set(REJECTED, (doc.get(REJECTED) + new)[-_MOST_REJECTED:])
        doc.set(REJECTIONS, doc.get(REJECTIONS) + 1)
