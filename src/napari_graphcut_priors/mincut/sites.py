"""The variables of a binary energy: all sites of a grid, or a band within it."""

import math
from typing import Any

import numpy as np

from ..base.jit import kernel
from .neighbourhood import Offset


class Sites:
    """A grid of `shape`, or only its sites under the boolean `mask`.

    Per-site arrays have `values_shape`: that of the grid, or one entry per masked site in
    row-major order. Code that indexes them through `pairs` serves both cases.
    """

    def __init__(self, shape: tuple[int, ...], mask: np.ndarray | None = None) -> None:
        self.shape = tuple(shape)
        self.index = None if mask is None else np.flatnonzero(np.broadcast_to(mask, shape))
        self.values_shape = self.shape if self.index is None else self.index.shape
        self.count = math.prod(self.values_shape)
        self._pairs: dict[Offset, tuple[np.ndarray, np.ndarray]] = {}

    def read(self, array: np.ndarray) -> np.ndarray:
        """The per-site values of an array on the grid."""
        return array if self.index is None else array.take(self.index)

    def write(self, array: np.ndarray, values: np.ndarray) -> None:
        """Store per-site values in an array on the grid."""
        if self.index is None:
            array[...] = values
        else:
            array.put(self.index, values)

    def step(self, offset: Offset) -> int:
        """How far `offset` moves in the flattened grid."""
        return sum(step * math.prod(self.shape[axis + 1 :]) for axis, step in enumerate(offset))

    def pairs(self, offset: Offset) -> tuple[Any, Any]:
        """Indexes `tail`, `head` into per-site arrays, for all sites that lie `offset` apart."""
        if len(offset) != len(self.shape) or not any(offset):
            raise ValueError(f"offset {offset} must be non-zero, with one step per axis.")
        if self.index is None:
            return self._staying(offset), self._staying(tuple(-step for step in offset))
        if offset not in self._pairs:
            geometry = np.array(self.shape), np.array(offset), self.step(offset)
            self._pairs[offset] = _band_pairs(self.index, *geometry)
        return self._pairs[offset]

    def _staying(self, offset: Offset) -> tuple[slice, ...]:
        return tuple(
            slice(max(0, -step), max(0, size - max(0, step)))
            for step, size in zip(offset, self.shape, strict=True)
        )


@kernel
def _band_pairs(
    index: np.ndarray, shape: np.ndarray, offset: np.ndarray, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """Walk the sorted `index` with two pointers, so that no grid-sized table is needed."""
    tails, heads = np.empty(index.size, np.intp), np.empty(index.size, np.intp)
    count = head = row_start = row_stop = 0
    row_stays = True
    for tail in range(index.size):
        site = index[tail]
        if site >= row_stop:
            row = site // shape[-1]
            row_start, row_stop, row_stays = row * shape[-1], (row + 1) * shape[-1], True
            for axis in range(shape.size - 2, -1, -1):
                row_stays &= 0 <= row % shape[axis] + offset[axis] < shape[axis]
                row //= shape[axis]
        while head < index.size - 1 and index[head] < site + step:
            head += 1
        if row_stays and row_start <= site + offset[-1] < row_stop and index[head] == site + step:
            tails[count], heads[count] = tail, head
            count += 1
    return tails[:count], heads[:count]
