"""A price for each pixel."""

from dataclasses import dataclass

import numpy as np

from ...mincut import BinaryEnergy
from ..prior import Prior


@dataclass(frozen=True)
class Regional(Prior):
    """Each pixel inside pays weight × (value − neutral)."""

    name: str
    values: np.ndarray
    weight: float = 1.0
    neutral: float = 0.0

    def add_to(self, energy: BinaryEnergy) -> None:
        energy.add_unary(self.name, self.weight * (energy.sites.read(self.values) - self.neutral))
