"""What the user did, in a form that can be saved and done again."""

from typing import Any, NamedTuple

import numpy as np

from ...methods.common.settings import EditSettings, EMSettings, Settings
from ...methods.layers.settings import LayersSettings
from ...methods.regions.settings import RegionsChoices
from .strokes import Stroke

_KINDS: tuple[type[Settings], ...] = EMSettings, EditSettings, LayersSettings, RegionsChoices
_SAVED_SETTINGS = {kind.__name__: kind for kind in _KINDS}
"""These names are in users' files."""


class Gesture(NamedTuple):
    """A call of a tool's public method."""

    tool: str
    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    @property
    def nbytes(self) -> int:
        return sum(a.points.nbytes for a in self.arguments if isinstance(a, Stroke))


def encoded(value: Any) -> Any:
    """A gesture, or any of its arguments, as JSON values."""
    if isinstance(value, Stroke):
        points, inks = value.points.T.tolist(), value.inks.tolist()
        return {"stroke": {"points": points, "inks": inks, "axes": value.axes}}
    if isinstance(value, Settings):
        return {"settings": [type(value).__name__, value.model_dump(mode="json")]}
    if isinstance(value, dict):
        return {"keywords": {name: encoded(part) for name, part in value.items()}}
    if isinstance(value, tuple | list):
        return [encoded(part) for part in value]
    return value


def decoded(value: Any) -> Any:
    match value:
        case {"stroke": {"points": points, "inks": inks, "axes": axes}}:
            return Stroke(np.array(points, np.intp).T, np.array(inks), tuple(axes))
        case {"settings": [name, values]}:
            return settings_named(name, values)
        case {"keywords": keywords}:
            return {name: decoded(part) for name, part in keywords.items()}
        case list():
            return tuple(map(decoded, value))
    return value


def settings_named(name: str, values: dict[str, Any]) -> Settings:
    if name not in _SAVED_SETTINGS:
        raise ValueError(f"This release has no {name}. Update napari-graphcut-priors.")
    return _SAVED_SETTINGS[name].of(**values)
