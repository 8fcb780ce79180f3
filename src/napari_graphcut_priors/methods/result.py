"""What every segmenter returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..base.boxes import Box, around_mask, as_box, out_of, overlap, shape_of, size_of, whole, within
from ..base.planes import Position, lift
from .marks import as_ids

Optimum = Literal["exact", "window", "band", "local"]


class Patch(NamedTuple):
    """The pixels under `mask`, within `box`, get `label`."""

    box: Box
    mask: np.ndarray
    label: int

    def tight(self) -> "Patch":
        """In the smallest box."""
        used = around_mask(self.mask)
        return Patch(out_of(used, self.box), self.mask[used], self.label)

    def within(self, box: Box) -> np.ndarray:
        """The mask over another box."""
        mask, both = np.zeros(shape_of(box), bool), overlap(self.box, box)
        if size_of(both):
            mask[within(both, box)] = self.mask[within(both, self.box)]
        return mask

    def lifted(self, position: Position) -> "Patch":
        """A patch of a plane, as a patch of the whole array."""
        box = lift(self.box, position)
        return Patch(box, self.mask.reshape(shape_of(box)), self.label)


class Stop(NamedTuple):
    """Where propagation left off: `slice` is the first that `label` did not reach."""

    label: int
    slice: int
    direction: int
    reason: Literal["ended", "blocked", "damaged sections", "key slice", "end of stack", "limit"]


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
    confidence: dict[int, dict[int, float]] = field(default_factory=dict)
    """From `propagate`, by id and slice: from 0 to 1."""
    stops: list[Stop] = field(default_factory=list)
    """From `propagate`: why each object went no further."""
    base: Any = None
    """The labels that the patches apply to; None stands for zeros. It is never written to."""

    @cached_property
    def labels(self) -> np.ndarray:
        """The label image, built on first use."""
        return self[whole(self.shape)]

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        """A box or a plane of the labels, without building the rest."""
        box = as_box(index, self.shape)
        if self.base is None:
            labels = np.zeros(shape_of(box), self.dtype)
        else:
            labels = as_ids(self.base[box], "labels").astype(self.dtype, order="C")
        for place, mask, label in self.patches:
            if size_of(both := overlap(place, box)):
                labels[within(both, box)][mask[within(both, place)]] = label
        return labels[tuple(slice(None) if isinstance(i, slice) else 0 for i in index)]

    def add_energy(self, terms: Mapping[str, float]) -> None:
        for name, value in terms.items():
            self.energy[name] = self.energy.get(name, 0.0) + value
