"""The caller's priors, on top of the energy of `segment_em`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..base import boxes
from ..base.boxes import Box
from ..base.control import Cancel
from ..base.planes import Plane, Position
from ..cues.cell import Cell
from ..cues.filters import resize
from ..cues.picture import Picture
from ..mincut import Sites
from ..mincut.warm import WarmCut
from ..optimize.trust_region import descend
from ..priors import Pixels, Regional, energy_of
from .given_priors import ObjectPriors, pixels_at, scores
from .marks import Marks
from .outline import Outline, Problem, cleaned, dilated

_OTHER_REACHES = (1.5, -1.5, 3.0, -3.0, 6.0, -6.0)
_CONTENT = 0.1
"""A penalty per pixel below which no other rough cell is looked for."""


@dataclass(frozen=True)
class CellPriors:
    priors: ObjectPriors
    picture: Picture
    position: Position
    pixel_size: float
    marks: Marks

    def best_cell(self, find: Callable[[float], Cell]) -> Cell:
        """Of the rough cells at several changes of reach, the one that the priors like best.

        A trust region only moves an outline. This lets it start at the right membrane.
        """
        best = find(0.0)
        if self.priors.nonlinear:
            size = len(self._pixels_in(best).positions.T)
            least = self._penalty(best, size)
            for change in _OTHER_REACHES:
                if least > _CONTENT * size:
                    penalty = self._penalty(cell := find(change), size)
                    best, least = (cell, penalty) if penalty < 0.7 * least else (best, least)
        # A trace of membership around the cell widens its problem's box, so that it can grow.
        grid = best.members.shape
        pixel = float(np.multiply(self.picture.spacing, self.pixel_size).prod())
        cells = self.priors.size / pixel * best.members.size / boxes.size_of(best.window.box)
        room = round(0.6 * max(cells, float(best.members.sum())) ** (1 / len(grid)))
        return best._replace(members=np.maximum(best.members, 1e-6 * dilated(best.members, room)))

    def applied(self, problem: Problem, found: Outline, clean_up: bool, cancel: Cancel) -> Outline:
        """Go on with the whole box free, unless the priors are content with `found`."""
        start = found.mask
        box, unaries = problem.box, self.priors.unaries.items()
        linear = [Regional(name, Plane(cost, self.position)[box]) for name, cost in unaries]
        energy = energy_of([*problem.priors, *linear], Sites(start.shape))
        energy.fix(problem.marked, problem.barred & ~problem.marked)
        pixels, cutter = self._pixels(np.arange(start.size), box), WarmCut(energy)
        terms = self.priors.terms(pixels, np.count_nonzero(start) * pixels.volume)

        def penalty(mask: np.ndarray) -> float:
            return sum(scores(terms, mask).values())

        cut = cutter.cut(np.zeros(start.shape, np.float32), cancel) if linear else start
        if penalty(cut) > 0:
            cut = descend(cutter, terms, cut, self.picture.spacing, cancel=cancel).inside
        mask, cleanup = cut, found.cleanup if cut is start else {}
        if clean_up and cut is not start:
            tidy, counts = cleaned(cut, problem.marked, problem.barred)
            if penalty(tidy) < penalty(cut) + _CONTENT * np.count_nonzero(cut):
                mask, cleanup = tidy, counts
        return Outline(mask, energy.score(mask) | scores(terms, mask), cleanup)

    def _pixels(self, index: np.ndarray, box: Box) -> Pixels:
        spacing = np.multiply(self.picture.spacing, self.pixel_size)
        return pixels_at(index, self.picture.raw(box), box, spacing, self.marks.coordinates)

    def _pixels_in(self, cell: Cell) -> Pixels:
        box = cell.window.box
        return self._pixels(np.flatnonzero(resize(cell.members, boxes.shape_of(box)) > 0.5), box)

    def _penalty(self, cell: Cell, size: int) -> float:
        pixels = self._pixels_in(cell)
        terms = self.priors.terms(pixels, size * pixels.volume)
        return sum(scores(terms, np.ones(len(pixels.positions.T), bool)).values())
