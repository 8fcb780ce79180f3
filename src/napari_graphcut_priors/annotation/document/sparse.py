"""Labels in memory that are too large for a plain array."""

import math
from typing import Any

import numpy as np

from ...base import boxes
from ...base.blocks import Block, Blocks


class SparseArray:
    """Zeros, but for compressed blocks that were written to.

    napari reads a whole plane at each scroll. zarr would visit every chunk of it, empty or not.
    """

    read_only = False

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        import zarr  # slow to import, and seldom needed

        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.ndim, self.size = len(shape), math.prod(shape)
        self._blocks, self._written = Blocks.of(self.shape), set[Block]()
        self.chunks = self._blocks.sides
        self._stored = zarr.create_array({}, shape=shape, dtype=dtype, chunks=self.chunks)

    def filled_blocks(self, blocks: Blocks) -> set[Block]:
        return {b for own in list(self._written) for b in blocks.touching(self._blocks.box(own))}

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: Any) -> Any:
        if (plain := self._plain(index)) is None:
            return self._stored[index]
        box = self._box(plain)
        steps = np.array([getattr(part, "step", None) or 1 for part in plain])
        touched = list(self._blocks.touching(box))
        filled = self._written.intersection(touched)
        if 2 * len(filled) > len(touched):
            return self._stored[index]
        values = np.zeros(-(-np.array(boxes.shape_of(box)) // steps), self.dtype)
        for block in filled:
            part = boxes.within(boxes.overlap(self._blocks.box(block), box), box)
            first, stop = (-(-end(part) // steps) for end in (boxes.starts, boxes.stops))
            ends = (boxes.starts(box) + steps * first, boxes.starts(box) + boxes.stops(part), steps)
            if (first < stop).all():
                read = tuple(slice(*span) for span in np.transpose(ends).tolist())
                values[boxes.between(first, stop)] = self._stored[read]
        return boxes.as_indexed(values, plain)

    def __setitem__(self, index: Any, values: Any) -> None:
        if (plain := self._plain(index)) is not None:
            self._written.update(self._blocks.touching(self._box(plain)))
        else:  # an array of coordinates per axis
            points = np.column_stack([np.ravel(axis) for axis in np.broadcast_arrays(*index)])
            places = np.unique(points % self.shape // self.chunks, axis=0)
            self._written.update(map(tuple, places.tolist()))
        self._stored[index] = values

    def _box(self, plain: tuple[int | slice, ...]) -> boxes.Box:
        whole = (
            slice(part.start, part.stop) if isinstance(part, slice) else part for part in plain
        )
        return boxes.as_box(tuple(whole), self.shape)

    def _plain(self, index: Any) -> tuple[int | slice, ...] | None:
        """With an entry per axis, if it holds only numbers from 0 up and forward slices."""
        index = index if isinstance(index, tuple) else (index,)
        for part in index:
            is_number = isinstance(part, int | np.integer) and part >= 0
            if not (is_number or (isinstance(part, slice) and (part.step or 1) > 0)):
                return None
        return (*index, *[slice(None)] * (self.ndim - len(index)))
