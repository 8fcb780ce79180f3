"""The labels under review with the accepted changes, and the patches that make a change."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...base import boxes
from ...base.blocks import Block
from ...base.boxes import Box
from ...base.control import Cancel
from ...base.jit import kernel
from ...base.label_index import LabelIndex
from ..common.inputs import index_labels
from ..common.marks import as_ids, holding
from ..common.result import Patch, Result
from ..dense.mosaic import Mosaic
from .places import extent_of


class EditedLabels:
    """It can be indexed with a box. The given labels are never written to."""

    def __init__(self, labels: Any, cancel: Cancel) -> None:
        self._labels, self.shape = labels, tuple(labels.shape)
        given = index_labels(labels)
        self._index = LabelIndex(self.__getitem__, given.blocks, given.filled())
        self._patches: dict[Block, list[Patch]] = defaultdict(list)
        self._largest = int(self._index.table(cancel).ids.max(initial=0))
        self._assigned: list[int] = []

    @property
    def largest(self) -> int:
        """No id is larger."""
        return max([self._largest, *self._assigned])

    def __getitem__(self, box: Box) -> np.ndarray:
        values = as_ids(self._labels[box], "labels")
        patches = [
            p for block in self._index.blocks.touching(box) for p in self._patches.get(block, ())
        ]
        if patches:
            values = values.astype(np.uint32 if self.largest < 2**32 else np.uint64)
        for place, mask, label in patches:
            if boxes.size_of(both := boxes.overlap(place, box)):
                values[boxes.within(both, box)][mask[boxes.within(both, place)]] = label
        return values

    def snapshot(self) -> Result:
        """The same array, in a form that can be sent to a cluster."""
        patches = [patch for held in self._patches.values() for patch in held]
        dtype = holding(self._labels.dtype, self.largest)
        return Result(self.shape, dtype, "local", patches, base=self._labels)

    def holds(self, label: int, within: Box | None = None) -> bool:
        return 0 < label <= self.largest and bool(self._index.find(label, within))

    def apply(self, patches: list[Patch]) -> None:
        self._assigned.append(patches[0].label if patches else 0)
        for patch in patches:
            self._patches[self._block_of(patch)].append(patch)

    def take_back(self, patches: list[Patch]) -> None:
        """Those that were applied last."""
        self._assigned.pop()
        for patch in patches:
            held = self._patches[self._block_of(patch)]
            held[:] = [other for other in held if other is not patch]

    def reread(self, box: Box) -> None:
        """From now on the given labels count in the blocks of `box`."""
        for block in self._index.blocks.touching(box):
            self._patches.pop(block, None)
        self._index.invalidate(box)
        self._largest = max(self._largest, int(self[box].max(initial=0)))

    def relabelled(self, old: int, new: int) -> list[Patch]:
        return _tight(Patch(box, self[box] == old, new) for box in self._index.find(old))

    def parted(self, mosaic: Mosaic, part: np.ndarray, rest: np.ndarray, label: int) -> list[Patch]:
        """A new id for those pixels of an object that lie nearer to `part` than to `rest`."""
        sides = np.zeros(len(mosaic.nodes.sizes), np.uint8)
        sides[part], sides[rest] = 1, 2
        near, patches = extent_of(mosaic, part), []
        for box in self._index.find(label):
            if any(boxes.size_of(boxes.overlap(box, other)) for other in near):
                mask = self[box] == label
                grown = (mosaic.drawn(box, sides) * mask).reshape(mask.shape[-2:])
                _grow(grown, np.ascontiguousarray(mask).reshape(grown.shape))
                patches.append(Patch(box, (grown == 1).reshape(mask.shape), self.largest + 1))
        return _tight(patches)

    def filled(self, mosaic: Mosaic, fragments: np.ndarray, label: int) -> list[Patch]:
        """An id for the unlabelled pixels of `fragments`."""
        chosen, patches = np.full(len(mosaic.nodes.sizes), 2, np.uint8), []
        chosen[mosaic.nodes.walls], chosen[fragments] = 0, 1
        blocks = self._index.blocks
        for extent in extent_of(mosaic, fragments):
            for box in (boxes.overlap(extent, blocks.box(b)) for b in blocks.touching(extent)):
                mask = (mosaic.drawn(box, chosen) == 1) & (self[box] == 0)
                patches.append(
                    Patch(box, mask & mosaic.interior(box) if mosaic.separate else mask, label)
                )
        return _tight(patches)

    def _block_of(self, patch: Patch) -> Block:
        """Each patch lies in one block, whose counts it is about to change."""
        self._index.invalidate(patch.box)
        return next(self._index.blocks.touching(patch.box))


def _tight(patches: Iterable[Patch]) -> list[Patch]:
    return [patch.tight() for patch in patches if patch.mask.any()]


@kernel
def _grow(values: np.ndarray, mask: np.ndarray) -> None:
    """Give each zero within `mask` the nearest other value that it is connected to."""
    height, width = mask.shape
    queue, count = np.empty(mask.size, np.intp), 0
    for pixel in np.flatnonzero(values):
        queue[count], count = pixel, count + 1
    at = 0
    while at < count:
        y, x = divmod(queue[at], width)
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= v < height and 0 <= u < width and mask[v, u] and not values[v, u]:
                values[v, u], queue[count], count = values[y, x], v * width + u, count + 1
        at += 1
