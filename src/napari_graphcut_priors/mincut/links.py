"""Terms between several sets on one grid, and the graph of those variables that are still open."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..base import memory
from ..base.control import Cancel
from .energy import BinaryEnergy
from .neighbourhood import Offset
from .sites import Sites
from .solve import minimize
from .substitution import IN, OUT, add_gain, fold_settled

VOID = -3
"""In place of a node's number, beside IN and OUT: not there at all."""

MAX_BYTES = 4 * 2**30
_NODE_BYTES, _ARC_BYTES = 70, 56


class Link(NamedTuple):
    """Each site p in set `tail` pays `cost` unless p + `offset` is in set `head`, or off the grid.

    An infinite cost is a constraint.
    """

    name: str
    tail: int
    head: int
    offset: Offset
    cost: float | np.ndarray = np.inf
    """One number, or one for each p."""
    both_ways: bool = False
    """Whether the reverse pays the same. Only for finite costs."""
    drift: int | np.ndarray = 0
    """For surfaces: added to the offset along axis 0, by the column of p."""

    @property
    def hard(self) -> bool:
        return np.ndim(self.cost) == 0 and self.cost == np.inf


class Contradiction(ValueError):
    """The constraints cannot all hold at `places`, in set `level`."""

    def __init__(self, level: int, *places: tuple[int, ...]) -> None:
        super().__init__(f"The constraints contradict each other at {places}.")
        self.level, self.places = level, places


class BandGraph:
    """Collects terms whose ends may be settled already, which turns an arc into a unary cost."""

    def __init__(self, count: int) -> None:
        self._bytes = 0
        self._claim(count * _NODE_BYTES)
        self.gain = np.zeros(count)
        """What each node pays if inside."""
        self.energy = BinaryEnergy(Sites((count,)))
        self._arcs: dict[bool, list[tuple[np.ndarray, ...]]] = {False: [], True: []}

    def link(
        self, tails: np.ndarray, heads: np.ndarray, cost: ArrayLike, both_ways: bool = False
    ) -> None:
        """Charge `cost` where a tail is inside and its head outside."""
        costs = np.broadcast_to(np.asarray(cost, np.float32), tails.shape)
        if (both := fold_settled(self.gain, tails, heads, costs, both_ways)).any():
            self._claim(int(np.count_nonzero(both)) * _ARC_BYTES)
            self._arcs[both_ways].append((tails[both], heads[both], costs[both]))
        if np.isinf(costs[(tails == IN) & (heads == OUT)]).any():
            raise ValueError("The hard constraints contradict each other.")

    def solve(self, cancel: Cancel) -> np.ndarray:
        add_gain(self.energy, "unary", self.gain)
        for both_ways, parts in self._arcs.items():
            if parts:
                tails, heads, costs = map(np.concatenate, zip(*parts, strict=True))
                parts.clear()
                self.energy.add_arcs("links", tails, heads, costs, both_ways)
        return minimize(self.energy, solver="kernel", cancel=cancel).inside

    def _claim(self, size: int) -> None:
        self._bytes += size
        check_memory(self._bytes)


def check_memory(size: float) -> None:
    remedy = "Crop or downsample the image, use smaller thicknesses, or leave `exact` off."
    if size > MAX_BYTES:
        raise ValueError(f"This needs over {MAX_BYTES / 2**30:.0f} GB. {remedy}")
    memory.require(size, "This", remedy)
