"""Which pixels the other objects have a claim to, at a cost that is the same however many."""

from collections import defaultdict

import numpy as np

from ...base import boxes
from ...base.blocks import Block, Blocks
from ...base.boxes import Box
from ...partition.watershed import RIVAL
from ..common.marks import Marks
from ..common.result import Patch

_SIDE = 128


class Claims:
    """The marks of all objects and the outlines found so far, by block."""

    def __init__(self, marks: Marks, shape: tuple[int, ...]) -> None:
        self._blocks = Blocks(shape, (_SIDE,) * len(shape))
        self._marks = marks
        self._rows = {
            tuple((marks.coordinates[rows[0]] // _SIDE).tolist()): rows
            for rows in self._blocks.split(marks.coordinates)
        }
        self._taken: dict[Block, np.ndarray] = {}
        self._patches: dict[int, list[Patch]] = defaultdict(list)

    def take(self, patch: Patch) -> None:
        self._patches[patch.label].append(patch)
        for block in self._blocks.touching(patch.box):
            place = self._blocks.box(block)
            if block not in self._taken:
                self._taken[block] = np.zeros(boxes.shape_of(place), bool)
            part = boxes.overlap(place, patch.box)
            self._taken[block][boxes.within(part, place)] |= patch.within(part)

    def rivals(self, label: int, box: Box) -> np.ndarray:
        """RIVAL where another id is marked, and FREE elsewhere."""
        near = [self._rows[block] for block in self._blocks.touching(box) if block in self._rows]
        rows = np.concatenate([np.empty(0, np.intp), *near])
        if not (rows := rows[self._marks.ids[rows] != label]).size:
            return np.zeros(boxes.shape_of(box), np.uint8)
        return self._marks.where(rows).mask(box) * np.uint8(RIVAL)

    def walls(self, label: int, box: Box) -> np.ndarray:
        """Where another id has been outlined."""
        taken = np.zeros(boxes.shape_of(box), bool)
        for block in self._taken.keys() & self._blocks.touching(box):
            part = boxes.overlap(place := self._blocks.box(block), box)
            taken[boxes.within(part, box)] = self._taken[block][boxes.within(part, place)]
        for own in self._patches[label]:  # no other id's outline overlaps them
            if boxes.size_of(part := boxes.overlap(own.box, box)):
                taken[boxes.within(part, box)] &= ~own.within(part)
        return taken
