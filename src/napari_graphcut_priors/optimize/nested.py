"""Labels in a chain or a tree of inclusion, by one cut (Vu 2008; Delong and Boykov, ICCV 2009).

Label 0 is the root. Set k holds the pixels of label k + 1 and of all labels within it, so there
is a node for each pixel and set, and every term is a `Link` between sets.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..base.control import Cancel, stop_if
from ..base.jit import kernel
from ..mincut import Sites
from ..mincut.links import VOID, BandGraph, Contradiction, Link
from ..mincut.substitution import IN, OUT

Bounds = tuple[np.ndarray, np.ndarray]
"""Per set and pixel: where it must be, and where it must not."""


class Extra(Protocol):
    """A term that is no link."""

    def add_to(self, graph: BandGraph, nodes_of: Callable[[int], np.ndarray]) -> None:
        """`nodes_of(k)` has the number or the state of each pixel's node in set k."""


def membership(parents: Sequence[int]) -> np.ndarray:
    """Whether set k holds label j. `parents[k]` is the label around label k + 1."""
    holds = np.eye(len(parents) + 1, dtype=bool)
    for k in reversed(range(len(parents))):
        holds[parents[k]] |= holds[k + 1]
    return holds[1:]


def labels_of(sets: np.ndarray) -> np.ndarray:
    labels = np.zeros(sets.shape[1:], np.uint8)
    for k, inside in enumerate(sets):
        np.maximum(labels, inside * np.uint8(k + 1), out=labels)
    return labels


def link_score(
    links: Sequence[Link], sets: np.ndarray, mask: np.ndarray | None
) -> dict[str, float]:
    """The value of each finite term."""
    totals: dict[str, float] = {}
    sites = Sites(sets.shape[1:])
    for link in links:
        if not link.hard:
            p, q = sites.pairs(link.offset) if any(link.offset) else ((), ())
            tail, head = sets[link.tail][p], sets[link.head][q]
            paid = tail != head if link.both_ways else tail > head
            if mask is not None:
                paid &= mask[p] & mask[q]
            value = np.broadcast_to(link.cost, sites.shape)[p][paid].sum(dtype=float)
            totals[link.name] = totals.get(link.name, 0.0) + float(value)
    return totals


@dataclass
class NestedEnergy:
    gains: np.ndarray
    """Per set and pixel: the cost of its label less that of the label around it."""
    links: Sequence[Link]
    mask: np.ndarray | None = None
    """Pixels outside it take no part."""
    extras: Sequence[Extra] = field(default_factory=list)

    def implied(self, bounds: Bounds) -> Bounds:
        """All that follows from `bounds` under the constraints."""
        inside, outside = self._closed(bounds[0], 1), self._closed(bounds[1], -1)
        if (clash := inside & bounds[1]).any():
            level, *place = at = np.unravel_index(clash.argmax(), clash.shape)
            clash = np.zeros_like(clash)
            clash[at] = True
            cause = np.unravel_index((self._closed(clash, -1) & bounds[0]).argmax(), clash.shape)
            raise Contradiction(int(level), tuple(map(int, place)), tuple(map(int, cause[1:])))
        return inside, outside

    def narrowed(self, bounds: Bounds, likely: Bounds) -> Bounds:
        """Implied `bounds`, and what is `likely` as far as it agrees with them and with itself."""
        inside = self._closed(bounds[0] | (likely[0] > bounds[1]), 1)
        outside = self._closed(bounds[1] | (likely[1] > bounds[0]), -1)
        return inside > outside, outside > inside

    def solve(self, bounds: Bounds, cancel: Cancel = None) -> np.ndarray:
        """The best sets within implied `bounds`."""
        free = ~(bounds[0] | bounds[1])
        if self.mask is not None:
            free &= self.mask
        graph = BandGraph(count := int(np.count_nonzero(free)))
        states = np.int8(OUT) - bounds[0].view(np.int8)
        numbers = self._padded(states, np.int32, VOID)
        numbers[self._interior][free] = np.arange(count, dtype=np.int32)
        graph.gain += self.gains[free]
        places = [np.flatnonzero(level >= 0) for level in numbers]
        pixels = [np.flatnonzero(level) for level in free]
        own = [level.take(at) for level, at in zip(numbers, places, strict=True)]
        padded, plain = Sites(numbers.shape[1:]), Sites(free.shape[1:])
        for link in self.links:
            stop_if(cancel)
            k, j, step, cost = link.tail, link.head, padded.step(link.offset), link.cost
            paid = np.take(cost, pixels[k]) if np.ndim(cost) else cost
            graph.link(own[k], numbers[j].take(places[k] + step), paid, link.both_ways)
            if not link.hard:  # bounds are implied, so a settled tail constrains nothing
                tails = numbers[k].take(places[j] - step)
                at = np.flatnonzero((tails == IN) | (tails == OUT))
                if np.ndim(cost):
                    cost = np.take(cost, pixels[j][at] - plain.step(link.offset))
                graph.link(tails[at], own[j][at], cost, link.both_ways)
        for extra in self.extras:
            extra.add_to(graph, lambda k: numbers[self._interior][k])
        numbers = numbers[:0].copy()  # the cut needs the memory
        sets = bounds[0].copy()
        sets[free] = graph.solve(cancel)
        return sets if self.mask is None else sets & self.mask

    @cached_property
    def _reach(self) -> list[int]:
        offsets = [(0,) * (self.gains.ndim - 1), *(link.offset for link in self.links)]
        return [0, *np.abs(offsets).max(axis=0).tolist()]

    @cached_property
    def _interior(self) -> tuple[slice, ...]:
        return tuple(slice(r, r + n) for r, n in zip(self._reach, self.gains.shape, strict=True))

    def _padded(self, values: np.ndarray, dtype: Any, void: int) -> np.ndarray:
        """With a rim of `void`, so that an offset is a step in memory with no check."""
        padded = np.full(np.add(values.shape, 2 * np.array(self._reach)), void, dtype)
        padded[self._interior] = values
        if self.mask is not None:
            np.copyto(padded[self._interior], void, where=~self.mask)
        return padded

    def _closed(self, chosen: np.ndarray, direction: int) -> np.ndarray:
        """`chosen`, and all that constraints lead to from it, forwards or backwards."""
        state = self._padded(chosen, np.uint8, 2)
        sites, hard = Sites(state.shape), [link for link in self.links if link.hard]
        steps = [direction * sites.step((x.head - x.tail, *x.offset)) for x in hard]
        levels = np.array([x.tail if direction > 0 else x.head for x in hard], np.intp)
        order = levels.argsort()
        firsts = np.searchsorted(levels[order], np.arange(len(state) + 1))
        _spread(state.ravel(), firsts, np.array(steps, np.intp)[order])
        return state[self._interior] == 1


@kernel
def _spread(state: np.ndarray, firsts: np.ndarray, steps: np.ndarray) -> None:
    """Turn each 0 that a step leads to from a 1 into 1. Set k has the steps from `firsts[k]`."""
    size, u = state.size // (firsts.size - 1), np.uintp
    stack = np.empty(state.size, np.int32)
    for level in range(firsts.size - 1):
        for start in range(level * size, (level + 1) * size):
            if state[u(start)] != 1:
                continue
            node, k, count = start, level, 0
            while True:
                for i in range(firsts[k], firsts[k + 1]):
                    other = node + steps[u(i)]
                    if state[u(other)] == 0:
                        state[u(other)] = 1
                        if other < start:  # the scan has yet to come to the others
                            stack[count] = other
                            count += 1
                if not count:
                    break
                count -= 1
                node = stack[count]
                k = node // size
