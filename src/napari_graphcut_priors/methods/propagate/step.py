"""One step of propagation: from an outline in one section to the outline in another."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel
from ...base.masks import dilated, eroded
from ...base.parallel import on_two_threads
from ...base.planes import Plane, Position, position_of
from ...cues.membranes import (
    PIXEL,
    THINNEST,
    Appearance,
    Seen,
    appearance_of,
    estimate,
    membranes,
)
from ...cues.objects.choice import with_boundary_near
from ...cues.registration import Motion, motion, texture
from ...image.filters import resize
from ...image.grids import grid_shape
from ...image.picture import Boundary, Picture, Window
from ...image.windows import WindowLimit
from ...mincut import neighbourhood
from ...partition.agglomeration import shipped_classifier
from ...partition.cell import Cell, window_around
from ...partition.competition import Neighbours, neighbours_of
from ...partition.continuation import ContinuationClassifier, PreviousSection, shipped_continuation
from ...partition.crowding import uncrowded
from ...priors import Flux, Regional
from ..cells.energy import regions_problem
from ..cells.priors import CellPriors
from ..common.given_priors import ObjectPriors, Place
from ..common.marks import Marks
from ..common.outline import Problem, outline
from ..common.result import Patch
from ..common.settings import PropagateSettings
from .energy import superpixel_votes, voted_members
from .thesis import thesis_priors

_SUSPECT, _SOUND = 0.62, 0.4
"""A section that correlates with the last below the first may be damaged. One that takes its
place must reach the second."""
_FADED = 0.2
"""A section with less than this share of the last one's contrast is blank."""
_FIRST_MARGIN = 8
"""Around the last outline, in membrane widths."""
_LEAST_RIDGE = 0.2
"""An outline with a weaker mean ridge follows no membrane: it only repeats the last one."""
_FLANK_STEP = 0.12
"""An outline on the flank is darker outside than inside by this share of the contrast."""
_BRIDGED_CONFIDENCE = 0.1
_FOUND_AGAIN = 0.7
"""The confidence with which an object must be found beyond a section that lacks it."""


class Step(NamedTuple):
    patch: Patch | None
    expected: Patch | None = None
    """Where the last outline had moved to."""
    confidence: float = 0.0
    trouble: str = ""
    """Why there is no patch, or why it is only a guess."""
    energy: dict[str, float] | None = None
    fork: bool = False
    """Whether a neighbour of the last outline also leads here, and so may be a branch."""
    chances: np.ndarray | None = None
    """Over the patch's box: each pixel's chance of being the object."""
    seen: Seen | None = None
    """Of this section, for the next step."""

    def chance_of(self, piece: Patch) -> float:
        assert self.chances is not None
        assert self.patch is not None
        return float(self.chances[boxes.within(piece.box, self.patch.box)][piece.mask].mean())


class Move(NamedTuple):
    """One piece of an outline, to be taken from slice `source` to slice `target`."""

    source: int
    target: int
    last: Patch
    rivals: list[Patch]
    """What other objects hold on `target`."""
    hint: tuple[Patch, float] | None
    """What another key slice suggests for `target`, and its share in the prior."""
    seen: Seen | None = None
    """Of `source`."""


class OutlineStyle(NamedTuple):
    """What an object's first key slice shows."""

    width: float
    """Of a membrane."""
    to_crest: bool
    """Whether the outline runs along the middle of the membrane, and not its inner flank."""
    boundary: Boundary


def style_of(
    picture: Picture, key: Patch, given: tuple[float | None, ...], outline: str = "auto"
) -> OutlineStyle:
    points = np.argwhere(key.mask) + boxes.starts(key.box)
    picture = with_boundary_near(picture, points, key.within)
    if (look := estimate(picture, points, *given)) is None:
        return OutlineStyle(THINNEST, False, picture.boundary)
    step = max(1, round(look.width / 4))
    window = picture.read(boxes.grown(key.box, step, picture.box), look.levels, points)
    mask, grey = key.within(window.box), window.channels[0]
    rings = mask & ~eroded(mask, step), dilated(mask, step) & ~mask
    flank = (
        all(ring.any() for ring in rings)
        and grey[rings[0]].mean() - grey[rings[1]].mean() > _FLANK_STEP * look.contrast
    )
    to_crest = picture.has_lines and (not flank if outline == "auto" else outline == "middle")
    if given[0] is None:
        look = uncrowded(picture, look, boxes.centre(key.box))
    return OutlineStyle(look.quantized().width, to_crest, picture.boundary)


class _Section(NamedTuple):
    picture: Picture
    window: Window
    look: Appearance
    texture: np.ndarray

    @property
    def contrast(self) -> float:
        return self.look.in_image_units(1)["contrast"]


@dataclass(frozen=True)
class Follower:
    """All that a step needs. It holds no state, so steps can run in any order and place."""

    picture: Picture
    axis: int
    walls: list[tuple[Any, bool]]
    """Arrays that bar an object where not zero, each with whether it holds the object's own id."""
    styles: dict[int, OutlineStyle]
    settings: PropagateSettings
    priors: dict[int, ObjectPriors] = field(default_factory=dict, kw_only=True)
    pixel_size: float = field(default=1.0, kw_only=True)
    """Of the finest axis within a slice."""

    @property
    def depth(self) -> int:
        return self.picture.shape[self.axis]

    def position(self, z: int) -> Position:
        return position_of(self.axis, z)

    def _plane(self, z: int, label: int) -> Picture:
        # The key slice, not a model, says where this object's outline lies.
        boundary = self.styles[label].boundary
        return replace(self.picture.slice(z, self.axis), boundary=boundary, outline="inner")

    def follow(self, move: Move, cancel: Cancel = None) -> Step:
        try:
            step = self._follow(move, cancel)
            return self._past_loss(move, step, cancel) if step.trouble == "ended" else step
        except WindowLimit:  # the other objects go on
            return Step(None, trouble="limit")

    def _past_loss(self, move: Move, ended: Step, cancel: Cancel) -> Step:
        """An object that is clearly there again in the next section was only lost for one."""
        beyond = 2 * move.target - move.source
        adjacent = abs(move.target - move.source) == 1 and 0 <= beyond < self.depth
        if ended.expected is None or not adjacent or not self.settings.max_gap:
            return ended
        onward = self._follow(move._replace(target=beyond, rivals=[], hint=None), cancel)
        if onward.patch is None or onward.confidence < _FOUND_AGAIN:
            return ended
        box, mask, label = ended.expected
        guess = Patch(box, mask & ~self.barred(move.target, box, label, move.rivals), label)
        return Step(guess, guess, _BRIDGED_CONFIDENCE, "ended")

    def _follow(self, move: Move, cancel: Cancel) -> Step:
        source, target, last, rivals, hint, seen = move
        width, picture = self.styles[last.label].width, self._plane(target, last.label)
        growing = window_around(picture, last.box, width, _FIRST_MARGIN)
        if self.settings.energy == "thesis":
            barred = self.barred(target, growing.box, last.label, rivals)
            return self._as_published(picture, target, growing.box, last, barred, cancel)
        while True:
            box = growing.box
            was, barred = last.within(box), self.barred(target, box, last.label, rivals)
            if (before := self._section(source, box, last)) is None:
                return Step(None, trouble="ended")
            after = self._section(target, box, last, before)
            moved = self._motion(before, after, was)
            suspect = moved is None or moved.correlation < _SUSPECT
            if suspect and (step := self._bridge(before, last, moved, source, target, barred)):
                return step
            if after is None or moved is None:
                return Step(None, trouble="ended")
            if after.window.void is not None:
                barred |= after.window.void

            maps, (held, neighbours) = on_two_threads(
                partial(membranes, picture, after.window, after.look),
                partial(self._neighbours, before, was, seen, moved, cancel),
            )
            grid, (prior, dark) = maps.dark.shape, moved.carried(held, neighbours.section.dark)
            if hint is not None:
                prior += hint[1] * (resize(hint[0].within(box), grid, PIXEL * width) - prior)
            merging = shipped_classifier(picture.boundary, 2)
            previous = PreviousSection(prior, dark, moved.correlation, neighbours)
            classifiers, least_odds = (
                (merging, self.continuation(target, box)),
                -self.settings.reach,
            )
            votes = superpixel_votes(maps, previous, barred, *classifiers, least_odds, cancel)
            members, chances, confidence, fork = voted_members(votes, cancel)
            if growing.holds(members):
                break
            seen = None  # the window has outgrown it

        assert after is not None
        assert moved is not None
        expected = Patch(box, resize(prior, was.shape) > 0.5, last.label).tight()
        cell = Cell(after.window, maps, members, barred, np.zeros_like(members))
        edge = members & ~eroded(members)
        ridge = float(maps.ridge[edge].mean()) if edge.any() else float(members.any())
        if ridge > _LEAST_RIDGE and (step := self._refined(after, cell, last, target, cancel)):
            assert step.patch is not None
            chances = resize(chances, was.shape, part=boxes.within(step.patch.box, box))
            seen = Seen(after.window.box, maps.boundary_odds)
            return Step(step.patch, expected, confidence, "", step.energy, fork, chances, seen)
        blocked = (expected.within(box) & barred).sum() > expected.mask.sum() / 2
        return Step(None, expected, trouble="blocked" if blocked else "ended")

    def _neighbours(
        self, before: _Section, was: np.ndarray, seen: Seen | None, moved: Motion, cancel: Cancel
    ) -> tuple[np.ndarray, Neighbours]:
        """The last outline on the working grid, and the profiles of its section."""
        maps = membranes(before.picture, before.window, before.look, seen)
        held = resize(was, maps.dark.shape, PIXEL * before.look.width / 2)
        merging = shipped_classifier(before.picture.boundary, 2)
        return held, neighbours_of(held, maps, moved, merging, cancel)

    def carried(self, last: Patch, source: int, target: int) -> Patch:
        """An outline, moved as the tissue around it has. Across damage, it stays in place."""
        width, picture = self.styles[last.label].width, self._plane(target, last.label)
        try:
            box = window_around(picture, last.box, width, _FIRST_MARGIN).box
        except WindowLimit:
            return last
        was, before = last.within(box), self._section(source, box, last)
        moved = before and self._motion(before, self._section(target, box, last, before), was)
        if moved is None or moved.correlation < _SOUND:
            return last
        return Patch(box, moved.carried(was)[0] > 0.5, last.label).tight()

    def continuation(self, z: int, box: Box) -> ContinuationClassifier:
        """The classifier of the regions in a window. Fitting puts the truth in its place."""
        return shipped_continuation

    def _priors_of(self, last: Patch, picture: Picture, z: int) -> CellPriors | None:
        place = Place(picture, self.pixel_size, boxes.centre(last.box), self.position(z))
        return CellPriors(self.priors[last.label], place) if last.label in self.priors else None

    def barred(self, z: int, box: Box, label: int, rivals: list[Patch]) -> np.ndarray:
        barred = np.zeros(boxes.shape_of(box), bool)
        for patch in rivals:
            barred |= patch.within(box)
        for array, has_own in self.walls:
            values = Plane(array, self.position(z))[box]
            barred |= (values != 0) & ((values != label) | (not has_own))
        return barred

    def _refined(
        self, section: _Section, cell: Cell, last: Patch, z: int, cancel: Cancel
    ) -> Step | None:
        label, extra = last.label, self._priors_of(last, section.picture, z)
        cell = extra.widened(cell) if extra else cell
        unmarked, neighbours = (
            Marks(np.empty((0, 2), int)),
            neighbourhood(None, section.picture.spacing),
        )
        problem = regions_problem(
            section.picture, section.look, cell, unmarked, neighbours, self.settings
        )
        likely, unsure = np.asarray(problem.likely), np.asarray(problem.unsure)
        core = likely & ~unsure if (likely > unsure).any() else eroded(likely)  # if it is tiny
        problem = problem._replace(marked=core & ~problem.barred)
        if self.styles[label].to_crest:
            # Inlets still pull the outline in, but the membrane must not push it off its crest.
            inlets = [
                replace(p, flux=p.flux.clip(0)) for p in problem.priors if isinstance(p, Flux)
            ]
            problem = problem._replace(priors=[Regional("region", likely, -1, 0.5), *inlets])
        found = outline(problem, 1, self.settings.clean_up, cancel)
        if extra:
            found = extra.applied(problem, found, self.settings.clean_up, cancel, pinned=False)
        patch = Patch(problem.box, found.mask, label).tight()
        return Step(patch, energy=found.energy) if patch.mask.size else None

    def _as_published(
        self, picture: Picture, z: int, box: Box, last: Patch, barred: np.ndarray, cancel: Cancel
    ) -> Step:
        grey, was = np.nan_to_num(picture.raw(box).mean(axis=0, dtype=float)), last.within(box)
        priors = thesis_priors(grey, was, picture.spacing, self.settings)
        problem = Problem(box, priors, np.zeros_like(barred), barred)
        found = outline(problem, 1, False, cancel)
        if extra := self._priors_of(last, picture, z):
            found = extra.applied(problem, found, False, cancel)
        if not found.mask.any():
            return Step(None, trouble="ended")
        dice = 2 * (was & found.mask).sum() / (was.sum() + found.mask.sum())
        return Step(
            Patch(box, found.mask, last.label).tight(), last, float(dice), energy=found.energy
        )

    def _section(
        self, z: int, box: Box, last: Patch, before: _Section | None = None
    ) -> _Section | None:
        """None if it is blank. Greys are measured anew, since staining differs between sections."""
        picture, width = self._plane(z, last.label), self.styles[last.label].width
        window, levels = picture.survey(box, np.array([boxes.starts(box), boxes.stops(box) - 1]))
        edges = not picture.has_lines
        # An edge's contrast is measured from inside its object, which is known only before.
        inherited = before.contrast if before and edges else None
        given = self.settings.contrast or inherited, self.settings.noise
        centre = boxes.centre(last.box)
        look = appearance_of(window, levels, picture.spacing, edges, width, *given, centre)
        if look is None:
            return None
        steps = 2 * PIXEL * width / np.array(picture.spacing)
        coarse = grid_shape(boxes.shape_of(box), steps)
        grey = resize(window.channels.mean(axis=0), coarse, 0.6 * steps)
        return _Section(picture, window, look, texture(grey))

    def _motion(self, before: _Section, after: _Section | None, was: np.ndarray) -> Motion | None:
        if after is None or after.contrast < _FADED * before.contrast:
            return None
        return motion(before.texture, after.texture, resize(was, before.texture.shape))

    def _bridge(
        self,
        before: _Section,
        last: Patch,
        moved: Motion | None,
        source: int,
        target: int,
        barred: np.ndarray,
    ) -> Step | None:
        """A section is damaged if one beyond it is much more like the last one than it is."""
        box, direction = before.window.box, 1 if target > source else -1
        least = max(1.25 * moved.correlation + 0.05 if moved else 0, _SOUND)
        gap, was = self.settings.max_gap, last.within(box)
        # Past what can be bridged, look only to tell the user why the object stops.
        beyond = 2 if moved and moved.correlation > _SOUND else 4
        for z in range(target + direction, source + (gap + beyond) * direction, direction):
            if not 0 <= z < self.depth:
                break
            onward = self._motion(before, self._section(z, box, last, before), was)
            if onward is not None and onward.correlation > least:
                if abs(z - source) > gap + 1:
                    return Step(None, trouble="damaged sections")
                partway = onward._replace(shifts=onward.shifts * (target - source) / (z - source))
                guess = Patch(box, (partway.carried(was)[0] > 0.5) & ~barred, last.label).tight()
                return Step(guess, guess, _BRIDGED_CONFIDENCE, "damaged sections")
        return None
