"""Perimeters and surface areas by the Cauchy-Crofton formula, for pixels of any proportions."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

_NORMALS = 4000


@dataclass(frozen=True)
class Crofton:
    """A border's measure is a weighted count of the pairs of pixels that it separates."""

    offsets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, spacing: Sequence[float]) -> Self:
        """A unit of border with the normal n separates |n·e| / V pairs with the offset e, where V
        is the pixel's size. The weights make that sum to 1 as nearly as they can for every n."""
        from scipy.optimize import nnls  # slow to import

        ndim = len(spacing)
        steps = range(-2, 3) if ndim == 2 else range(-1, 2)
        every = itertools.product(steps, repeat=ndim)
        offsets = np.array([e for e in every if e > (0,) * ndim and math.gcd(*e) == 1])
        normals = np.random.default_rng(0).normal(size=(_NORMALS, ndim))
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        pairs = np.abs(normals @ (offsets * np.divide(spacing, max(spacing))).T)
        weights = nnls(pairs, np.ones(_NORMALS))[0]
        weights *= math.prod(spacing) / max(spacing) / (pairs @ weights).mean()
        return cls(offsets, weights)

    @property
    def reach(self) -> int:
        return int(self.offsets.max())

    def borders(self, padded: np.ndarray, count: int) -> np.ndarray:
        """For each of `count` ids, its share from the pixels within a margin of `reach`."""

        def shifted(offset: Sequence[int]) -> np.ndarray:
            spans = zip(offset, padded.shape, strict=True)
            return padded[tuple(slice(self.reach + by, n - self.reach + by) for by, n in spans)]

        inner = shifted([0] * padded.ndim)
        leaving = [np.bincount(inner[inner != shifted(e)], minlength=count) for e in self.offsets]
        return 2 * self.weights @ leaving  # a line enters an object as often as it leaves it
