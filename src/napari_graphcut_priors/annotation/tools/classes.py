"""Painting classes: each ink is one, and the whole plane follows from the strokes on it."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ...base import boxes
from ...base.planes import Plane, Position, extent, free_axes
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ..document.document import Document
from ..document.state import HIGHEST
from ..document.strokes import ERASER, PlaneStrokes, Stroke
from .scheduler import Job
from .tool import Tool, gesture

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
        return min(max(self.document.get(HIGHEST), self.fewest), MAX_CLASSES)

    @property
    def names(self) -> list[str]:
        record = self.document.record
        return [record(k).name or f"{self.noun} {k}" for k in range(1, self.count + 1)]

    def visible_strokes(self) -> tuple[PlaneStrokes, ...]:
        return tuple(self._strokes().values())

    @gesture("paint")
    def paint(self, stroke: Stroke) -> None:
        self.scheduler.queue(lambda: self._take(stroke))

    def preview(self, stroke: Stroke) -> None:
        def apply(patches: list[Patch], _: StrokesByPlane) -> None:
            self.document.preview(patches, lambda: self._write(patches))

        self.scheduler.preview(lambda: self._solve(self._with(stroke), apply, quiet=True))

    @gesture("add")
    def add(self, name: str = "") -> None:
        def command() -> None:
            if self.count == MAX_CLASSES:
                raise ValueError(f"There can be {MAX_CLASSES} at most. Remove one first.")
            with self.document.step():
                self.document.set(HIGHEST, self.count + 1)
                self.document.update(self.count, name=name)

        self.scheduler.queue(command)

    @gesture("rename")
    def rename(self, label: int, name: str) -> None:
        def command() -> None:
            with self.document.step():
                self.document.update(label, name=name.strip())

        self.scheduler.queue(command)

    @gesture("move")
    def move(self, label: int, to: int) -> None:
        """Give a class another place in the order, with its name, strokes and pixels."""

        def command() -> None:
            order = list(range(1, self.count + 1))
            if label != to and label in order and to in order:
                order.insert(to - 1, order.pop(label - 1))
                self._reorder(order)

        self.scheduler.queue(command)

    @gesture("remove")
    def remove(self, label: int) -> None:
        self.scheduler.queue(
            lambda: self._reorder([k for k in range(1, self.count + 1) if k != label])
        )

    @gesture("clear")
    def clear(self) -> None:
        """Remove all strokes, and the results that came from them. Names stay."""

        def command() -> None:
            with self.document.step():
                self._store({key: PlaneStrokes.blank(key[1]) for key in self._strokes()})

        self.scheduler.queue(command)

    def _take(self, stroke: Stroke) -> None:
        strokes = self._with(stroke)
        with self.document.step(keep_preview=True):
            self._store(strokes)

    def _reorder(self, order: list[int]) -> None:
        doc, before = self.document, range(1, self.count + 1)
        new_ids = {k: order.index(k) + 1 if k in order else 0 for k in before}
        moved = {old: new for old, new in new_ids.items() if old != new}
        with doc.step():
            records, strokes = {k: doc.record(k) for k in before}, self._strokes()
            for box in map(doc.blocks.box, sorted(doc.label_index.filled())):
                values = np.array(doc.labels[box])
                if values.any():
                    self._write([Patch(box, values == old, new) for old, new in moved.items()])
            for old in moved:
                doc.forget(old)
            for old, new in moved.items():
                if new:
                    doc.update(new, name=records[old].name, status=records[old].status)
            # A removed class leaves blank strokes, so that its planes are solved again.
            kept: StrokesByPlane = {
                (1, at): PlaneStrokes.blank(at) for k, at in strokes if not new_ids[k]
            }
            for (old, at), drawn in strokes.items():
                if new := new_ids[old]:
                    inks = np.full_like(drawn.inks, new)
                    kept[new, at] = PlaneStrokes(at, drawn.points.copy(), inks)
            doc.set(HIGHEST, len(order))
            self._store(kept)
            self._renumbered(new_ids)

    def _outdate(self) -> None:
        self._store({key: replace(drawn, solved=False) for key, drawn in self._strokes().items()})

    def _strokes(self) -> StrokesByPlane:
        records = sorted(self.document.records.items())
        return {(k, drawn.position): drawn for k, record in records for drawn in record.strokes}

    def _with(self, stroke: Stroke) -> StrokesByPlane:
        """All strokes, as a stroke leaves them. Its paint replaces that of other classes."""
        strokes = self._strokes()
        for position, _, inks in stroke.by_plane():
            for ink in set(inks.tolist()) - {ERASER}:
                strokes.setdefault((ink, position), PlaneStrokes.blank(position))
        for (label, position), drawn in strokes.items():
            # A plane that crosses the stroke's own loses the pixels that they share, too.
            on_it = stroke.lies_in(position)
            own = (stroke.inks[on_it] == label) & (set(free_axes(position)) == set(stroke.axes))
            painted = drawn.painted(stroke.points[on_it][:, free_axes(position)], own * label)
            if not painted.same_paint(drawn):
                strokes[label, position] = painted
        return strokes

    def _store(self, strokes: StrokesByPlane) -> None:
        doc = self.document
        for label in {k for k, _ in strokes} | set(doc.records):
            own = tuple(drawn for (k, _), drawn in strokes.items() if k == label)
            if own != doc.record(label).strokes:
                doc.update(label, strokes=own)
                doc.set(HIGHEST, max(doc.get(HIGHEST), label if own else 0))

    def _settle(self) -> None:
        def apply(patches: list[Patch], solved: StrokesByPlane) -> None:
            with self.document.amendment():
                self._write(patches)
                strokes = (self._strokes() | solved).items()
                self._store({key: s for key, s in strokes if len(s.inks) or not s.solved})

        self._solve(self._strokes(), apply)

    def _unfinished(self) -> tuple[Collection[int], list[boxes.Box] | None]:
        places = [extent(scope, self.document.shape) for scope in self._outdated(self._strokes())]
        return range(1, self.count + 1) if places else (), places

    def _outdated(self, strokes: StrokesByPlane) -> list[Position]:
        return list(dict.fromkeys(self.scope(s.position) for s in strokes.values() if not s.solved))

    def _solve(
        self,
        strokes: StrokesByPlane,
        apply: Callable[[list[Patch], StrokesByPlane], None],
        quiet: bool = False,
    ) -> None:
        segmenters = {scope: self.segmenter(scope) for scope in self._outdated(strokes)}
        labels = self.document.committed()

        def compute(cancel: Callable[[], bool]) -> tuple[list[Patch], StrokesByPlane, str]:
            solved: StrokesByPlane = {}
            patches, message = [], ""
            for scope, segment in segmenters.items():
                own = {key: s for key, s in strokes.items() if self.scope(s.position) == scope}
                points = np.concatenate([drawn.lifted() for drawn in own.values()])
                inks = np.concatenate([drawn.inks for drawn in own.values()])
                plane = Plane(labels, scope)
                new = np.zeros(plane.shape, np.uint8)
                if len(np.unique(inks)) >= self.fewest:
                    try:
                        new = segment(Marks(points[:, free_axes(scope)], inks), cancel)
                    except ValueError as error:  # the strokes stay, for the user to mend
                        message = str(error)
                        continue
                patches += differences(plane[boxes.whole(plane.shape)], new, scope)
                solved |= {key: replace(drawn, solved=True) for key, drawn in own.items()}
            return patches, solved, message

        def finish(found: tuple[list[Patch], StrokesByPlane, str]) -> None:
            apply(*found[:2])
            if found[2] and not quiet:
                self.document.notice.emit(found[2])

        if segmenters:
            self.scheduler.start(Job(compute, finish))

    def _write(self, patches: list[Patch]) -> None:
        for patch in patches:
            self.document.write(patch, from_strokes=True)
