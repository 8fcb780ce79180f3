"""An energy as a flow network with integer capacities. The source side is the inside."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.jit import kernel
from ..base.parallel import on_two_threads
from .energy import BinaryEnergy

HARD = 2**30 - 1
"""The capacity of a constraint. An arc and its reverse together still fit in an int32."""
FINITE_RANGE = 2**24
"""What the largest costs of all terms are scaled to add up to, at most."""
_LEAST_HALF = 2**17
"""In arcs. Fewer are not worth a second thread."""


class EdgeList(NamedTuple):
    tails: np.ndarray
    heads: np.ndarray
    forward: np.ndarray
    backward: np.ndarray


class Network(NamedTuple):
    """Residual capacities, and where each arc leads.

    A lattice stores no adjacency: node `n` owns the arcs from `n * len(steps)` on, its `k`th
    leads to `n + steps[k]`, and `k ^ 1` is the way back. Any other graph has `first` (a node's
    first arc), `heads` and `sisters` (each arc's reverse).
    """

    supply: np.ndarray
    """Capacity from the source if positive, to the sink if negative."""
    capacity: np.ndarray
    steps: np.ndarray
    first: np.ndarray | None = None
    heads: np.ndarray | None = None
    sisters: np.ndarray | None = None
    guard: int = 0
    """Idle nodes at each end, so that no step leaves the arrays."""


def supplies(energy: BinaryEnergy, scale: float, guard: int = 0) -> np.ndarray:
    supply = np.zeros(energy.node_count + 2 * guard, np.int32)
    start = guard + energy.sites.count
    of_sites = supply[guard:start].reshape(energy.sites.values_shape)
    for term in energy.unaries:
        of_sites -= _rounded(term.cost, scale)
    of_sites[energy.fixed_inside] = HARD
    of_sites[energy.fixed_outside] = -HARD
    for term in energy.extras:
        supply[start : start + term.cost.size] = -_rounded(term.cost, scale)
        start += term.cost.size
    return supply


def lattice(energy: BinaryEnergy, scale: float) -> Network:
    """The network of an energy that has only unary and pair terms, over a whole grid."""
    sites = energy.sites
    terms = [term for term in energy.pairs if term.forward.size]
    steps: list[int] = []
    for term in terms:
        if (step := sites.step(term.offset)) not in steps:
            steps += [step, -step]
    guard = max(steps, default=0)
    supply = supplies(energy, scale, guard)
    capacity = np.zeros((supply.size, len(steps)), np.int32)
    grid = capacity[guard : guard + sites.count].reshape(*sites.shape, len(steps))
    slots = [steps.index(sites.step(term.offset)) for term in terms]

    def fill(part: int, parts: int) -> None:
        for term, slot in zip(terms, slots, strict=True):
            tail, head = sites.pairs(term.offset)
            views = grid[..., slot][tail], grid[..., slot ^ 1][head], term.forward, term.backward
            own = (np.array_split(view, parts)[part][(None,) * (4 - view.ndim)] for view in views)
            _add_rounded(*own, np.float32(scale))

    parts = 1 if capacity.size < 2 * _LEAST_HALF else 2
    on_two_threads(*(partial(fill, part, parts) for part in range(parts)))
    return Network(supply, capacity.ravel(), np.array(steps, np.intp), guard=guard)


def edge_list(energy: BinaryEnergy, scale: float) -> EdgeList:
    numbers = np.arange(energy.sites.count, dtype=np.int32).reshape(energy.sites.values_shape)
    parts = [[np.empty(0, np.int32)] * 4]
    for _, offset, forward, backward in energy.pairs:
        tail, head = energy.sites.pairs(offset)
        ahead = _rounded(forward, scale)
        back = ahead if backward is forward else _rounded(backward, scale)
        parts.append([numbers[tail], numbers[head], ahead, back])
    for _, tails, heads, cost, both_ways in energy.arcs:
        if not (real := tails != heads).all():
            tails, heads, cost = tails[real], heads[real], cost[real]
        ahead = _rounded(cost, scale)
        parts.append([tails, heads, ahead, ahead if both_ways else np.zeros_like(ahead)])
    columns = zip(*parts, strict=True)
    return EdgeList(*(np.concatenate(column, axis=None, dtype=np.int32) for column in columns))


def adjacency(supply: np.ndarray, edges: EdgeList) -> Network:
    first = np.zeros(supply.size + 2, np.int32)
    capacity, heads, sisters = (np.empty(2 * edges.tails.size, np.int32) for _ in range(3))
    _sort_arcs(*edges, first, capacity, heads, sisters)
    return Network(supply, capacity, np.empty(0, np.intp), first, heads, sisters)


def _rounded(cost: np.ndarray, scale: float) -> np.ndarray:
    scaled = cost * np.float32(scale)
    whole = np.rint(np.minimum(scaled, HARD, out=scaled), out=scaled).astype(np.int32)
    return np.minimum(whole, HARD, out=whole)  # float32 cannot hold HARD exactly


@kernel
def _add_rounded(
    ahead: np.ndarray, back: np.ndarray, forward: np.ndarray, backward: np.ndarray, scale: float
) -> None:
    """Add both directions in one pass, with no temporary array."""
    for i in range(ahead.shape[0]):
        for j in range(ahead.shape[1]):
            for k in range(ahead.shape[2]):
                for m in range(ahead.shape[3]):
                    at = i, j, k, m
                    ahead[at] = min(ahead[at] + np.rint(forward[at] * scale), HARD)
                    back[at] = min(back[at] + np.rint(backward[at] * scale), HARD)


@kernel
def _sort_arcs(
    from_nodes: np.ndarray,
    to_nodes: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    first: np.ndarray,
    capacity: np.ndarray,
    heads: np.ndarray,
    sisters: np.ndarray,
) -> None:
    """A counting sort by tail. `first[n + 1]` is node n's cursor, and ends as the next's start."""
    for edge in range(from_nodes.size):
        first[from_nodes[edge] + 2] += 1
        first[to_nodes[edge] + 2] += 1
    for node in range(1, first.size):
        first[node] += first[node - 1]
    for edge in range(from_nodes.size):
        tail, head = from_nodes[edge], to_nodes[edge]
        arc, sister = first[tail + 1], first[head + 1]
        first[tail + 1] += 1
        first[head + 1] += 1
        capacity[arc], heads[arc], sisters[arc] = forward[edge], head, sister
        capacity[sister], heads[sister], sisters[sister] = backward[edge], tail, arc
