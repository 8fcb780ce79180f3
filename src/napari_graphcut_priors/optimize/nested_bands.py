"""Nested sets from coarse to fine, with nodes only where the coarser result leaves doubt."""

from collections import defaultdict

import numpy as np

from ..base.control import Cancel
from ..base.masks import dilated
from ..mincut.links import Link
from .nested import Bounds, NestedEnergy

SMALL = 6_000
"""So few nodes are cut as they are."""
_DISSENT = 0.35
"""The share of its links' strength at which a pixel's own cost reopens it."""


def solve_in_bands(energy: NestedEnergy, bounds: Bounds, cancel: Cancel = None) -> np.ndarray:
    """The best sets near those of the same energy at half the resolution. `bounds` are implied."""
    if energy.gains.size <= SMALL:
        return energy.solve(bounds, cancel)
    coarse = _halved(energy, bounds)
    nothing = np.zeros(coarse.gains.shape, bool)
    guess = solve_in_bands(coarse, (nothing, nothing), cancel)
    for axis, size in list(enumerate(energy.gains.shape))[:0:-1]:
        guess = guess.repeat(2, axis)[(slice(None),) * axis + (slice(size),)]
    return solve_near(energy, bounds, guess, 2, cancel)


def solve_near(
    energy: NestedEnergy, bounds: Bounds, guess: np.ndarray, reach: int, cancel: Cancel = None
) -> np.ndarray:
    """The best sets that differ from `guess` only near its borders and near strong dissent.

    Dissent brings back what is too thin for a coarse grid (Sinop and Grady, MICCAI 2006).
    """
    inside, outside = np.empty_like(guess), np.empty_like(guess)
    for k, (gain, strength) in enumerate(zip(energy.gains, _strengths(energy), strict=True)):
        wants_in = bounds[0][k] | (gain < -_DISSENT * strength)
        wants_out = bounds[1][k] | (gain > _DISSENT * strength)
        # No border is worth more than `strength`, so such a pixel need not wait for the cut.
        inside[k] = ~dilated(~guess[k] | wants_out, reach) | ((gain < -strength) & guess[k])
        outside[k] = ~dilated(guess[k] | wants_in, reach) | ((gain > strength) > guess[k])
    return energy.solve(energy.narrowed(bounds, (inside, outside)), cancel)


def _strengths(energy: NestedEnergy) -> np.ndarray:
    """For each set, about the most that one pixel's finite links can cost."""
    total = np.zeros(len(energy.gains), np.float32)
    for link in energy.links:
        if not link.hard:
            np.add.at(total, [link.tail, link.head], np.max(link.cost))
    return total


def _summed(values: np.ndarray, first_axis: int) -> np.ndarray:
    for axis in range(first_axis, values.ndim):
        lead = (slice(None),) * axis
        even, odd = values[(*lead, slice(0, None, 2))].copy(), values[(*lead, slice(1, None, 2))]
        even[(*lead, slice(odd.shape[axis]))] += odd
        values = even
    return values


def _halved(energy: NestedEnergy, bounds: Bounds) -> NestedEnergy:
    """Bounds become prices and margins round down, so the coarse problem is always feasible."""
    ndim = energy.gains.ndim - 1
    gains = energy.gains if energy.mask is None else energy.gains * energy.mask
    gains, price = _summed(gains, 1), 2 ** (ndim - 1) * (_strengths(energy).max() + 1)
    gains += (_summed(bounds[1], 1).view(np.int8) - _summed(bounds[0], 1).view(np.int8)) * price
    merged: dict[Link, float] = defaultdict(float)
    links, halves = [], {}
    for link in energy.links:
        if np.ndim(link.cost):
            if id(link.cost) not in halves:
                halves[id(link.cost)] = _summed(np.asarray(link.cost), 0) / 2
            links.append(link._replace(cost=halves[id(link.cost)]))
        elif link.tail == link.head:
            links.append(link._replace(cost=link.cost * 2 ** (ndim - 1)))
        else:
            offset = tuple(int(step / 2) for step in link.offset)
            merged[link._replace(offset=offset, cost=0.0)] += float(link.cost) * 2**ndim
    links += [link._replace(cost=cost) for link, cost in merged.items()]
    return NestedEnergy(gains, links, None if energy.mask is None else _summed(energy.mask, 0))
