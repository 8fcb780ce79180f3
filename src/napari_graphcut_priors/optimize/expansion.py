"""Many labels, by expansion moves (Boykov, Veksler and Zabih, TPAMI 2001).

Label costs follow Delong, Osokin, Isack and Boykov (IJCV 2012).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..base.control import Cancel
from ..mincut import BinaryEnergy, Offset, Sites, minimize
from ..mincut.substitution import IN, OUT, add_substituted, best_score

MANY_LABELS = 8
"""With more, it pays to confine each move to where its label is allowed."""


class Links(NamedTuple):
    """Pairs of sites, by number, in a graph that is no grid."""

    tails: np.ndarray
    heads: np.ndarray
    weights: np.ndarray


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
    links: Links | None = None
    label_costs: np.ndarray | None = None
    """Per label, what it costs to use it at all."""
    groups: np.ndarray | None = None
    """Per label, its group. A border within a group pays only `inner_share` of its weight."""
    inner_share: float = 1.0
    priors: Mapping[int, BinaryEnergy] = field(default_factory=dict)
    """Per group, or else per label: an energy of its mask, over the same sites."""

    def group_of(self, labels: np.ndarray) -> np.ndarray:
        return labels if self.groups is None else self.groups[labels]

    def paid(self, labels: np.ndarray) -> np.ndarray:
        paid = np.zeros(labels.shape, np.float32)
        for label, cost in enumerate(self.costs):
            np.copyto(paid, cost, where=labels == label)
        return paid

    def score(self, labels: np.ndarray) -> dict[str, float]:
        borders = sum(
            float((weight * self._apart(labels[tail], labels[head])).sum(dtype=float))
            for _, tail, head, weight in self.pairs()
        )
        terms = {"unary": float(self.paid(labels).sum(dtype=float)), "contrast": float(borders)}
        if self.label_costs is not None:
            terms["label costs"] = self.label_cost(labels)
        for group, prior in self.priors.items():
            for name, value in best_score(prior, self.group_of(labels) == group).items():
                terms[name] = terms.get(name, 0.0) + value
        return terms

    def label_cost(self, labels: np.ndarray) -> float:
        if self.label_costs is None:
            return 0.0
        return float(self.label_costs[self._totals(labels) > 0].sum())

    def move(self, labels: np.ndarray, label: int) -> BinaryEnergy:
        """The choice, for each site, between its present label and `label` (inside).

        It leaves out the cost of `label` itself, which every move that gains a site pays alike.
        """
        energy = self.choice(labels, np.full_like(labels, label))
        if self.label_costs is not None:
            self._add_refunds(energy, labels, label, self.label_costs)
        return energy

    def choice(self, outside: np.ndarray, inside: np.ndarray) -> BinaryEnergy:
        """The choice between two labellings, less a constant and without label costs.

        One cut can make it if `inside` is one label, or one group that `outside` does not use.
        """
        energy = BinaryEnergy(self.sites)
        staying, moving = self.paid(outside), self.paid(inside)
        must, ruled_out = np.isinf(staying), np.isinf(moving)
        gain = np.where(ruled_out, 0, moving) - np.where(must, 0, staying)
        uniform = all(x.size and x.min() == x.max() for x in (outside, inside))
        for offset, tail, head, weight in self.pairs():
            if uniform:
                shared = weight * self._apart(outside.flat[0], inside.flat[0])
            else:
                neither, both = (self._apart(x[tail], x[head]) for x in (outside, inside))
                only_tail = self._apart(inside[tail], outside[head])
                only_head = self._apart(outside[tail], inside[head])
                half, lean, change = weight * np.float32(0.5), only_tail - only_head, both - neither
                shared = half * ((only_tail - neither) + (only_head - both))
                for end, share in ((tail, change + lean), (head, change - lean)):
                    if offset is None:
                        np.add.at(gain, end, half * share)
                    else:
                        gain[end] += half * share
            if offset is None:
                energy.add_arcs("contrast", tail, head, shared, both_ways=True)
            else:
                energy.add_pairs("contrast", offset, shared)
        energy.add_unary("unary", gain)
        energy.fix(must | (outside == inside), ruled_out)
        for group, prior in self.priors.items():
            before, after = (self.group_of(labels) == group for labels in (outside, inside))
            numbers = np.arange(before.size).reshape(before.shape)
            sites = np.where(before != after, numbers, np.where(before, IN, OUT))
            add_substituted(energy, prior, sites, negated=bool((before > after).any()))
            # A site is held to the side on which it obeys the prior's own constraints.
            wrong_before, wrong_after = (
                np.where(own, prior.fixed_outside, prior.fixed_inside) for own in (before, after)
            )
            energy.fix(wrong_before > wrong_after, wrong_after > wrong_before)
        return energy

    def _add_refunds(
        self, energy: BinaryEnergy, labels: np.ndarray, label: int, prices: np.ndarray
    ) -> None:
        """A node per other label earns that label's cost back, if all its sites move."""
        # Extra nodes slow the cut, so a label gets none if giving it up can never pay.
        least = self._totals(labels, energy.unaries[0].cost) - prices
        for _, tail, head, weight in self.pairs():
            border = labels[tail] != labels[head]
            for end in (tail, head):
                least -= self._totals(labels[end][border], weight[border])
        stuck = self._totals(labels[energy.fixed_outside]) > 0
        for other in np.flatnonzero((least <= 0) & ~stuck & (prices > 0)):
            if other != label and (members := np.flatnonzero(labels == other)).size:
                node = energy.add_nodes("label costs", [-prices[other]])
                energy.add_arcs("label costs", node, members, prices[other])

    def _totals(self, labels: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        count, values = len(self.costs), None if values is None else values.ravel()
        return np.bincount(labels.ravel(), values, count)[:count]

    def pairs(self) -> Iterator[tuple[Offset | None, Any, Any, np.ndarray]]:
        for offset, weight in self.weights.items():
            yield offset, *self.sites.pairs(offset), weight
        if self.links is not None:
            yield None, *self.links

    def _apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The share of its weight that each pair of labels pays."""
        if self.groups is None:
            return (first != second).astype(np.float32)
        shares = np.where(self.groups[:, None] == self.groups, self.inner_share, 1)
        np.fill_diagonal(shares, 0)
        return shares.astype(np.float32)[first, second]


def expand(
    energy: PottsEnergy, labels: np.ndarray, cancel: Cancel = None, sweeps: int | None = None
) -> np.ndarray:
    """Improve allowed `labels` until no label can gain by expanding, or for so many `sweeps`.

    One label takes one cut.
    """
    labels, count = labels.copy(), len(energy.costs)
    moves = settled = 0
    is_plain = (
        energy.weights
        and not energy.priors
        and all(part is None for part in (energy.links, energy.label_costs, energy.groups))
    )
    local = (
        _LocalMoves(energy, labels)
        if count > MANY_LABELS and is_plain and np.isfinite(energy.paid(labels)).all()
        else None
    )
    while settled < count and (sweeps is None or moves < sweeps * count):
        label = moves % count
        better = local.expand(label, cancel) if local else _expand(energy, labels, label, cancel)
        moves, settled = moves + 1, 1 if better else settled + 1
    return labels


def _expand(energy: PottsEnergy, labels: np.ndarray, label: int, cancel: Cancel) -> bool:
    """One move, in place. Returns whether it lowered the energy."""
    move, before = energy.move(labels, label), labels == label
    cut = minimize(move, cancel=cancel)
    if not (cut.inside > before).any():
        return False
    unused = energy.label_costs is not None and not before.any()
    price = energy.label_cost(np.array([label])) if unused else 0.0
    after = price + sum(move.score(cut.inside, cut.extra).values())
    if better := after < sum(best_score(move, before).values()):
        labels[cut.inside] = label
    return better


class _LocalMoves:
    """The same moves, each on only the sites where its label is allowed and their neighbours."""

    def __init__(self, energy: PottsEnergy, labels: np.ndarray) -> None:
        self._energy, self._labels, self._paid = energy, labels, energy.paid(labels)
        numbers = np.arange(labels.size).reshape(labels.shape)
        self._links = [
            Links(numbers[tail].ravel(), numbers[head].ravel(), weight.ravel())
            for _, tail, head, weight in energy.pairs()
        ]
        self._reach = max(int(np.abs(t - h).max(initial=0)) for t, h, _ in self._links)

    def expand(self, label: int, cancel: Cancel) -> bool:
        costs, labels, paid = self._energy.costs[label].ravel(), self._labels, self._paid
        allowed = costs < np.inf
        if not (own := np.flatnonzero(allowed)).size:
            return False
        parts = []
        for links in self._links:  # tails ascend, so the label's links lie in one stretch
            span = slice(
                *links.tails.searchsorted([own[0] - self._reach, own[-1] + self._reach + 1])
            )
            near = allowed[links.tails[span]] | allowed[links.heads[span]]
            parts.append([values[span][near] for values in links])
        tails, heads, weights = map(np.concatenate, zip(*parts, strict=True))
        sites, number = np.unique(np.concatenate([tails, heads, own]), return_inverse=True)
        links = Links(number[: tails.size], number[tails.size : 2 * tails.size], weights)
        # The label becomes 0, and the others ones that cost nothing and may only be left.
        renumbered = np.where((old := labels.take(sites)) == label, 0, old.astype(np.intp) + 1)
        gain = (costs[sites] - paid.take(sites)).astype(np.float32)
        if better := _expand(
            PottsEnergy(Sites(sites.shape), [gain], {}, links), renumbered, 0, cancel
        ):
            won = sites[renumbered == 0]
            labels.put(won, label)
            paid.put(won, costs[won])
        return better


def best_labels(
    energy: PottsEnergy, labels: np.ndarray, cancel: Cancel = None, sweeps: int | None = None
) -> np.ndarray:
    """As `expand`, but two labels that cost nothing to use take one cut, which is exact."""
    if len(energy.costs) != 2 or energy.label_costs is not None:
        return expand(energy, labels, cancel, sweeps)
    choice = energy.choice(np.ones_like(labels), np.zeros_like(labels))
    return (~minimize(choice, cancel=cancel).inside).astype(labels.dtype)
