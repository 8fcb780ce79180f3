"""A sum of named terms over variables that are either inside or outside."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .neighbourhood import Offset
from .sites import Sites


class Unary(NamedTuple):
    name: str
    cost: np.ndarray


class Pairs(NamedTuple):
    name: str
    offset: Offset
    forward: np.ndarray
    backward: np.ndarray


class Arcs(NamedTuple):
    name: str
    tails: np.ndarray
    heads: np.ndarray
    cost: np.ndarray
    both_ways: bool


class BinaryEnergy:
    """Terms over `sites` and any extra nodes. Costs are checked, and broadcast without a copy.

    The cost of a pair or an arc may be `numpy.inf`, which forbids what it charges for.
    """

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.node_count = sites.count
        self.unaries: list[Unary] = []
        self.extras: list[Unary] = []
        self.pairs: list[Pairs] = []
        self.arcs: list[Arcs] = []
        self.fixed_inside = np.zeros(sites.values_shape, bool)
        self.fixed_outside = np.zeros(sites.values_shape, bool)
        self.largest_costs: list[float] = []
        """The largest finite magnitude of each term, in the order of adding."""
        self.forbids = False

    def add_unary(self, name: str, cost: ArrayLike) -> None:
        """Each site inside pays `cost`; a negative cost is a reward."""
        checked = self._checked(name, cost, self.sites.values_shape, unary=True)
        self.unaries.append(Unary(name, checked))

    def add_pairs(
        self, name: str, offset: Offset, forward: ArrayLike, backward: ArrayLike | None = None
    ) -> None:
        """Charge the pairs of `sites.pairs(offset)` that the cut separates.

        A pair pays `forward` if its tail is inside, else `backward` (default: the same).
        """
        shape = self.fixed_inside[self.sites.pairs(offset)[0]].shape
        ahead = self._checked(name, forward, shape)
        back = ahead if backward is None else self._checked(name, backward, shape)
        self.pairs.append(Pairs(name, offset, ahead, back))

    def add_nodes(self, name: str, cost: ArrayLike) -> np.ndarray:
        """Add a node for each entry of `cost`, which it pays if inside. Returns their numbers."""
        count = np.size(cost)
        self.extras.append(Unary(name, self._checked(name, cost, (count,), unary=True)))
        self.node_count += count
        return np.arange(self.node_count - count, self.node_count)

    def add_arcs(
        self,
        name: str,
        tails: ArrayLike,
        heads: ArrayLike,
        cost: ArrayLike,
        both_ways: bool = False,
    ) -> None:
        """Charge `cost` where a tail is inside and its head outside, or perhaps `both_ways`.

        Sites are numbered in row-major order, and extra nodes after them.
        """
        ends = np.array(np.broadcast_arrays(tails, heads)).reshape(2, -1)
        if ends.size and not 0 <= ends.min() <= ends.max() < self.node_count:
            raise ValueError(f"Term {name!r} has an arc to a node that does not exist.")
        ends, checked = ends.astype(np.int32, copy=False), self._checked(name, cost, ends[0].shape)
        self.arcs.append(Arcs(name, ends[0], ends[1], checked, both_ways))

    def fix(self, inside: ArrayLike = False, outside: ArrayLike = False) -> None:
        """Constrain the sites under two boolean per-site masks."""
        self.fixed_inside |= np.asarray(inside)
        self.fixed_outside |= np.asarray(outside)

    def include(self, other: "BinaryEnergy") -> None:
        """Add the terms and constraints of another energy over the same sites."""
        shift, count = self.node_count - self.sites.count, self.sites.count
        for arcs in other.arcs:
            tails, heads = (np.where(n < count, n, n + shift) for n in (arcs.tails, arcs.heads))
            self.arcs.append(arcs._replace(tails=tails, heads=heads))
        self.node_count += other.node_count - count
        self.unaries += other.unaries
        self.extras += other.extras
        self.pairs += other.pairs
        self.largest_costs += other.largest_costs
        self.forbids |= other.forbids
        self.fix(other.fixed_inside, other.fixed_outside)

    def score(self, inside: np.ndarray, extra: ArrayLike = ()) -> dict[str, float]:
        """Each term's value, given which sites and extra nodes are inside."""
        totals: dict[str, float] = defaultdict(float)

        def charge(name: str, cost: np.ndarray, where: np.ndarray) -> None:
            totals[name] += float(cost[where].sum(dtype=float))

        for name, cost in self.unaries:
            charge(name, cost, inside)
        for name, offset, forward, backward in self.pairs:
            tail, head = (inside[end] for end in self.sites.pairs(offset))
            charge(name, forward, tail > head)
            charge(name, backward, tail < head)
        nodes = np.concatenate([inside.ravel(), np.asarray(extra, bool)])
        start = self.sites.count
        for name, cost in self.extras:
            charge(name, cost, nodes[start : start + cost.size])
            start += cost.size
        for name, tails, heads, cost, both_ways in self.arcs:
            tail, head = nodes.take(tails), nodes.take(heads)
            charge(name, cost, tail != head if both_ways else tail > head)
        return dict(totals)

    def _checked(
        self, name: str, cost: ArrayLike, shape: tuple[int, ...], unary: bool = False
    ) -> np.ndarray:
        values = np.asarray(cost, np.float32)
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
        if not np.isfinite(low) or (unary and not np.isfinite(high)):
            raise ValueError(f"Term {name!r} has a cost that is not a finite number.")
        if low < 0 and not unary:
            raise ValueError(f"Term {name!r} rewards a cut pair, which no minimum cut can express.")
        if high == np.inf:
            self.forbids = True
            high = float(values.max(initial=0, where=values < np.inf))
        self.largest_costs.append(max(-low, high))
        return np.broadcast_to(values, shape)
