"""Which pixels the other objects have a claim to, at a cost that is the same however many."""

from collections import defaultdict

import numpy as np

from ...base import boxes
from ...base.blocks import Block, Blocks
from ...base.boxes import Box
from ...partition.watershed import RIVAL, WALL
from ..common.marks import Marks
from ..common.result import Patch

_SIDE = 128


class Claims:
    """The marks of all objects and the outlines found so far, by block."""

    def __init__(self, marks: Marks, shape: tuple[int, ...]) -> None:
        self._blocks = Blocks(shape, (_SIDE,) * len(shape))
        self._marks, self._patches = marks, list[Patch]()
        self._rows = {
            tuple((marks.coordinates[rows[0]] // _SIDE).tolist()): rows
            for rows in self._blocks.split(marks.coordinates)
        }
        self._taken: dict[Block, list[int]] = defaultdict(list)

    def take(self, patch: Patch) -> None:
        for block in self._blocks.touching(patch.box):
            self._taken[block].append(len(self._patches))
        self._patches.append(patch)

    def rivals(self, label: int, box: Box) -> np.ndarray:
        """RIVAL where another id is marked, and FREE elsewhere."""
        near = [self._rows[block] for block in self._blocks.touching(box) if block in self._rows]
        rows = np.concatenate([np.empty(0, np.intp), *near])
        return self._marks.where(rows[self._marks.ids[rows] != label]).mask(box) * np.uint8(RIVAL)

    def wall_off(self, label: int, box: Box, owners: np.ndarray) -> None:
        """Write WALL into an array over `box`, where another id has been outlined."""
        near = {n for block in self._blocks.touching(box) for n in self._taken.get(block, ())}
        for place, mask, other in map(self._patches.__getitem__, near):
            if other != label and boxes.size_of(both := boxes.overlap(place, box)):
                owners[boxes.within(both, box)][mask[boxes.within(both, place)] != 0] = WALL
