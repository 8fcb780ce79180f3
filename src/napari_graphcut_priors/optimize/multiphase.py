"""Objects that may overlap, one binary labelling each (Vu 2008, sections 4.4.1 and 4.4.3).

A pixel shows the frontmost object that covers it, and pays that object's cost.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base import boxes
from ..base.boxes import Box


@dataclass(eq=False)
class Phase:
    """One object. Its arrays cover `box`."""

    box: Box
    mask: np.ndarray
    cost: np.ndarray
    """Of showing this object at a pixel, less that of showing the background."""


def unary_of(phase: Phase, front_to_back: Sequence[Phase]) -> np.ndarray:
    """What each pixel adds to the data cost by joining `phase`, while the others stay."""
    unary = phase.cost.copy()
    hides_it = False
    for other in reversed(front_to_back):
        hides_it |= other is phase
        if other is not phase and boxes.size_of(both := boxes.overlap(other.box, phase.box)):
            here, there = boxes.within(both, phase.box), boxes.within(both, other.box)
            change = 0 if hides_it else phase.cost[here] - other.cost[there]
            np.copyto(unary[here], change, where=other.mask[there])
    return unary


def visible(phase: Phase, front_to_back: Sequence[Phase]) -> np.ndarray:
    shown = phase.mask.copy()
    for other in itertools.takewhile(lambda other: other is not phase, front_to_back):
        if boxes.size_of(both := boxes.overlap(other.box, phase.box)):
            shown[boxes.within(both, phase.box)] &= ~other.mask[boxes.within(both, other.box)]
    return shown


def data_cost(front_to_back: Sequence[Phase]) -> float:
    return sum(float(p.cost[visible(p, front_to_back)].sum(dtype=float)) for p in front_to_back)


def depth_order(phases: Sequence[Phase]) -> list[int]:
    """Front to back: next comes the object that loses least by hiding all that remain."""
    loss = np.zeros((len(phases),) * 2)
    for (i, a), (j, b) in itertools.combinations(enumerate(phases), 2):
        if boxes.size_of(both := boxes.overlap(a.box, b.box)):
            in_a, in_b = boxes.within(both, a.box), boxes.within(both, b.box)
            extra = (a.cost[in_a] - b.cost[in_b])[a.mask[in_a] & b.mask[in_b]].sum()
            loss[i, j], loss[j, i] = max(extra, 0), max(-extra, 0)
    order, left = [], list(range(len(phases)))
    while left:
        order.append(left.pop(int(loss[np.ix_(left, left)].sum(axis=1).argmin())))
    return order
