"""Boxes: tuples of slices with explicit, non-negative bounds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]


def corners(box: Box) -> list[list[int]]:
    """Its starts and its stops."""
    return [starts(box).tolist(), stops(box).tolist()]


def between(starts: ArrayLike, stops: ArrayLike) -> Box:
    ends = zip(np.asarray(starts).tolist(), np.asarray(stops).tolist(), strict=True)
    return tuple(slice(int(start), int(stop)) for start, stop in ends)


def starts(box: Box) -> np.ndarray:
    return np.array([span.start for span in box])


def stops(box: Box) -> np.ndarray:
    return np.array([span.stop for span in box])


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)


def size_of(box: Box) -> int:
    return math.prod(shape_of(box))


def centre(box: Box) -> np.ndarray:
    return (starts(box) + stops(box) - 1) // 2


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def as_box(index: tuple[int | slice, ...], shape: Sequence[int]) -> Box:
    """The box that an index of integers and plain slices covers."""
    box = []
    for part, size in zip(index, shape, strict=True):
        span = range(size)[part]
        span = span if isinstance(span, range) else range(span, span + 1)
        if span.step != 1:
            raise IndexError("Only integers and slices without a step can be used here.")
        box.append(slice(span.start, max(span.start, span.stop)))
    return tuple(box)


def as_indexed(values: np.ndarray, index: tuple[int | slice, ...]) -> np.ndarray:
    """The values over `as_box(index)`, without the axes that integers in `index` drop."""
    return values[tuple(slice(None) if isinstance(part, slice) else 0 for part in index)]


def around(coordinates: np.ndarray) -> Box:
    """The tightest box around points, one to a row."""
    return between(coordinates.min(axis=0), coordinates.max(axis=0) + 1)


def around_mask(mask: np.ndarray) -> Box:
    """The tightest box around a mask; an empty box if the mask is."""
    box = []
    for axis in range(mask.ndim):
        used = np.flatnonzero(mask.any(axis=tuple(a for a in range(mask.ndim) if a != axis)))
        box.append(slice(int(used[0]), int(used[-1]) + 1) if used.size else slice(0, 0))
    return tuple(box)


def grown(box: Box, margin: ArrayLike, limits: Box) -> Box:
    reach = np.ceil(margin)
    return overlap(between(starts(box) - reach, stops(box) + reach), limits)


def overlap(first: Box, second: Box) -> Box:
    """Their intersection, which may be empty."""
    return tuple(
        slice(start := max(a.start, b.start), max(start, min(a.stop, b.stop)))
        for a, b in zip(first, second, strict=True)
    )


def union(first: Box, second: Box) -> Box:
    pairs = zip(first, second, strict=True)
    return tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)


def within(box: Box, frame: Box) -> Box:
    """`box` as an index into an array that covers `frame`."""
    pairs = zip(box, frame, strict=True)
    return tuple(slice(a.start - f.start, a.stop - f.start) for a, f in pairs)


def out_of(box: Box, frame: Box) -> Box:
    """The inverse of `within`."""
    pairs = zip(box, frame, strict=True)
    return tuple(slice(a.start + f.start, a.stop + f.start) for a, f in pairs)


def holds(box: Box, coordinates: np.ndarray) -> np.ndarray:
    return np.asarray(((coordinates >= starts(box)) & (coordinates < stops(box))).all(axis=1))


def moved(values: np.ndarray, box: Box, into: Box) -> np.ndarray:
    """An array over `box`, as one over `into`; zero where they do not meet."""
    result = np.zeros(shape_of(into), values.dtype)
    if size_of(both := overlap(box, into)):
        result[within(both, into)] = values[within(both, box)]
    return result


def read_padded(array: Any, box: Box, margin: Sequence[int]) -> np.ndarray:
    """A box of any array with a `margin` per axis, which is 0 beyond the array's ends."""
    first, stop = starts(box) - margin, starts(box) + shape_of(box) + margin
    inside = overlap(between(first, stop), whole(array.shape))
    before = starts(inside) - first
    after = stop - first - before - shape_of(inside)
    return np.pad(np.asarray(array[inside]), np.column_stack([before, after]))
