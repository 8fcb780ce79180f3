"""What every segmenter returns."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..base.boxes import Box, shape_of, whole
from ..base.planes import Position, lift
from .marks import as_ids

Optimum = Literal["exact", "window", "band", "local"]


class Patch(NamedTuple):
    """The pixels under `mask`, within `box`, get `label`."""

    box: Box
    mask: np.ndarray
    label: int

    def lifted(self, position: Position) -> "Patch":
        """A patch of a plane, as a patch of the whole array."""
        box = lift(self.box, position)
        return Patch(box, self.mask.reshape(shape_of(box)), self.label)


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
    base: Any = None
    """The labels that the patches apply to; None stands for zeros. It is never written to."""

    @cached_property
    def labels(self) -> np.ndarray:
        """The label image, built on first use."""
        labels = np.zeros(self.shape, self.dtype)
        if self.base is not None:
            labels[...] = as_ids(self.base[whole(self.shape)], "labels")
        for box, mask, label in self.patches:
            labels[box][mask] = label
        return labels

    def add_energy(self, terms: dict[str, float]) -> None:
        for name, value in terms.items():
            self.energy[name] = self.energy.get(name, 0.0) + value
