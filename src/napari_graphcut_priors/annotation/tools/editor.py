"""Correcting any labels: grow, trim, split, merge, delete and lock."""

from collections.abc import Callable

import numpy as np

from ...base.masks import among
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ...methods.common.settings import EditSettings
from ...methods.edit.api import edit
from ..document.state import CURRENT
from ..document.strokes import BACKGROUND_INK, OBJECT_INK, SPLIT_INK, Stroke
from .correction import correct
from .scheduler import Job
from .tool import Tool, gesture


class Editor(Tool):
    """Objects whose status is "done" are locked."""

    name = "edit"
    settings_class = EditSettings
    kind = "objects"

    @property
    def picked(self) -> int | None:
        return self.document.get(CURRENT)

    @gesture("paint")
    def paint(self, stroke: Stroke) -> None:
        self.scheduler.queue(lambda: self._correct(stroke, preview=False), after_result=True)

    def preview(self, stroke: Stroke) -> None:
        self.scheduler.preview(lambda: self._correct(stroke, preview=True))

    @gesture("pick")
    def pick(self, label: int | None) -> None:
        def command() -> None:
            with self.document.step():
                self.document.set(CURRENT, label)

        self.scheduler.queue(command, after_result=True)

    @gesture("toggle_lock")
    def toggle_lock(self, label: int) -> None:
        def command() -> None:
            doc = self.document
            locks = doc.record(label).status != "done"
            with doc.step():
                doc.update(label, status="done" if locks else "in progress")
                if locks and self.picked == label:
                    doc.set(CURRENT, None)
            doc.notice.emit(f"Object {label} is {'locked' if locks else 'unlocked'}.")

        self.scheduler.queue(command, after_result=True)

    @gesture("merge")
    def merge(self, label: int) -> None:
        """Make an object part of the picked one."""

        def command() -> None:
            if self.picked in (None, label):
                raise ValueError("Pick one object, then point at another to merge it in.")
            self._relabel(label, self.document.current)

        self.scheduler.queue(command, after_result=True)

    @gesture("delete")
    def delete(self, label: int) -> None:
        self.scheduler.queue(lambda: self._relabel(label, 0), after_result=True)

    def _check_unlocked(self, *labels: int) -> None:
        for label in labels:
            if self.document.record(label).status == "done":
                raise ValueError(f"Object {label} is locked. Unlock it first.")

    def _relabel(self, old: int, new: int) -> None:
        doc = self.document
        self._check_unlocked(old, new)
        doc.drop_preview()

        def compute(cancel: Callable[[], bool]) -> list[Patch]:
            places = doc.label_index.find(old, cancel=cancel)
            return [Patch(box, np.asarray(doc.labels[box]) == old, new) for box in places]

        def apply(patches: list[Patch]) -> None:
            with doc.step():
                for patch in patches:
                    doc.write(patch, only_over=old)
                doc.forget(old)
                if self.picked == old:
                    doc.set(CURRENT, None)
            doc.corrected.emit(patches)

        self.scheduler.start(Job(compute, apply, replaceable=False))

    def _correct(self, stroke: Stroke, preview: bool) -> None:
        doc = self.document
        done = [label for label, record in doc.records.items() if record.status == "done"]
        locked = np.array(done, np.uint64)
        # With nothing picked, a stroke grows the object that it starts in.
        start = int(doc.committed()[tuple(stroke.points[0].tolist())])
        label = self.picked or start or doc.new_id
        if OBJECT_INK in stroke.inks:
            self._check_unlocked(label)
        ids = {OBJECT_INK: label, BACKGROUND_INK: 0, SPLIT_INK: doc.new_id}
        correct(
            doc,
            stroke,
            ids,
            doc.settings(EditSettings),
            lambda values: among(values.astype(np.uint64), locked),
            preview=preview,
        )


def exercise() -> None:
    """Call every kernel that the tool uses."""
    disc = np.hypot(*np.indices((48, 48)) - 24) < 14
    edit(200 * disc, disc, Marks([(24, 20), (24, 28)], [0, 2]))
