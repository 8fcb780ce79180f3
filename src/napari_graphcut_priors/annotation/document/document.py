"""An annotation: labels, what is known of each object, settings, and the history of them all."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from psygnal import Signal

from ...base import boxes
from ...base.blocks import Block, Blocks
from ...base.boxes import Box
from ...base.label_index import Counts, LabelIndex
from ...base.planes import Position, crosses
from ...base.stored import filled_blocks
from ...io.arrays import LazyArray
from ...methods.common.result import Patch
from ...methods.common.settings import Settings
from ..tools.scheduler import Job, Scheduler
from .changes import EntryChange, PixelChange
from .gestures import BY_HAND, CANCELLED, Gesture
from .history import Change, History, revert
from .image import Image
from .journal import Journal
from .lengths import in_same_pixels
from .records import Followed, ObjectState, Record
from .sparse import SparseArray
from .state import CURRENT, HIGHEST, LAST_PROPOSED, REJECTED, TO_FOLLOW, StateKey

Filled = Iterable[Block] | None
"""The blocks that may hold labels, if known."""
S = TypeVar("S", bound=Settings)
T = TypeVar("T")

_LARGEST_PLAIN_ARRAY = 2**31


def blank(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros that take memory only where they are written to."""
    if math.prod(shape) <= _LARGEST_PLAIN_ARRAY:
        return np.zeros(shape, dtype)
    return SparseArray(shape, dtype)


class Document:
    """Tools change it inside `step`, `amendment` or `preview`, in commands of its `scheduler`."""

    pixels_changed = Signal(tuple)
    """With the box."""
    labels_replaced = Signal()
    changed = Signal()
    """After any step, undo or redo."""
    notice = Signal(str)
    corrected = Signal(list)
    """With the patches that a stroke has changed."""
    sketched = Signal(list)
    """With the patches of a preview that is not written to the labels; with none when it ends."""

    def __init__(self, image: Image, labels: Any = None, filled: Filled = None) -> None:
        self.image, self.scheduler = image, Scheduler(self._settle)
        self.settlers: list[Callable[[], None]] = []
        """Tools add a command that brings outdated results up to date."""
        self.kind: str | None = None
        """Which tools it is for."""
        self.state: dict[StateKey[Any] | type[Settings], Any] = {}
        """Read it with `get` and `settings`."""
        self.records: dict[int, Record] = {}
        self.appearance: dict[str, Any] = {}
        """How its labels are shown, as JSON values."""
        self.revisions: dict[Path, str | None] = {}
        """What each folder held when this document last read or wrote it."""
        self.edits = -1
        """Rises with each change that a save would have to hold."""
        self._open: list[Change] | None = None
        self._sketching = False
        self.adopt(labels, filled)

    def adopt(self, labels: Any, filled: Filled = None) -> None:
        """Start afresh on other labels, or on blank ones. Settings, names and statuses stay."""
        self.scheduler.abort()
        self.labels = blank(self.image.shape, np.uint16) if labels is None else labels
        self.shape: tuple[int, ...] = tuple(self.labels.shape)
        self._journal = Journal.of(self.labels)
        if self._journal:
            self._journal.take_back_unfinished()
        self.history, self.edits = History(), self.edits + 1
        self.gestures: dict[int, Gesture] = {}
        """Those of the steps in effect, by number."""
        self.began_blank, self.replayable = labels is None, True
        self._preview: list[Change] = []
        self.records = {label: replace(r, strokes=()) for label, r in self.records.items()}
        self.blocks = blocks = Blocks.of(self.shape)
        self.followed: dict[int, dict[Position, Followed]] = defaultdict(dict)
        if filled is None:
            filled = () if labels is None else filled_blocks(labels, blocks)
        self.label_index = LabelIndex(lambda box: self.labels[box], blocks, filled)
        for key in (CURRENT, HIGHEST, TO_FOLLOW, LAST_PROPOSED, REJECTED):
            self.state.pop(key, None)
        if labels is not None:
            job = Job(self.label_index.table, self._counted, replaceable=False, dispensable=True)
            self.scheduler.queue(lambda: self.scheduler.start(job))
        self.labels_replaced.emit()
        self.changed.emit()

    def replace_array(self, labels: Any) -> None:
        """Go on with other labels. If only their type differs, strokes and history stay."""
        in_memory = isinstance(labels, np.ndarray) and isinstance(self.labels, np.ndarray)
        if in_memory and np.array_equal(labels, self.labels):
            self.labels, self._journal, self.edits = labels, Journal.of(labels), self.edits + 1
            self.changed.emit()
        else:
            self.adopt(labels)

    def _counted(self, counts: Counts) -> None:
        self.state[HIGHEST] = max(self.get(HIGHEST), int(counts.ids.max(initial=0)))
        self.changed.emit()
        self.scheduler.settle()  # what was under way when it was saved

    # Reading

    @property
    def current(self) -> int:
        """The object being worked on; a new id if none is."""
        return self.get(CURRENT) or self.new_id

    @property
    def new_id(self) -> int:
        return (self._before_preview(self.state, HIGHEST) or 0) + 1

    @property
    def previewing(self) -> bool:
        return bool(self._preview)

    @property
    def halted(self) -> bool:
        """After a Cancel, outdated results stay as they are until the next step."""
        last = self.gestures.get(len(self.gestures) - 1)
        return last is not None and last.tool == CANCELLED

    def object_states(self) -> list[ObjectState]:
        """By id, without the preview."""
        records = self.without_preview(self.records)
        followed = {label: self.without_preview(planes) for label, planes in self.followed.items()}
        labels = sorted(records.keys() | {label for label, planes in followed.items() if planes})
        return [ObjectState(k, records.get(k) or Record(), followed.get(k, {})) for k in labels]

    def without_preview(self, entries: dict[Any, Any]) -> dict[Any, Any]:
        """A copy of one of its dictionaries."""
        copy = dict(entries)
        for change in reversed(self._preview):
            if isinstance(change, EntryChange) and change.entries is entries:
                EntryChange(copy, change.key, change.value).swap()
        return copy

    def previewed_boxes(self) -> list[Box]:
        return [change.box for change in self._preview if isinstance(change, PixelChange)]

    def record(self, label: int) -> Record:
        return self.records.get(label, Record())

    def committed_record(self, label: int) -> Record:
        """The record without the preview."""
        return self._before_preview(self.records, label) or Record()

    def _before_preview(self, entries: dict[Any, Any], key: Any) -> Any:
        for change in self._preview:
            if isinstance(change, EntryChange) and change.entries is entries and change.key == key:
                return change.value
        return entries.get(key)

    def get(self, key: StateKey[T]) -> T:
        return self.state.get(key, key.default)

    def set_image(self, image: Image) -> None:
        """Other pixels, channels or pixel size. Lengths that were set keep their size in pixels."""
        then, self.image = self.image, image
        changed = not then.is_cut_like(image)
        if then.spacing != image.spacing:
            for key, value in list(self.state.items()):
                if isinstance(value, Settings):
                    self.state[key] = in_same_pixels(value, then.geometry, image.geometry)
                    changed |= self.state[key] != value
        if changed and self.gestures:
            self.replayable = False
        if then.geometry != image.geometry or not then.is_cut_like(image):
            self.changed.emit()

    def settings(self, kind: type[S]) -> S:
        return self.state.get(kind) or kind()

    def committed(self, transform: Callable[[np.ndarray], np.ndarray] = np.asarray) -> LazyArray:
        """The labels without the preview, for a job to read by boxes or planes of boxes."""
        labels = self.labels
        hidden = [(c.box, c.mask, c.values) for c in self._preview if isinstance(c, PixelChange)]

        def read(index: tuple[int | slice, ...]) -> np.ndarray:
            box = boxes.as_box(index, self.shape)
            values = np.array(labels[box])
            for place, mask, before in reversed(hidden):
                if boxes.size_of(both := boxes.overlap(place, box)):
                    old, part = np.zeros(mask.shape, values.dtype), boxes.within(both, place)
                    old[mask] = before
                    np.copyto(values[boxes.within(both, box)], old[part], where=mask[part])
            return transform(boxes.as_indexed(values, index))

        return LazyArray(self.shape, transform(np.zeros(1, labels.dtype)).dtype, read)

    # Changing

    @contextmanager
    def step(self, keep_preview: bool = False, gesture: Gesture | None = None) -> Iterator[None]:
        """All changes within are one undo step; if there is an error, none are made."""
        changes: list[Change] = []
        if keep_preview:
            changes, self._preview = self._preview, []
        with self._recording(changes):
            yield
            if changes and (gesture := gesture or self.scheduler.running_for):
                self.log(gesture)
        if changes:
            self.history.add(changes)
            self.edits += 1
        self.changed.emit()

    @contextmanager
    def amendment(self) -> Iterator[None]:
        """Changes within belong to the last step."""
        changes: list[Change] = []
        with self._recording(changes):
            yield
        self.history.amend(changes)
        self.edits += bool(changes)
        self.changed.emit()

    def preview(self, patches: list[Patch], write: Callable[[], None]) -> None:
        """Let `write` bring `patches` in, until the next change of any kind.

        Labels that may lie on disk are left alone, since a crash would keep the preview there.
        """
        if type(self.labels) is not np.ndarray:
            self._sketching = True
            self.sketched.emit(patches)
            return
        changes: list[Change] = []
        with self._recording(changes):
            write()
        self._preview = changes

    def drop_preview(self) -> None:
        if self._sketching:
            self._sketching = False
            self.sketched.emit([])
        changes, self._preview = self._preview, []
        revert(changes)

    @contextmanager
    def _recording(self, changes: list[Change]) -> Iterator[None]:
        self.drop_preview()
        self._open = changes
        try:
            yield
        except BaseException:
            revert(changes)
            raise
        finally:
            self._open = None
            self._end_journal()

    def _end_journal(self) -> None:
        if self._journal and self.scheduler.reporting:  # a step may arrive as a series of reports
            self.scheduler.soon(self._journal.end_step)
        elif self._journal:
            self._journal.end_step()

    def set(self, key: StateKey[T], value: T) -> None:
        if self.get(key) != value:
            self._apply(EntryChange(self.state, key, value))

    def set_settings(self, settings: Settings) -> None:
        if self.state.get(type(settings)) != settings:
            self._apply(EntryChange(self.state, type(settings), settings))

    def update(self, label: int, **fields: Any) -> None:
        self._apply(EntryChange(self.records, label, replace(self.record(label), **fields)))

    def log(self, gesture: Gesture) -> None:
        self._apply(EntryChange(self.gestures, len(self.gestures), gesture))

    def set_followed(self, label: int, position: Position, value: Followed | None) -> None:
        self._apply(EntryChange(self.followed[label], position, value))

    def forget(self, label: int) -> None:
        self._apply(EntryChange(self.records, label, None))

    def write(
        self, patch: Patch, *, only_over: int | None = None, from_strokes: bool = False
    ) -> None:
        """Write a patch, perhaps `only_over` one id.

        Unless it comes `from_strokes`, the strokes of the objects that it alters no longer explain
        their outline on that plane, and are dropped; a propagated outline becomes a key.
        """
        box, mask, label = patch
        present = np.asarray(self.labels[box])
        mask = mask & (present != label if only_over is None else present == only_over)
        if mask.any():
            self._fit(label)
            old = present[mask]
            self._apply(PixelChange(self._exchange, box, mask, np.array(label, self.labels.dtype)))
            self._note(box, old, np.array([label], np.uint64), from_strokes)

    def write_ids(self, box: Box, mask: np.ndarray, ids: np.ndarray) -> None:
        """Write the part under `mask` of an array over `box`. No object's record is changed."""
        if mask.any():
            self._fit(int((values := ids[mask]).max()))
            self._apply(PixelChange(self._exchange, box, mask, values.astype(self.labels.dtype)))

    def painted_by_hand(self, dabs: list[tuple[Box, np.ndarray, Any, Any]]) -> None:
        """Record what another brush has written: each box, mask, old values and new values."""
        self.scheduler.interrupt()
        packed = tuple(patch.packed() for dab in dabs for patch in _as_patches(*dab))
        with self.step(gesture=Gesture(BY_HAND, "paint", packed, {})):
            assert self._open is not None
            for box, mask, old, new in dabs:
                self._open.append(PixelChange(self._exchange, box, mask, old))
                self._note(box, old, np.asarray(new), from_strokes=False)
                self._touched(box)

        def announce() -> None:  # in a later turn, since a brush may tell before it writes
            for box, *_ in dabs:
                self._touched(box)
            self.changed.emit()

        self.scheduler.queue(announce)

    def take_back(self, dabs: list[tuple[Box, np.ndarray, Any, Any]]) -> None:
        """Restore what another brush has written over, leaving no step."""
        for box, mask, old, _ in reversed(dabs):
            self._exchange(box, mask, old)
        self._end_journal()

    def undo(self) -> None:
        self.scheduler.queue(lambda: self._travel(self.history.undo), undoes=True)

    def redo(self) -> None:
        self.scheduler.queue(lambda: self._travel(self.history.redo), undoes=True)

    def _settle(self) -> None:
        for settler in () if self.halted else self.settlers:
            settler()

    def _travel(self, move: Callable[[], None]) -> None:
        self.drop_preview()
        steps = len(self.history.done)
        move()
        self._end_journal()
        self.edits += steps != len(self.history.done)
        self.changed.emit()

    def _apply(self, change: Change) -> None:
        assert self._open is not None, "change the document inside a step"
        change.swap()
        self._open.append(change)

    def _note(self, box: Box, old: Any, new: np.ndarray, from_strokes: bool) -> None:
        self.set(HIGHEST, max(self.get(HIGHEST), int(new.max())))
        for label in () if from_strokes else {*np.unique(old).tolist(), *np.unique(new).tolist()}:
            for position in [at for at in self.followed.get(label, ()) if crosses(at, box)]:
                self.set_followed(label, position, None)
            if self.record(label).confidence is not None:
                self.update(label, confidence=None)
            strokes = self.record(label).strokes
            if any(plane.crosses(box) for plane in strokes):
                self.update(label, strokes=tuple(s for s in strokes if not s.crosses(box)))

    def _fit(self, label: int) -> None:
        """Widen the labels' type if it cannot hold `label`."""
        if label <= np.iinfo(self.labels.dtype).max:
            return
        if label >= 2**64 or type(self.labels) is not np.ndarray:
            raise ValueError(f"Id {label} does not fit in these {self.labels.dtype} labels.")
        self.labels = self.labels.astype(np.min_scalar_type(label))
        self.labels_replaced.emit()

    def _exchange(self, box: Box, mask: np.ndarray, values: Any) -> np.ndarray:
        self._fit(int(np.max(values, initial=0)))  # the user may have narrowed the type since
        region = np.asarray(self.labels[box])
        old = region[mask]
        if self._journal:
            self._journal.note(box, mask, old, values)
        region[mask] = values
        self.labels[box] = region
        self._touched(box)
        return old

    def _touched(self, box: Box) -> None:
        self.label_index.invalidate(box)
        self.pixels_changed.emit(box)


def _as_patches(box: Box, mask: np.ndarray, _: Any, new: Any) -> Iterator[Patch]:
    for label in np.unique(new).tolist():
        own = mask.copy()
        own[mask] = np.asarray(new) == label
        yield Patch(box, own, label)
