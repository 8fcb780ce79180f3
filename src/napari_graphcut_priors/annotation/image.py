"""The image under an annotation."""

from dataclasses import dataclass
from typing import Any

from ..base.planes import Plane, Position, free_axes


@dataclass(frozen=True, eq=False)
class Image:
    """An array of any type and any number of axes. With `colour`, its last axis holds channels."""

    array: Any
    spacing: tuple[float, ...]
    colour: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[: len(self.spacing)])

    def arguments(self, position: Position) -> dict[str, Any]:
        """`image`, `spacing` and `channel_axis` for a segmenter, on the free axes of `position`."""
        return {
            "image": Plane(self.array, position + (None,) * self.colour),
            "spacing": [self.spacing[axis] for axis in free_axes(position)],
            "channel_axis": -1 if self.colour else None,
        }
