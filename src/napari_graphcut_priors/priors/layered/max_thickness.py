"""A layer is at most so thick (Schmidt and Boykov, ECCV 2012)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ...mincut.links import BandGraph, Link


def max_thickness_along_axis(
    outer: int, inner: int, rows: int, ndim: int, stiffness: float
) -> Link:
    """Set `inner` begins at most `rows` after set `outer`. One cut solves this exactly."""
    return Link("attraction", outer, inner, (rows,) + (0,) * (ndim - 1), stiffness)


@dataclass
class MaxThickness:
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

    def tighten(self, sets: np.ndarray, allowed: np.ndarray) -> bool:
        """Tie the pixels of `sets` that are too far, and say whether any tie is new.

        Ties end where the inner sets are `allowed`, if any such pixel is near enough.
        """
        self._ties = self._ties[:, allowed.reshape(len(sets), -1)[self._ties[2], self._ties[1]]]
        distance, nearest = self._nearest(sets[self.inner])
        loose = sets[self.outer] & (distance > self.thickness)
        loose.put(self._ties[0], False)
        if not loose.any():
            return False
        tails: Any = np.nonzero(loose)
        goals = nearest[:, *tails]
        heads = tails + np.trunc((goals - tails) * (self.thickness / distance[tails])).astype(int)
        levels = np.take(self.inner, sets[self.inner][:, *goals].argmax(axis=0))
        if (barred := ~allowed[levels, *heads]).any():
            distance, nearest = self._nearest(allowed[self.inner])
            heads[:, barred] = nearest[:, *tails][:, barred]
            levels[barred] = np.take(
                self.inner, allowed[self.inner][:, *heads[:, barred]].argmax(0)
            )
            usable = ~barred | (distance[tails] <= self.thickness)
            tails, heads, levels = np.array(tails)[:, usable], heads[:, usable], levels[usable]
        ends = [np.ravel_multi_index(tuple(end), loose.shape) for end in (tails, heads)]
        self._ties = np.hstack([self._ties, [*ends, levels]])
        return bool(len(levels))

    def add_to(self, graph: BandGraph, nodes_of: Callable[[int], np.ndarray]) -> None:
        for k in self.inner:
            tails, heads = self._ties[:2, self._ties[2] == k]
            graph.link(nodes_of(self.outer).take(tails), nodes_of(k).take(heads), self.stiffness)

    def _nearest(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not sets.any():
            return np.full(sets.shape[1:], np.inf), np.indices(sets.shape[1:])
        return ndi.distance_transform_edt(~sets.any(axis=0), self.spacing, return_indices=True)
