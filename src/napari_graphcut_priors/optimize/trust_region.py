"""Energies with terms that no cut can express, by a trust region with the Lagrangian step.

Gorelick, Schmidt and Boykov, CVPR 2013.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..base.control import Cancel
from ..mincut import Sites
from ..mincut.substitution import best_score
from ..mincut.warm import WarmCut
from .expansion import PottsEnergy

_MOST_CUTS = 80
_GOOD_RATIO = 0.25
"""Of the actual fall in energy to the predicted one. Above it, the trust region grows."""
_GENTLE_SLOPE = 4.0
"""About what the image charges for a wrong pixel."""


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

    A stiff term would reach its target by the shortest way, whatever the image says, and then
    forbid all further change. So it is first brought in by degrees, if that ends lower.
    """
    steps = _Steps(cutter, terms, spacing, unary, cancel)
    steepest, eased = float(np.abs(steps.slope(start)[start]).mean()) if start.any() else 0, start
    strength = _GENTLE_SLOPE / max(steepest, _GENTLE_SLOPE)
    while strength < 0.5:
        eased, strength = steps.run(eased, strength).inside, 3 * strength
    before = steps.linear(start) + steps.nonlinear(start)
    if eased is not start and (descent := steps.run(eased, 1)).energies[-1] < before:
        return Descent(descent.inside, [before, *(e for e in descent.energies if e < before)])
    return steps.run(start, 1)


@dataclass(frozen=True)
class _Steps:
    cutter: WarmCut
    terms: Sequence[Functional]
    spacing: Sequence[float]
    unary: np.ndarray | float
    cancel: Cancel

    def linear(self, inside: np.ndarray) -> float:
        """The part of the energy that a cut expresses."""
        added = float(np.sum(self.unary * inside, dtype=float))
        return sum(best_score(self.cutter.energy, inside).values()) + added

    def nonlinear(self, inside: np.ndarray) -> float:
        return sum(term.value(inside) for term in self.terms)

    def slope(self, inside: np.ndarray) -> np.ndarray:
        return sum((term.slope(inside) for term in self.terms), np.zeros(inside.shape, np.float32))

    def run(self, inside: np.ndarray, strength: float) -> Descent:
        """Each cut has the terms made linear, and pays `damping` × the distance moved."""
        linear, slope, depth, damping = self.linear(inside), None, np.zeros(0), math.nan
        energies, too_low, too_high = [linear + strength * self.nonlinear(inside)], 0.0, math.inf
        for _ in range(_MOST_CUTS):
            if slope is None:
                slope = np.float32(strength) * self.slope(inside)
                depth = _signed_distance(self.cutter.energy.sites, inside, self.spacing)
                if math.isnan(damping):
                    damping = max(float(np.abs(slope[abs(depth) < 2]).max(initial=0)), 0.1) / 4
            trial = self.cutter.cut(self.unary + slope + np.float32(damping) * depth, self.cancel)
            if np.array_equal(trial, inside):
                too_high = damping
            else:
                new_linear, new_nonlinear = self.linear(trial), strength * self.nonlinear(trial)
                fall = energies[-1] - (new_linear + new_nonlinear)
                if fall > 0:
                    change = slope[trial].sum(dtype=float) - slope[inside].sum(dtype=float)
                    damping *= 0.5 if fall > _GOOD_RATIO * (linear - new_linear - change) else 2
                    moved = np.count_nonzero(trial != inside)
                    inside, linear, slope, too_low, too_high = (
                        trial,
                        new_linear,
                        None,
                        0.0,
                        math.inf,
                    )
                    energies.append(new_linear + new_nonlinear)
                    if moved < 1e-3 * np.count_nonzero(inside) and fall < 1e-3 * new_nonlinear:
                        break
                    continue
                too_low = damping
            if too_high < 1.3 * too_low or too_high < 1e-3:
                break
            if too_low and too_high < math.inf:
                damping = math.sqrt(too_low * too_high)
            else:
                damping *= 4 if too_low else 1 / 4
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
    terms: Mapping[int, Sequence[Functional]]
    outside: np.ndarray
    inside: np.ndarray

    def value(self, inside: np.ndarray) -> float:
        labels = np.where(inside, self.inside, self.outside)
        owners = self.energy.group_of(labels)
        values = (term.value(owners == g) for g, terms in self.terms.items() for term in terms)
        return sum(values) + self.energy.label_cost(labels)

    def slope(self, inside: np.ndarray) -> np.ndarray:
        without, within = map(self.energy.group_of, (self.outside, self.inside))
        owners, slope = np.where(inside, within, without), np.zeros(inside.shape, np.float32)
        for group, terms in self.terms.items():
            joins = (within == group).astype(np.float32) - (without == group)
            for term in terms:
                slope += joins * term.slope(owners == group)
        return slope


def descend_labels(
    energy: PottsEnergy,
    terms: Mapping[int, Sequence[Functional]],
    labels: np.ndarray,
    spacing: Sequence[float],
    cancel: Cancel = None,
    fallback: np.ndarray | None = None,
) -> np.ndarray:
    """Lower `energy` plus each group's `terms`. One group at a time grows and shrinks.

    A site that leaves its group takes its label in `fallback`, or else its cheapest other one.
    """
    groups = energy.group_of(np.arange(len(energy.costs)))
    terms = {group: own for group, own in terms.items() if own}

    def cheapest(among: np.ndarray) -> np.ndarray:
        members = np.flatnonzero(among)
        return members[np.argmin([energy.costs[label] for label in members.tolist()], axis=0)]

    for group in list(terms) * min(len(terms), 2) if labels.size else []:
        own = energy.group_of(labels) == group
        inside = np.where(own, labels, cheapest(groups == group))
        outside = np.where(own, cheapest(groups != group) if fallback is None else fallback, labels)
        cutter = WarmCut(energy.choice(outside, inside))
        whole = _OfChoice(energy, terms, outside, inside)
        chosen = descend(cutter, [whole], own, spacing, cancel=cancel).inside
        labels = np.where(chosen, inside, outside).astype(labels.dtype)
    return labels
