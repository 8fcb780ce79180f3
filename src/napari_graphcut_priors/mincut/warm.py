"""Many cuts of one energy whose unary costs change (Kohli and Torr, ICCV 2005)."""

import math

import numpy as np

from ..base.control import Cancel, stop_if
from . import flow, network
from .energy import BinaryEnergy
from .solve import is_lattice, minimize


class WarmCut:
    """Minimizes `energy` plus a unary term. Each cut goes on from the flow of the one before."""

    def __init__(self, energy: BinaryEnergy) -> None:
        self.energy = energy
        self._free = ~(energy.fixed_inside | energy.fixed_outside)
        self._network: network.Network | None = None
        self._added = np.zeros(energy.sites.values_shape, np.int32)
        self._scale = self._largest = 0.0

    def cut(self, unary: np.ndarray, cancel: Cancel = None) -> np.ndarray:
        """The sites inside, where each also pays `unary`. As `minimize`, up to rounding."""
        stop_if(cancel)
        energy, largest = self.energy, float(np.abs(unary).max(initial=0))
        if not math.isfinite(largest):
            raise ValueError("A prior gave a cost that is not a finite number.")
        if energy.forbids:  # only `minimize` checks such constraints
            whole = BinaryEnergy(energy.sites)
            whole.include(energy)
            whole.add_unary("added", unary)
            return minimize(whole, cancel=cancel).inside
        if self._network is None or not self._largest / 1024 <= largest + 1e-30 <= self._largest:
            self._network = self._built(largest)
        graph, self._network = self._network, None  # a cancelled cut leaves nothing half done
        added = np.rint(unary * self._free * np.float32(self._scale)).astype(np.int32)
        graph.supply[graph.guard : graph.guard + added.size] -= (added - self._added).ravel()
        inside = flow.source_side(graph, cancel)[: added.size].reshape(added.shape)
        self._network, self._added = graph, added
        return inside

    def _built(self, largest: float) -> network.Network:
        """With room for the unary costs to grow before the integers must be rescaled."""
        energy, self._largest = self.energy, 16 * largest + 1e-30
        total = sum(energy.largest_costs) + self._largest
        self._scale = 2.0 ** math.floor(math.log2(network.FINITE_RANGE / total))
        self._added = np.zeros_like(self._added)
        if is_lattice(energy):
            return network.lattice(energy, self._scale)
        supply = network.supplies(energy, self._scale)
        return network.adjacency(supply, network.edge_list(energy, self._scale))
