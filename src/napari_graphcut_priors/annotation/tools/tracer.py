"""Outlining objects one at a time: dab, refine, accept."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ...base import boxes
from ...base.planes import Plane, Position, lift_points
from ...image.pyramid import Factors
from ...methods.cells.api import segment_em
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ...methods.common.settings import EditSettings, EMSettings
from ...methods.dense.settings import DenseSettings
from ...methods.propagate.api import propagate
from ..document import loops
from ..document.document import Document
from ..document.learnt import with_model
from ..document.records import Followed
from ..document.state import CURRENT, HIGHEST, Direction
from ..document.strokes import (
    BACKGROUND_INK,
    BOX_INK,
    LOOP_INK,
    OBJECT_INK,
    SPLIT_INK,
    TAKE_INK,
    PlaneStrokes,
    Stroke,
)
from ..warmup import click
from . import editor
from .correction import (
    coarse_outline,
    corrected,
    flat,
    outline_of,
    profile_of,
    repair_settings,
    values_at,
    with_shared,
)
from .learner import Learner
from .scheduler import Job
from .tool import Tool, gesture

Outline = tuple[PlaneStrokes, list[Patch]]
Outlines = list[Outline]

_AROUND = BOX_INK, LOOP_INK
"""The inks that go around an object, and not on it."""


class Tracer(Tool):
    """Strokes shape the current object, and no other. Repairs are left to its `editor`."""

    name = "cells"
    settings_class = EMSettings
    kind = "objects"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.editor = editor.Editor(document)
        self.tracker = self.editor.tracker
        self.learner = Learner(document)
        self.accepts_each_click = False
        document.settlers.append(self._settle)

    def visible_strokes(self) -> tuple[PlaneStrokes, ...]:
        return self.document.committed_record(self.document.current).strokes

    def encircled(self, stroke: Stroke) -> Stroke:
        if (stroke.inks != OBJECT_INK).any():
            return stroke
        return loops.as_loop(stroke, self.visible_strokes())

    def paint(self, stroke: Stroke) -> None:
        if (highest := stroke.inks.max()) > LOOP_INK:
            raise ValueError(f"Label {highest} is none of this panel's brushes. Press G for one.")
        if _is_repair(stroke):
            self.editor.paint(stroke)
        elif self.accepts_each_click and np.isin(stroke.inks, (OBJECT_INK, *_AROUND)).all():
            self.click(stroke)
        else:
            self.trace(stroke)

    @gesture("paint")
    def trace(self, stroke: Stroke) -> None:
        def command() -> None:
            if self._starts_on_an_object(stroke):
                self.editor.correct(stroke, preview=False)
            else:
                self._add(stroke)

        self.scheduler.queue(command)

    @gesture("click")
    def click(self, stroke: Stroke) -> None:
        """As `trace`, but it accepts the object that it begins, or the proposal that it lies in.

        A doubtful outline is flagged instead.
        """

        def apply(outlines: Outlines) -> None:
            with doc.step():
                self._write(outlines)
                doubtful = any(drawn.doubtful for drawn, _ in outlines)
                doc.update(doc.current, status="flagged" if doubtful else "done")
                doc.set(CURRENT, None)

        def command() -> None:
            under = set(values_at(doc.committed(), stroke.points).tolist())
            if len(under) == 1 and doc.record(label := under.pop()).status == "proposed":
                with doc.step():
                    doc.update(label, status="done")
            elif self._starts_on_an_object(stroke):
                self.editor.correct(stroke, preview=False)
            elif doc.get(CURRENT):
                self._add(stroke)
            else:
                self._solve(self._with(stroke), apply, replaceable=False)

        doc = self.document
        self.scheduler.queue(command)

    def preview(self, stroke: Stroke) -> None:
        def apply(outlines: Outlines) -> None:
            patches = [patch for _, outline in outlines for patch in outline]
            self.document.preview(patches, lambda: self._write(outlines))

        def command() -> None:
            if _is_repair(stroke) or self._starts_on_an_object(stroke):
                self.editor.correct(stroke, preview=True)
            elif stroke.inks.max() <= BACKGROUND_INK:
                self._solve(self._with(stroke), apply)

        self.scheduler.preview(command)

    def foresee(self, dab: Stroke) -> Callable[[Callable[[], bool]], list[Patch]] | None:
        """What finds the outline of `dab`, on any thread; None if it would begin no object."""
        if self.document.get(CURRENT) or self._starts_on_an_object(dab):
            return None
        compute = self._solver(self._with(dab))
        return lambda cancel: [patch for _, patches in compute(cancel) for patch in patches]

    @gesture("propagate")
    def propagate(
        self,
        position: Position,
        direction: Direction,
        max_slices: int | None = None,
        everything: bool = False,
    ) -> None:
        """Follow the current object, or all that are on the plane at `position`, from there."""
        self.tracker.propagate(position, direction, max_slices, everything)

    def cancel(self) -> None:
        super().cancel()
        self.tracker.give_up()

    def close(self) -> None:
        self.learner.close()

    @gesture("keep_followed")
    def keep_followed(self, *planes: Position) -> None:
        """A Cancel, as format 1 logs it: drop the outlines that the run had not reached."""
        self.scheduler.queue(lambda: self.tracker.keep_only(planes), after_result=True)

    @gesture("accept")
    def accept(self) -> None:
        """Lock the current object, and go on to a new id."""

        def command() -> None:
            doc = self.document
            outlined = doc.followed[doc.current] or any(s.boxes for s in self.visible_strokes())
            if not doc.get(CURRENT) or not (outlined or doc.label_index.find(doc.current)):
                doc.notice.emit("There is nothing to accept yet. Dab inside an object.")
                return
            with doc.step():
                doc.update(doc.current, status="done")
                doc.set(CURRENT, None)

        self.scheduler.queue(command, after_result=True)

    @gesture("clear")
    def clear(self) -> None:
        """Remove the current object's strokes, and the outlines that came from them."""

        def command() -> None:
            with self.document.step():
                self.tracker.clear()
                if planes := self.visible_strokes():
                    self._write(
                        [(s, [s.base] if s.base and not s.followed else []) for s in planes]
                    )
                    self.document.update(self.document.current, strokes=())

        self.scheduler.queue(command)

    @gesture("reopen")
    def reopen(self, label: int) -> None:
        """Make an object the current one. The one before stays as it is, in progress."""

        def command() -> None:
            with self.document.step():
                self.document.set(CURRENT, label)
                self.document.update(label, status="in progress")

        self.scheduler.queue(command, after_result=True)

    def _outdate(self) -> None:
        doc = self.document
        # The commands `edit` and `all` read these from a saved annotation.
        for own in (doc.settings(EditSettings), doc.settings(DenseSettings)):
            doc.set_settings(with_shared(own, doc.settings(EMSettings)))
        if planes := self.visible_strokes():
            self._store(doc.current, [replace(drawn, solved=False) for drawn in planes])

    def _starts_on_an_object(self, stroke: Stroke) -> bool:
        """With no current object, such a stroke corrects the one that is there."""
        doc = self.document
        if doc.current != doc.new_id or np.isin(stroke.inks, _AROUND).any():
            return False
        under = values_at(doc.committed(), stroke.points)
        return bool(under.any() if BACKGROUND_INK in stroke.inks else under[0])

    def _add(self, stroke: Stroke) -> None:
        doc, planes = self.document, self._with(stroke)
        with doc.step(keep_preview=bool(planes)):
            self.tracker.outdate(drawn.position for drawn in planes)
            if planes:
                doc.set(CURRENT, label := doc.current)
                doc.set(HIGHEST, max(doc.get(HIGHEST), label))
                previewed = doc.record(label).strokes
                self._store(label, [s for s in planes if not any(map(s.same_paint, previewed))])
                self._make_keys(planes)
                self._drop_rubbed_out()

    def _with(self, stroke: Stroke) -> list[PlaneStrokes]:
        """The planes that a stroke alters, as it leaves them. Paint on other objects is void."""
        doc, planes = self.document, {drawn.position: drawn for drawn in self.visible_strokes()}
        altered = []
        for position, points, inks in stroke.by_plane():
            under = values_at(doc.labels, lift_points(points, position))
            void = (inks == OBJECT_INK) & (under != 0) & (under != doc.current)
            if np.isin(inks, _AROUND).any():  # it may cross other objects, if there is room within
                under = Plane(doc.labels, position)[boxes.around(points)].ravel()
                void[:] = ((under != 0) & (under != doc.current)).all()
            if void.all():
                doc.notice.emit(
                    f"That is object {under[0]}. Point at it and press U to pick it, "
                    "Shift+J to join it or Shift+T to take this part."
                )
            elif position in planes or inks.any():
                drawn = planes.get(position) or self._begin(position, stroke.factors)
                if LOOP_INK in inks:
                    shown = profile_of(doc, doc.current, position)
                    drawn = loops.cleared_for(
                        drawn, [flat(shown, position)] if shown else [], points
                    )
                altered.append(drawn.painted(points[~void], inks[~void]))
        return altered

    def _begin(self, position: Position, factors: Factors) -> PlaneStrokes:
        """No strokes yet, over whatever outline the current object has on a plane."""
        doc, blank = self.document, PlaneStrokes.blank(position)
        base = profile_of(doc, doc.current, position) if doc.current != doc.new_id else None
        if base is None:
            return replace(blank, factors=factors)
        followed = doc.followed[doc.current].get(position)
        return replace(blank, base=base, boxes=(base.box,), followed=followed and followed[1:])

    def _store(self, label: int, planes: Iterable[PlaneStrokes]) -> None:
        """Take over these strokes. Unless solved, they keep the outline now shown."""
        stored = {drawn.position: drawn for drawn in self.document.record(label).strokes}
        for drawn in planes:
            shown = drawn if drawn.solved else stored.get(drawn.position, drawn)
            stored[drawn.position] = replace(drawn, boxes=shown.boxes)
        self.document.update(label, strokes=tuple(stored.values()))

    def _settle(self) -> None:
        def apply(outlines: Outlines) -> None:
            with self.document.amendment():
                self._write(outlines)
                self._drop_rubbed_out()
            self.tracker.resume()

        if unsolved := [drawn for drawn in self.visible_strokes() if not drawn.solved]:
            # A run that waits for this outline must not depend on how fast the user is.
            self._solve(unsolved, apply, replaceable=not self.tracker.pending)
        else:
            self.tracker.resume()

    def _solve(
        self,
        planes: list[PlaneStrokes],
        apply: Callable[[Outlines], None],
        replaceable: bool = True,
    ) -> None:
        if planes:  # settling starts it again only if the strokes are stored
            stored = all(drawn in self.visible_strokes() for drawn in planes)
            self.scheduler.start(Job(self._solver(planes), apply, replaceable, resumable=stored))

    def _solver(self, planes: list[PlaneStrokes]) -> Callable[[Callable[[], bool]], Outlines]:
        doc = self.document
        label, repairs = doc.current, repair_settings(doc)
        settings = with_model(doc, doc.settings(EMSettings))
        locked = doc.committed(lambda values: (values != 0) & (values != label))
        if any(drawn.factors and drawn.factors not in doc.image.coarser for drawn in planes):
            doc.replayable = False  # it was reopened on an image that lacks the level
        usable = () if "model" in settings else doc.image.coarser  # a model knows one scale
        planes = [s if s.factors in usable else replace(s, factors=()) for s in planes]

        def outline(drawn: PlaneStrokes, cancel: Callable[[], bool]) -> Outline:
            at, walls, frame = drawn.position, Plane(locked, drawn.position), drawn.frame
            drawn, dabs = (
                replace(drawn, boundary=None, doubtful=False),
                ~np.isin(drawn.inks, _AROUND),
            )
            marks = (
                Marks(drawn.points[dabs], drawn.inks[dabs] == OBJECT_INK) if dabs.any() else None
            )
            found = [flat(drawn.base, at)] if drawn.base else []
            rims = drawn.points[drawn.inks == LOOP_INK]
            if frame or (OBJECT_INK in drawn.inks and not found and not len(rims)):
                seeds, marks = (None, marks) if len(rims) else (marks, None)
                given = {"boxes": frame and {1: frame}, "locked": walls, "cancel": cancel}
                if drawn.factors:
                    result = coarse_outline(doc, label, drawn, seeds, cancel=cancel, **settings)
                else:
                    result = outline_of(doc, at, seeds, **given, **settings)
                boundary = "model" if "model" in settings else result.boundary.get(1)
                drawn = replace(drawn, boundary=boundary, doubtful=bool(result.doubtful))
                found = result.patches
            if len(rims):
                found = loops.redrawn(found, rims)
            if marks is not None and (found or OBJECT_INK in drawn.inks):
                found = corrected(doc, at, found, marks, walls, repairs, cancel)
            return drawn, [patch.lifted(at)._replace(label=label) for patch in found]

        return lambda cancel: [outline(drawn, cancel) for drawn in planes]

    def _write(self, outlines: Outlines) -> None:
        doc, label = self.document, self.document.current
        doc.set(CURRENT, label)
        for drawn, _ in outlines:
            stored = [s for s in doc.record(label).strokes if s.position == drawn.position]
            for box in (stored[0] if stored else drawn).boxes:
                doc.write(Patch(box, np.array(True), 0), only_over=label, from_strokes=True)
        for drawn, patches in outlines:
            for patch in patches:
                doc.write(patch, only_over=0, from_strokes=True)
            self._store(label, [replace(drawn, boxes=tuple(p.box for p in patches), solved=True)])

    def _make_keys(self, planes: Iterable[PlaneStrokes]) -> None:
        """A followed slice with strokes is a key slice, until they are rubbed out again."""
        doc, label = self.document, self.document.current
        for drawn in planes:
            if drawn.base and drawn.followed:
                again = None if len(drawn.points) else Followed(drawn.base.box, *drawn.followed)
                doc.set_followed(label, drawn.position, again)

    def _drop_rubbed_out(self) -> None:
        strokes = self.document.record(label := self.document.current).strokes
        if len(kept := tuple(s for s in strokes if len(s.points) or not s.solved)) < len(strokes):
            self.document.update(label, strokes=kept)


def _is_repair(stroke: Stroke) -> bool:
    return bool(np.isin(stroke.inks, (SPLIT_INK, TAKE_INK)).any())


def exercise_first() -> None:
    segment_em(click.ring(), Marks([(24, 24)]))


FIRST_PARTS = click.PARTS


def exercise() -> None:
    """Call every kernel that the tool uses."""
    exercise_first()
    stack = np.array([click.ring()] * 2)
    propagate(stack, segment_em(stack, Marks([(0, 24, 24), (0, 2, 2)], [1, 0])))
    segment_em(stack[0], boxes={1: np.s_[8:40, 8:40]}, boundary="texture")
    editor.exercise()
