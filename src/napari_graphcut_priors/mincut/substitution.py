"""An energy on other variables: some of its sites settled, and others merged or negated."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..base import boxes
from ..base.boxes import Box
from .energy import Arcs, BinaryEnergy
from .sites import Sites
from .solve import minimize

OUT, IN = -1, -2
"""In place of a node's number: settled outside, and settled inside."""


def add_substituted(
    target: BinaryEnergy,
    source: BinaryEnergy,
    sites: np.ndarray,
    box: Box | None = None,
    weight: float = 1.0,
    negated: bool = False,
) -> None:
    """Add `weight` × `source` to `target`, less a constant.

    `sites` gives, for each site of `source`, the site of `target` that it equals, or IN or OUT.
    It covers `box` of a whole grid, beyond which all is OUT. If `negated`, a site of `source` is
    inside where its site of `target` is outside.
    """
    count, sign, is_open = target.sites.count, -1 if negated else 1, sites >= 0
    box = box or boxes.whole(source.sites.values_shape)
    node_count = count + source.node_count - source.sites.count
    gains: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(node_count))
    for name, cost in source.unaries:
        gains[name] += np.bincount(sites[is_open], cost[box][is_open], node_count)
    arcs, linked = [], np.zeros(node_count, bool)
    for name, tails, heads, cost, both_ways in _as_arcs(source, sites, box, count):
        kept = fold_settled(gains[name], tails, heads, cost, both_ways) & (tails != heads)
        linked[tails[kept]] = linked[heads[kept]] = True
        arcs.append(Arcs(name, tails[kept], heads[kept], weight * cost[kept], both_ways))

    # An extra node that is linked to nothing open adds only a constant.
    numbers, start = np.arange(node_count), count
    for name, cost in source.extras:
        own = start + np.flatnonzero(linked[start : start + cost.size])
        total = cost[own - start] + sum(gain[own] for gain in gains.values())
        numbers[own] = target.add_nodes(name, sign * weight * total)
        start += cost.size
    for name, tails, heads, cost, both_ways in arcs:
        if tails.size:  # negating all nodes turns each arc around, so the energy stays submodular
            tails, heads = (numbers[tails], numbers[heads])[::sign]
            target.add_arcs(name, tails, heads, cost, both_ways)
    for name, gain in gains.items():
        add_gain(target, name, sign * weight * gain[:count].reshape(target.sites.values_shape))


def best_score(energy: BinaryEnergy, inside: np.ndarray) -> dict[str, float]:
    """Each term's value, given the sites inside and with the extra nodes at their best."""
    count = energy.sites.count
    if not energy.extras:
        return energy.score(inside)
    extras = BinaryEnergy(Sites((energy.node_count - count,)))
    gain = np.concatenate([cost for _, cost in energy.extras], dtype=float)
    nodes = np.append(np.where(inside.ravel(), IN, OUT), np.arange(gain.size))
    for name, tails, heads, cost, both_ways in energy.arcs:
        tails, heads = nodes[tails], nodes[heads]
        if (kept := fold_settled(gain, tails, heads, cost, both_ways)).any():
            extras.add_arcs(name, tails[kept], heads[kept], cost[kept], both_ways)
    if not extras.arcs:
        return energy.score(inside, gain < 0)
    add_gain(extras, "unary", gain)
    return energy.score(inside, minimize(extras).inside)


def fold_settled(
    gain: np.ndarray, tails: np.ndarray, heads: np.ndarray, cost: np.ndarray, both_ways: bool
) -> np.ndarray:
    """Add arcs with one settled end to the other's unary `gain`. Returns those with none."""
    open_tail, open_head = tails >= 0, heads >= 0
    cases = [(tails, open_tail, heads, OUT, 1), (heads, open_head, tails, IN, -1)]
    if both_ways:
        cases += [(tails, open_tail, heads, IN, -1), (heads, open_head, tails, OUT, 1)]
    for nodes, is_open, others, state, sign in cases:
        if len(at := np.flatnonzero(is_open & (others == state))):
            with np.errstate(invalid="ignore"):  # `add_gain` reports opposite constraints
                np.add.at(gain, nodes[at], sign * cost[at].astype(float))
    return open_tail & open_head


def add_gain(energy: BinaryEnergy, name: str, gain: np.ndarray) -> None:
    """A unary term in which an infinite cost is a constraint."""
    if np.isnan(gain).any():
        raise ValueError("The hard constraints contradict each other.")
    energy.fix(gain == -np.inf, gain == np.inf)
    energy.add_unary(name, np.where(np.isinf(gain), 0, gain))


def _as_arcs(source: BinaryEnergy, sites: np.ndarray, box: Box, first_extra: int) -> Iterator[Arcs]:
    """The arcs of `source`, and its pairs that meet `box`, between the nodes of the target."""
    shape = source.sites.values_shape

    def renumbered(nodes: np.ndarray) -> np.ndarray:
        found, is_site = nodes + (first_extra - source.sites.count), nodes < source.sites.count
        places = np.column_stack(np.unravel_index(nodes[is_site], shape))
        local = np.ravel_multi_index(tuple((places - boxes.starts(box)).T), sites.shape, "clip")
        found[is_site] = np.where(boxes.holds(box, places), sites.take(local), OUT)
        return found

    for arcs in source.arcs:
        yield arcs._replace(tails=renumbered(arcs.tails), heads=renumbered(arcs.heads))
    for name, offset, forward, backward in source.pairs:
        if source.sites.index is None:
            around = boxes.grown(box, np.abs(offset), boxes.whole(shape))
            nodes = boxes.moved(sites - OUT, box, around) + OUT
            tails, heads = (nodes[end] for end in Sites(nodes.shape).pairs(offset))
            part = boxes.between(boxes.starts(around), boxes.starts(around) + tails.shape)
        else:
            (tails, heads), part = (
                (sites[end] for end in source.sites.pairs(offset)),
                (slice(None),),
            )
        yield Arcs(name, tails.ravel(), heads.ravel(), forward[part].ravel(), forward is backward)
        if forward is not backward:
            yield Arcs(name, heads.ravel(), tails.ravel(), backward[part].ravel(), False)
