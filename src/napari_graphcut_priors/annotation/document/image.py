"""The image under an annotation."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...base.planes import Plane, Position, free_axes


@dataclass(frozen=True, eq=False)
class Image:
    """An array of any type and any number of axes. With `colour`, its last axis holds channels."""

    array: Any
    spacing: tuple[float, ...]
    colour: bool = False
    source: dict[str, Any] = field(default_factory=dict)
    """What helps to find it again, such as its "name" and "path"."""

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its shape and its central pixels."""
        held = (n // 2 for n in self.shape[:-2])
        middle = (slice(max(n // 2 - 32, 0), n // 2 + 32) for n in self.shape[-2:])
        values = np.asarray(self.array[(*held, *middle)], "<f8")
        return hashlib.sha256(repr(self.shape).encode() + values.tobytes()).hexdigest()[:16]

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
