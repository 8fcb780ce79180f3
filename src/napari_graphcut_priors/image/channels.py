"""Separate images as the channels of one, read only where it is sliced."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .sample import sample_of

Levels = tuple[tuple[float, float], ...]
"""For each channel, a low and a high value."""

_PERCENTILES = (0.1, 99.9)


@dataclass(frozen=True, eq=False)
class Channels:
    """Arrays of one shape, along a new last axis. Indices are tuples of integers and slices."""

    arrays: Sequence[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.arrays[0].shape, len(self.arrays))

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(array.dtype for array in self.arrays))

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        ndim = len(self.shape) - 1
        values = np.stack([np.asarray(array[index[:ndim]]) for array in self.arrays], axis=-1)
        return values[..., *index[ndim:]]


@dataclass(frozen=True, eq=False)
class Rescaled:
    """An array with channels last, each mapped from its levels to 0 and 1.

    Stains differ in gain and type, and the brightest would otherwise drown the others.
    """

    array: Any
    levels: Levels

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        ndim = len(self.shape) - 1
        low, high = np.transpose(self.levels)
        values = (np.asarray(self.array[index[:ndim]]) - low) / (high - low)
        return values.astype(np.float32)[..., *index[ndim:]]


def levels_of(array: Any) -> tuple[float, float]:
    """The range of an image's values."""
    values = sample_of(array)[:, ::2, ::2].astype(float)
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, _PERCENTILES).tolist() if values.size else (0, 0)
    return low, high if high > low else max(float(values.max(initial=low)), low + 1)
