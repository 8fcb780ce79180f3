"""A fixed division of an array into blocks, for work whose cost follows what changed."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import boxes
from .boxes import Box

Block = tuple[int, ...]


@dataclass(frozen=True)
class Blocks:
    shape: tuple[int, ...]
    sides: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> "Blocks":
        """Tiles of single planes, since that is how people annotate."""
        return cls(shape, (1,) * (len(shape) - 2) + tuple(min(n, 512) for n in shape[-2:]))

    def touching(self, box: Box | None = None) -> Iterator[Block]:
        spans = zip(box or boxes.whole(self.shape), self.sides, strict=True)
        return itertools.product(*(range(s.start // n, -(-s.stop // n)) for s, n in spans))

    def box(self, block: Block) -> Box:
        spans = zip(block, self.sides, self.shape, strict=True)
        return tuple(slice(i * n, min((i + 1) * n, size)) for i, n, size in spans)

    def split(self, points: np.ndarray) -> list[np.ndarray]:
        """The row numbers of `points`, grouped by block."""
        if not len(points):
            return []
        keys = np.ravel_multi_index(tuple((points // self.sides).T), self.shape)
        order = np.argsort(keys, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
