"""One plane of a larger array, without reading it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .boxes import Box


@dataclass(frozen=True)
class Plane:
    """The axes of `array` whose entry in `position` is None; the others are held at that entry."""

    array: Any
    position: tuple[int | None, ...]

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


def lift(box: Box, position: tuple[int | None, ...]) -> Box:
    """A box in a plane, as a box in the whole array."""
    spans = iter(box)
    return tuple(next(spans) if held is None else slice(held, held + 1) for held in position)
