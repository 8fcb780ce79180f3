"""The coarser levels of a multiscale image, and moving between them and its pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..base import boxes
from ..base.boxes import Box
from ..base.memory import SMALLER, require

Factors = tuple[int, ...]
"""Per axis, the pixels that one of a coarser level covers. Empty for the image itself."""


def by_factors(shape: Sequence[int], levels: Sequence[Any]) -> dict[Factors, Any]:
    """The levels that are smaller than `shape` by whole factors, however they round their size."""
    found = {}
    for level in levels:
        sizes = np.array(level.shape[: len(shape)])
        factors = np.rint(shape / sizes).astype(int)
        if factors.max() > 1 and (abs(sizes * factors - shape) < factors).all():
            found[tuple(factors.tolist())] = level
    return found


@dataclass(frozen=True)
class Sampled:
    """A plane of a full-size array, at one pixel for each of a coarser level's."""

    array: Any
    position: tuple[int | None, ...]
    factors: Factors
    """Of the plane's own axes."""

    def __getitem__(self, box: Box) -> np.ndarray:
        spans = (slice(s.start * n, s.stop * n, n) for s, n in zip(box, self.factors, strict=True))
        return np.asarray(self.array[tuple(next(spans) if z is None else z for z in self.position)])


def enlarged(box: Box, mask: np.ndarray, factors: Factors, limits: Box) -> tuple[Box, np.ndarray]:
    """A 2D mask of a coarser level, with a smooth outline on the image's pixels in `limits`."""
    level = boxes.whole(-(-boxes.stops(limits) // factors))
    coarse = boxes.grown(box, 1, level)
    mask = boxes.moved(mask, box, coarse)
    full = boxes.between(boxes.starts(coarse) * factors, boxes.stops(coarse) * factors)
    require(3 * boxes.size_of(full), "An outline of this size", SMALLER)
    rows, columns = boxes.shape_of(full)
    grey = Image.fromarray(mask * np.uint8(255)).resize((columns, rows), Image.Resampling.BILINEAR)
    kept = boxes.overlap(full, limits)
    return kept, np.asarray(grey)[boxes.within(kept, full)] > 127
