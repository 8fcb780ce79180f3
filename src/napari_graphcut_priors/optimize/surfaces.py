"""Labels that ascend along axis 0, by one cut (Li, Wu, Chen and Sonka, TPAMI 2006).

These are the sets of `nested`, but each is all that lies from some height on in each column. So
bounds and results are heights, and the cost follows the band and not the image.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..base.control import Cancel, stop_if
from ..base.jit import kernel
from ..mincut import Sites
from ..mincut.links import VOID, BandGraph, Contradiction, Link
from ..mincut.substitution import IN, OUT
from .nested import Extra

Heights = tuple[np.ndarray, np.ndarray]
"""Per surface and column, the least and the greatest height allowed."""


def labels_below(heights: np.ndarray, depth: int) -> np.ndarray:
    """At each pixel, how many of the surfaces lie at or before it."""
    flat = heights.reshape(len(heights), -1)
    starts = np.zeros((depth + 1, flat.shape[1]), np.uint8)
    for surface in flat:
        starts[surface, np.arange(len(surface))] += 1
    for row in range(1, depth):
        starts[row] += starts[row - 1]
    return starts[:depth].reshape(depth, *heights.shape[1:])


def heights_of(labels: np.ndarray, count: int) -> np.ndarray:
    """The inverse of `labels_below`, for `count` labels."""
    return np.array([(labels <= k).sum(axis=0, dtype=np.int32) for k in range(count - 1)], np.intp)


@kernel
def cheapest_heights(costs: np.ndarray) -> np.ndarray:
    """The best ordered surfaces for each column alone, from costs by label, row and column."""
    count, depth, width = costs.shape
    totals, heights = np.zeros((count, width), np.float32), np.full((count - 1, width), depth)
    entered = np.zeros((depth, count, width), np.bool_)  # from the label before, at this row
    for row in range(depth):
        for k in range(1, count):
            for x in range(width):
                entered[row, k, x] = totals[k - 1, x] < totals[k, x]
                totals[k, x] = min(totals[k - 1, x], totals[k, x])
        for k in range(count):
            for x in range(width):
                totals[k, x] += costs[k, row, x]
    for x in range(width):
        k = int(totals[:, x].argmin())
        heights[:k, x] = 0
        for row in range(depth - 1, -1, -1):
            while entered[row, k, x]:
                k -= 1
                heights[k, x] = row
    return heights


@dataclass
class SurfaceEnergy:
    """Heights have a row per surface and an entry per column, and go from 0 to `shape[0]`."""

    shape: tuple[int, ...]
    regional: Mapping[str, Callable[[Any, np.ndarray], np.ndarray]]
    """Terms that take labels and flat pixel indexes, and give the costs."""
    borders: Mapping[str, Callable[[int, np.ndarray], np.ndarray]]
    """Terms that take a surface and the flat indexes of its first pixels, up to a row too far."""
    links: Sequence[Link]
    """Costs are by column."""
    extras: Sequence[Extra] = field(default_factory=list)

    def implied(self, bounds: Heights) -> Heights:
        low, high = self._tightened(bounds)
        if (low > high).any():
            level, column = np.unravel_index((low - high).argmax(), low.shape)
            rest = tuple(map(int, np.unravel_index(column, self.shape[1:])))
            rows = high[level, column], low[level, column] - 1
            raise Contradiction(int(level), *((int(row), *rest) for row in rows))
        return low, high

    def narrowed(self, bounds: Heights, likely: Heights) -> Heights:
        """Implied `bounds`, and what is `likely` as far as it agrees with them and with itself."""
        low, high = self._tightened((likely[0].clip(*bounds), likely[1].clip(*bounds)))
        return np.minimum(low, high), np.maximum(low, high)

    def solve(self, bounds: Heights, cancel: Cancel = None) -> np.ndarray:
        """The best heights within implied `bounds`."""
        low, high = bounds
        depth, width, counts = self.shape[0], low.shape[1], high - low
        graph = BandGraph(int(counts.sum()))
        bases = (counts.cumsum().reshape(counts.shape) - counts) - low
        """A pixel's node is its column's base plus its row."""
        places = []
        for k in range(len(low)):
            columns = np.arange(width).repeat(counts[k])
            nodes = np.arange(len(columns), dtype=np.int32) + np.int32(counts[:k].sum())
            rows = nodes - bases[k][columns]
            places.append((nodes, rows, columns))
            pixels = rows * width + columns
            gain = sum(cost(k + 1, pixels) - cost(k, pixels) for cost in self.regional.values())
            gain += sum(cost(k, pixels) - cost(k, pixels + width) for cost in self.borders.values())
            graph.gain[nodes] = gain
            stacked = nodes[:-1][columns[1:] == columns[:-1]]
            graph.link(stacked, stacked + 1, np.inf)

        def node(k: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return _nodes(low[k], high[k], bases[k], depth, rows, columns)

        for link, (ahead, behind, rise, cost) in zip(self.links, self._columns, strict=True):
            stop_if(cancel)
            nodes, rows, columns = places[link.tail]
            heads = node(link.head, rows + rise[columns], ahead[columns])
            graph.link(nodes, heads, cost[columns], link.both_ways)
            if not link.hard:  # bounds are implied, so a settled tail constrains nothing
                nodes, rows, columns = places[link.head]
                columns = behind[columns]
                tails = node(link.tail, rows - rise[columns], columns)
                at = np.flatnonzero(tails < 0)
                graph.link(tails[at], nodes[at], cost[columns[at]], link.both_ways)
        for extra in self.extras:
            everywhere = np.divmod(np.arange(depth * width), width)
            extra.add_to(graph, lambda k, at=everywhere: node(k, *at).reshape(self.shape))  # type: ignore[misc]
        before = np.append(0, graph.solve(cancel).cumsum())
        return high - (before[bases + high] - before[bases + low])

    def score(self, heights: np.ndarray) -> dict[str, float]:
        """The value of each finite term."""
        depth, width = self.shape[0], heights.shape[1]
        firsts = heights * width + np.arange(width)
        totals = {}
        for name, paid_by in self.regional.items():
            labels = labels_below(heights, depth).ravel()
            totals[name] = float(paid_by(labels, np.arange(labels.size)).sum(dtype=float))
        for name, border in self.borders.items():
            totals[name] = sum(float(border(k, at).sum()) for k, at in enumerate(firsts))
        for link, (ahead, _, rise, cost) in zip(self.links, self._columns, strict=True):
            if not link.hard:
                span = np.maximum(-rise, 0), np.minimum(depth - rise, depth)
                gap = (heights[link.head][ahead] - rise).clip(*span) - heights[link.tail].clip(
                    *span
                )
                paid = (np.abs(gap) if link.both_ways else gap.clip(0)) * cost
                totals[link.name] = totals.get(link.name, 0.0) + float(paid[ahead >= 0].sum())
        return totals

    @cached_property
    def _columns(self) -> list[tuple[np.ndarray, ...]]:
        """Per link and column: the column it leads to and comes from (or −1), its rise and cost."""
        sites, found = Sites(self.shape[1:]), []
        numbers = np.arange(math.prod(sites.shape)).reshape(sites.shape)
        for link in self.links:
            ahead, behind = np.full((2, *sites.shape), -1)
            tail, head = sites.pairs(link.offset[1:]) if any(link.offset[1:]) else ((), ())
            ahead[tail], behind[head] = numbers[head], numbers[tail]
            rise, cost = np.full(sites.shape, link.offset[0] + link.drift), link.cost
            parts = ahead, behind, rise, np.full(sites.shape, cost, np.float32)
            found.append(tuple(part.ravel() for part in parts))
        return found

    def _tightened(self, bounds: Heights) -> Heights:
        low, high = (np.array(bound, np.intp) for bound in bounds)
        hard = [(x, c) for x, c in zip(self.links, self._columns, strict=True) if x.hard]
        changed = True
        while changed:
            changed = False
            for link, (ahead, _, rise, _) in hard + hard[::-1]:
                k, j = link.tail, link.head
                changed |= _tighten(low[k], high[k], low[j], high[j], ahead, rise, self.shape[0])
        return low, high


@kernel
def _nodes(
    low: np.ndarray,
    high: np.ndarray,
    bases: np.ndarray,
    depth: int,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    nodes = np.empty(rows.size, np.int32)
    for i in range(rows.size):
        row, column = rows[i], columns[i]
        if column < 0 or not 0 <= row < depth:
            nodes[i] = VOID
        else:
            nodes[i] = (
                OUT if row < low[column] else IN if row >= high[column] else bases[column] + row
            )
    return nodes


@kernel
def _tighten(
    tail_low: np.ndarray,
    tail_high: np.ndarray,
    head_low: np.ndarray,
    head_high: np.ndarray,
    ahead: np.ndarray,
    rise: np.ndarray,
    depth: int,
) -> bool:
    """The head lies at most `rise` beyond the tail, as far as both are in the image."""
    changed = False
    for column in range(ahead.size):
        other = ahead[column]
        if other < 0:
            continue
        first = max(tail_high[column], -rise[column])
        if first < depth and first + rise[column] < head_high[other]:
            head_high[other], changed = first + rise[column], True
        last = min(head_low[other] - rise[column], depth)
        if last + rise[column] > 0 and last > tail_low[column]:
            tail_low[column], changed = last, True
    return changed
