"""Tiles of lazy images that were read a moment ago, so that the next stroke need not wait."""

import math
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from cachetools import TTLCache

from ..base import boxes
from ..base.blocks import Blocks
from .channels import Channels

MOST_BYTES = 2**27
LIFETIME = 20
"""In seconds. Another program may be writing the file, and nothing tells of that."""
_SIDE = 256
_LARGEST_SHARE = 0.25
"""Of the cache. A larger read goes past it, or it would push out all that is useful."""


def is_worth_keeping(array: Any) -> bool:
    """Not arrays in memory, nor those that a script could write to unnoticed."""
    if isinstance(array, Channels):
        return all(map(is_worth_keeping, array.arrays))
    return not isinstance(array, np.ndarray) and getattr(array, "read_only", True)


class TileCache:
    """Any thread may use it. None waits for another's reading."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        """What is still being read goes to the old store, and is lost with it."""
        self.tiles: TTLCache[Hashable, np.ndarray] = TTLCache(
            MOST_BYTES, LIFETIME, getsizeof=lambda tile: tile.nbytes
        )


@dataclass(frozen=True, eq=False)
class Tiled:
    """An array whose windows in any plane are read through a cache. An index has every axis."""

    array: Any
    ndim: int
    """Without a last axis of channels."""
    cache: TileCache

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.array.dtype)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        place, channels = index[: self.ndim], index[self.ndim :]
        if any(isinstance(part, slice) and part.step not in (None, 1) for part in place):
            return np.asarray(self.array[index])
        box = boxes.as_box(place, self.shape[: self.ndim])
        sides = tuple(_SIDE if size > 1 else 1 for size in boxes.shape_of(box))
        grid, depth = Blocks(self.shape[: self.ndim], sides), self.shape[self.ndim :]
        nbytes = boxes.size_of(box) * math.prod(depth) * self.dtype.itemsize
        if sides.count(_SIDE) != 2 or not 0 < nbytes < _LARGEST_SHARE * MOST_BYTES:
            return np.asarray(self.array[index])
        values = np.empty(boxes.shape_of(box) + depth, self.dtype)
        for at, tile in self._tiles(grid, box):
            both = boxes.overlap(at, box)
            values[boxes.within(both, box)] = tile[boxes.within(both, at)]
        return boxes.as_indexed(values, place)[..., *channels]

    def _tiles(self, grid: Blocks, box: boxes.Box) -> list[tuple[boxes.Box, np.ndarray]]:
        """Those that are missing are read at once, since each call of a lazy array is slow."""
        kept, name = self.cache.tiles, (id(self.array), grid.sides)
        with self.cache.lock:
            found = {block: kept.get((name, block)) for block in grid.touching(box)}
        if missing := [block for block, tile in found.items() if tile is None]:
            span = reduce(boxes.union, map(grid.box, missing))
            values = np.asarray(self.array[span])
            with self.cache.lock:
                for block in missing:
                    tile = values[boxes.within(grid.box(block), span)].copy()
                    found[block] = kept[name, block] = tile
        return [(grid.box(block), np.asarray(tile)) for block, tile in found.items()]
