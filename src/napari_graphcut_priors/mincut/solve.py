"""The minimum of a binary energy, by the solver that suits it."""

import math
from typing import Literal, NamedTuple

import maxflow
import numpy as np

from ..base.control import Cancel, stop_if
from ..base.memory import SMALLER, require
from . import flow, network
from .energy import BinaryEnergy
from .sites import Sites

Solver = Literal["auto", "kernel", "pymaxflow"]

MAX_EDGES = 500_000_000
"""Keeps arc numbers within an int32, and a lattice within about 8 GB."""

# PyMaxflow holds the GIL, so "auto" gives it only graphs that it cuts in a few milliseconds.
_PYMAXFLOW_EDGES = 20_000
# The kernel takes seconds to compile, so PyMaxflow also makes a process's first few modest cuts.
_FIRST_EDGES, _first_cuts = 100_000, iter([True] * 12)


class Cut(NamedTuple):
    inside: np.ndarray
    """Per site."""
    extra: np.ndarray
    """Per extra node."""
    resolution: float
    """Each cost was rounded to a multiple of this."""


def minimize(energy: BinaryEnergy, *, solver: Solver = "auto", cancel: Cancel = None) -> Cut:
    """The labelling of least energy; among equals, the one with the fewest nodes inside.

    It is exact for the rounded costs. Its true energy exceeds the minimum by at most half of
    `Cut.resolution` for each cost that only one of the two labellings pays.
    """
    edges = sum(t.forward.size for t in energy.pairs) + sum(t.cost.size for t in energy.arcs)
    costs = edges + energy.node_count
    if costs > MAX_EDGES:
        raise ValueError(f"The graph has {costs:,} edges, over {MAX_EDGES:,}. Cut a smaller part.")
    require((8 if is_lattice(energy) else 60) * edges + 30 * energy.node_count, "The cut", SMALLER)
    if (energy.fixed_inside & energy.fixed_outside).any():
        raise ValueError("The hard constraints put a site both inside and outside.")
    if solver == "auto":
        irregular = energy.arcs or energy.extras
        is_small = irregular and costs <= _PYMAXFLOW_EDGES
        solver = (
            "pymaxflow"
            if is_small or (costs <= _FIRST_EDGES and next(_first_cuts, False))
            else "kernel"
        )

    # A power of two scales floats exactly, so costs that tie still tie as integers.
    largest = max(sum(energy.largest_costs), 1e-30)
    scale = 2.0 ** math.floor(math.log2(network.FINITE_RANGE / largest))
    while True:
        stop_if(cancel)
        nodes = _inside_nodes(energy, scale, solver, cancel)
        inside, extra = np.split(nodes, [energy.sites.count])
        cut = Cut(inside.reshape(energy.sites.values_shape), extra, 1 / scale)
        # Constraints had a large but finite price. A cut that pays none is the true optimum;
        # otherwise shrink the other costs, until all of them together weigh less than one.
        if _is_feasible(energy, cut):
            return cut
        if (largest * scale + 1) * 2 * costs < network.HARD or largest * scale < 1:
            raise ValueError("The hard constraints contradict each other.")
        scale /= 16


def load_kernel() -> None:
    """Compile it now, or read it from the cache, and use it for all later cuts."""
    for mask in (None, np.ones((2, 2), bool)):
        energy = BinaryEnergy(Sites((2, 2), mask))
        energy.add_pairs("pairs", (0, 1), 1)
        minimize(energy, solver="kernel")
    for _ in _first_cuts:
        pass


def is_lattice(energy: BinaryEnergy) -> bool:
    whole_grid = energy.sites.index is None and len(energy.sites.shape) <= 4
    return whole_grid and not (energy.arcs or energy.extras)


def _is_feasible(energy: BinaryEnergy, cut: Cut) -> bool:
    if (energy.fixed_inside > cut.inside).any() or (energy.fixed_outside & cut.inside).any():
        return False
    return not energy.forbids or math.inf not in energy.score(cut.inside, cut.extra).values()


def _inside_nodes(energy: BinaryEnergy, scale: float, solver: Solver, cancel: Cancel) -> np.ndarray:
    if solver == "kernel" and is_lattice(energy):
        return flow.source_side(network.lattice(energy, scale), cancel)
    supply, edges = network.supplies(energy, scale), network.edge_list(energy, scale)
    if solver == "kernel":
        return flow.source_side(network.adjacency(supply, edges), cancel)
    return _by_pymaxflow(supply, edges)


def _by_pymaxflow(supply: np.ndarray, edges: network.EdgeList) -> np.ndarray:
    """PyMaxflow gives ties to the source, so the network is reversed: inside is the sink."""
    if not supply.size:
        return np.zeros(0, bool)
    graph = maxflow.GraphInt(supply.size, edges.tails.size)
    nodes = graph.add_grid_nodes(supply.shape)
    graph.add_grid_tedges(nodes, np.maximum(-supply, 0), np.maximum(supply, 0))
    if edges.tails.size:
        graph.add_edges(edges.tails, edges.heads, edges.backward, edges.forward)
    graph.maxflow()
    return graph.get_grid_segments(nodes)
