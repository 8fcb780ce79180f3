"""The object looks like a template that has been aligned to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...mincut import BinaryEnergy
from ..prior import Prior


@dataclass(frozen=True)
class Shape(Prior):
    """weight × Σ (y_p (1 − ψ_p) + (1 − y_p) ψ_p): the pixels on which mask and template differ.

    Vu (2008), eq. 4.7. A `template` between 0 and 1 is a blend, and gives the blend of distances.
    """

    template: np.ndarray
    weight: float = 1.0

    @property
    def unary(self) -> np.ndarray:
        """Less the constant that the empty object pays."""
        return np.float32(self.weight) * (1 - 2 * np.asarray(self.template, np.float32))

    def add_to(self, energy: BinaryEnergy) -> None:
        energy.add_unary("shape", energy.sites.read(self.unary))

    def score(self, mask: np.ndarray) -> float:
        return super().score(mask) + self.weight * float(np.sum(self.template, dtype=float))


def template_weights(
    distances: Sequence[float], sigma: float | None, extent: float
) -> tuple[float, np.ndarray]:
    """How much to trust the templates, and each one's share (eqs. 4.17 and 4.24).

    `distances` are squared, and `extent` is the template's distance from an empty mask. Without
    `sigma`, trust halves when that much is wrong. Shares then use a narrower σ, which follows the
    best template's misfit: templates that fit about as well blend, and the others drop out.
    """
    squares = np.asarray(distances, float)
    least = float(squares.min())
    wide = extent / np.log(2) if sigma is None else 2 * sigma**2
    narrow = 0.1 * least + 0.005 * extent if sigma is None else wide
    shares = np.exp((least - squares) / narrow)
    return float(np.exp(-least / wide)), shares / shares.sum()
