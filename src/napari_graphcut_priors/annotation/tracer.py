"""Outlining cells one at a time: dab, refine, accept."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ..base import boxes
from ..base.planes import Plane
from ..methods.em import segment_em
from ..methods.marks import Marks
from ..methods.result import Patch
from ..methods.settings import EMSettings
from .document import Document
from .scheduler import Job
from .strokes import OBJECT_INK, Sheet, Stroke
from .tool import Tool

Outlines = list[tuple[Sheet, list[Patch]]]


class Tracer(Tool):
    """Strokes shape the current object. Every other object is locked."""

    settings_class = EMSettings

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        document.settlers.append(self._settle)

    def visible_sheets(self) -> tuple[Sheet, ...]:
        return self.document.committed_record(self.document.current).sheets

    def paint(self, stroke: Stroke) -> None:
        def command() -> None:
            doc, sheets = self.document, self._with(stroke)
            with doc.step(keep_preview=bool(sheets)):
                if sheets:
                    doc.set("current", label := doc.current)
                    doc.set("highest", max(doc.state["highest"], label))
                    previewed = doc.record(label).sheets
                    self._store(label, [s for s in sheets if not any(map(s.same_paint, previewed))])

        self.scheduler.queue(command)

    def preview(self, stroke: Stroke) -> None:
        def apply(outlines: Outlines) -> None:
            with self.document.preview():
                self._write(outlines)

        self.scheduler.preview(lambda: self._solve(self._with(stroke), apply))

    def accept(self) -> None:
        """Lock the current object, and go on to a new id."""

        def command() -> None:
            doc = self.document
            if not doc.state.get("current") or not doc.census.find(doc.current):
                doc.notice.emit("There is nothing to accept yet. Dab inside a cell.")
                return
            with doc.step():
                doc.update(doc.current, status="done")
                doc.set("current", None)

        self.scheduler.queue(command, after_result=True)

    def clear(self) -> None:
        """Remove the current object's strokes, and the outlines that came from them."""

        def command() -> None:
            if sheets := self.visible_sheets():
                with self.document.step():
                    self._write([(sheet, []) for sheet in sheets])
                    self.document.update(self.document.current, sheets=())

        self.scheduler.queue(command)

    def reopen(self, label: int) -> None:
        """Make an object the current one. The one before stays as it is, in progress."""

        def command() -> None:
            with self.document.step():
                self.document.set("current", label)
                self.document.update(label, status="in progress")

        self.scheduler.queue(command, after_result=True)

    def _outdate(self) -> None:
        if sheets := self.visible_sheets():
            self._store(self.document.current, [replace(sheet, solved=False) for sheet in sheets])

    def _with(self, stroke: Stroke) -> list[Sheet]:
        """The sheets that a stroke alters, as it leaves them. Paint on other objects is void."""
        doc, sheets = self.document, {sheet.position: sheet for sheet in self.visible_sheets()}
        altered = []
        for position, points, inks in stroke.by_plane():
            box = boxes.around(points)
            under = Plane(doc.labels, position)[box][tuple((points - boxes.starts(box)).T)]
            void = (inks == OBJECT_INK) & (under != 0) & (under != doc.current)
            if void.all():
                doc.notice.emit(f"That is object {under[0]}, which is locked. Reopen it first.")
            else:
                sheet = sheets.get(position) or Sheet.blank(position)
                altered.append(sheet.painted(points[~void], inks[~void]))
        return altered

    def _store(self, label: int, sheets: Iterable[Sheet]) -> None:
        """Take over the strokes of `sheets`. Unless solved, they keep the outline now shown."""
        stored = {sheet.position: sheet for sheet in self.document.record(label).sheets}
        for sheet in sheets:
            shown = sheet if sheet.solved else stored.get(sheet.position, sheet)
            stored[sheet.position] = replace(sheet, boxes=shown.boxes)
        self.document.update(label, sheets=tuple(stored.values()))

    def _settle(self) -> None:
        def apply(outlines: Outlines) -> None:
            with self.document.amendment():
                self._write(outlines)

        self._solve([sheet for sheet in self.visible_sheets() if not sheet.solved], apply)

    def _solve(self, sheets: list[Sheet], apply: Callable[[Outlines], None]) -> None:
        doc = self.document
        label, image, settings = doc.current, doc.image, doc.settings(EMSettings).model_dump()
        locked = doc.committed(lambda values: (values != 0) & (values != label))

        def outline(sheet: Sheet, cancel: Callable[[], bool]) -> list[Patch]:
            if OBJECT_INK not in sheet.inks:
                return []
            result = segment_em(
                **image.arguments(sheet.position),
                seeds=Marks(sheet.points, sheet.inks == OBJECT_INK),
                locked=Plane(locked, sheet.position),
                cancel=cancel,
                **settings,
            )
            return [patch.lifted(sheet.position)._replace(label=label) for patch in result.patches]

        if sheets:
            self.scheduler.start(
                Job(lambda cancel: [(s, outline(s, cancel)) for s in sheets], apply)
            )

    def _write(self, outlines: Outlines) -> None:
        doc, label = self.document, self.document.current
        doc.set("current", label)
        positions = {sheet.position for sheet, _ in outlines}
        for shown in doc.record(label).sheets:
            for box in shown.boxes if shown.position in positions else ():
                doc.write(Patch(box, np.array(True), 0), only_over=label, from_sheet=True)
        for sheet, patches in outlines:
            for patch in patches:
                doc.write(patch, only_over=0, from_sheet=True)
            self._store(label, [replace(sheet, boxes=tuple(p.box for p in patches), solved=True)])
