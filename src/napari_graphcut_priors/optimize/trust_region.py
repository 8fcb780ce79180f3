"""Energies with terms that no cut can express, by a trust region with the Lagrangian step.

Gorelick, Schmidt and Boykov, CVPR 2013.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..base.control import Cancel
from ..mincut import Sites
from ..mincut.warm import WarmCut
from .expansion import PottsEnergy

_MOST_CUTS = 80
_GOOD_FORECAST = 0.25


class Functional(Protocol):
    """Any function of which sites are inside."""

    def value(self, inside: np.ndarray) -> float: ...

    def slope(self, inside: np.ndarray) -> np.ndarray:
        """Per site, what the value gains, to first order, if that site is inside."""


class Descent(NamedTuple):
    inside: np.ndarray
    energies: list[float]
    """The true energy at the start and after each step. It only falls."""


def descend(
    cutter: WarmCut,
    terms: Sequence[Functional],
    start: np.ndarray,
    spacing: Sequence[float],
    unary: np.ndarray | float = 0.0,
    cancel: Cancel = None,
) -> Descent:
    """Lower the cutter's energy + `unary` + `terms` from `start`, which obeys the constraints.

    Each cut minimizes that sum with `terms` made linear, plus `caution` × the distance moved.
    """
    energy = cutter.energy

    def exact(inside: np.ndarray) -> float:
        return sum(energy.score(inside).values()) + float(np.sum(unary * inside, dtype=float))

    inside, plain, curved = start, exact(start), sum(term.value(start) for term in terms)
    energies, slope, depth, caution = [plain + curved], None, np.zeros(0), math.nan
    too_bold, too_shy = 0.0, math.inf
    for _ in range(_MOST_CUTS):
        if slope is None:
            slope = sum((term.slope(inside) for term in terms), np.zeros(inside.shape, np.float32))
            depth = _signed_distance(energy.sites, inside, spacing)
            if math.isnan(caution):
                caution = max(float(np.abs(slope[abs(depth) < 2]).max(initial=0)), 0.1) / 4
        trial = cutter.cut(unary + slope + np.float32(caution) * depth, cancel)
        if np.array_equal(trial, inside):
            too_shy = caution
        else:
            new_plain, new_curved = exact(trial), sum(term.value(trial) for term in terms)
            fall = energies[-1] - (new_plain + new_curved)
            if fall > 0:
                change = slope[trial].sum(dtype=float) - slope[inside].sum(dtype=float)
                caution *= 0.5 if fall > _GOOD_FORECAST * (plain - new_plain - change) else 2
                moved = np.count_nonzero(trial != inside)
                inside, plain, slope, too_bold, too_shy = trial, new_plain, None, 0.0, math.inf
                energies.append(new_plain + new_curved)
                if moved < 1e-3 * np.count_nonzero(inside) and fall < 1e-3 * new_curved:
                    break
                continue
            too_bold = caution
        if too_shy < 1.3 * too_bold or too_shy < 1e-3:
            break
        if too_bold and too_shy < math.inf:
            caution = math.sqrt(too_bold * too_shy)
        else:
            caution *= 4 if too_bold else 1 / 4
    return Descent(inside, energies)


def _signed_distance(sites: Sites, inside: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """From the outline, negative inside. A band is too thin for distances to differ much."""
    if sites.index is not None or inside.all() or not inside.any():
        return np.where(inside, np.float32(-0.5), np.float32(0.5))
    depth = ndi.distance_transform_edt(~inside, spacing) - 0.5
    box = boxes.grown(boxes.around_mask(inside), 1, boxes.whole(inside.shape))
    np.copyto(depth[box], 0.5 - ndi.distance_transform_edt(inside[box], spacing), where=inside[box])
    return depth.astype(np.float32)


@dataclass(frozen=True)
class _OfChoice:
    """The terms of all groups, and the label costs, given a choice between two labellings."""

    energy: PottsEnergy
    groups: np.ndarray
    terms: dict[int, Sequence[Functional]]
    outside: np.ndarray
    inside: np.ndarray

    def value(self, inside: np.ndarray) -> float:
        labels = np.where(inside, self.inside, self.outside)
        owners = self.groups[labels]
        values = (term.value(owners == g) for g, terms in self.terms.items() for term in terms)
        return sum(values) + self.energy.label_cost(labels)

    def slope(self, inside: np.ndarray) -> np.ndarray:
        without, within = self.groups[self.outside], self.groups[self.inside]
        owners, slope = np.where(inside, within, without), np.zeros(inside.shape, np.float32)
        for group, terms in self.terms.items():
            joins = (within == group).astype(np.float32) - (without == group)
            for term in terms:
                slope += joins * term.slope(owners == group)
        return slope


def descend_labels(
    energy: PottsEnergy,
    terms: dict[int, Sequence[Functional]],
    labels: np.ndarray,
    spacing: Sequence[float],
    cancel: Cancel = None,
) -> np.ndarray:
    """Lower `energy` plus each group's `terms`. One group at a time grows and shrinks."""
    groups = np.arange(len(energy.costs)) if energy.groups is None else energy.groups
    costs = np.stack(list(energy.costs))
    for group in list(terms) * min(len(terms), 2):
        own = groups[labels] == group
        inside, outside = (
            np.where(keep, labels, members[costs[members].argmin(axis=0)])
            for keep, members in (
                (own, np.flatnonzero(groups == group)),
                (~own, np.flatnonzero(groups != group)),
            )
        )
        whole = _OfChoice(energy, groups, terms, outside, inside)
        cutter = WarmCut(energy.choice(outside, inside))
        chosen = descend(cutter, [whole], own, spacing, cancel=cancel).inside
        labels = np.where(chosen, inside, outside).astype(labels.dtype)
    return labels
