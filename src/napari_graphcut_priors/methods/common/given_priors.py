"""The `priors` argument of the segmenters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...base.boxes import Box
from ...mincut import Sites
from ...priors import NonlinearPrior, Pixels, Prior, energy_of
from ...priors.nonlinear.term import Term

Priors = Sequence[Prior] | Mapping[int, Sequence[Prior]]


@dataclass
class ObjectPriors:
    """One id's priors, sorted by how they are optimized."""

    nonlinear: list[NonlinearPrior] = field(default_factory=list)
    unaries: dict[str, np.ndarray] = field(default_factory=dict)
    """By name, over the whole image."""

    @property
    def size(self) -> float:
        """The largest volume that a prior expects; 0 if none does."""
        return max((prior.size or 0.0 for prior in self.nonlinear), default=0.0)

    def unaries_in(self, box: Box) -> dict[str, np.ndarray]:
        return {name: cost[box] for name, cost in self.unaries.items()}

    def terms(self, free: Pixels, size: float, settled: Pixels | None = None) -> list[Term]:
        return [Term(prior, free, size, settled) for prior in self.nonlinear]


def read_priors(
    given: Priors, ids: Iterable[int], usual: Iterable[int], shape: tuple[int, ...]
) -> dict[int, ObjectPriors]:
    """By id, for the ids that have any. A plain list applies to each of the `usual` ids."""
    if not isinstance(given, Mapping):
        shared = _sorted(given, shape)
        return dict.fromkeys(usual, shared) if shared.nonlinear or shared.unaries else {}
    if unknown := set(given) - set(ids):
        raise ValueError(f"priors names id {unknown.pop()!r}, which has no marks. Mark it first.")
    return {int(label): _sorted(priors, shape) for label, priors in given.items() if priors}


def _sorted(priors: Any, shape: tuple[int, ...]) -> ObjectPriors:
    priors = [priors] if isinstance(priors, Prior) else priors
    if not isinstance(priors, Sequence) or not all(isinstance(p, Prior) for p in priors):
        raise ValueError("priors must be a list of gc.priors objects, or a dict of lists by id.")
    found = ObjectPriors([p for p in priors if isinstance(p, NonlinearPrior)])
    for prior in (p for p in priors if not isinstance(p, NonlinearPrior)):
        name = type(prior).__name__
        try:
            energy = energy_of([prior], Sites(shape))
        except ValueError as error:
            raise ValueError(
                f"priors: {name} does not fit an image of shape {shape}. {error}"
            ) from None
        if energy.pairs or energy.arcs or (energy.fixed_inside | energy.fixed_outside).any():
            raise ValueError(
                f"priors: {name} ties pixels together, which this method cannot represent. "
                "Give costs per pixel, or a NonlinearPrior."
            )
        for term, cost in energy.unaries:
            found.unaries[term] = found.unaries.get(term, 0) + cost
    return found


def pixels_at(
    index: np.ndarray, raw: np.ndarray, box: Box, spacing: np.ndarray, marks: np.ndarray
) -> Pixels:
    """The pixels at the flat `index` of a window. `raw` covers `box`, with channels first."""
    places = np.unravel_index(index, raw.shape[1:])
    positions = [(at + s.start) * size for at, s, size in zip(places, box, spacing, strict=True)]
    centre = marks.mean(axis=0) * spacing
    values = np.array([channel[places] for channel in raw])
    return Pixels(np.array(positions), values, float(spacing.prod()), centre)


def scores(terms: Iterable[Term], inside: np.ndarray) -> dict[str, float]:
    totals: dict[str, float] = {}
    for term in terms:
        totals[term.prior.name] = totals.get(term.prior.name, 0.0) + term.value(inside)
    return totals
