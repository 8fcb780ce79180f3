"""How a region is divided into blocks, and how far each block looks beyond itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...base import boxes
from ...base.blocks import Block, Blocks
from ...base.boxes import Box

Extent = Literal["slice", "sections", "volume"]

# In pixels of the working grid, for planes and for volumes.
_SIDE, _HALO, _MARGIN = {2: 1024, 3: 160}, {2: 48, 3: 10}, {2: 8, 3: 4}
_SECTIONS = 16
_MOST_PIXELS = 2**26


@dataclass(frozen=True)
class Tiling:
    extent: Extent
    region: Box
    limits: Box
    """The whole image."""
    steps: tuple[float, ...]
    """Per axis: the image's pixels in one of the working grid."""
    blocks: Blocks
    """Over the region."""

    @classmethod
    def of(
        cls, extent: Extent, region: Box, limits: Box, steps: np.ndarray, longest: int | None
    ) -> "Tiling":
        shape, ndim = np.array(boxes.shape_of(region)), 3 if extent == "volume" else 2
        sides, steps = _SIDE[ndim] * steps, steps.copy()
        if len(shape) > ndim:
            sides[0], steps[0] = _SECTIONS, 1
        sides = np.minimum(sides, shape).clip(1, longest)
        sides[-ndim:] /= max(sides.prod() / _MOST_PIXELS, 1) ** (1 / ndim)
        sides = np.ceil(shape / np.ceil(shape / sides.clip(1))).astype(int)
        blocks = Blocks(boxes.shape_of(region), tuple(sides.tolist()))
        return cls(extent, region, limits, tuple(steps.tolist()), blocks)

    @property
    def by_plane(self) -> bool:
        """Whether it is a stack whose planes are divided one by one."""
        return len(self.region) == 3 and self.extent != "volume"

    @property
    def working_pixels(self) -> float:
        return boxes.size_of(self.region) / math.prod(self.steps)

    def touching(self, box: Box) -> Iterator[Block]:
        both = boxes.overlap(box, self.region)
        return (
            self.blocks.touching(boxes.within(both, self.region))
            if boxes.size_of(both)
            else iter(())
        )

    def core(self, block: Block) -> Box:
        """The pixels that this block labels."""
        return boxes.out_of(self.blocks.box(block), self.region)

    def shared(self, block: Block) -> Box:
        """Those for which it keeps fragments, to be matched with its neighbours'."""
        return self._around(block, _MARGIN, self.region)

    def window(self, block: Block) -> Box:
        """Those that it reads."""
        return self._around(block, _HALO, self.limits)

    def earlier_neighbours(self, block: Block) -> Iterator[Block]:
        for axis, index in enumerate(block):
            if index:
                yield (*block[:axis], index - 1, *block[axis + 1 :])

    def _around(self, block: Block, reach: dict[int, int], limits: Box) -> Box:
        core, ndim = self.core(block), 3 if self.extent == "volume" else 2
        box = boxes.grown(core, reach[ndim] * np.array(self.steps), limits)
        if not self.by_plane:
            return box
        stop = min(core[0].stop + (self.extent == "sections"), self.region[0].stop)
        return (slice(core[0].start, stop), *box[1:])
