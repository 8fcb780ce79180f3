"""Learning from the accepted objects, in the background.

A round runs on a thread of its own. Its model joins the last undo step when the user is between
two objects, and is logged there, so that undo, saving and replay need no learning.
"""

import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from psygnal import Signal

from ...base.control import Cancelled, stop_if
from ...image.units import MICROMETRES, factor
from ...io.synthetic import em_stack
from ...methods.common.settings import EMSettings
from ...methods.learning.api import learn, load_model
from ...models.object_model import ObjectModel
from ..document.document import Document
from ..document.gestures import Gesture
from ..document.learnt import model_of, why_unused
from ..document.state import CURRENT, MODEL, PAUSED, REJECTED, REJECTIONS, TAUGHT
from ..warmup.compiling import compiled_elsewhere
from .editor import Editor
from .examples import Examples, accepted
from .scheduler import Job
from .tool import gesture

FEWEST_OBJECTS = 5
_GROWTH, _LEAST_GROWTH = 0.4, 3
"""A round begins once the examples have grown by this share, and by this many."""
_POLL_SECONDS = 0.02


class _Round(NamedTuple):
    future: "futures.Future[bytes]"
    cancelled: threading.Event
    start: bytes | None
    """The model that it goes on from."""
    examples: int
    objects: frozenset[int]


class Learner(Editor):
    """Its owner calls `attend` after each change, and after `round_ended`."""

    name = "learning"
    round_ended = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._worker = futures.ThreadPoolExecutor(1, "graphcut-priors-learn")
        self._round: _Round | None = None
        self._awaited = False
        self._failure: tuple[int, str] = -1, ""
        """At which count of examples a round failed, and why."""

    @property
    def learning(self) -> bool:
        return self._round is not None and not self._round.future.done()

    @property
    def summary(self) -> str:
        doc, count = self.document, self._count()
        if (model := model_of(doc)) and (why := why_unused(doc, model, doc.settings(EMSettings))):
            return f"The model is not used: {why}."
        if doc.get(PAUSED):
            state = "Learning is paused."
        elif self._round is not None:
            state = "Learning…" if self.learning else "A new model waits for the next object."
        elif self._failure[0] == count:
            state = f"Could not learn: {self._failure[1]}"
        elif model is None:
            lacking = max(self._lacking(), 1)
            state = f"Accept {lacking} more, and it learns from your objects."
        else:
            state = ""
        return f"{model.summary} {state}".strip() if model else state

    def attend(self) -> None:
        """Drop, adopt or begin a round, as the annotation now calls for."""
        doc = self.document
        self._drop_outdated()
        if (run := self._round) and run.future.done() and self._between_objects():
            self._adopt(run)
        if self._is_due() and not doc.history.undone:
            self._begin()

    def catch_up(self) -> None:
        """For the next gesture: adopt a finished round, and wait for one if there is no model."""

        def command() -> None:
            self._drop_outdated()
            if self._is_due():
                self._begin()
            if (run := self._round) and (run.future.done() or not self.document.get(MODEL)):
                job = Job(partial(self._await, run), self._adopt, replaceable=False)
                job.activity = "Learning from your objects first. Cancel goes on without that."
                self.scheduler.start(job)

        self.scheduler.queue(command, after_result=True)

    def close(self) -> None:
        if self._round is not None:
            self._round.cancelled.set()
            self._round = None

    @gesture("use")
    def use(self, model: bytes | None, count: int | None = None) -> None:
        """Outline with this model from now on. It knows `count` examples; by default, all."""

        def command() -> None:
            known = max(self._count(), load_model(model).lessons.examples if model else 0)
            with self.document.step():
                self.document.set(MODEL, model)
                self.document.set(TAUGHT, known if count is None else count)

        self.scheduler.queue(command, after_result=True)

    @gesture("reset")
    def reset(self) -> None:
        """Forget the model and the rejected outlines. The next accepted object starts it anew."""

        def command() -> None:
            with (doc := self.document).step():
                doc.set(MODEL, None)
                doc.set(REJECTED, ())
                doc.set(TAUGHT, self._count())

        self.close()
        self.scheduler.queue(command, after_result=True)

    @gesture("pause")
    def pause(self, paused: bool) -> None:
        def command() -> None:
            with self.document.step():
                self.document.set(PAUSED, paused)

        self.scheduler.queue(command, after_result=True)

    def load(self, path: Path) -> None:
        """Use a model file, at this image's pixel size if both have a unit."""
        if not isinstance(model := load_model(path), ObjectModel):
            raise ValueError(f"{path.name} is a model of layers. Use it in Tissue layers.")
        if why := why_unused(self.document, model, EMSettings()):
            raise ValueError(f"{path.name} does not suit this image: {why}.")
        then, now, zoom = model.lessons, self.document.image.geometry, 1.0
        if then.pixel_size and then.unit in MICROMETRES and now.unit in MICROMETRES:
            zoom = then.pixel_size * factor(then.unit, now.unit) / self._pixel_size()
        self.use(model.with_lessons(scale=zoom * then.scale, pixel_size=None, unit=None).to_bytes())

    def save(self, path: Path) -> None:
        if (model := model_of(self.document)) is None:
            raise ValueError("There is no model yet. Accept a few objects first.")
        if (unit := self.document.image.geometry.unit) in MICROMETRES:
            model = model.with_lessons(pixel_size=self._pixel_size(), unit=unit)
        model.save(path)

    def _pixel_size(self) -> float:
        return min(self.document.image.spacing[-2:])

    def _drop_outdated(self) -> None:
        """A round goes if learning is paused, or its model or one of its examples has gone."""
        doc = self.document
        if (run := self._round) is not None:
            stands = run.objects <= accepted(doc).keys() | {doc.get(CURRENT)}
            if doc.get(PAUSED) or doc.get(MODEL) != run.start or not stands:
                self.close()

    def _is_due(self) -> bool:
        idle = self._round is None and not self.document.get(PAUSED)
        return idle and self._lacking() <= 0 and self._failure[0] != self._count()

    def _await(self, run: _Round, cancel: Callable[[], bool]) -> _Round:
        self._awaited = True
        try:
            while futures.wait([run.future], _POLL_SECONDS).not_done:
                stop_if(cancel)
        finally:
            self._awaited = False
        return run

    def _count(self) -> int:
        return len(accepted(self.document)) + self.document.get(REJECTIONS)

    def _lacking(self) -> int:
        """How many examples are still needed for a round."""
        doc, taught = self.document, self.document.get(TAUGHT)
        growth = max(round(_GROWTH * taught), _LEAST_GROWTH) if doc.get(MODEL) else 1
        return max(FEWEST_OBJECTS - len(accepted(doc)), taught + growth - self._count())

    def _between_objects(self) -> bool:
        """Nor in the midst of a review, or of tuning proposals, which build on the last gesture."""
        doc = self.document
        last = doc.gestures.get(len(doc.gestures) - 1)
        building = last and (last.tool == "review" or last.name in ("propose", "merge_more"))
        occupied = self.scheduler.busy or doc.previewing or doc.get(CURRENT) or doc.history.undone
        return not (building or occupied)

    def _begin(self) -> None:
        doc, cancelled = self.document, threading.Event()
        work = partial(self._learn, Examples(doc), model_of(doc), cancelled)
        future = self._worker.submit(compiled_elsewhere, work, __name__)
        objects = frozenset(accepted(doc))
        self._round = _Round(future, cancelled, doc.get(MODEL), self._count(), objects)
        future.add_done_callback(lambda _: self.scheduler.soon(self.round_ended.emit))

    def _learn(
        self, examples: Examples, start: ObjectModel | None, cancelled: threading.Event
    ) -> bytes:
        def cancel() -> bool:
            """It is asked between short steps, so this is where learning gives way to the user."""
            while self.scheduler.busy and not self._awaited and not cancelled.wait(_POLL_SECONDS):
                pass
            return cancelled.is_set()

        model = learn(**examples.read(cancel), model=start, cancel=cancel)
        return model.with_lessons(pixel_size=None).to_bytes()

    def _adopt(self, run: _Round) -> None:
        if run is not self._round:
            return
        doc, self._round = self.document, None
        try:
            model = run.future.result()
        except Cancelled:
            return
        except Exception as error:
            self._failure = self._count(), str(error)
            if not isinstance(error, ValueError | MemoryError):
                self.scheduler.failed.emit(error)
            return
        with doc.amendment():
            doc.set(MODEL, model)
            doc.set(TAUGHT, run.examples)
            doc.log(Gesture(self.name, "use", (model, run.examples), {}))


def exercise() -> None:
    """Call every kernel that learning uses: on cells between lines, and on spots."""
    image, cells = em_stack((1, 96, 96), cell_size=24)
    spots = np.tile(np.hypot(*np.indices((32, 32)) - 16) < 8, (3, 3))

    def stop(*_: int) -> None:
        raise Cancelled  # one step is enough

    for picture, labels in ((image[0], cells[0]), (spots * 100.0 + image[0] / 8, spots)):
        with suppress(Cancelled):
            learn(picture, labels, complete=True, progress=stop)
