"""A superpixel belongs to one layer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...mincut import BinaryEnergy, Sites
from ...mincut.links import BandGraph
from ...mincut.substitution import add_substituted, best_score
from ..binary.cliques import Cliques
from ..prior import energy_of

_TOLERATED = 0.25


@dataclass(frozen=True)
class LayerCliques:
    """A border that splits a clique pays `weight` per pixel on its smaller side, up to a quarter
    of the clique's pixels.

    Vu (2008), eq. 7.1, in the robust form of Kohli, Ladický and Torr (2009).
    """

    cliques: np.ndarray
    """Numbered from 1; 0 is in none."""
    weight: float
    count: int
    """Of sets."""

    @cached_property
    def _energy(self) -> BinaryEnergy:
        """Of any one set."""
        sizes = np.bincount(self.cliques.ravel())
        caps = self.weight * _TOLERATED * sizes * (np.arange(sizes.size) > 0)
        dissent = 1 / (_TOLERATED * sizes[self.cliques])
        robust = Cliques(self.cliques, 0 * caps, 0 * caps, caps, dissent)
        return energy_of([robust], Sites(self.cliques.shape))

    def score(self, sets: Iterable[np.ndarray]) -> float:
        return sum(best_score(self._energy, inside)["cliques"] for inside in sets)

    def add_to(self, graph: BandGraph, nodes_of: Callable[[int], np.ndarray]) -> None:
        for k in range(self.count):
            add_substituted(graph.energy, self._energy, nodes_of(k).reshape(self.cliques.shape))
