"""Bright interiors pull into the object, and membranes push out of it."""

from dataclasses import dataclass

import numpy as np

from ...mincut import BinaryEnergy
from ..prior import Prior


@dataclass(frozen=True)
class Flux(Prior):
    """Each pixel inside pays −weight × nearness × flux.

    Vu (2008), eqs. 3.8 and 3.9, less the constant that the empty object pays there.
    """

    flux: np.ndarray
    nearness: np.ndarray
    weight: float = 1.0

    def add_to(self, energy: BinaryEnergy) -> None:
        read = energy.sites.read
        energy.add_unary("flux", -self.weight * read(self.nearness) * read(self.flux))
