"""Labelling every object at once. The results are proposals until the user accepts them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import among, dilated
from ...base.memory import require
from ...base.planes import Plane, Position, extent, free_axes, lift
from ...io.synthetic import em_stack
from ...methods.common.settings import EMSettings
from ...methods.dense.api import segment_all
from ...methods.dense.result import DenseResult
from ...methods.dense.settings import DenseSettings
from ..document.document import Document
from ..document.state import CURRENT, HIGHEST, LAST_PROPOSED, Proposed
from ..document.turn import Turn
from .correction import tissue_arguments
from .editor import Editor
from .scheduler import Job
from .tool import gesture

_BYTES_PER_PIXEL = 12
"""The proposals as drawn and as written, and what undo holds."""


class _Drawn(NamedTuple):
    result: DenseResult
    blocks: list[tuple[Box, np.ndarray]]
    confidence: dict[int, float]


class Proposer(Editor):
    """A run replaces the untouched proposals in its region, and leaves all other objects alone."""

    name = "everything"
    settings_class = DenseSettings

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._cached: tuple[Proposed, dict[str, Any], Any, DenseResult] | None = None

    @gesture("propose")
    def propose(
        self, position: Position, view: Sequence[Sequence[int]] = (), along: int | None = None
    ) -> None:
        """Label the free axes of `position`; or only the objects wholly in a `view`'s corners.

        A stack's slices are numbered by the axis `along`, or else by its first.
        """

        def command() -> None:
            doc = self.document
            whole = boxes.whole(Plane(doc.labels, position).shape)
            box = boxes.between(*view) if view else whole
            corners = tuple(boxes.starts(box).tolist()), tuple(boxes.stops(box).tolist())
            self._run(Proposed(position, corners, doc.new_id, along), doc.settings(DenseSettings))

        self.scheduler.queue(command, after_result=True)

    @gesture("merge_more")
    def set_reach(self, reach: float) -> None:
        """Trade splits against merges, in the region that was labelled last."""

        def command() -> None:
            doc = self.document
            settings = doc.settings(DenseSettings).model_copy(update={"reach": reach})
            if (run := doc.get(LAST_PROPOSED)) and proposals(doc, untouched=True).size:
                self._run(run if self._is_latest() else run._replace(first=doc.new_id), settings)
            else:
                with doc.step():
                    doc.set_settings(settings)

        self.scheduler.queue(command, after_result=True)

    def preview_reach(self, reach: float, plane: Position) -> None:
        """While the control is dragged: show its effect on one plane."""

        def command() -> None:
            doc, run = self.document, self.document.get(LAST_PROPOSED)
            if not run or not (result := self._reusable(run, doc.settings(DenseSettings))):
                return
            region = lift(boxes.between(*run.corners), run.position)
            box = boxes.overlap(region, extent(plane, doc.shape))

            def write(drawn: _Drawn) -> None:
                doc.preview([], partial(self._write, drawn.blocks, np.empty(0, np.uint64), run))

            if boxes.size_of(box):
                self.scheduler.start(Job(lambda _: _draw(result.at(reach), run, [box]), write))

        self.scheduler.preview(command)

    @gesture("accept")
    def accept(self, *labels: int, least_confidence: float = 0) -> None:
        """Accept these objects; without any, all proposals that are at least so sure."""

        def command() -> None:
            doc = self.document
            sure = {k: doc.record(k).confidence for k in proposals(doc).tolist()}
            chosen = labels or [k for k, c in sure.items() if c is None or c >= least_confidence]
            with doc.step():
                for label in chosen:
                    doc.update(label, status="done")
                if self.picked in chosen:
                    doc.set(CURRENT, None)
            left = len(sure.keys() - set(chosen))
            doc.notice.emit(f"Accepted: {len(chosen):,}. Proposals left: {left:,}.")

        self.scheduler.queue(command, after_result=True)

    @gesture("discard")
    def discard(self) -> None:
        """Remove the proposals that the user has not touched."""

        def command() -> None:
            if not len(ids := proposals(self.document, untouched=True)):
                raise ValueError("There are no proposals to discard.")
            self._relabel(ids.tolist(), 0)

        self.scheduler.queue(command, after_result=True)

    def _is_latest(self) -> bool:
        """Whether nothing has happened since a run, so that its ids can be used again."""
        last = self.document.gestures.get(len(self.document.gestures) - 1)
        return last is not None and last[:2] in ((self.name, "propose"), (self.name, "merge_more"))

    def _reusable(self, run: Proposed, settings: DenseSettings) -> DenseResult | None:
        if self._cached is None or not self._is_latest():
            return None
        same = self._cached[0] is run and self._cached[2] is self.document.image
        return self._cached[3] if same and self._cached[1] == _but_reach(settings) else None

    def _run(self, run: Proposed, settings: DenseSettings) -> None:
        doc, region = self.document, boxes.between(*run.corners)
        doc.drop_preview()
        remedy = "Label a slice or the view, or use `graphcut-priors all`."
        require(_BYTES_PER_PIXEL * boxes.size_of(region), "Labelling all of this", remedy)
        lifted, cached = lift(region, run.position), self._reusable(run, settings)
        places = [boxes.overlap(lifted, doc.blocks.box(b)) for b in doc.blocks.touching(lifted)]
        untouched, image = proposals(doc, untouched=True), doc.image
        turn = Turn.of(run.position, run.along)
        arguments: dict[str, Any] = tissue_arguments(doc, run.position, turn) | {
            "reach": settings.reach,
            "outline": doc.settings(EMSettings).in_effect().get("outline", "auto"),
            "extent": settings.extent if len(region) == 3 else "auto",
        }

        def compute(cancel: Callable[[], bool]) -> tuple[_Drawn, np.ndarray]:
            ids, _, starts, stops = doc.label_index.table(cancel)
            inside = ((starts >= boxes.starts(lifted)) & (stops <= boxes.stops(lifted))).all(axis=1)
            old = ids[inside & among(ids, untouched)]
            kept = doc.committed(lambda values: values * ~_replaced(values, old, run))
            result = cached or segment_all(
                **arguments,
                labels=turn.array(Plane(kept, run.position)),
                region=turn.each(region),
                progress=partial(self.report_progress, cancel),
                cancel=cancel,
            )
            return _draw(result.at(settings.reach) if cached else result, run, places), old

        def apply(found: tuple[_Drawn, np.ndarray]) -> None:
            (result, blocks, confidence), old = found
            with doc.step():
                doc.set_settings(settings)
                self._write(blocks, old, run)
                for label in set(old.tolist()) - confidence.keys():
                    doc.forget(label)
                for label, sure in confidence.items():
                    doc.update(label, status="proposed", confidence=round(sure, 3))
                doc.set(HIGHEST, max(doc.get(HIGHEST), *confidence, 0))
                doc.set(LAST_PROPOSED, run)
            self._cached = doc.get(LAST_PROPOSED) or run, _but_reach(settings), image, result
            doc.notice.emit(
                f"{len(confidence):,} proposals, hatched. N accepts the one that you point at, "
                "and Shift+N all."
                if confidence
                else "No further whole object was found here."
            )

        self.scheduler.start(Job(compute, apply, replaceable=False, dispensable=True))

    def _write(self, blocks: list[tuple[Box, np.ndarray]], old: np.ndarray, run: Proposed) -> None:
        for box, values in blocks:
            present = np.asarray(self.document.labels[box])
            free = (present == 0) | _replaced(present, old, run)
            self.document.write_ids(box, free & (values != present), values)


def proposals(doc: Document, untouched: bool = False) -> np.ndarray:
    """The ids of the proposals, or of those that the user has neither changed nor described."""
    found = [label for label, record in doc.records.items() if record.status == "proposed"]
    return np.array([k for k in found if not (untouched and _is_touched(doc, k))], np.uint64)


def _is_touched(doc: Document, label: int) -> bool:
    record = doc.record(label)
    worked_on = record.strokes or doc.followed.get(label) or label == doc.get(CURRENT)
    return bool(record.confidence is None or record.name or record.class_name or worked_on)


def _replaced(values: np.ndarray, old: np.ndarray, run: Proposed) -> np.ndarray:
    """Where the earlier proposals are, or this run's own."""
    own = values >= run.first
    earlier = old[old < run.first]
    return own | among(values.astype(np.uint64), earlier) if len(earlier) else own


def _but_reach(settings: DenseSettings) -> dict[str, Any]:
    return settings.model_dump(exclude={"reach"})


def _draw(result: DenseResult, run: Proposed, places: list[Box]) -> _Drawn:
    """The proposals with ids from `run.first` on. Those that a view cuts off are left out."""
    if result.hierarchy is None or not result.object_confidence:
        return _Drawn(
            result, [(box, np.zeros(boxes.shape_of(box), np.uint8)) for box in places], {}
        )
    first, region = result.hierarchy.first_new_id, boxes.between(*run.corners)
    axes, labels = free_axes(run.position), Turn.of(run.position, run.along).back.array(result)

    def numbers(box: Box) -> np.ndarray:
        """From 1 for the proposals, and 0 elsewhere."""
        values = labels[box]
        return np.where(values >= first, values - values.dtype.type(first - 1), 0).astype(np.intp)

    wanted = np.ones(max(result.object_confidence) - first + 2, bool)
    wanted[0] = False
    if region != (whole := boxes.whole(labels.shape)):
        wider = boxes.grown(region, 1, whole)
        cut = dilated(~boxes.moved(np.ones(boxes.shape_of(region), bool), region, wider))
        wanted[numbers(region)[cut[boxes.within(region, wider)]]] = False
    ids = (np.cumsum(wanted, dtype=np.uint64) + np.uint64(run.first - 1)) * wanted
    ids = ids.astype(np.min_scalar_type(int(ids.max())))
    blocks, seen = [], np.zeros(len(ids), bool)
    for box in places:
        seen[found := numbers(tuple(box[axis] for axis in axes))] = True
        blocks.append((box, ids[found].reshape(boxes.shape_of(box))))
    sure = result.object_confidence
    confidence = {int(ids[n]): sure[n + first - 1] for n in np.flatnonzero(seen & wanted).tolist()}
    return _Drawn(result, blocks, confidence)


def exercise() -> None:
    """Call every kernel that the tool uses."""
    stack = em_stack((2, 64, 64), cell_size=24)[0]
    for image in (stack[0], stack):
        segment_all(image)[0]
