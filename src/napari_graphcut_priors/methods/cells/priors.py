"""The caller's priors, on top of the energy of one cell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...base import boxes
from ...base.control import Cancel
from ...base.masks import dilated
from ...mincut import Sites
from ...mincut.substitution import best_score
from ...mincut.warm import WarmCut
from ...optimize.trust_region import descend
from ...partition.cell import Cell
from ...priors import Regional, energy_of
from ..common.given_priors import AppliedPriors, ObjectPriors, Place, apply_priors
from ..common.outline import Outline, Problem, cleaned

_OTHER_REACHES = (1.5, -1.5, 3.0, -3.0, 6.0, -6.0)
_TOLERATED = 0.5
"""A penalty per pixel that is not worth another membrane, nor a hole."""
_BAND_WEIGHT = 3.0
"""What a pixel pays for changing sides beyond the band of the plain cut."""
ROOM = 0.6
"""How far a cell may grow, as a share of its side."""


@dataclass(frozen=True)
class CellPriors:
    priors: ObjectPriors
    place: Place

    def widened(self, cell: Cell) -> Cell:
        """A trace of membership around the cell widens its problem's box, so that it can grow."""
        members = cell.members
        expected = self.priors.size / self.place.spacing.prod() / boxes.size_of(cell.window.box)
        cells = max(float(expected * members.size), float(members.sum()))
        room = round(ROOM * cells ** (1 / members.ndim))
        return cell._replace(members=np.maximum(members, 1e-6 * dilated(members, room)))

    def best(
        self, first: tuple[Problem, Outline], at_reach: Callable[[float], tuple[Problem, Outline]]
    ) -> tuple[Problem, Outline]:
        """Of the outlines at several changes of reach, the one of least nonlinear penalty.

        A trust region only moves an outline. This lets it start at the right membrane.
        """
        size, nonlinear = int(first[1].mask.sum()), self.priors._replace(linear=None)

        def penalty(problem: Problem, found: Outline) -> float:
            return self._on(nonlinear, problem, size).penalty(found.mask)

        best, least = first, penalty(*first)
        for change in _OTHER_REACHES:
            if (
                least > _TOLERATED * size
                and (own := penalty(*(other := at_reach(change)))) < least / 2
            ):
                best, least = other, own
        return best

    def applied(
        self, problem: Problem, found: Outline, clean_up: bool, cancel: Cancel, pinned: bool = True
    ) -> Outline:
        """Go on from `found`, whose band now yields at a price, as do marks if not `pinned`."""
        start, own = found.mask, list(problem.priors)
        given = self._on(self.priors, problem, int(start.sum()))
        if problem.unsure is not None:
            own.append(Regional("band", np.where(start, -1, 1) * ~problem.unsure, _BAND_WEIGHT))
        energy = energy_of(own, given.linear.sites)
        energy.include(given.linear)
        energy.fix(problem.marked & pinned, problem.barred & ~problem.marked)
        cutter, cut = WarmCut(energy), start
        if self.priors.linear is not None:
            cut = cutter.cut(np.zeros(start.shape, np.float32), cancel)
        if given.penalty(cut) > 0:
            cut = descend(
                cutter, given.terms, cut, self.place.picture.spacing, cancel=cancel
            ).inside
        mask, cleanup = cut, found.cleanup if cut is start else {}
        if clean_up and cut is not start:
            tidy, counts = cleaned(cut, problem.marked, problem.barred)
            loss = sum(given.scores(tidy).values()) - sum(given.scores(cut).values())
            if loss < _TOLERATED * np.count_nonzero(cut):
                mask, cleanup = tidy, counts
        return Outline(mask, given.scores(mask) | best_score(energy, mask), cleanup)

    def _on(self, priors: ObjectPriors, problem: Problem, size: int) -> AppliedPriors:
        return apply_priors(priors, self.place, problem.box, Sites(problem.marked.shape), size)
