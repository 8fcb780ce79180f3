"""Repairs of any labels, traced or imported. Each is one gesture and one undo step."""

from collections.abc import Callable, Iterable
from typing import ClassVar

import numpy as np

from ...base import boxes
from ...base.masks import among
from ...base.planes import Position, crosses, extent
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ...methods.common.settings import EditSettings, Settings
from ...methods.edit.api import edit
from ...methods.propagate.sweep import pieces
from ..document.document import Document
from ..document.learnt import note_rejected
from ..document.records import Record
from ..document.state import CURRENT
from ..document.strokes import BACKGROUND_INK, OBJECT_INK, SPLIT_INK, TAKE_INK, Stroke
from .correction import correct, flat, profile_of, values_at
from .scheduler import Job
from .tool import Tool, gesture
from .tracker import Tracker


class Editor(Tool):
    """Accepted objects are locked, but for the one that a repair is aimed at."""

    name = "edit"
    settings_class: ClassVar[type[Settings]] = EditSettings
    kind = "objects"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.tracker = Tracker(document)

    @property
    def picked(self) -> int | None:
        return self.document.get(CURRENT)

    @gesture("paint")
    def paint(self, stroke: Stroke) -> None:
        self.scheduler.queue(lambda: self.correct(stroke, preview=False), after_result=True)

    def preview(self, stroke: Stroke) -> None:
        self.scheduler.preview(lambda: self.correct(stroke, preview=True))

    @gesture("pick")
    def pick(self, label: int | None) -> None:
        """Make an object the current one, or none, and leave its status as it is."""

        def command() -> None:
            with self.document.step():
                self.document.set(CURRENT, label)

        self.scheduler.queue(command, after_result=True)

    @gesture("toggle_lock")
    def toggle_lock(self, label: int) -> None:
        """Accept an object, or take that back. Annotations of format 1 hold this gesture."""

        def command() -> None:
            doc = self.document
            locks = doc.record(label).status != "done"
            with doc.step():
                doc.update(label, status="done" if locks else "in progress")
                if locks and self.picked == label:
                    doc.set(CURRENT, None)

        self.scheduler.queue(command, after_result=True)

    @gesture("merge")
    def merge(self, *labels: int, into: int | None = None) -> None:
        """Make objects part of another; by default, of the current one."""

        def command() -> None:
            target = into or self.picked
            if not target or not (others := [label for label in labels if label != target]):
                raise ValueError("Pick one object with U, then point at another to join them.")
            self._relabel(others, target)

        self.scheduler.queue(command, after_result=True)

    @gesture("delete")
    def delete(self, *labels: int) -> None:
        self.scheduler.queue(
            lambda: self._relabel(list(labels), 0, rejects=True), after_result=True
        )

    @gesture("remove_profile")
    def remove_profile(self, label: int, position: Position, point: tuple[int, ...] = ()) -> None:
        """Remove an object's piece at `point` on one plane; all its pieces there without one."""

        def command() -> None:
            doc = self.document
            profile = self._profile(label, position)
            parts = [piece.lifted(position) for piece in pieces(flat(profile, position))]
            at = boxes.around(np.array([point])) if point else None
            gone = [part for part in parts if at is None or part.within(at).any()] or parts
            with doc.step():
                for part in gone:
                    doc.write(part._replace(label=0), only_over=label)
                note_rejected(doc, gone)
                if (
                    len(gone) == len(parts)
                    and self.document.image.followed_axis(position) is not None
                ):
                    self.tracker.mark_absent(label, position, flat(profile, position))
            doc.corrected.emit(gone)

        self.scheduler.queue(command, after_result=True)

    @gesture("end_here")
    def end_here(self, label: int, position: Position, heading: int) -> None:
        """Make this an object's last slice.

        Beyond it is the way that it was followed here, or else `heading`, which is 1 or −1.
        Followed outlines there are removed. Anything else there becomes an object of its own.
        """

        def command() -> None:
            doc = self.document
            if (axis := self.document.image.followed_axis(position)) is None:
                raise ValueError("An object can end on a slice only in a stack, in the 2D view.")
            profile, z = self._profile(label, position), position[axis] or 0
            step = self.tracker.direction_at(label, position) or heading
            span = slice(z + 1, doc.shape[axis]) if step == 1 else slice(0, z)
            plane = extent(position, doc.shape)
            beyond = (*plane[:axis], span, *plane[axis + 1 :])

            def apply(parts: list[Patch]) -> None:
                followed = [at for at in doc.followed[label] if crosses(at, beyond)]
                new = doc.new_id
                with doc.step():
                    for at in followed:
                        self.tracker.replace(label, at, None)
                    for part in parts:
                        doc.write(part._replace(label=new), only_over=label)
                    if boxes.size_of(beyond):
                        after = (*position[:axis], z + step, *position[axis + 1 :])
                        self.tracker.mark_absent(label, after, flat(profile, position))
                rest = f" What lay beyond is now object {new}." if doc.new_id > new else ""
                way = "down" if step == 1 else "up"
                doc.notice.emit(f"Going {way}, object {label} ends at slice {z}.{rest}")

            def compute(cancel: Callable[[], bool]) -> list[Patch]:
                places = (
                    doc.label_index.find(label, beyond, cancel) if boxes.size_of(beyond) else []
                )
                return [Patch(box, np.array(True), 0) for box in places]

            self.scheduler.start(Job(compute, apply, replaceable=False))

        self.scheduler.queue(command, after_result=True)

    def correct(self, stroke: Stroke, preview: bool) -> None:
        """In a command: start the job that takes, trims or splits by a stroke."""
        doc = self.document
        under = values_at(doc.committed(), stroke.points)
        # With no current object, a stroke grows the one that it starts in.
        label = self.picked or int(under[0]) or doc.new_id
        aimed_at = set(under[stroke.inks == TAKE_INK].tolist())
        if len(parted := under[np.isin(stroke.inks, (BACKGROUND_INK, SPLIT_INK)) & (under != 0)]):
            aimed_at.add(int(parted[0]))
        done = {label for label, record in doc.records.items() if record.status == "done"}
        if OBJECT_INK in stroke.inks and label in done:
            doc.notice.emit(f"Object {label} is accepted. Pick it with U to change it.")
            return
        ids = {OBJECT_INK: label, TAKE_INK: label, BACKGROUND_INK: 0, SPLIT_INK: doc.new_id}

        def before(patches: list[Patch]) -> None:
            if patches and self.picked in (*under.tolist(), *(patch.label for patch in patches)):
                self.tracker.outdate(position for position, *_ in stroke.by_plane())

        locked = np.array(sorted(done - aimed_at), np.uint64)
        correct(doc, stroke, ids, locked, preview=preview, before=before)

    def _profile(self, label: int, position: Position) -> Patch:
        self.document.drop_preview()
        if profile := profile_of(self.document, label, position):
            return profile
        raise ValueError(f"Object {label} is not on this slice.")

    def _absorbed(self, old: list[int], new: int) -> None:
        """Within a step: these objects are now part of another, or of the background."""
        doc = self.document
        if new:
            doc.update(new, **_inherited(map(doc.record, [new, *old])))
        for label in doc.records.keys() & old:
            doc.forget(label)
        if self.picked in old:
            doc.set(CURRENT, new or None)

    def _relabel(self, old: list[int], new: int, rejects: bool = False) -> None:
        doc, ids = self.document, np.array(old, np.uint64)
        doc.drop_preview()

        def compute(cancel: Callable[[], bool]) -> list[Patch]:
            places = doc.label_index.find_any(ids, cancel)
            return [
                Patch(box, among(np.asarray(doc.labels[box], np.uint64), ids), new)
                for box in places
            ]

        def apply(patches: list[Patch]) -> None:
            with doc.step():
                for patch in patches:
                    doc.write(patch)
                self._absorbed(old, new)
                note_rejected(doc, patches if rejects else ())
            doc.corrected.emit(patches)

        self.scheduler.start(Job(compute, apply, replaceable=False))


def _inherited(records: Iterable[Record]) -> dict[str, str]:
    """The first name and the first class among objects that are joined."""
    found: dict[str, str] = {}
    for record in records:
        for field in ("name", "class_name"):
            found[field] = found.get(field) or getattr(record, field)
    return found


def exercise() -> None:
    """Call every kernel that the tool uses."""
    disc = np.hypot(*np.indices((48, 48)) - 24) < 14
    edit(200 * disc, disc, Marks([(24, 20), (24, 28)], [0, 2]))
