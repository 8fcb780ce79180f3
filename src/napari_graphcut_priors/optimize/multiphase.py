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


def overlapping(phases: Sequence[Phase]) -> list[list[int]]:
    """Per phase, in order, the places of those whose boxes meet its own. It is among them."""
    starts, stops = (np.array([end(p.box) for p in phases]) for end in (boxes.starts, boxes.stops))
    return [
        np.flatnonzero(((starts < stop) & (stops > start)).all(axis=1)).tolist()
        for start, stop in zip(starts, stops, strict=True)
    ]


def data_cost(front_to_back: Sequence[Phase]) -> float:
    return sum(
        float(phase.cost[visible(phase, [front_to_back[n] for n in near])].sum(dtype=float))
        for phase, near in zip(front_to_back, overlapping(front_to_back), strict=True)
    )


def depth_order(phases: Sequence[Phase]) -> list[int]:
    """Front to back: next comes the object that loses least by hiding all that remain."""
    losses: list[dict[int, float]] = [{} for _ in phases]
    for i, near in enumerate(overlapping(phases)):
        for j in (j for j in near if j > i):
            a, b = phases[i], phases[j]
            in_a, in_b = (boxes.within(boxes.overlap(a.box, b.box), own.box) for own in (a, b))
            extra = float((a.cost[in_a] - b.cost[in_b])[a.mask[in_a] & b.mask[in_b]].sum())
            losses[i][j], losses[j][i] = max(extra, 0), max(-extra, 0)
    order, totals = [], np.array([sum(own.values()) for own in losses], float)
    for _ in phases:
        order.append(front := int(totals.argmin()))
        totals[front] = np.inf
        for other in losses[front]:
            del losses[other][front]
            totals[other] = sum(losses[other].values())
    return order
