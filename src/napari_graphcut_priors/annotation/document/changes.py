"""The two kinds of change: to pixels, and to an entry of the annotation's state."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base import boxes
from ...base.boxes import Box

_OVERHEAD = 600


def compact(values: Any) -> np.ndarray:
    """One value in place of many that are the same."""
    values = np.atleast_1d(values)
    return values[:1].copy() if (values == values[:1]).all() else values


class PixelChange:
    """Other values for the pixels under a mask, at one bit per pixel if they are all the same."""

    def __init__(
        self,
        exchange: Callable[[Box, np.ndarray, Any], np.ndarray],
        box: Box,
        mask: np.ndarray,
        values: Any,
    ) -> None:
        self._exchange, self.box, self._bits = exchange, box, np.packbits(mask)
        self.values = compact(values)

    @property
    def mask(self) -> np.ndarray:
        bits = np.unpackbits(self._bits, count=boxes.size_of(self.box))
        return bits.view(bool).reshape(boxes.shape_of(self.box))

    @property
    def nbytes(self) -> int:
        return self._bits.nbytes + self.values.nbytes + _OVERHEAD

    def swap(self) -> None:
        self.values = compact(self._exchange(self.box, self.mask, self.values))


@dataclass
class EntryChange:
    """Another value for one key of a dictionary. None stands for no entry."""

    entries: dict[Any, Any]
    key: Hashable
    value: Any

    @property
    def nbytes(self) -> int:
        return getattr(self.value, "nbytes", 0) + _OVERHEAD

    def swap(self) -> None:
        new, self.value = self.value, self.entries.get(self.key)
        if new is None:
            self.entries.pop(self.key, None)
        else:
            self.entries[self.key] = new
