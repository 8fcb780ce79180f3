"""Carrying layers through the stack, and again after each correction."""

import itertools
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ...base import boxes
from ...base.control import stop_if
from ...base.planes import Plane, Position, extent, free_axes
from ...io.arrays import LazyArray
from ...methods.common.result import Patch, Result
from ...methods.layers.carry.api import carry_layers
from ..document.document import Document
from ..document.state import CARRIED, TO_FOLLOW, Carried, Direction, Run
from .classes import differences
from .scheduler import Job
from .tracker import Course


class Carrier:
    """Runs wait in the document's state, as those of `Tracker` do.

    A slice counts as carried only while its checksum holds, so that no correction is overwritten,
    whichever brush made it.
    """

    def __init__(self, document: Document, arguments: Callable[[Position], dict[str, Any]]) -> None:
        """`arguments` gives those of `carry_layers` for a stack, but for its labels."""
        self.document, self.scheduler, self._arguments = document, document.scheduler, arguments

    def course(self, position: Position) -> Course:
        if (axis := self.document.image.followed_axis(position)) is None:
            return Course({}, set(), 0)
        known = self._known(Run(position, axis, "both", False))
        confidence = {z: c.confidence for z, c in known.items() if c.direction and not c.ended}
        given = {z for z, carried in known.items() if not carried.direction}
        return Course(confidence, given, self.document.shape[axis])

    def start(self, position: Position, direction: Direction, max_slices: int | None) -> None:
        """Within a step."""
        if (axis := self.document.image.followed_axis(position)) is None:
            raise ValueError("This image has one slice, so there is nowhere to carry to.")
        self.document.set(TO_FOLLOW, (Run(position, axis, direction, False, (), max_slices),))

    def outdate(self, planes: Iterable[Position]) -> None:
        """Within a step that has changed these planes: redo the slices that came from them."""
        doc, runs = self.document, list(self.document.get(TO_FOLLOW))
        for position in planes:
            if (axis := doc.image.followed_axis(position)) is None:
                continue
            z, known = position[axis] or 0, self._known(Run(position, axis, "both", True))
            for step in (1, -1):
                if z + step in known and known[z + step].direction == step:
                    runs.append(Run(position, axis, "down" if step == 1 else "up", True))
            if known:
                self._store([Carried(position)])
        doc.set(TO_FOLLOW, tuple(dict.fromkeys(runs)))

    def untouched(self) -> list[Carried]:
        return [
            c
            for c in self.document.get(CARRIED)
            if _checksum(self._plane(c.position)) == c.checksum
        ]

    def restamp(self, slices: list[Carried]) -> None:
        """Within a step that has renumbered the layers of these slices."""
        self._store([c._replace(checksum=_checksum(self._plane(c.position))) for c in slices])

    def give_up(self) -> None:
        with self.document.amendment():
            self.document.set(TO_FOLLOW, ())

    def resume(self) -> None:
        doc = self.document
        if not (runs := doc.get(TO_FOLLOW)):
            return
        run, known, depth = runs[0], self._known(runs[0]), doc.shape[runs[0].axis]
        stack = run.at(None)
        axis, labels = free_axes(stack).index(run.axis), Plane(doc.committed(), stack)
        arguments = partial(self._arguments, stack)

        def compute(cancel: Callable[[], bool]) -> Result | None:
            def is_key(z: int) -> bool:
                stop_if(cancel)
                plane = self._plane(run.at(z))
                return bool(plane.any()) and (
                    z not in known or _checksum(plane) != known[z].checksum
                )

            slices, keys = _span(run, depth, known, is_key)
            if not set(slices) - keys:
                return None
            result = carry_layers(
                **arguments(),
                labels=_only(labels, axis, keys),
                axis=axis,
                slices=slices,
                cancel=cancel,
                progress=lambda *at: self.scheduler.report(
                    cancel, partial(self.scheduler.progressed.emit, *at)
                ),
            )
            for z, confidence in next(iter(result.confidence.values())).items():
                position = run.at(z)
                if z in keys:
                    self.scheduler.report(cancel, partial(self._show, Carried(position), []))
                    continue
                plane = result[(slice(None),) * axis + (z,)]
                nearest = min(sorted(keys), key=lambda key: abs(key - z))
                direction = 1 if z > nearest else -1
                ended = any(
                    s.direction == direction
                    and nearest * direction < s.slice * direction <= z * direction
                    for s in result.stops
                )
                carried = Carried(position, confidence, direction, ended, _checksum(plane))
                patches = differences(self._plane(position), plane, position)
                self.scheduler.report(cancel, partial(self._show, carried, patches))
            return result

        def apply(result: Result | None) -> None:
            with doc.amendment():
                doc.set(TO_FOLLOW, doc.get(TO_FOLLOW)[1:])
            if result is None and not run.to_next_key:
                doc.notice.emit("Every slice there was divided or corrected by you.")
            elif result is not None and result.stops:
                ends = " and ".join(map(str, sorted({stop.slice for stop in result.stops})))
                doc.notice.emit(f"The layers were carried, and end at slice {ends}.")
            self.resume()

        self.scheduler.start(
            Job(compute, apply, replaceable=False, resumable=True, on_error=self.give_up)
        )

    def _plane(self, position: Position) -> np.ndarray:
        box = extent(position, self.document.shape)
        return np.asarray(self.document.labels[box]).reshape(
            [boxes.shape_of(box)[a] for a in free_axes(position)]
        )

    def _known(self, run: Run) -> dict[int, Carried]:
        slices = ((c.position[run.axis], c) for c in self.document.get(CARRIED))
        return {z: c for z, c in slices if z is not None and c.position == run.at(z)}

    def _show(self, carried: Carried, patches: list[Patch]) -> None:
        with self.document.amendment():
            for patch in patches:
                self.document.write(patch, from_strokes=True)
            self._store([carried])

    def _store(self, slices: list[Carried]) -> None:
        by_plane = {c.position: c for c in (*self.document.get(CARRIED), *slices)}
        self.document.set(CARRIED, tuple(by_plane.values()))


def _checksum(plane: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(plane, np.uint16).data)


def _span(
    run: Run, depth: int, known: dict[int, Carried], is_key: Callable[[int], bool]
) -> tuple[range, set[int]]:
    """The slices that a run covers, and the key slices in or next to them."""
    if run.to_next_key:
        z, step = run.position[run.axis] or 0, 1 if run.direction == "down" else -1
        chain = list(
            itertools.takewhile(
                lambda at: at in known and known[at].direction == step and not is_key(at),
                itertools.count(z + step, step),
            )
        )
        if not chain or not is_key(z):
            return range(0), set()
        return range(min(chain), max(chain) + 1), {z}
    if not (keys := set(filter(is_key, range(depth)))):
        raise ValueError("No slice has layers yet. Paint a stroke in each layer first.")
    reach = run.max_slices or depth
    first = min(keys) - reach * (run.direction != "down")
    last = max(keys) + reach * (run.direction != "up")
    return range(max(first, 0), min(last + 1, depth)), keys


def _only(labels: Any, axis: int, keys: set[int]) -> LazyArray:
    """The stack's `labels`, empty but for the slices `keys`."""

    def read(index: tuple[int | slice, ...]) -> np.ndarray:
        box = boxes.as_box(index, labels.shape)
        shown = [z in keys for z in range(box[axis].start, box[axis].stop)]
        values = np.zeros(boxes.shape_of(box), labels.dtype)
        if any(shown):
            np.moveaxis(values, axis, 0)[shown] = np.moveaxis(labels[box], axis, 0)[shown]
        return boxes.as_indexed(values, index)

    return LazyArray(labels.shape, labels.dtype, read)
