"""What every panel's Qt-free half has in common."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, ClassVar, TypeVar

from ...base.boxes import Box
from ...methods.common.settings import Settings
from ..document.cancelling import log_cancel
from ..document.document import Document
from ..document.gestures import Gesture
from ..document.strokes import PlaneStrokes, Stroke

Method = TypeVar("Method", bound=Callable[..., None])


def gesture(name: str) -> Callable[[Method], Method]:
    """Declare a tool's method as a gesture. `name` goes into users' files, so it never changes.

    The method queues a command and returns. The step that this leads to logs the call, so that it
    can be replayed. Arguments are JSON values, `bytes`, strokes, saved settings, or tuples of them.
    """

    def declare(method: Any) -> Any:
        @functools.wraps(method)
        def call(tool: "Tool", *arguments: Any, **keywords: Any) -> None:
            outer = tool.scheduler.cause
            tool.scheduler.cause = outer or Gesture(tool.name, name, arguments, keywords)
            try:
                method(tool, *arguments, **keywords)
            finally:
                tool.scheduler.cause = outer

        vars(call)["gesture_name"] = name
        return call

    return declare


class Tool(ABC):
    """Turns gestures into commands on a document."""

    name: ClassVar[str]
    """In users' files."""
    settings_class: ClassVar[type[Settings]]
    hand_paint_is_stroke: ClassVar[bool] = False
    """For a tool whose next result would overwrite what is painted on the labels themselves."""
    kind: ClassVar[str] = ""
    """Tools of one kind can share a document. By default, a tool is a kind of its own."""

    @classmethod
    def gestures(cls) -> dict[str, Callable[..., None]]:
        """The declared ones, by their saved names."""
        methods = (method for _, method in inspect.getmembers(cls, inspect.isfunction))
        return {name: m for m in methods if (name := getattr(m, "gesture_name", None))}

    @classmethod
    def suits(cls, kind: str | None) -> bool:
        return kind in (None, cls.kind or cls.name)

    def __init__(self, document: Document) -> None:
        if not self.suits(document.kind):
            raise ValueError("Those labels belong to another panel. Pick others, or a new layer.")
        document.kind = self.kind or self.name
        self.document, self.scheduler = document, document.scheduler

    @abstractmethod
    def paint(self, stroke: Stroke) -> None:
        """A finished stroke: one undo step, with its result."""

    @abstractmethod
    def preview(self, stroke: Stroke) -> None:
        """A stroke that is still being drawn."""

    def encircled(self, stroke: Stroke) -> Stroke:
        """What to `paint` for a stroke that napari has closed and filled."""
        return stroke

    def visible_strokes(self) -> tuple[PlaneStrokes, ...]:
        """The strokes that stay on the screen."""
        return ()

    @gesture("describe")
    def describe(self, *labels: int, **fields: Any) -> None:
        """Set the objects' `name`, `class_name` or `status`."""

        def command() -> None:
            with self.document.step():
                for label in labels:
                    self.document.update(label, **fields)

        self.scheduler.queue(command)

    def report_progress(self, cancel: Callable[[], bool], done: int, total: int) -> None:
        """For a job to call."""
        self.scheduler.report(cancel, lambda: self.scheduler.progressed.emit(done, total))

    def close(self) -> None:  # noqa: B027
        """Stop what it does in the background."""

    def cancel(self) -> None:
        """Stop the present job. What it has shown so far stays."""
        self.scheduler.stop()
        doc = self.document
        doc.drop_preview()
        labels, places = self._unfinished()
        if labels and not doc.halted:
            with doc.amendment():
                log_cancel(doc, labels, places)

    def _unfinished(self) -> tuple[Collection[int], list[Box] | None]:
        """The objects whose outlines are yet to change, and where; None for anywhere."""
        records = self.document.records.items()
        return [k for k, record in records if not all(s.solved for s in record.strokes)], None

    @gesture("configure")
    def configure(self, settings: Settings) -> None:
        def command() -> None:
            if settings != self.document.settings(self.settings_class):
                with self.document.step():
                    self.document.set_settings(settings)
                    self._outdate()

        self.scheduler.queue(command)

    def _outdate(self) -> None:  # noqa: B027
        """Mark the results that depend on the settings as outdated."""
