"""What is known of an object besides its pixels."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...base.boxes import Box
from ...base.planes import Position
from .strokes import PlaneStrokes

Status = Literal["in progress", "done", "flagged", "proposed"]


@dataclass(frozen=True)
class Record:
    name: str = ""
    status: Status = "in progress"
    class_name: str = ""
    confidence: float | None = None
    """Of a proposal, until the user changes its pixels."""
    strokes: tuple[PlaneStrokes, ...] = ()

    @property
    def nbytes(self) -> int:
        return sum(plane.nbytes for plane in self.strokes)


SAVED_FIELDS = {
    "name": "name",
    "status": "status",
    "class_name": "class",
    "confidence": "confidence",
}
"""Each plain field of a record, with its name in users' files."""


class Followed(NamedTuple):
    """An outline that was propagated onto a plane, and not touched since."""

    box: Box
    confidence: float
    direction: int


class ObjectState(NamedTuple):
    """All that is known of one object but its pixels."""

    label: int
    record: Record
    followed: dict[Position, Followed]
