"""The caller's priors, on top of the energy of `segment_em`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel
from ...base.masks import dilated
from ...base.planes import Plane, Position
from ...image.picture import Picture
from ...mincut import Sites
from ...mincut.warm import WarmCut
from ...optimize.trust_region import descend
from ...partition.cell import Cell
from ...priors import Regional, energy_of
from ...priors.nonlinear.term import Term
from ..common.given_priors import ObjectPriors, pixels_at, scores
from ..common.marks import Marks
from ..common.outline import Outline, Problem, cleaned

_OTHER_REACHES = (1.5, -1.5, 3.0, -3.0, 6.0, -6.0)
_CONTENT = 0.5
"""A penalty per pixel that is not worth another membrane, nor a hole."""
_BAND_WEIGHT = 3.0


@dataclass(frozen=True)
class CellPriors:
    priors: ObjectPriors
    picture: Picture
    position: Position
    spacing: np.ndarray
    """Physical."""
    marks: Marks

    def roomy(self, cell: Cell) -> Cell:
        """A trace of membership around the cell widens its problem's box, so that it can grow."""
        members = cell.members
        expected = self.priors.size / self.spacing.prod() / boxes.size_of(cell.window.box)
        cells = max(float(expected * members.size), float(members.sum()))
        room = round(0.6 * cells ** (1 / members.ndim))
        return cell._replace(members=np.maximum(members, 1e-6 * dilated(members, room)))

    def best(
        self, first: tuple[Problem, Outline], at_reach: Callable[[float], tuple[Problem, Outline]]
    ) -> tuple[Problem, Outline]:
        """Of the outlines at several changes of reach, the one that the priors like best.

        A trust region only moves an outline. This lets it start at the right membrane.
        """
        size = int(first[1].mask.sum())

        def penalty(problem: Problem, found: Outline) -> float:
            return _total(self._terms(problem.box, size), found.mask)

        best, least = first, penalty(*first)
        for change in _OTHER_REACHES:
            if (
                least > _CONTENT * size
                and (own := penalty(*(other := at_reach(change)))) < least / 2
            ):
                best, least = other, own
        return best

    def applied(self, problem: Problem, found: Outline, clean_up: bool, cancel: Cancel) -> Outline:
        """Go on from `found`, unless the priors are content. Its band now yields at a price."""
        box, start, unaries = problem.box, found.mask, self.priors.unaries.items()
        linear = [Regional(name, Plane(cost, self.position)[box]) for name, cost in unaries]
        priors, terms = [*problem.priors, *linear], self._terms(box, int(start.sum()))
        if problem.unsure is not None:
            side = np.where(start, -1, 1) * ~problem.unsure
            priors.append(Regional("band", side, _BAND_WEIGHT))
        energy = energy_of(priors, Sites(start.shape))
        energy.fix(problem.marked, problem.barred & ~problem.marked)
        cutter = WarmCut(energy)
        cut = cutter.cut(np.zeros(start.shape, np.float32), cancel) if linear else start
        if _total(terms, cut) > 0:
            cut = descend(cutter, terms, cut, self.picture.spacing, cancel=cancel).inside
        mask, cleanup = cut, found.cleanup if cut is start else {}
        if clean_up and cut is not start:
            tidy, counts = cleaned(cut, problem.marked, problem.barred)
            if _total(terms, tidy) < _total(terms, cut) + _CONTENT * np.count_nonzero(cut):
                mask, cleanup = tidy, counts
        return Outline(mask, energy.score(mask) | scores(terms, mask), cleanup)

    def _terms(self, box: Box, size: int) -> list[Term]:
        index, raw = np.arange(boxes.size_of(box)), self.picture.raw(box)
        pixels = pixels_at(index, raw, box, self.spacing, self.marks.coordinates)
        return self.priors.terms(pixels, size * pixels.volume)


def _total(terms: list[Term], mask: np.ndarray) -> float:
    return sum(term.value(mask) for term in terms)
