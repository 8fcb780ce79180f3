"""A superpixel belongs to one layer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ...mincut.links import BandGraph
from ...mincut.substitution import IN, OUT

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

    def score(self, sets: Iterable[np.ndarray]) -> float:
        sizes, total = np.bincount(self.cliques.ravel())[1:], 0.0
        for inside in sets:
            held = np.bincount(self.cliques.ravel(), inside.ravel())[1:]
            total += np.minimum(np.minimum(held, sizes - held), _TOLERATED * sizes).sum()
        return float(self.weight * total)

    def add_to(self, graph: BandGraph, nodes_of: Callable[[int], np.ndarray]) -> None:
        """Two nodes a clique: min(cap, pixels inside) + min(cap, pixels outside), less the cap."""
        cliques = self.cliques.ravel()
        caps = self.weight * _TOLERATED * np.bincount(cliques)
        for k in range(self.count):
            nodes = nodes_of(k).ravel()
            at = np.flatnonzero((nodes >= 0) & (cliques > 0))
            touched, own = np.unique(cliques[at], return_inverse=True)
            ins, outs = (
                self.weight * np.bincount(cliques, nodes == state)[touched] for state in (IN, OUT)
            )
            some = graph.energy.add_nodes("cliques", caps[touched] - ins)
            every = graph.energy.add_nodes("cliques", outs - caps[touched])
            graph.link(nodes[at], some[own], self.weight)
            graph.link(every[own], nodes[at], self.weight)
