"""Following the current object through the stack, and again after each correction."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ...base.planes import Plane, Position, extent, free_axes, travel_axis
from ...methods.common.inputs import read_picture
from ...methods.common.result import Patch, Stop
from ...methods.common.settings import EMSettings, PropagateSettings
from ...methods.propagate.api import follower_for, key_outlines, reachable, sweep
from ...methods.propagate.sweep import Found
from ..document.document import Document
from ..document.gestures import Gesture
from ..document.records import Followed
from ..document.state import CURRENT, TO_FOLLOW, Direction, Run
from .scheduler import Job


class Tracker:
    """Runs wait in the document's state, so that undo drops one and redo brings it back."""

    def __init__(self, document: Document) -> None:
        self.document, self.scheduler = document, document.scheduler

    @property
    def pending(self) -> tuple[Run, ...]:
        return self.document.get(TO_FOLLOW)

    def confidences(self, position: Position) -> dict[int, float]:
        """Of the current object's propagated slices parallel to `position`."""
        if (axis := travel_axis(position)) is None:
            return {}
        followed = self._followed(Run(position, axis, "both", False))
        return {z: followed[z].confidence for z in sorted(followed)}

    def propagate(self, position: Position, direction: Direction) -> None:
        def command() -> None:
            if (axis := travel_axis(position)) is None:
                raise ValueError("Following needs a stack, in the 2D view.")
            if not self.document.get(CURRENT):
                raise ValueError("Outline a cell first, or reopen one.")
            with self.document.step():
                self.document.set(TO_FOLLOW, (Run(position, axis, direction, False),))

        self.scheduler.queue(command, after_result=True)

    def outdate(self, planes: Iterable[Position]) -> None:
        """Within a step that will change these planes: redo the slices that came from them."""
        runs = list(self.pending)
        for position in planes:
            if (axis := travel_axis(position)) is None:
                continue
            z, followed = position[axis] or 0, self._followed(Run(position, axis, "both", True))
            for step in (1, -1):
                if any(at in followed and followed[at].direction == step for at in (z, z + step)):
                    runs.append(Run(position, axis, "down" if step == 1 else "up", True))
        self.document.set(TO_FOLLOW, tuple(dict.fromkeys(runs)))

    def clear(self) -> None:
        """Within a step: remove all propagated outlines of the current object."""
        label = self.document.current
        for position in list(self.document.followed[label]):
            self._replace(label, position, None)
        self.document.set(TO_FOLLOW, ())

    def give_up(self) -> None:
        doc = self.document
        with doc.amendment():
            if self.pending:
                doc.log(Gesture("cells", "keep_followed", tuple(doc.followed[doc.current]), {}))
            doc.set(TO_FOLLOW, ())

    def keep_only(self, planes: Iterable[Position]) -> None:
        label = self.document.current
        with self.document.amendment():
            for position in self.document.followed[label].keys() - set(planes):
                self._replace(label, position, None)

    def resume(self) -> None:
        if not self.pending:
            return
        doc, run, label = self.document, self.pending[0], self.document.current
        volume, earlier = run.at(None), self._followed(run)
        shared = doc.settings(EMSettings).in_common()
        settings = PropagateSettings(**shared, direction=run.direction)
        arguments, labels = doc.image.arguments(volume), Plane(doc.labels, volume)
        axes = free_axes(volume)
        axis = axes.index(run.axis)

        def compute(cancel: Callable[[], bool]) -> list[Stop]:
            found = doc.label_index.find(label, extent(volume, doc.shape), cancel)
            places = [tuple(box[a] for a in axes) for box in found]
            unknown = [
                b for b in places if not set(range(b[axis].start, b[axis].stop)) <= earlier.keys()
            ]
            outlines = key_outlines(labels, unknown, label, axis)
            keys = {label: {z: key for z, key in outlines.items() if z not in earlier}}
            if not keys[label]:
                raise ValueError("Outline a cell first, or reopen one.")
            picture, size = read_picture(boundary=settings.boundary, **arguments)
            follower = follower_for(picture, size, axis, [(labels, True)], keys, settings)
            slices, reached = _span(run, list(keys[label]), follower.depth, settings), set()

            def changed(z: int, found: dict[int, Found]) -> None:
                if label in found:
                    reached.add(z)
                    report(partial(self._show, label, run.at(z), found[label]))
                    report(partial(self.scheduler.progressed.emit, len(reached), len(slices)))

            report = partial(self.scheduler.report, cancel)
            stops = sweep(follower, keys, slices, changed, cancel).last_stops()
            for z in earlier.keys() & set(slices) - reached:
                report(partial(self._show, label, run.at(z), None))
            return stops

        def apply(stops: list[Stop]) -> None:
            with doc.amendment():
                doc.set(TO_FOLLOW, self.pending[1:])
            early = [s for s in stops if s.reason not in ("end of stack", "key slice", "limit")]
            ends = [
                f"{'Down' if s.direction == 1 else 'Up'}: {s.reason} at slice {s.slice}."
                for s in early
            ]
            doc.notice.emit(" ".join([f"Object {label} was followed.", *ends[:4]]))
            self.resume()

        self.scheduler.start(
            Job(compute, apply, replaceable=False, resumable=True, on_error=self.give_up)
        )

    def _followed(self, run: Run) -> dict[int, Followed]:
        planes: Any = self.document.followed.get(self.document.current, {}).items()
        return {
            at[run.axis]: f
            for at, f in planes
            if at[run.axis] is not None and at == run.at(at[run.axis])
        }

    def _show(self, label: int, position: Position, found: Found | None) -> None:
        with self.document.amendment():
            self._replace(label, position, found)

    def _replace(self, label: int, position: Position, found: Found | None) -> None:
        doc, now = self.document, None
        if before := doc.followed[label].get(position):
            doc.write(Patch(before.box, np.array(True), 0), only_over=label, from_strokes=True)
        if found is not None:
            patch = found.patch.tight().lifted(position)
            doc.write(patch, only_over=0, from_strokes=True)
            now = Followed(patch.box, found.confidence, found.direction)
        doc.set_followed(label, position, now)


def _span(run: Run, keys: list[int], depth: int, settings: PropagateSettings) -> range:
    if not run.to_next_key:
        return reachable(keys, depth, settings)
    z = run.position[run.axis] or 0
    if run.direction == "down":
        return range(z + 1, min((key for key in keys if key > z), default=depth))
    return range(max((key for key in keys if key < z), default=-1) + 1, z)
