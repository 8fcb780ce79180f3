"""One plane of a larger array, without reading it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .boxes import Box

Position = tuple[int | None, ...]
"""Per axis: the index at which it is held, or None if it is free."""


@dataclass(frozen=True)
class Plane:
    """The free axes of `array` at `position`."""

    array: Any
    position: Position

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = zip(self.array.shape, self.position, strict=True)
        return tuple(size for size, held in sizes if held is None)

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def __getitem__(self, box: Box) -> np.ndarray:
        spans = iter(box)
        index = tuple(next(spans) if held is None else held for held in self.position)
        return np.asarray(self.array[index])


def lift(box: Box, position: Position) -> Box:
    """A box in a plane, as a box in the whole array."""
    spans = iter(box)
    return tuple(next(spans) if held is None else slice(held, held + 1) for held in position)


def free_axes(position: Position) -> list[int]:
    return [axis for axis, held in enumerate(position) if held is None]


def lift_points(points: np.ndarray, position: Position) -> np.ndarray:
    lifted = np.tile([held or 0 for held in position], (len(points), 1))
    lifted[:, free_axes(position)] = points
    return lifted


def crosses(position: Position, box: Box) -> bool:
    spans = zip(position, box, strict=True)
    return all(held is None or span.start <= held < span.stop for held, span in spans)


def extent(position: Position, shape: tuple[int, ...]) -> Box:
    """The box of the whole plane."""
    return lift(tuple(slice(0, shape[axis]) for axis in free_axes(position)), position)


def position_of(axis: int, z: int) -> Position:
    """Of slice `z` in a 3D stack."""
    return tuple(z if other == axis else None for other in range(3))
