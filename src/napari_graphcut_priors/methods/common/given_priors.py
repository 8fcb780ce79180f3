"""The `priors` argument of the segmenters. `apply_priors` puts them on the sites of any cut."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.planes import Position, lift
from ...image.grids import sampled
from ...image.picture import Picture
from ...mincut import BinaryEnergy, Sites
from ...mincut.substitution import IN, OUT, add_substituted, best_score
from ...priors import NonlinearPrior, Pixels, Prior, energy_of
from ...priors.nonlinear.term import Term

Priors = Sequence[Prior] | Mapping[int, Sequence[Prior]]


class ObjectPriors(NamedTuple):
    """One id's priors, sorted by how they are optimized."""

    linear: BinaryEnergy | None = None
    """Unary, pairwise and clique terms, over the whole image."""
    nonlinear: tuple[NonlinearPrior, ...] = ()

    @property
    def size(self) -> float:
        """The largest volume that a prior expects; 0 if none does."""
        return max((prior.size or 0.0 for prior in self.nonlinear), default=0.0)


class Place(NamedTuple):
    """Where an object is cut."""

    picture: Picture
    """The image, or one of its slices."""
    pixel_size: float
    centre: np.ndarray
    """Of the object's marks, in the picture."""
    position: Position | None = None
    """Of the picture in the image."""

    @property
    def spacing(self) -> np.ndarray:
        return np.multiply(self.picture.spacing, self.pixel_size)


class AppliedPriors(NamedTuple):
    """An object's priors on the sites of one cut."""

    linear: BinaryEnergy
    """For the cut itself."""
    terms: list[Term]
    """For the trust region."""

    def penalty(self, inside: np.ndarray) -> float:
        return sum(term.value(inside) for term in self.terms)

    def scores(self, inside: np.ndarray) -> dict[str, float]:
        totals = best_score(self.linear, inside)
        for term in self.terms:
            totals[term.prior.name] = totals.get(term.prior.name, 0.0) + term.value(inside)
        return totals


def apply_priors(
    priors: ObjectPriors,
    place: Place,
    box: Box,
    sites: Sites,
    size: float,
    settled: np.ndarray | None = None,
) -> AppliedPriors:
    """`priors` on `sites`, which are the pixels of `box`, a band of them, or a coarser grid.

    The object holds nothing beyond `box`; beside a band it holds the pixels under `settled`.
    `size` is about how many pixels it has. On a coarse grid, a cell weighs as much as one pixel.
    """
    shape, linear = boxes.shape_of(box), BinaryEnergy(sites)
    cell = boxes.size_of(box) / float(np.prod(sites.shape))
    numbers = np.full(sites.shape, OUT) if settled is None else np.where(settled, IN, OUT)
    sites.write(numbers, np.arange(sites.count).reshape(sites.values_shape))
    if priors.linear is not None:
        where = box if place.position is None else lift(box, place.position)
        site_of = sampled(numbers, shape).reshape(boxes.shape_of(where))
        add_substituted(linear, priors.linear, site_of, where, 1 / cell)
    if not priors.nonlinear:
        return AppliedPriors(linear, [])

    raw, spacing = place.picture.raw(box), place.spacing

    def pixels(chosen: np.ndarray) -> Pixels:
        """Those at the centres of the chosen cells."""
        at = ((np.argwhere(chosen) + 0.5) * shape / sites.shape).astype(np.intp)
        positions = ((at + boxes.starts(box)) * spacing).T
        return Pixels(positions, raw[:, *at.T], cell * spacing.prod(), place.centre * spacing)

    free, held = pixels(numbers >= 0), None if settled is None else pixels(numbers == IN)
    terms = [Term(prior, free, size * spacing.prod(), held) for prior in priors.nonlinear]
    return AppliedPriors(linear, terms)


def read_priors(
    given: Priors, ids: Iterable[int], usual: Iterable[int], shape: tuple[int, ...]
) -> dict[int, ObjectPriors]:
    """By id, for the ids that have any. A plain list applies to each of the `usual` ids."""
    if not isinstance(given, Mapping):
        shared = _sorted(given, shape)
        if not given:
            return {}
        if not (by_id := dict.fromkeys(usual, shared)):
            raise ValueError("priors need marks with an id of 1 or more, to say what they are for.")
        return by_id
    if unknown := set(given) - set(ids):
        raise ValueError(f"priors names id {unknown.pop()!r}, which has no marks. Mark it first.")
    return {int(label): _sorted(priors, shape) for label, priors in given.items() if priors}


def check_planar(priors: Mapping[int, ObjectPriors], axis: int) -> None:
    """Refuse terms that tie slices together, where each slice along `axis` is cut alone."""
    for energy in {own.linear for own in priors.values() if own.linear is not None}:
        tied = [pairs.name for pairs in energy.pairs if pairs.offset[axis]]
        if energy.arcs:
            slices = np.full(energy.node_count, -1, np.int32)
            slices[: energy.sites.count] = np.broadcast_to(
                np.indices(energy.sites.shape, sparse=True)[axis], energy.sites.shape
            ).ravel()
            for arcs in energy.arcs:  # an extra node lies on the slice of any one of its sites
                for own, other in ((arcs.tails, arcs.heads), (arcs.heads, arcs.tails)):
                    slices[own] = np.where(slices[own] < 0, slices[other], slices[own])
            tied += [a.name for a in energy.arcs if (slices[a.tails] != slices[a.heads]).any()]
        if tied:
            raise ValueError(
                f"priors: term {tied[0]!r} ties slices together, but each is cut alone here. "
                "Keep the term within slices, or cut in 3D."
            )


def _sorted(priors: Any, shape: tuple[int, ...]) -> ObjectPriors:
    priors = [priors] if isinstance(priors, Prior) else priors
    if not isinstance(priors, Sequence) or not all(isinstance(p, Prior) for p in priors):
        raise ValueError("priors must be a list of gc.priors objects, or a dict of lists by id.")
    linear = None
    for prior in (p for p in priors if not isinstance(p, NonlinearPrior)):
        name = type(prior).__name__
        try:
            energy = energy_of([prior], Sites(shape))
        except (ValueError, IndexError) as error:
            raise ValueError(
                f"priors: {name} does not fit an image of shape {shape}. {error}"
            ) from None
        if energy.fixed_inside.any() or energy.fixed_outside.any():
            raise ValueError(f"priors: {name} pins pixels. Mark them as seeds or background.")
        if linear is None:
            linear = energy
        else:
            linear.include(energy)
    return ObjectPriors(linear, tuple(p for p in priors if isinstance(p, NonlinearPrior)))
