"""Arrays that read from a file only the window that is asked for."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.blocks import Block, Blocks

Index = tuple[int | slice, ...]


@dataclass(frozen=True, eq=False)
class LazyArray:
    """`read` gets an integer or a forward slice for each axis. Other indices load everything."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], Any]
    filled_blocks: Callable[[Blocks], set[Block]] | None = None
    """Those that can hold anything, if the store can tell."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((at for at, part in enumerate(keys) if part is ...), len(keys))
        rest = keys[gap + 1 :]
        keys = [*keys[:gap], *[slice(None)] * (self.ndim - gap - len(rest)), *rest]
        if not all(type(part) is slice or np.issubdtype(type(part), np.integer) for part in keys):
            return self[...][key]
        spans = [range(size)[part] for size, part in zip(self.shape, keys, strict=True)]
        if any(isinstance(span, range) and span.step < 0 for span in spans):
            return self[...][key]
        if 0 in (shape := [len(span) for span in spans if isinstance(span, range)]):
            return np.empty(shape, self.dtype)
        index = tuple(slice(s.start, s.stop, s.step) if isinstance(s, range) else s for s in spans)
        return np.require(self.read(index), self.dtype, ["C", "W", "E"])


def nbytes(array: Any) -> int:
    return math.prod(array.shape) * array.dtype.itemsize


def arranged(source: Any, held: dict[int, int], order: Sequence[int]) -> LazyArray:
    """`source` with some axes `held` at an index, and the others put in `order`."""

    def read(index: Index) -> np.ndarray:
        by_axis = held | dict(zip(order, index, strict=True))
        free = [axis for axis in order if isinstance(by_axis[axis], slice)]
        values = np.asarray(source[tuple(by_axis[axis] for axis in sorted(by_axis))])
        return values.transpose([sorted(free).index(axis) for axis in free])

    shape = tuple(int(source.shape[axis]) for axis in order)
    return LazyArray(shape, np.dtype(source.dtype).newbyteorder("="), read)


def stacked(count: int, part: Callable[[int], Any]) -> LazyArray:
    """`part(0)`, `part(1)` and so on along a new first axis."""

    def read(index: Index) -> np.ndarray:
        if isinstance(chosen := range(count)[index[0]], int):
            return np.asarray(part(chosen)[index[1:]])
        return np.stack([part(at)[index[1:]] for at in chosen])

    first = part(0)
    return LazyArray((count, *first.shape), first.dtype, read)


def flipped(source: Any, axes: Collection[int]) -> LazyArray:
    """`source`, backwards along `axes`."""

    def read(index: Index) -> np.ndarray:
        mirrored, again = list(index), []
        for axis, part in enumerate(index):
            if axis in axes:
                span: Any = range(source.shape[axis])[::-1][part]
                is_slice = isinstance(part, slice)
                mirrored[axis] = slice(span[-1], span[0] + 1, -span.step) if is_slice else span
            if isinstance(part, slice):
                again.append(slice(None, None, -1 if axis in axes else 1))
        return np.asarray(source[tuple(mirrored)])[tuple(again)]

    return LazyArray(tuple(source.shape), np.dtype(source.dtype), read)
