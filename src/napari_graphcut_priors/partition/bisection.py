"""The division of one object's region graph in two, given marks on only one side."""

import numpy as np

from ..base.control import Cancel
from ..mincut import BinaryEnergy, Sites, minimize
from .linkage import Edges, average_linkage

SHARPNESS = 2.0
"""A border costs exp(−this × its strength) per unit of area."""
_CANDIDATES = 12
_LARGER_SIDE = 0.1
"""What a division loses per e-fold by which the marked side is larger than the rest."""


def drained(ends: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Watershed basins on a graph: per node, the number of the minimum that it drains to."""
    order = np.argsort(height, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    lowest = rank.copy()
    for own, other in (ends.T, ends.T[::-1]):
        np.minimum.at(lowest, own, rank[other])
    downhill = order[lowest]
    while not np.array_equal(further := downhill[downhill], downhill):
        downhill = further
    return np.unique(downhill, return_inverse=True)[1]


def bisect(
    borders: Edges, sizes: np.ndarray, marked: np.ndarray, least_size: float, cancel: Cancel
) -> tuple[np.ndarray, float] | None:
    """The regions on the side of the `marked` ones, and the strength of the border around them.

    `borders` has each border's strength in place of odds, and its area as the weight. Each of the
    last clusters that average linkage joins to the marked one is a sink for a minimum cut, and the
    cut with the strongest border wins. None if no cluster has `least_size`.
    """
    owners = np.zeros(len(sizes), np.uint8)
    owners[marked] = 1
    tree = average_linkage(borders._replace(odds=-borders.odds), owners, -1e6)
    is_large = (np.minimum(*tree.masses(sizes)) >= least_size) & np.isfinite(tree.odds)
    turn = np.full(len(sizes), len(sizes))
    turn[tree.order] = np.arange(len(tree.order))
    costs, found = borders.weights * np.exp(-SHARPNESS * borders.odds.clip(0)), []
    for node in tree.order[is_large[tree.order]][::-1]:
        cluster_of = tree._replace(odds=turn[node] - turn).cut(1)
        own, pair = cluster_of[marked[0]], {int(node), int(tree.parents[node])}
        if own not in pair:
            continue
        energy = BinaryEnergy(Sites(sizes.shape))
        energy.add_arcs("borders", borders.ends[:, 0], borders.ends[:, 1], costs, both_ways=True)
        energy.fix(cluster_of == own, cluster_of == sum(pair) - own)
        side = minimize(energy, solver="kernel", cancel=cancel).inside
        severed = np.not_equal(*side[borders.ends].T)
        strength = -np.log(costs[severed].sum() / borders.weights[severed].sum()) / SHARPNESS
        excess = max(np.log(sizes[side].sum() / sizes[~side].sum()), 0)
        found.append((strength - _LARGER_SIDE * excess, side, float(strength)))
        if len(found) == _CANDIDATES:
            break
    return max(found, key=lambda candidate: candidate[0])[1:] if found else None
