"""A layer is at most so thick (Schmidt and Boykov, ECCV 2012)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ..mincut.links import BandGraph, Contradiction, Link


def tether_along_axis(outer: int, inner: int, rows: int, ndim: int, stiffness: float) -> Link:
    """Set `inner` begins at most `rows` after set `outer`. One cut solves this exactly."""
    return Link("attraction", outer, inner, (rows,) + (0,) * (ndim - 1), stiffness)


@dataclass
class Tether:
    """Each pixel of set `outer` is within `thickness` of one of the sets `inner`, or pays.

    "One of" is not submodular. So each pixel that is found too far is tied to one pixel on its
    way to the nearest inner set, and the next cut drops the first or takes the second.
    """

    outer: int
    inner: Sequence[int]
    thickness: float
    spacing: Sequence[float]
    stiffness: float = np.inf

    def __post_init__(self) -> None:
        self._ties = np.empty((3, 0), np.intp)
        """Rows of tails, heads, and the heads' sets."""

    def too_far(self, sets: np.ndarray) -> np.ndarray:
        return sets[self.outer] & (self._nearest(sets[self.inner])[0] > self.thickness)

    def tighten(self, sets: np.ndarray, forced: np.ndarray, allowed: np.ndarray) -> bool:
        """Tie the pixels of `sets` that are too far, and say whether any tie is new.

        `forced` and `allowed` say where each set must and may be.
        """
        distance, nearest = self._nearest(sets[self.inner])
        loose = sets[self.outer] & (distance > self.thickness)
        loose.put(self._ties[0], False)
        if not loose.any():
            return False
        tails: Any = np.nonzero(loose)
        goals = nearest[:, *tails]
        way = (goals - tails) * np.nan_to_num(self.thickness / distance[tails])
        heads = tails + np.trunc(way).astype(np.intp)
        levels = np.take(self.inner, sets[self.inner][:, *goals].argmax(axis=0))
        if (stuck := forced[self.outer][tails] > allowed[levels, *heads]).any():
            distance, nearest = self._nearest(allowed[self.inner])
            stuck &= (reachable := distance[tails] <= self.thickness) | (self.stiffness == np.inf)
            if (hopeless := stuck > reachable).any():
                raise Contradiction(self.outer, tuple(int(t[hopeless.argmax()]) for t in tails))
            heads[:, stuck] = nearest[:, *tails][:, stuck]
            levels[stuck] = np.take(self.inner, allowed[self.inner][:, *heads[:, stuck]].argmax(0))
        ends = [np.ravel_multi_index(tuple(end), loose.shape) for end in (tails, heads)]
        self._ties = np.hstack([self._ties, [*ends, levels]])
        return True

    def add_to(self, graph: BandGraph, nodes_of: Callable[[int], np.ndarray]) -> None:
        for k in self.inner:
            tails, heads = self._ties[:2, self._ties[2] == k]
            graph.link(nodes_of(self.outer).take(tails), nodes_of(k).take(heads), self.stiffness)

    def _nearest(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not sets.any():
            return np.full(sets.shape[1:], np.inf), np.indices(sets.shape[1:])
        return ndi.distance_transform_edt(~sets.any(axis=0), self.spacing, return_indices=True)
