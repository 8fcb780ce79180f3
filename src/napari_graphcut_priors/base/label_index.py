"""Which objects the labels hold, and where, kept per block so that an edit costs little."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from . import boxes
from .blocks import Block, Blocks
from .boxes import Box
from .control import Cancel, stop_if
from .masks import among


class Counts(NamedTuple):
    """A row per object, by ascending id."""

    ids: np.ndarray
    sizes: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def _totals(ids: np.ndarray, sizes: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Counts:
    order = np.argsort(ids)
    ids = ids[order]
    first = np.flatnonzero(np.append(True, ids[1:] != ids[:-1])[: ids.size])
    return Counts(
        ids[first].astype(np.uint64),
        np.add.reduceat(sizes[order], first),
        np.minimum.reduceat(starts[order], first),
        np.maximum.reduceat(stops[order], first),
    )


def _count(values: np.ndarray, box: Box) -> Counts:
    """From runs along the rows, which are far fewer than pixels."""
    flat = values.ravel()
    begins = np.append(True, flat[1:] != flat[:-1])
    begins[:: values.shape[-1]] = True
    firsts = np.flatnonzero(begins)
    lengths, labelled = np.diff(firsts, append=flat.size), flat[firsts] > 0
    firsts, lengths = firsts[labelled], lengths[labelled]
    starts = np.column_stack(np.unravel_index(firsts, values.shape)) + boxes.starts(box)
    stops = starts + 1
    stops[:, -1] += lengths - 1
    return _totals(flat[firsts], lengths, starts, stops)


class LabelIndex:
    """Safe to use from any thread. A block is counted when first asked about after a change."""

    def __init__(self, read: Callable[[Box], Any], blocks: Blocks, filled: Iterable[Block]) -> None:
        self._read, self.blocks = read, blocks
        self._stale = set(filled)
        self._counts: dict[Block, Counts] = {}
        self._lock = threading.Lock()

    def invalidate(self, box: Box) -> None:
        self._stale.update(list(self.blocks.touching(box)))

    def filled(self) -> set[Block]:
        """The blocks that may hold an object."""
        with self._lock:
            return self._stale.union(self._counts)

    def known_ids(self) -> np.ndarray:
        """As last counted, which reads nothing."""
        parts = [counts.ids for counts in list(self._counts.values())]
        return np.unique(np.concatenate([np.empty(0, np.uint64), *parts]))

    def table(self, cancel: Cancel = None, within: Box | None = None) -> Counts:
        """Of all blocks, or of those that touch a box."""
        blocks = self.filled() if within is None else self.blocks.touching(within)
        ndim = len(self.blocks.shape)
        nothing = _count(np.zeros((1,) * ndim, np.uint8), boxes.whole((1,) * ndim))
        parts = [nothing, *self._current(blocks, cancel)]
        return _totals(*map(np.concatenate, zip(*parts, strict=True)))

    def find(self, label: int, within: Box | None = None, cancel: Cancel = None) -> list[Box]:
        """Disjoint boxes that together hold all of an object, or its part `within` a box."""
        found = []
        blocks = self.filled() if within is None else self.blocks.touching(within)
        for counts in self._current(sorted(blocks), cancel):
            row = np.searchsorted(counts.ids, np.uint64(label))
            if row < counts.ids.size and int(counts.ids[row]) == label:
                box = boxes.between(counts.starts[row], counts.stops[row])
                found.append(box if within is None else boxes.overlap(box, within))
        return [box for box in found if boxes.size_of(box)]

    def find_any(self, ids: np.ndarray, cancel: Cancel = None) -> list[Box]:
        """Disjoint boxes that together hold all of these objects."""
        return [
            boxes.between(counts.starts[rows].min(axis=0), counts.stops[rows].max(axis=0))
            for counts in self._current(sorted(self.filled()), cancel)
            if (rows := among(counts.ids, ids)).any()
        ]

    def _current(self, blocks: Iterable[Block], cancel: Cancel) -> list[Counts]:
        parts = []
        for block in blocks:
            stop_if(cancel)
            with self._lock:
                if block in self._stale:
                    self._stale.discard(block)  # first, so that a write meanwhile marks it again
                    box = self.blocks.box(block)
                    values = np.asarray(self._read(box))
                    self._counts.pop(block, None)
                    if values.any():
                        self._counts[block] = _count(values, box)
                if block in self._counts:
                    parts.append(self._counts[block])
        return parts
