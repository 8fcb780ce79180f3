"""Outlining cells one at a time: dab, refine, accept."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ...base import boxes
from ...base.planes import Plane, Position, extent
from ...methods.cells.api import segment_em
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ...methods.common.settings import EditSettings, EMSettings
from ...methods.propagate.api import propagate
from ..document.document import Document
from ..document.state import CURRENT, HIGHEST, Direction
from ..document.strokes import BACKGROUND_INK, OBJECT_INK, PlaneStrokes, Stroke
from . import editor
from .correction import correct
from .scheduler import Job
from .tool import Tool, gesture
from .tracker import Tracker

Outlines = list[tuple[PlaneStrokes, list[Patch]]]


class Tracer(Tool):
    """Strokes shape the current object. Every other object is locked."""

    name = "cells"
    settings_class = EMSettings
    kind = "objects"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.tracker = Tracker(document)
        document.settlers.append(self._settle)

    def visible_strokes(self) -> tuple[PlaneStrokes, ...]:
        return self.document.committed_record(self.document.current).strokes

    @gesture("paint")
    def paint(self, stroke: Stroke) -> None:
        def command() -> None:
            doc = self.document
            if self._corrects(stroke):
                self._correct(stroke, preview=False)
                return
            planes = self._with(stroke)
            with doc.step(keep_preview=bool(planes)):
                self.tracker.outdate(drawn.position for drawn in planes)
                if planes:
                    doc.set(CURRENT, label := doc.current)
                    doc.set(HIGHEST, max(doc.get(HIGHEST), label))
                    previewed = doc.record(label).strokes
                    self._store(label, [s for s in planes if not any(map(s.same_paint, previewed))])

        self.scheduler.queue(command)

    def preview(self, stroke: Stroke) -> None:
        def apply(outlines: Outlines) -> None:
            patches = [patch for _, outline in outlines for patch in outline]
            self.document.preview(patches, lambda: self._write(outlines))

        def command() -> None:
            if self._corrects(stroke):
                self._correct(stroke, preview=True)
            else:
                self._solve(self._with(stroke), apply)

        self.scheduler.preview(command)

    @gesture("propagate")
    def propagate(self, position: Position, direction: Direction) -> None:
        """Follow the current object along the slider's axis, from the plane at `position`."""
        self.tracker.propagate(position, direction)

    def cancel(self) -> None:
        super().cancel()
        self.tracker.give_up()

    @gesture("keep_followed")
    def keep_followed(self, *planes: Position) -> None:
        """What stands for `cancel` in a replay: drop the outlines that the run had not reached."""
        self.scheduler.queue(lambda: self.tracker.keep_only(planes), after_result=True)

    @gesture("accept")
    def accept(self) -> None:
        """Lock the current object, and go on to a new id."""

        def command() -> None:
            doc = self.document
            outlined = doc.followed[doc.current] or any(s.boxes for s in self.visible_strokes())
            if not doc.get(CURRENT) or not (outlined or doc.label_index.find(doc.current)):
                doc.notice.emit("There is nothing to accept yet. Dab inside a cell.")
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
                    self._write([(drawn, []) for drawn in planes])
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
        if planes := self.visible_strokes():
            self._store(self.document.current, [replace(drawn, solved=False) for drawn in planes])

    def _corrects(self, stroke: Stroke) -> bool:
        """Whether it meets an outline that did not come from strokes, and so must be kept."""
        doc, (position, *_) = self.document, next(stroke.by_plane())
        if doc.current == doc.new_id or any(s.position == position for s in self.visible_strokes()):
            return False
        places = doc.label_index.find(doc.current, extent(position, doc.shape))
        labels, own = doc.committed(), [box for s in self.visible_strokes() for box in s.boxes]
        return any(
            (labels[box] == doc.current).any()
            and not any(boxes.overlap(box, b) == box for b in own)
            for box in places
        )

    def _correct(self, stroke: Stroke, preview: bool) -> None:
        doc, label = self.document, self.document.current
        shared = doc.settings(EMSettings).in_common()
        planes = [position for position, *_ in stroke.by_plane()]
        correct(
            doc,
            stroke,
            {OBJECT_INK: label, BACKGROUND_INK: 0},
            EditSettings(**shared, extent="slice"),
            lambda values: (values != 0) & (values != label),
            preview=preview,
            before=lambda: self.tracker.outdate(planes),
        )

    def _with(self, stroke: Stroke) -> list[PlaneStrokes]:
        """The planes that a stroke alters, as it leaves them. Paint on other objects is void."""
        doc, planes = self.document, {drawn.position: drawn for drawn in self.visible_strokes()}
        altered = []
        for position, points, inks in stroke.by_plane():
            box = boxes.around(points)
            under = Plane(doc.labels, position)[box][tuple((points - boxes.starts(box)).T)]
            void = (inks == OBJECT_INK) & (under != 0) & (under != doc.current)
            if void.all():
                doc.notice.emit(f"That is object {under[0]}, which is locked. Reopen it first.")
            else:
                drawn = planes.get(position) or PlaneStrokes.blank(position)
                altered.append(drawn.painted(points[~void], inks[~void]))
        return altered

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
            self.tracker.resume()

        if unsolved := [drawn for drawn in self.visible_strokes() if not drawn.solved]:
            self._solve(unsolved, apply)
        else:
            self.tracker.resume()

    def _solve(self, planes: list[PlaneStrokes], apply: Callable[[Outlines], None]) -> None:
        doc = self.document
        label, image, settings = doc.current, doc.image, doc.settings(EMSettings).model_dump()
        locked = doc.committed(lambda values: (values != 0) & (values != label))

        def outline(drawn: PlaneStrokes, cancel: Callable[[], bool]) -> list[Patch]:
            if OBJECT_INK not in drawn.inks:
                return []
            result = segment_em(
                **image.arguments(drawn.position),
                seeds=Marks(drawn.points, drawn.inks == OBJECT_INK),
                locked=Plane(locked, drawn.position),
                cancel=cancel,
                **settings,
            )
            return [patch.lifted(drawn.position)._replace(label=label) for patch in result.patches]

        def compute(cancel: Callable[[], bool]) -> Outlines:
            return [(drawn, outline(drawn, cancel)) for drawn in planes]

        if planes:  # a run that waits for this outline must not depend on how fast the user is
            self.scheduler.start(Job(compute, apply, not self.tracker.pending, resumable=True))

    def _write(self, outlines: Outlines) -> None:
        doc, label = self.document, self.document.current
        doc.set(CURRENT, label)
        positions = {drawn.position for drawn, _ in outlines}
        for shown in doc.record(label).strokes:
            for box in shown.boxes if shown.position in positions else ():
                doc.write(Patch(box, np.array(True), 0), only_over=label, from_strokes=True)
        for drawn, patches in outlines:
            for patch in patches:
                doc.write(patch, only_over=0, from_strokes=True)
            self._store(label, [replace(drawn, boxes=tuple(p.box for p in patches), solved=True)])


def exercise() -> None:
    """Call every kernel that the tool uses."""
    radius = np.hypot(*np.indices((48, 48)) - 24)
    stack = np.array([np.where(abs(radius - 14) < 2, 40, 200)] * 2)
    propagate(stack, segment_em(stack, Marks([(0, 24, 24), (0, 2, 2)], [1, 0])))
    editor.exercise()
