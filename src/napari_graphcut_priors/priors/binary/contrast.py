"""An outline is cheap where the grey value changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...mincut import BinaryEnergy, Offset, Sites
from ..prior import Prior


@dataclass(frozen=True)
class Contrast(Prior):
    """Each cut pair pays weight × (floor + exp(−(x_p − x_q)² / 2σ²)) / |p − q|.

    Vu (2008), eq. 3.4. With `per_length`, the difference is divided by |p − q| first, so that
    a slope costs the same along every neighbour and spacing.
    """

    channels: Sequence[np.ndarray]
    sigma: float
    neighbours: dict[Offset, float]
    weight: float = 1.0
    floor: float = 0.001
    per_length: bool = False

    def weights(self, sites: Sites) -> dict[Offset, np.ndarray]:
        channels = [np.asarray(sites.read(values), np.float32) for values in self.channels]
        weights = {}
        for offset, length in self.neighbours.items():
            tail, head = sites.pairs(offset)
            sigma = self.sigma * (length if self.per_length else 1)
            squares = sum(np.square(values[tail] - values[head]) for values in channels)
            likeness = np.exp(squares * np.float32(-0.5 / sigma**2))
            weights[offset] = (self.floor + likeness) * np.float32(self.weight / length)
        return weights

    def add_to(self, energy: BinaryEnergy) -> None:
        for offset, weight in self.weights(energy.sites).items():
            energy.add_pairs("contrast", offset, weight)
