"""The object has a given size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .term import NonlinearPrior, Pixels, target_pixels

_STIFFNESS = 50.0


@dataclass(frozen=True)
class Volume(NonlinearPrior):
    """50 × ((V − V₀) / size)², where V₀ is the nearest volume from `low` to `high`.

    Without `high`, the target is `low`. Both are in the units of the spacing, and are areas in
    2D. The size is the middle of the range, or `low` if `high` is infinite.
    """

    low: float
    high: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 <= self.low <= self._high and 0 < self.size < math.inf):
            raise ValueError("Volume needs a positive target, or a range with low <= high.")

    @classmethod
    def of(
        cls,
        mask: Any,
        *,
        spacing: Sequence[float] | None = None,
        tolerance: float = 0.0,
        weight: float = 1.0,
    ) -> Self:
        """The volume of `mask`, give or take the share `tolerance`."""
        pixels = target_pixels(mask, None, spacing)
        volume = pixels.positions.shape[1] * pixels.volume
        return cls(volume * (1 - tolerance), volume * (1 + tolerance), weight=weight)

    @property
    def _high(self) -> float:
        return self.low if self.high is None else self.high

    @property
    def size(self) -> float:
        return self.low if self._high == math.inf else (self.low + self._high) / 2

    def features(self, pixels: Pixels) -> np.ndarray:
        return np.ones((1, pixels.positions.shape[1]))

    def penalty(self, sums: np.ndarray) -> float:
        excess = max(self.low - sums[0], sums[0] - self._high, 0)
        return _STIFFNESS * (excess / self.size) ** 2
