"""What the user did, in a form that can be saved and done again."""

from typing import Any, NamedTuple

from .strokes import Stroke

BY_HAND = "brush"
"""In place of a tool, for paint that came from napari's own brush."""
CANCELLED = "cancelled"
"""In place of a tool, for what was left when work was cancelled."""


class Gesture(NamedTuple):
    """A call of one of a tool's declared gestures, by their saved names."""

    tool: str
    name: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    @property
    def nbytes(self) -> int:
        strokes = sum(a.points.nbytes for a in self.arguments if isinstance(a, Stroke))
        return strokes + sum(len(a) for a in self.arguments if isinstance(a, bytes))
