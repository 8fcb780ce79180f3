"""Following objects through the stack, and again after each correction."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...base import boxes
from ...base.masks import depth_in
from ...base.planes import Plane, Position, extent, free_axes, position_of
from ...io.arrays import LazyArray
from ...methods.common.inputs import read_picture
from ...methods.common.result import Patch, Stop
from ...methods.common.settings import EMSettings, PropagateSettings
from ...methods.propagate.api import Keys, follower_for, key_outlines, reachable, sweep
from ...methods.propagate.sweep import Found
from ..document.cancelling import log_cancel
from ..document.document import Document
from ..document.learnt import with_model
from ..document.records import Followed
from ..document.state import CURRENT, TO_FOLLOW, Direction, Run
from ..document.strokes import BACKGROUND_INK, PlaneStrokes
from .correction import with_shared
from .scheduler import Job

_MARK_RADIUS = 3
"""Of the background dab that says that an object is not on a slice."""


class Course(NamedTuple):
    """How something that was followed runs through a stack of `depth` slices."""

    confidence: dict[int, float]
    """By followed slice."""
    given: set[int]
    """The slices that the user has settled."""
    depth: int

    @property
    def stops(self) -> list[int]:
        """The slices that were not reached, next to one that was."""
        known = self.confidence.keys() | self.given
        beside = {z + step for z in self.confidence or self.given for step in (-1, 1)}
        return sorted(z for z in beside - known if 0 <= z < self.depth)


class Tracker:
    """Runs wait in the document's state, so that undo drops one and redo brings it back."""

    def __init__(self, document: Document) -> None:
        self.document, self.scheduler = document, document.scheduler

    @property
    def pending(self) -> tuple[Run, ...]:
        return self.document.get(TO_FOLLOW)

    def course(self, position: Position) -> Course:
        """Of the current object, through the slices parallel to `position`."""
        doc, label = self.document, self.document.get(CURRENT)
        if (axis := self.document.image.followed_axis(position)) is None or not label:
            return Course({}, set(), 0)
        run = Run(position, axis, "both", False)
        confidence = {z: f.confidence for z, f in sorted(self._followed(label, run).items())}
        places = doc.label_index.find(label, extent(run.at(None), doc.shape))
        present = {z for box in places for z in range(box[axis].start, box[axis].stop)}
        given = (present | self._absent(label, run)) - confidence.keys()
        return Course(confidence, given, doc.shape[axis])

    def least_sure(self, passed_over: set[int]) -> int | None:
        """The followed object that has the most doubtful slice."""
        lowest = {
            label: min(followed.confidence for followed in planes.values())
            for label, planes in self.document.followed.items()
            if planes and label not in passed_over
        }
        return min(lowest, key=lowest.__getitem__, default=None)

    def propagate(
        self, position: Position, direction: Direction, max_slices: int | None, everything: bool
    ) -> None:
        def command() -> None:
            if (axis := self.document.image.followed_axis(position)) is None:
                raise ValueError("Following needs a stack, in the 2D view.")
            run = Run(position, axis, direction, False, (), max_slices)
            if everything:
                run = run._replace(labels=self._travellers(run))
            elif not self.document.get(CURRENT):
                raise ValueError("Outline an object first, or pick one with U.")
            with self.document.step():
                self.document.set(TO_FOLLOW, (run,))

        self.scheduler.queue(command, after_result=True)

    def direction_at(self, label: int, position: Position) -> int | None:
        """The way in which an object was followed onto a plane, or else only away from it."""
        axis = self.document.image.followed_axis(position) or 0
        followed, z = self._followed(label, Run(position, axis, "both", False)), position[axis] or 0
        if z in followed:
            return followed[z].direction
        for drawn in self.document.record(label).strokes:
            if drawn.position == position and drawn.followed:
                return drawn.followed[1]
        onward = [s for s in (1, -1) if z + s in followed and followed[z + s].direction == s]
        return onward[0] if len(onward) == 1 else None

    def mark_absent(self, label: int, position: Position, where: Patch) -> None:
        """Within a step: put a background dab in the middle of `where`, so that runs stop there."""
        depth = depth_in(where.mask)
        pixels = np.argwhere(where.mask)
        middle = np.unravel_index(depth.argmax(), depth.shape)
        dab = pixels[np.linalg.norm(pixels - middle, axis=1) <= _MARK_RADIUS]
        drawn = PlaneStrokes.blank(position).painted(
            dab + boxes.starts(where.box), np.full(len(dab), BACKGROUND_INK)
        )
        others = [s for s in self.document.record(label).strokes if s.position != position]
        self.document.update(label, strokes=(*others, replace(drawn, solved=True)))

    def outdate(self, planes: Iterable[Position]) -> None:
        """Within a step that will change these planes: redo the slices that came from them."""
        runs, label = list(self.pending), self.document.current
        for position in planes:
            if (axis := self.document.image.followed_axis(position)) is None:
                continue
            followed = self._followed(label, Run(position, axis, "both", True))
            z = position[axis] or 0
            for step in (1, -1):
                if any(at in followed and followed[at].direction == step for at in (z, z + step)):
                    runs.append(Run(position, axis, "down" if step == 1 else "up", True))
        self.document.set(TO_FOLLOW, tuple(dict.fromkeys(runs)))

    def clear(self) -> None:
        """Within a step: remove all propagated outlines of the current object."""
        label = self.document.current
        for position in list(self.document.followed[label]):
            self.replace(label, position, None)
        self.document.set(TO_FOLLOW, ())

    def give_up(self) -> None:
        doc = self.document
        with doc.amendment():
            if self.pending:
                log_cancel(doc, {k for run in self.pending for k in run.labels or [doc.current]})
            doc.set(TO_FOLLOW, ())

    def keep_only(self, planes: Iterable[Position]) -> None:
        label = self.document.current
        with self.document.amendment():
            for position in self.document.followed[label].keys() - set(planes):
                self.replace(label, position, None)

    def resume(self) -> None:
        if not self.pending:
            return
        doc, run = self.document, self.pending[0]
        travelling, volume = run.labels or (doc.current,), run.at(None)
        earlier = {label: self._followed(label, run) for label in travelling}
        absent = {label: self._absent(label, run) for label in travelling}
        own = PropagateSettings(direction=run.direction, max_slices=run.max_slices)
        given = with_model(doc, with_shared(own, doc.settings(EMSettings)))
        model, settings = given.pop("model", None), PropagateSettings(**given)
        arguments, axis = doc.image.arguments(volume), free_axes(volume).index(run.axis)

        def compute(cancel: Callable[[], bool]) -> list[Stop]:
            keys = {k: self._keys(k, run, earlier[k], cancel) for k in travelling}
            if not (keys := {label: outlines for label, outlines in keys.items() if outlines}):
                if run.to_next_key:
                    return []
                raise ValueError("Outline an object first, or pick one with U.")
            picture, size = read_picture(boundary=settings.boundary, model=model, **arguments)
            walls = _without_followed(Plane(doc.labels, volume), keys, axis)
            follower = follower_for(picture, size, axis, [(walls, True)], keys, settings)
            known = [z for outlines in keys.values() for z in outlines]
            slices = reachable(known, follower.depth, settings)
            if run.to_next_key:
                slices = _to_next_key(run, [*known, *absent[travelling[0]]], follower.depth)
            for label, outlines in keys.items():  # an empty key slice ends a run
                nothing = Patch(boxes.whole((0, 0)), np.zeros((0, 0), bool), label)
                outlines |= dict.fromkeys(absent[label] - outlines.keys(), nothing)
            reached: dict[int, set[int]] = {}

            def changed(z: int, found: dict[int, Found]) -> None:
                reached.setdefault(z, set()).update(found)
                report(partial(self._show, run.at(z), dict(found)))
                report(partial(self.scheduler.progressed.emit, len(reached), len(slices)))

            report = partial(self.scheduler.report, cancel)
            stops = sweep(follower, keys, slices, changed, cancel).last_stops()
            for label, outlines in keys.items():
                for z, before in earlier[label].items():
                    # Removing one slice's profile must not cost the slices beyond it.
                    cut_off = _key_before(z, before.direction, outlines) in absent[label]
                    if z in slices and label not in reached.get(z, ()) and not cut_off:
                        report(partial(self._show, run.at(z), {label: None}))
            return stops

        def apply(stops: list[Stop]) -> None:
            with doc.amendment():
                doc.set(TO_FOLLOW, self.pending[1:])
            doc.notice.emit(_summary(travelling, stops))
            self.resume()

        self.scheduler.start(
            Job(compute, apply, replaceable=False, resumable=True, on_error=self.give_up)
        )

    def replace(self, label: int, position: Position, found: Found | None) -> None:
        """Within a step: take out a propagated outline, and put another in its place."""
        doc, now = self.document, None
        if before := doc.followed[label].get(position):
            doc.write(Patch(before.box, np.array(True), 0), only_over=label, from_strokes=True)
        if found is not None:
            patch = found.patch.tight().lifted(position)
            doc.write(patch, only_over=0, from_strokes=True)
            now = Followed(patch.box, found.confidence, found.direction)
        doc.set_followed(label, position, now)

    def _travellers(self, run: Run) -> tuple[int, ...]:
        """The objects on a run's slice, but for accepted ones that are on other slices too."""
        doc, z = self.document, run.position[run.axis]
        here = doc.label_index.table(within=extent(run.position, doc.shape)).ids
        ids, _, starts, stops = doc.label_index.table(within=extent(run.at(None), doc.shape))
        deep = set(ids[stops[:, run.axis] - starts[:, run.axis] > 1].tolist())
        found = [k for k in here.tolist() if k not in deep or doc.record(k).status != "done"]
        if not found:
            raise ValueError(f"Slice {z} has no object that is still to be followed.")
        return tuple(found)

    def _keys(
        self, label: int, run: Run, followed: dict[int, Followed], cancel: Callable[[], bool]
    ) -> dict[int, Patch]:
        doc, volume = self.document, run.at(None)
        axes = free_axes(volume)
        axis = axes.index(run.axis)
        found = doc.label_index.find(label, extent(volume, doc.shape), cancel)
        places = [tuple(box[a] for a in axes) for box in found]
        unknown = [
            b for b in places if not set(range(b[axis].start, b[axis].stop)) <= set(followed)
        ]
        outlines = key_outlines(Plane(doc.labels, volume), unknown, label, axis)
        # The first key sets the style of all outlines, so a new key must not take its place.
        drawn = [s.position[run.axis] for s in doc.record(label).strokes]
        order = sorted(outlines, key=lambda z: drawn.index(z) if z in drawn else len(drawn))
        return {z: outlines[z] for z in order if z not in followed}

    def _followed(self, label: int, run: Run) -> dict[int, Followed]:
        planes: Any = self.document.followed.get(label, {}).items()
        return {at[run.axis]: followed for at, followed in planes if _on_course(at, run)}

    def _absent(self, label: int, run: Run) -> set[int]:
        planes = [s.position for s in self.document.record(label).strokes if s.says_absent]
        return {at[run.axis] or 0 for at in planes if _on_course(at, run)}

    def _show(self, position: Position, found: dict[int, Found | None]) -> None:
        with self.document.amendment():
            for label in found if len(found) > 1 else ():  # they may have traded pixels
                self.replace(label, position, None)
            for label, outline in found.items():
                self.replace(label, position, outline)


def _on_course(position: Position, run: Run) -> bool:
    return position[run.axis] is not None and position == run.at(position[run.axis])


def _key_before(z: int, direction: int, keys: Iterable[int]) -> int | None:
    """The nearest key slice that a run in `direction` passes on its way to `z`, or `z` itself."""
    behind = [key for key in keys if (z - key) * direction >= 0]
    return min(behind, key=lambda key: abs(z - key), default=None)


def _to_next_key(run: Run, keys: list[int], depth: int) -> range:
    z, step = run.position[run.axis] or 0, 1 if run.direction == "down" else -1
    start = _key_before(z, step, keys)
    start = z if start is None else start
    end = _key_before(start + step, -step, keys)
    if step == 1:
        return range(start + 1, depth if end is None else end)
    return range(0 if end is None else end + 1, start)


def _without_followed(labels: Plane, keys: Keys, axis: int) -> Any:
    """The labels less the travellers' followed slices, which change while a run reads them."""
    if len(keys) == 1:
        return labels
    key_slices = {label: list(outlines) for label, outlines in keys.items()}

    def read(index: tuple[int | slice, ...]) -> np.ndarray:
        box = boxes.as_box(index, labels.shape)
        values = np.array(labels[box])
        for at, z in enumerate(range(box[axis].start, box[axis].stop)):
            plane = values[tuple(slice(None) if i is None else i for i in position_of(axis, at))]
            for label in key_slices.keys() & np.unique(plane).tolist():
                if z not in key_slices[label]:
                    plane[plane == label] = 0
        return boxes.as_indexed(values, index)

    return LazyArray(labels.shape, labels.dtype, read)


def _summary(labels: tuple[int, ...], stops: list[Stop]) -> str:
    early = [s for s in stops if s.reason not in ("end of stack", "key slice", "limit")]
    if len(labels) > 1:
        return (
            f"{len(labels)} objects were followed; {len({s.label for s in early})} stopped early."
        )
    ends = [
        f"{'Down' if s.direction == 1 else 'Up'}: {s.reason} after slice {s.slice - s.direction}."
        for s in early
    ]
    return " ".join([f"Object {labels[0]} was followed.", *ends[:4]])
