"""Going from one likely error to the next."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from ...base import boxes
from ...base.boxes import Box
from ...base.planes import Plane, Position, crosses, extent, free_axes, lift_points
from ...io.synthetic import em_stack
from ...methods.common.result import Patch
from ...methods.dense.settings import DenseSettings
from ...methods.review.api import Review, Suggestion, review
from ..document.document import Document
from ..document.gestures import Gesture
from ..document.state import ANSWERS, SavedAnswer
from ..document.turn import Turn
from .correction import tissue_arguments
from .editor import Editor
from .learner import Learner
from .scheduler import Job
from .tool import gesture

_SURVEY_AGAIN_BELOW = 2**22
"""After other edits, labels of fewer pixels are surveyed anew. Larger ones keep their ranking."""


class Question(NamedTuple):
    """A suggestion, in the whole array's axes."""

    kind: str
    ids: tuple[int, ...]
    probability: float
    place: tuple[int, ...]
    plane: Position
    """The one that shows it most clearly."""
    patches: list[Patch]


class _Session:
    """A review, and how the document has changed since it began. Only jobs use the review."""

    def __init__(self, plane: Position, position: Position, turn: Turn, basis: Any) -> None:
        self.plane, self.position, self.turn, self.basis = plane, position, turn, basis
        self.review: Review | None = None
        self.asked: Suggestion | None = None
        self.earlier = 0
        """The number of answers that it began with."""
        self.highest = 0
        """No id that it knows is higher."""
        self.edited = False
        """Whether labels have changed other than by its answers."""
        self.cancel: Callable[[], bool] = bool


class Reviewer(Editor):
    """The log holds each answer with its change, so a replay needs no review."""

    name = "review"
    asked = Signal()
    """When `question` has changed."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.question: Question | None = None
        self.only_current = False
        self._session: _Session | None = None
        self._last: Gesture | None = None
        """The last gesture when the question was put."""
        self._boxes: list[Box] = []
        self._seen: dict[int, Gesture] = {}
        """The log when the review began."""
        document.pixels_changed.connect(self._on_pixels)
        document.changed.connect(self._on_changed)

    def suggest(self, plane: Position) -> None:
        """Put the best question, from the `plane` on the screen. One that is open is skipped."""
        skip = self.question is not None
        if skip and self._session:  # the question may have turned the view
            plane = self._session.plane
        self._show(None)
        self.scheduler.queue(lambda: self._ask(plane, skip), after_result=True)

    def reply(self, yes: bool) -> None:
        """Answer the question on the screen, and put the next."""
        question, session = self.question, self._session
        if question is None or session is None or session.review is None or session.asked is None:
            raise ValueError("There is no question to answer. Shift+R puts one.")
        self._show(None)
        session.asked.accept() if yes else session.asked.reject()
        kind, points, _, odds, size = session.review.answers[-1]
        lifted = lift_points(
            np.array(points)[:, session.turn.back.order], session.position
        ).tolist()
        patches = tuple(patch.packed() for patch in question.patches) if yes else ()
        self.answer((kind, tuple(map(tuple, lifted)), yes, odds, size), question.ids, patches)
        self.scheduler.queue(lambda: self._ask(session.plane, False), after_result=True)

    @gesture("answer")
    def answer(self, answer: SavedAnswer, ids: tuple[int, ...], packed: tuple[Any, ...]) -> None:
        def command() -> None:
            doc, patches = self.document, [Patch.unpacked(*patch) for patch in packed]
            with doc.step():
                for patch in patches:
                    doc.write(patch)
                gone = [k for k in ids if patches and not doc.label_index.find(k)]
                if gone:
                    self._absorbed(gone, patches[0].label)
                doc.set(ANSWERS, (*doc.get(ANSWERS), answer))

        self.scheduler.queue(command, after_result=True)

    def dismiss(self) -> None:
        self._show(None)

    def _ask(self, plane: Position, skip: bool) -> None:
        doc = self.document
        doc.drop_preview()
        if self.only_current and not self.picked:
            raise ValueError("Pick an object with U, or switch off Only this object.")
        only = self.picked if self.only_current else None
        session, self._session = self._session, None  # a cancelled job may leave it half way
        changed, self._boxes = self._boxes, []
        log, seen = dict(doc.gestures), self._seen
        tools = {g.tool for a, b in ((log, seen), (seen, log)) for g in _only_in(a, b)}
        saved = doc.get(ANSWERS)
        basis = doc.image, doc.labels, doc.label_index
        volume = doc.image.volume_through(plane)
        extent_setting = doc.settings(DenseSettings).extent

        def compute(cancel: Callable[[], bool]) -> tuple[_Session, Question | None]:
            position = session.position if session and session.position == volume else None
            position = position or self._reviewed(plane, volume, cancel)
            turn = Turn.of(position, doc.image.followed_axis(plane))
            arguments = tissue_arguments(doc, position, turn)
            if len(free_axes(position)) == 3:
                arguments["extent"] = extent_setting
            settings = {k: v for k, v in arguments.items() if k != "image"} | {"turn": turn}
            answers = _within(saved, position, turn)
            edited = bool(tools - {self.name}) and bool(changed or (session and session.edited))
            small = boxes.size_of(extent(position, doc.shape)) < _SURVEY_AGAIN_BELOW
            same = session and all(a is b for a, b in zip(session.basis, basis, strict=False))
            if session and same and (session.position, session.basis[-1]) == (position, settings):
                unknown = only is not None and only > session.highest
                if not (edited and (small or unknown or "everything" in tools)):
                    session.cancel, session.edited = cancel, edited
                    if _caught_up(session, answers, changed, skip):
                        question = _next(session, only)
                        if question or not edited:
                            return session, question
            fresh = _Session(plane, position, turn, (*basis, settings))
            fresh.cancel, fresh.earlier, fresh.highest = cancel, len(answers), doc.new_id - 1
            # A store that is passed as it is can say which of its chunks are empty.
            whole = len(free_axes(position)) == len(position)
            labels = doc.labels if whole else Plane(doc.labels, position)
            fresh.review = review(
                **arguments,
                labels=turn.array(labels),
                answers=answers,
                progress=lambda *counts: self.report_progress(fresh.cancel, *counts),
                cancel=lambda: fresh.cancel(),
            )
            return fresh, _next(fresh, only)

        def apply(found: tuple[_Session, Question | None]) -> None:
            self._session, question = found
            if self._session is not session:
                self._seen = log
            self._show(question)
            if question is None:
                about = f" for object {only}" if only else ""
                doc.notice.emit(f"There is nothing more to suggest{about}.")

        self.scheduler.start(Job(compute, apply, replaceable=False, dispensable=True))

    def _reviewed(self, plane: Position, volume: Position, cancel: Callable[[], bool]) -> Position:
        """The stack, unless all its labels lie on the one plane."""
        doc = self.document
        _, sizes, starts, stops = doc.label_index.table(cancel, extent(volume, doc.shape))
        if not len(sizes):
            raise ValueError("There are no objects to review yet. Shift+E labels everything.")
        held = [axis for axis in free_axes(volume) if plane[axis] is not None]
        if any(stops[:, axis].max() - starts[:, axis].min() > 1 for axis in held):
            return volume
        return tuple(int(starts[0, a]) if a in held else at for a, at in enumerate(plane))

    def _show(self, question: Question | None) -> None:
        self._last = self._last_gesture()
        if question is not self.question:
            self.question = question
            self.asked.emit()

    def _last_gesture(self) -> Gesture | None:
        """A model that arrives meanwhile changes no labels."""
        log = reversed(self.document.gestures.values())
        return next((gesture for gesture in log if gesture.tool != Learner.name), None)

    def _on_pixels(self, box: Box) -> None:
        if self._seen or self._session:
            self._boxes.append(box)

    def _on_changed(self) -> None:
        if self._last_gesture() is not self._last:  # its patches may no longer fit
            self._show(None)


def _only_in(log: dict[int, Gesture], other: dict[int, Gesture]) -> list[Gesture]:
    return [gesture for number, gesture in log.items() if other.get(number) is not gesture]


def _within(saved: tuple[SavedAnswer, ...], position: Position, turn: Turn) -> list[Any]:
    """The answers about the free axes of `position`, in those axes after the turn."""
    axes = turn.each(free_axes(position))
    return [
        (kind, [[point[axis] for axis in axes] for point in points], *rest)
        for kind, points, *rest in saved
        if all(held in (None, at) for p in points for held, at in zip(position, p, strict=True))
    ]


def _caught_up(session: _Session, answers: list[Any], changed: list[Box], skip: bool) -> bool:
    """Tell the review of undone answers and changed pixels. False if it cannot follow."""
    assert session.review is not None
    if len(answers) < session.earlier or session.review.answers[: len(answers)] != answers:
        return False
    if skip and session.asked is not None:
        session.asked.skip()
    while len(session.review.answers) > len(answers):
        session.review.undo()
    axes = session.turn.each(free_axes(session.position))
    for box in changed:
        if crosses(session.position, box):
            session.review.labels_changed(tuple(box[axis] for axis in axes))
    return True


def _next(session: _Session, only: int | None) -> Question | None:
    assert session.review is not None
    session.review.only, position, back = only, session.position, session.turn.back
    while (asked := session.review.peek()) and not asked.patches:  # mended by other means
        asked.skip()
    session.asked = asked
    if asked is None:
        return None
    place = tuple(lift_points(np.array([back.each(asked.place)]), position)[0].tolist())
    plane = list(position)
    if asked.axis is not None:
        axis = session.turn.each(free_axes(position))[asked.axis]
        plane[axis] = place[axis]
    patches = [back.patch(patch).lifted(position) for patch in asked.patches]
    return Question(asked.kind, asked.ids, asked.probability, place, tuple(plane), patches)


def exercise() -> None:
    """Call every kernel that the tool uses."""
    stack, cells = em_stack((2, 64, 64), cell_size=24)[:2]
    for image, labels in ((stack[0], cells[0]), (stack, cells)):
        for suggestion in review(image, (labels + 1) // 2).ranked(8):
            _ = suggestion.patches, suggestion.place
