"""The object has a given amount of each grey value or colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .bins import BinnedPrior, counted

_STIFFNESS = 10.0


@dataclass(frozen=True, eq=False)
class BinCounts(BinnedPrior):
    """10 × Σ (V_i − target_i)² / Σ target_i², where V_i is the object's volume in bin i."""

    @classmethod
    def of(
        cls,
        image: Any,
        mask: Any,
        *,
        spacing: Sequence[float] | None = None,
        bins: int | None = None,
        weight: float = 1.0,
    ) -> Self:
        """The counts of `image`, with any channels last, under `mask`. `bins` is per channel."""
        return cls(*counted(image, mask, bins, spacing), weight=weight)

    @property
    def name(self) -> str:
        return "bin counts"

    @property
    def size(self) -> float:
        return float(np.sum(np.asarray(self.target)))

    def penalty(self, sums: np.ndarray) -> float:
        target = np.ravel(self.target).astype(float)
        return _STIFFNESS * np.square(sums - target).sum() / (target @ target)

    def gradient(self, sums: np.ndarray, step: float) -> np.ndarray:
        target = np.ravel(self.target).astype(float)
        return 2 * _STIFFNESS * (sums - target) / (target @ target)
