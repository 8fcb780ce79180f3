"""The object's grey values or colours have a given distribution, whatever its size."""

from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from .bins import BinnedPrior, counted

Distance = Literal["l2", "kl", "bhattacharyya"]

_STIFFNESS = {"l2": 5.0, "kl": 5.0, "bhattacharyya": 20.0}
_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class Histogram(BinnedPrior):
    """A distance between the object's shares P_i of the bins and the target's, Q_i.

    "l2" is 5 Σ (P_i − Q_i)² / Σ Q_i², "kl" is 5 Σ P_i ln(P_i / Q_i), and "bhattacharyya" is
    −20 ln Σ √(P_i Q_i). A thousandth of P and Q is spread over all bins, to keep them finite.
    """

    distance: Distance = "bhattacharyya"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance not in get_args(Distance):
            raise ValueError(f"Histogram: distance must be one of {get_args(Distance)}.")

    @classmethod
    def of(
        cls,
        image: Any,
        mask: Any,
        distance: Distance = "bhattacharyya",
        *,
        bins: int | None = None,
        weight: float = 1.0,
    ) -> Self:
        """The histogram of `image`, with any channels last, under an object or a scribble."""
        return cls(*counted(image, mask, bins), distance, weight=weight)

    def penalty(self, sums: np.ndarray) -> float:
        return _STIFFNESS[self.distance] * self._compared(sums)[0]

    def gradient(self, sums: np.ndarray, step: float) -> np.ndarray:
        by_share, total = self._compared(sums)[1], max(sums.sum(), step)
        through_shares = (by_share - by_share @ sums / total) / total
        return _STIFFNESS[self.distance] * (1 - _FLOOR) * through_shares

    def _compared(self, sums: np.ndarray) -> tuple[float, np.ndarray]:
        """The distance, and its gradient by P."""
        p, q = _shares(sums), _shares(np.ravel(self.target))
        if self.distance == "l2":
            return np.square(p - q).sum() / (q @ q), 2 * (p - q) / (q @ q)
        if self.distance == "kl":
            return float(p @ np.log(p / q)), np.log(p / q) + 1
        overlap = np.sqrt(p * q).sum()
        return -np.log(overlap), -np.sqrt(q / p) / (2 * overlap)


def _shares(counts: np.ndarray) -> np.ndarray:
    return (1 - _FLOOR) * counts / max(counts.sum(), 1e-300) + _FLOOR / counts.size
