"""What every segmenter returns."""

import base64
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ...base.blocks import Block, Blocks
from ...base.boxes import (
    Box,
    around_mask,
    as_box,
    as_indexed,
    between,
    moved,
    out_of,
    overlap,
    shape_of,
    size_of,
    starts,
    stops,
    whole,
    within,
)
from ...base.memory import require
from ...base.planes import Position, lift
from ...base.stored import filled_blocks
from .marks import as_ids

Optimum = Literal["exact", "window", "band", "local"]


class Patch(NamedTuple):
    """The pixels under `mask`, within `box`, get `label`."""

    box: Box
    mask: np.ndarray
    label: int

    def packed(self) -> tuple[list[int], list[int], str, int]:
        """As JSON values."""
        bits = base64.b64encode(zlib.compress(np.packbits(self.mask).tobytes(), 1)).decode()
        return starts(self.box).tolist(), stops(self.box).tolist(), bits, self.label

    @classmethod
    def unpacked(cls, first: Any, stop: Any, bits: str, label: int) -> "Patch":
        box, packed = (
            between(first, stop),
            np.frombuffer(zlib.decompress(base64.b64decode(bits)), "u1"),
        )
        return cls(
            box, np.unpackbits(packed, count=size_of(box)).view(bool).reshape(shape_of(box)), label
        )

    def tight(self) -> "Patch":
        """In the smallest box."""
        used = around_mask(self.mask)
        return Patch(out_of(used, self.box), self.mask[used], self.label)

    def within(self, box: Box) -> np.ndarray:
        """The mask over another box."""
        return moved(self.mask.astype(bool, copy=False), self.box, box)

    def lifted(self, position: Position) -> "Patch":
        """A patch of a plane, as a patch of the whole array."""
        box = lift(self.box, position)
        return Patch(box, self.mask.reshape(shape_of(box)), self.label)


class Stop(NamedTuple):
    """Where propagation left off: `slice` is the first that `label` did not reach."""

    label: int
    slice: int
    direction: int
    reason: Literal[
        "ended", "unsure", "blocked", "damaged sections", "key slice", "end of stack", "limit"
    ]


@dataclass
class Result:
    """A segmentation, held as the patches that it changes."""

    shape: tuple[int, ...]
    dtype: np.dtype
    optimum: Optimum
    """What the cut is the minimum over: all labellings, or those of a window or a band."""
    patches: list[Patch] = field(default_factory=list)
    energy: dict[str, float] = field(default_factory=dict)
    """Of the returned labels, by term, summed over the objects."""
    cleanup: Counter[str] = field(default_factory=Counter)
    """How many pixels were "filled" and "dropped" after the cut."""
    estimates: dict[int, dict[str, float]] = field(default_factory=dict)
    """By id: what was measured from the image, under the names of the settings."""
    boundary: dict[int, str] = field(default_factory=dict)
    """By id: the kind of boundary that was followed, as a value of the setting."""
    doubtful: set[int] = field(default_factory=set)
    """From `segment_em`: the ids whose outline did not close, or is unlike an object."""
    confidence: dict[int, dict[int, float]] = field(default_factory=dict)
    """From `propagate`, by id and slice: from 0 to 1."""
    stops: list[Stop] = field(default_factory=list)
    """From `propagate`: why each object went no further."""
    base: Any = None
    """The labels that the patches apply to; None stands for zeros. It is never written to."""
    _corners: np.ndarray = field(default_factory=lambda: np.empty((2, 0)), init=False, repr=False)

    @cached_property
    def labels(self) -> np.ndarray:
        """The label image, built on first use."""
        nbytes = size_of(whole(self.shape)) * self.dtype.itemsize * (1 if self.base is None else 2)
        require(nbytes, "The label image", "Use `patches`, index the result, or write it to zarr.")
        return self[whole(self.shape)]

    @property
    def lowest_confidence(self) -> float:
        return min((min(by_slice.values()) for by_slice in self.confidence.values()), default=1.0)

    def filled_blocks(self, blocks: Blocks) -> set[Block]:
        patched = {block for patch in self.patches for block in blocks.touching(patch.box)}
        return patched if self.base is None else patched | filled_blocks(self.base, blocks)

    def _patches_in(self, box: Box) -> list[Patch]:
        if len(self.patches) < 16:
            return self.patches
        if self._corners.shape[1] != len(self.patches):
            self._corners = np.array(
                [[end(p.box) for p in self.patches] for end in (starts, stops)]
            )
        meets = ((self._corners[0] < stops(box)) & (self._corners[1] > starts(box))).all(axis=1)
        return [self.patches[number] for number in np.flatnonzero(meets)]

    def __getitem__(self, index: Any) -> np.ndarray:
        """A box or a plane of the labels, without building the rest."""
        index = index if isinstance(index, tuple) else (index,)
        index += (slice(None),) * (len(self.shape) - len(index))
        box = as_box(index, self.shape)
        if self.base is None:
            labels = np.zeros(shape_of(box), self.dtype)
        else:
            labels = as_ids(self.base[box], "labels").astype(self.dtype, order="C")
        for place, mask, label in self._patches_in(box):
            if size_of(both := overlap(place, box)):
                labels[within(both, box)][mask[within(both, place)]] = label
        return as_indexed(labels, index)

    def add_energy(self, terms: Mapping[str, float]) -> None:
        for name, value in terms.items():
            self.energy[name] = self.energy.get(name, 0.0) + value
