"""Average linkage on a signed graph, with cannot-link constraints.

Each edge has the log odds that its ends are one object. Clusters are joined in the order of the
weighted mean over all edges between them, so one wrong edge is outvoted by the others.
"""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..base.jit import kernel
from .watershed import distinct_pairs


class Edges(NamedTuple):
    ends: np.ndarray
    """Per edge: its two nodes."""
    odds: np.ndarray
    """The log odds that they are one object."""
    weights: np.ndarray

    def between(self, cluster_of: np.ndarray) -> "Edges":
        """The edges between clusters of nodes, each with its weighted mean odds."""
        ends, number = grouped_pairs(cluster_of[self.ends])
        weights, sums = (
            np.bincount(number + 1, values, len(ends) + 1)[1:]
            for values in (self.weights, self.weights * self.odds)
        )
        return Edges(ends, sums / weights, weights.astype(float))

    def where(self, chosen: np.ndarray) -> "Edges":
        return Edges(*(column[chosen] for column in self))

    def renumbered(self, numbers: np.ndarray) -> "Edges":
        """Without the edges of a node whose new number is negative."""
        ends = numbers[self.ends]
        return self._replace(ends=ends).where(ends.min(axis=1) >= 0)

    def offset(self, by: int | tuple[int, int]) -> "Edges":
        return self._replace(ends=self.ends + np.array(by, np.int32))


def all_edges(parts: Iterable[Edges]) -> Edges:
    none = Edges(np.empty((0, 2), np.int32), np.empty(0, np.float32), np.empty(0, np.float32))
    return Edges(*map(np.concatenate, zip(none, *parts, strict=True)))


def grouped_pairs(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct unordered pairs, and the number of each given pair (-1 for equal ends)."""
    return distinct_pairs(np.ascontiguousarray(pairs, np.int32), int(pairs.max(initial=0)) + 1)


class Dendrogram(NamedTuple):
    """Merges in the order of falling odds."""

    parents: np.ndarray
    """Per node: the node whose cluster took it in, or itself."""
    odds: np.ndarray
    """Per node: the odds of that merge. They never rise on the way to the root."""
    order: np.ndarray
    """The nodes that were taken in, from the first to the last."""

    def cut(self, least_odds: float) -> np.ndarray:
        """For each node, the node that stands for its cluster."""
        roots = np.where(self.odds >= least_odds, self.parents, np.arange(len(self.parents)))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
        return roots

    def masses(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per node: the sizes of its cluster and of its parent's, just before they merged."""
        return _masses(self.parents, self.order, sizes.astype(float))


def average_linkage(edges: Edges, owners: np.ndarray, least_odds: float) -> Dendrogram:
    """Merge down to `least_odds`. `owners` has an entry per node, which is 0 if the node is free.

    Nodes of one owner start as one cluster, and those of two never join.
    """
    start = np.arange(len(owners), dtype=np.int32)
    owned = np.flatnonzero(owners)
    _, first, number = np.unique(owners[owned], return_index=True, return_inverse=True)
    start[owned] = owned[first][number]
    ends, odds, weights = edges.between(start)
    parents, heights, order = _agglomerate(
        ends, odds * weights, weights, owners != 0, float(least_odds)
    )
    given = start != np.arange(len(owners))
    order = np.append(np.flatnonzero(given), order)
    return Dendrogram(np.where(given, start, parents), np.where(given, np.inf, heights), order)


@kernel
def _masses(parents: np.ndarray, order: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, ...]:
    others = np.zeros(len(own))
    for node in order:
        others[node] = own[parents[node]]
        own[parents[node]] += own[node]
    return own, others


@kernel
def _agglomerate(
    ends: np.ndarray, sums: np.ndarray, weights: np.ndarray, owned: np.ndarray, least: float
) -> tuple[np.ndarray, ...]:
    """Each cluster lists its half-edges; those of the one with fewer move to the other."""
    count = len(owned)
    parents, heights = np.arange(count), np.full(count, -np.inf)
    node_of, degree = ends.ravel().astype(np.int64), np.zeros(count, np.int64)
    head, following = np.full(count, -1), np.empty(len(node_of), np.int64)
    for half, node in enumerate(node_of):
        following[half], head[node] = head[node], half
        degree[node] += 1
    edge_of = {-1: -1}
    queue = [(-least + 1.0, 0)]
    for edge in range(len(ends)):
        a, b = node_of[2 * edge], node_of[2 * edge + 1]
        edge_of[min(a, b) * count + max(a, b)] = edge
        if sums[edge] >= least * weights[edge]:
            queue.append((-sums[edge] / weights[edge], edge))
    heapq.heapify(queue)
    alive, ceiling = np.ones(len(ends), np.bool_), np.inf
    order, merges = np.empty(count, np.int64), 0
    while queue[0][0] <= -least:
        key, edge = heapq.heappop(queue)
        gone, kept = node_of[2 * edge], node_of[2 * edge + 1]
        stale = abs(key + sums[edge] / weights[edge]) > 1e-9
        if not alive[edge] or stale or (owned[gone] and owned[kept]):
            continue
        if degree[gone] > degree[kept]:
            gone, kept = kept, gone
        ceiling = min(ceiling, -key)
        parents[gone], heights[gone], alive[edge] = kept, ceiling, False
        owned[kept] |= owned[gone]
        order[merges], merges = gone, merges + 1
        half = head[gone]
        while half >= 0:
            moving, after, other = half // 2, following[half], node_of[half ^ 1]
            if alive[moving]:
                twin = edge_of.setdefault(min(kept, other) * count + max(kept, other), moving)
                if twin == moving:
                    node_of[half], following[half], head[kept] = kept, head[kept], half
                    degree[kept] += 1
                else:
                    alive[moving] = False
                    sums[twin] += sums[moving]
                    weights[twin] += weights[moving]
                    heapq.heappush(queue, (-sums[twin] / weights[twin], twin))
            half = after
    return parents, heights, order[:merges]
