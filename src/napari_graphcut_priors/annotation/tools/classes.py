"""Painting classes: each ink is one, and the whole plane follows from the strokes on it."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ...base import boxes
from ...base.planes import Plane, Position, free_axes
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ..document.document import Document
from ..document.strokes import ERASER, PlaneStrokes, Stroke
from .scheduler import Job
from .tool import Tool

MAX_CLASSES = 255
"""The stroke layer is 8-bit."""

StrokesByPlane = dict[tuple[int, Position], PlaneStrokes]
"""By class and plane."""
Segmenter = Callable[[Marks, Callable[[], bool]], np.ndarray]
"""From marks and `cancel` to labels, on the free axes of a position. It runs on the worker."""


def differences(old: np.ndarray, new: np.ndarray, position: Position) -> list[Patch]:
    """The patches that turn one plane into another."""
    changed, patches = old != new, []
    for label in np.unique(new[changed]).tolist():
        box = boxes.around_mask(mask := changed & (new == label))
        patches.append(Patch(box, mask[box], label).lifted(position))
    return patches


class ClassPainter(Tool):
    """Class k is ink k, record k and label k. Subclasses supply `segmenter`."""

    noun: ClassVar[str] = "Class"
    fewest: ClassVar[int] = 2
    """Classes that need strokes before there is a result."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        document.settlers.append(self._settle)

    @abstractmethod
    def segmenter(self, position: Position) -> Segmenter:
        """Read what is needed from the document now, since the segmenter must not."""

    def scope(self, position: Position) -> Position:
        """What a stroke on this plane decides: the plane, or all None for the volume."""
        return position

    def _renumbered(self, new_ids: dict[int, int]) -> None:
        """Called within the step that moves classes. A removed one goes to 0."""

    @property
    def count(self) -> int:
        return min(max(self.document.state["highest"], self.fewest), MAX_CLASSES)

    @property
    def names(self) -> list[str]:
        record = self.document.record
        return [record(k).name or f"{self.noun} {k}" for k in range(1, self.count + 1)]

    def visible_sheets(self) -> tuple[PlaneStrokes, ...]:
        return tuple(self._sheets().values())

    def paint(self, stroke: Stroke) -> None:
        self.scheduler.queue(lambda: self._take(stroke))

    def preview(self, stroke: Stroke) -> None:
        def apply(patches: list[Patch], _: StrokesByPlane) -> None:
            self.document.preview(patches, lambda: self._write(patches))

        self.scheduler.preview(lambda: self._solve(self._with(stroke), apply, quiet=True))

    def add(self, name: str = "") -> None:
        def command() -> None:
            if self.count == MAX_CLASSES:
                raise ValueError(f"There can be {MAX_CLASSES} at most. Remove one first.")
            with self.document.step():
                self.document.set("highest", self.count + 1)
                self.document.update(self.count, name=name)

        self.scheduler.queue(command)

    def rename(self, label: int, name: str) -> None:
        def command() -> None:
            with self.document.step():
                self.document.update(label, name=name.strip())

        self.scheduler.queue(command)

    def move(self, label: int, to: int) -> None:
        """Give a class another place in the order, with its name, strokes and pixels."""

        def command() -> None:
            order = list(range(1, self.count + 1))
            if label != to and label in order and to in order:
                order.insert(to - 1, order.pop(label - 1))
                self._reorder(order)

        self.scheduler.queue(command)

    def remove(self, label: int) -> None:
        self.scheduler.queue(
            lambda: self._reorder([k for k in range(1, self.count + 1) if k != label])
        )

    def clear(self) -> None:
        """Remove all strokes, and the results that came from them. Names stay."""

        def command() -> None:
            with self.document.step():
                self._store({key: PlaneStrokes.blank(key[1]) for key in self._sheets()})

        self.scheduler.queue(command)

    def _take(self, stroke: Stroke) -> None:
        sheets = self._with(stroke)
        with self.document.step(keep_preview=True):
            self._store(sheets)

    def _reorder(self, order: list[int]) -> None:
        doc, before = self.document, range(1, self.count + 1)
        new_ids = {k: order.index(k) + 1 if k in order else 0 for k in before}
        moved = {old: new for old, new in new_ids.items() if old != new}
        with doc.step():
            records, sheets = {k: doc.record(k) for k in before}, self._sheets()
            for box in map(doc.blocks.box, doc.blocks.touching()):
                values = np.array(doc.labels[box])
                if values.any():
                    self._write([Patch(box, values == old, new) for old, new in moved.items()])
            for old in moved:
                doc.forget(old)
            for old, new in moved.items():
                if new:
                    doc.update(new, name=records[old].name, status=records[old].status)
            # A removed class leaves a blank sheet, so that its planes are solved again.
            kept: StrokesByPlane = {
                (1, at): PlaneStrokes.blank(at) for k, at in sheets if not new_ids[k]
            }
            for (old, at), sheet in sheets.items():
                if new := new_ids[old]:
                    inks = np.full_like(sheet.inks, new)
                    kept[new, at] = PlaneStrokes(at, sheet.points.copy(), inks)
            doc.set("highest", len(order))
            self._store(kept)
            self._renumbered(new_ids)

    def _outdate(self) -> None:
        self._store({key: replace(sheet, solved=False) for key, sheet in self._sheets().items()})

    def _sheets(self) -> StrokesByPlane:
        records = sorted(self.document.records.items())
        return {(k, sheet.position): sheet for k, record in records for sheet in record.sheets}

    def _with(self, stroke: Stroke) -> StrokesByPlane:
        """All sheets, as a stroke leaves them. Its paint replaces that of other classes."""
        sheets = self._sheets()
        for position, _, inks in stroke.by_plane():
            for ink in set(inks.tolist()) - {ERASER}:
                sheets.setdefault((ink, position), PlaneStrokes.blank(position))
        for (label, position), sheet in sheets.items():
            # A sheet that crosses the stroke's plane loses the pixels that they share, too.
            on_it = stroke.lies_in(position)
            own = (stroke.inks[on_it] == label) & (set(free_axes(position)) == set(stroke.axes))
            painted = sheet.painted(stroke.points[on_it][:, free_axes(position)], own * label)
            if not painted.same_paint(sheet):
                sheets[label, position] = painted
        return sheets

    def _store(self, sheets: StrokesByPlane) -> None:
        doc = self.document
        for label in {k for k, _ in sheets} | set(doc.records):
            own = tuple(sheet for (k, _), sheet in sheets.items() if k == label)
            if own != doc.record(label).sheets:
                doc.update(label, sheets=own)
                doc.set("highest", max(doc.state["highest"], label if own else 0))

    def _settle(self) -> None:
        def apply(patches: list[Patch], solved: StrokesByPlane) -> None:
            with self.document.amendment():
                self._write(patches)
                sheets = (self._sheets() | solved).items()
                self._store({key: s for key, s in sheets if len(s.inks) or not s.solved})

        self._solve(self._sheets(), apply)

    def _outdated(self, sheets: StrokesByPlane) -> list[Position]:
        return list(dict.fromkeys(self.scope(s.position) for s in sheets.values() if not s.solved))

    def _solve(
        self,
        sheets: StrokesByPlane,
        apply: Callable[[list[Patch], StrokesByPlane], None],
        quiet: bool = False,
    ) -> None:
        segmenters = {scope: self.segmenter(scope) for scope in self._outdated(sheets)}
        labels = self.document.committed()

        def compute(cancel: Callable[[], bool]) -> tuple[list[Patch], StrokesByPlane, str]:
            solved: StrokesByPlane = {}
            patches, message = [], ""
            for scope, segment in segmenters.items():
                own = {key: s for key, s in sheets.items() if self.scope(s.position) == scope}
                points = np.concatenate([sheet.lifted() for sheet in own.values()])
                inks = np.concatenate([sheet.inks for sheet in own.values()])
                plane = Plane(labels, scope)
                new = np.zeros(plane.shape, np.uint8)
                if len(np.unique(inks)) >= self.fewest:
                    try:
                        new = segment(Marks(points[:, free_axes(scope)], inks), cancel)
                    except ValueError as error:  # the strokes stay, for the user to mend
                        message = str(error)
                        continue
                patches += differences(plane[boxes.whole(plane.shape)], new, scope)
                solved |= {key: replace(sheet, solved=True) for key, sheet in own.items()}
            return patches, solved, message

        def finish(found: tuple[list[Patch], StrokesByPlane, str]) -> None:
            apply(*found[:2])
            if found[2] and not quiet:
                self.document.notice.emit(found[2])

        if segmenters:
            self.scheduler.start(Job(compute, finish))

    def _write(self, patches: list[Patch]) -> None:
        for patch in patches:
            self.document.write(patch, from_sheet=True)
