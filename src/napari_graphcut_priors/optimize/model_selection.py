"""Which models explain the data, how many, and where: expansion and refitting in turn.

Delong, Osokin, Isack and Boykov, IJCV 2012.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..base.control import Cancel, stop_if
from .expansion import PottsEnergy, expand


class Candidate(NamedTuple):
    model: Any
    costs: np.ndarray
    """Per site."""
    price: float
    """For using the model at all."""
    group: int = 0


Refit = Callable[[Candidate, np.ndarray], Candidate | None]
"""A candidate like the given one, fitted to the sites under a mask; None if there is none."""


class Selection(NamedTuple):
    candidates: list[Candidate]
    labels: np.ndarray
    energies: list[float]
    """After each round. It never rises."""


def energy_over(borders: PottsEnergy, candidates: Sequence[Candidate]) -> PottsEnergy:
    """The pairs of `borders`, with the candidates as labels."""
    _, costs, prices, groups = zip(*candidates, strict=True)
    return replace(borders, costs=costs, label_costs=np.array(prices), groups=np.array(groups))


def shortlist(kept: Sequence[Candidate], offered: Sequence[Candidate]) -> list[Candidate]:
    """Add to `kept` whichever candidate saves most, borders aside, while any saves its price."""
    chosen, costs = list(kept), np.stack([c.costs.ravel() for c in offered])
    prices = np.array([c.price for c in offered])
    paid = np.min([c.costs.ravel() for c in kept], axis=0)
    rows = np.arange(len(offered))
    while rows.size:
        savings = np.maximum(paid - costs[rows], 0).sum(axis=1) - prices[rows]
        if savings.max() <= 0:
            break
        best = rows[savings.argmax()]
        chosen.append(offered[best])
        paid = np.minimum(paid, costs[best])
        rows = rows[(savings > 0) & (rows != best)]  # savings only shrink
    return chosen


def select(
    borders: PottsEnergy,
    candidates: Sequence[Candidate],
    labels: np.ndarray,
    refit: Refit,
    rounds: int = 5,
    cancel: Cancel = None,
) -> Selection:
    """Start from allowed `labels`, which index `candidates`. Only those in use are returned."""
    pool, energies = list(candidates), list[float]()
    for _ in range(rounds):
        labels = expand(energy_over(borders, pool), labels, cancel, sweeps=1)
        used, inverse = np.unique(labels, return_inverse=True)
        labels, pool = inverse.reshape(labels.shape), [pool[label] for label in used]
        for label, old in enumerate(pool):
            new = refit(old, members := labels == label)
            if new is not None and _total(new, members) < _total(old, members):
                pool[label] = new
        kept = list(pool)
        energies.append(sum(energy_over(borders, kept).score(labels).values()))
        mergers = _mergers(kept, labels, refit, cancel)
        if not mergers and len(energies) > 1 and energies[-2] - energies[-1] < 1e-3 * labels.size:
            break
        pool += mergers
    return Selection(kept, labels, energies)


def _total(candidate: Candidate, members: np.ndarray) -> float:
    return float(candidate.costs[members].sum(dtype=float)) + candidate.price


def _mergers(
    pool: Sequence[Candidate], labels: np.ndarray, refit: Refit, cancel: Cancel
) -> list[Candidate]:
    """Models that do the work of two for less. No expansion of either would find them."""
    members = [labels == label for label in range(len(pool))]
    totals = [_total(*pair) for pair in zip(pool, members, strict=True)]
    found = []
    for a, b in itertools.combinations(range(len(pool)), 2):
        stop_if(cancel)
        if pool[a].group == pool[b].group:
            merged = refit(pool[a], both := members[a] | members[b])
            if merged is not None and (extra := _total(merged, both) - totals[a] - totals[b]) < 0:
                found.append((extra, merged))
    return [merged for _, merged in sorted(found, key=lambda pair: pair[0])[: len(pool) // 2]]
