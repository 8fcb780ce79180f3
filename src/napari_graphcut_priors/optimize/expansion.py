"""Many labels, by expansion moves (Boykov, Veksler and Zabih, TPAMI 2001)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.control import Cancel
from ..mincut import BinaryEnergy, Offset, Sites, minimize


@dataclass(frozen=True)
class PottsEnergy:
    """A cost per site and label, and a weight for each pair whose labels differ.

    Labels count from 0. One beyond `costs` costs nothing, and sites may only leave it.
    """

    sites: Sites
    costs: Sequence[np.ndarray]
    """Per label, a per-site array. Infinity rules the label out there."""
    weights: dict[Offset, np.ndarray]
    """Per offset, an array over `sites.pairs(offset)`."""

    def paid(self, labels: np.ndarray) -> np.ndarray:
        paid = np.zeros(labels.shape, np.float32)
        for label, cost in enumerate(self.costs):
            np.copyto(paid, cost, where=labels == label)
        return paid

    def score(self, labels: np.ndarray) -> dict[str, float]:
        borders = 0.0
        for offset, weight in self.weights.items():
            tail, head = self.sites.pairs(offset)
            borders += float(weight[labels[tail] != labels[head]].sum(dtype=float))
        return {"unary": float(self.paid(labels).sum(dtype=float)), "contrast": borders}

    def move(self, labels: np.ndarray, label: int) -> BinaryEnergy:
        """The choice, for each site, between its present label and `label` (inside)."""
        energy, has_it = BinaryEnergy(self.sites), labels == label
        ruled_out = np.isinf(self.costs[label])
        gain = np.where(ruled_out, 0, self.costs[label]) - self.paid(labels)
        for offset, weight in self.weights.items():
            tail, head = self.sites.pairs(offset)
            # A border between two other labels is paid for unless both ends move.
            border = (labels[tail] != labels[head]) & ~has_it[tail] & ~has_it[head]
            half = border * weight * np.float32(0.5)
            gain[tail] -= half
            gain[head] -= half
            energy.add_pairs("contrast", offset, weight - half)
        energy.add_unary("unary", gain)
        energy.fix(has_it, ruled_out)
        return energy


def expand(energy: PottsEnergy, labels: np.ndarray, cancel: Cancel = None) -> np.ndarray:
    """Improve allowed `labels` until no label can gain by expanding. One label takes one cut."""
    labels, count = labels.copy(), len(energy.costs)
    label = settled = 0
    while settled < count:
        move, before = energy.move(labels, label), labels == label
        moved = minimize(move, cancel=cancel).inside
        better = (moved > before).any() and (
            count == 1 or sum(move.score(moved).values()) < sum(move.score(before).values())
        )
        if better:
            labels[moved] = label
        label, settled = (label + 1) % count, 1 if better else settled + 1
    return labels
