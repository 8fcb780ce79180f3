"""One object's outline, by whichever cue suits it, and never one that fails to close."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel
from ...base.masks import rim
from ...base.parallel import unlocked_property
from ...base.planes import lift, position_of
from ...cues.membranes import WIDTHS_PER_OBJECT, Appearance, estimate
from ...cues.objects.choice import CONVINCING, Glance, drawn_plane, with_boundary_near
from ...cues.objects.prompted import Proposal
from ...cues.objects.prompted_volume import proposals_through
from ...image.picture import Boundary, Picture
from ...mincut import Offset, neighbourhood
from ...models.views import Prompts
from ...partition.cell import Cell, find_cell
from ...partition.watershed import RIVAL
from ..common.marks import Marks, on_plane
from ..common.outline import Outline, Problem, outline
from ..common.settings import EMSettings
from .arbitration import Region, is_open, lies_in_core, lies_in_rim, prefers_object
from .energy import proposal_problem, regions_problem
from .priors import ROOM, CellPriors

_STRICTER, _LEAK_SHARE, _SMALLEST_CELL = 2.0, 2.0, 4.0
"""To undo a leak: log odds to add, the least factor on the area, and the least side in widths."""
_PATIENCE = 3
"""How many windows an open region may fill before it is given up."""
_SIZE_PER_REACH = 0.15
"""The power of its area by which a proposal is favoured, per unit of `reach`."""


class Finding(NamedTuple):
    problem: Problem
    outline: Outline
    look: Appearance
    boundary: Boundary
    doubtful: bool
    cell: Cell | None = None
    """If it is a region between lines or edges."""


@dataclass
class Search:
    picture: Picture
    marks: Marks
    others: Callable[[Box], np.ndarray]
    """Says of each pixel in a box: FREE, RIVAL or WALL."""
    frame: Box | None
    """The box that the user drew around the object."""
    neighbours: dict[Offset, float]
    settings: EMSettings
    pixel_size: float
    priors: CellPriors | None
    cancel: Cancel

    def answer(self) -> Finding | None:
        """None if the image is blank around the marks."""
        picture, given = self.picture, self.settings.given(self.pixel_size)
        if len(picture.shape) == 3:
            return self._in_volume(with_boundary_near(picture, self.marks.coordinates))
        auto = picture.boundary == "auto"
        picture = replace(picture, boundary=self._chosen_boundary()) if auto else picture
        told_of_lines = given != (None, None, None)
        if not picture.has_lines and not told_of_lines:
            return self._by_network(picture)
        if picture.boundary == "texture":
            picture = replace(picture, width=picture.width or self.glance.width)
        if (found := self._by_regions(picture)) is None or self.priors or not found.cell:
            return found
        if not (found.doubtful or self.frame) and (auto or picture.network):
            points, mask = self.marks.coordinates, found.outline.mask
            if lies_in_rim(found.problem.box, mask, points):
                found = self._without_leak(picture, found)
            elif auto and self.glance.plain_lines and _is_cell_sized(found):
                return found
        assert found.cell
        mask, any_kind = found.outline.mask, auto and not told_of_lines
        contested = (
            any_kind and self._rivals(boxes.grown(self.glance.best.box, 2, picture.box)).any()
        )
        region = Region(
            found.problem.box, mask, found.cell, found.doubtful, _rim_share(mask), bool(contested)
        )
        if not prefers_object(region, self.glance, self.marks.coordinates, self.frame, any_kind):
            return found
        other = self._by_network(replace(self.picture, boundary="texture", width=None))
        if other is None or (auto and self.glance.is_organelle):
            return other
        return other._replace(boundary=found.boundary, doubtful=self.frame is None)

    def _without_leak(self, picture: Picture, found: Finding) -> Finding:
        """For marks in a region's rim: a stricter region, if they lie deep in that."""
        strict = self._region(picture, found.look, _STRICTER)
        if not _is_cell_sized(strict):
            return found
        box, mask = strict.problem.box, strict.outline.mask
        much_smaller = mask.sum() < found.outline.mask.sum() / _LEAK_SHARE
        return strict if much_smaller and lies_in_core(box, mask, self.marks.coordinates) else found

    def _in_volume(self, picture: Picture) -> Finding | None:
        if self.settings.given(self.pixel_size) != (None, None, None):
            return self._by_regions(picture)
        if picture.boundary == "texture" or (picture.has_lines and self._means_organelle()):
            return self._by_slices(picture)
        found = self._by_regions(picture)
        if found and found.doubtful and is_open(_rim_share(found.outline.mask)):
            other = self._by_slices(picture)
            return other and other._replace(boundary=found.boundary, doubtful=True)
        return found

    def _means_organelle(self) -> bool:
        """As judged in the plane of the marks."""
        if self.picture.boundary != "auto":
            return False
        axis, z = drawn_plane(self.marks.coordinates)
        flat = replace(
            self,
            picture=(plane := self.picture.slice(z, axis)),
            marks=on_plane(self.marks, axis, z),
            others=lambda box: self.others(lift(box, position_of(axis, z))).squeeze(axis),
            frame=self.frame and self.frame[:axis] + self.frame[axis + 1 :],
            neighbours=neighbourhood(None, plane.spacing),
            priors=None,
        )
        found = flat.answer() if flat.glance.is_organelle else None
        return found is not None and found.boundary == "texture"

    def _by_slices(self, picture: Picture) -> Finding | None:
        points = self.marks.coordinates
        if picture.boundary != "texture":
            picture = replace(picture, boundary="texture", network=None, width=None)
        if (look := estimate(with_boundary_near(picture, points), points)) is None:
            return None
        proposals, doubtful = proposals_through(picture, points, self._rivals, self.cancel)
        rest = self.marks, self.others, self.neighbours, self.settings, ROOM * bool(self.priors)
        solution = self._cut(proposal_problem(picture, look, proposals, *rest))
        return Finding(*solution, look, "texture", doubtful)

    def _chosen_boundary(self) -> Boundary:
        """Corrections can leave the network no object that it knows. One mark then tells more."""
        points = self.marks.coordinates
        if lines := self.glance.plain_lines:
            return lines
        if self.glance.best.merit >= CONVINCING:
            return self.glance.boundary
        return with_boundary_near(self.picture, points).boundary

    @unlocked_property
    def glance(self) -> Glance:
        only_framed = self.frame is not None and len(self.marks) == 1
        marks = self.marks.coordinates[: 0 if only_framed else None]
        return Glance(self.picture, Prompts(marks, box=self.frame), self._rivals)

    def _rivals(self, box: Box) -> np.ndarray:
        return self.others(box) == RIVAL

    def _by_network(self, picture: Picture) -> Finding | None:
        glance, points = self.glance, self.marks.coordinates
        size = boxes.union(glance.best.box, boxes.around(points))
        width = glance.prompter.length_of(size if glance.best.mask.any() else boxes.around(points))
        if (look := estimate(picture, points, width / WIDTHS_PER_OBJECT)) is None:
            return None

        def at_reach(change: float) -> tuple[Problem, Outline]:
            proposal, room = self._proposal(self.settings.reach + change), ROOM * bool(self.priors)
            given = self.marks, self.others, self.neighbours, self.settings, room
            return self._cut(proposal_problem(picture, look, {(None, None): proposal}, *given))

        return Finding(*self._with_priors(at_reach), look, picture.boundary, glance.is_doubtful)

    def _proposal(self, reach: float) -> Proposal:
        glance = self.glance
        if not reach:
            return glance.best
        power = _SIZE_PER_REACH * reach
        return glance.prompter.refined(
            max(glance.survey, key=lambda found: found.merit * (found.area + 1) ** power)
        )

    def _by_regions(self, picture: Picture) -> Finding | None:
        look = estimate(picture, self.marks.coordinates, *self.settings.given(self.pixel_size))
        return None if look is None else self._region(picture, look)

    def _region(self, picture: Picture, look: Appearance, stricter: float = 0.0) -> Finding:
        points = self.marks.coordinates
        cells: list[Cell] = []

        def at_reach(change: float) -> tuple[Problem, Outline]:
            odds = stricter - self.settings.reach - change
            cell = find_cell(picture, look, points, self.others, odds, self.cancel, self._is_flood)
            cells.append(cell)
            cell = self.priors.widened(cell) if self.priors else cell
            given = self.marks, self.neighbours, self.settings
            return self._cut(regions_problem(picture, look, cell, *given))

        solution = self._with_priors(at_reach)
        return Finding(*solution, look, picture.boundary, bool(cells[0].unbounded.any()), cells[0])

    def _is_flood(self, cell: Cell, windows: int) -> bool:
        """Whether a region that the window does not hold is not worth a larger one."""
        if not cell.unbounded.any():
            return False
        if cell.members.ndim == 3:
            return windows >= _PATIENCE - 1 and is_open(_rim_share(cell.members))
        best = self.glance.best
        if best.closed and best.merit >= CONVINCING:
            return boxes.overlap(best.box, cell.window.box) == best.box and windows > 1
        return windows >= _PATIENCE and is_open(_rim_share(cell.members))

    def _cut(self, problem: Problem) -> tuple[Problem, Outline]:
        step = int(np.abs(list(self.neighbours)).max())
        return problem, outline(problem, step, self.settings.clean_up, self.cancel)

    def _with_priors(
        self, at_reach: Callable[[float], tuple[Problem, Outline]]
    ) -> tuple[Problem, Outline]:
        return self.priors.best(at_reach(0), at_reach) if self.priors else at_reach(0)


def _is_cell_sized(found: Finding) -> bool:
    return bool(found.outline.mask.sum() > (_SMALLEST_CELL * found.look.width) ** 2)


def _rim_share(mask: np.ndarray) -> float:
    return float(mask[rim(mask.shape)].mean())
