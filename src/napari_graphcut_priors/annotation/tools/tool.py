"""What every panel's Qt-free half has in common."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from ...methods.common.settings import Settings
from ..document.document import Document
from ..document.gestures import Gesture
from ..document.strokes import PlaneStrokes, Stroke


def _logged(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def call(tool: "Tool", *arguments: Any, **keywords: Any) -> None:
        outer = tool.scheduler.cause
        gesture = Gesture(type(tool).__name__, method.__name__, arguments, keywords)
        tool.scheduler.cause = outer or gesture
        try:
            method(tool, *arguments, **keywords)
        finally:
            tool.scheduler.cause = outer

    return call


class Tool(ABC):
    """Turns gestures into commands on a document.

    A gesture is a public method that returns None, at once. The step that it leads to logs the
    call, so that it can be replayed.
    """

    settings_class: ClassVar[type[Settings]]
    hand_paint_is_stroke: ClassVar[bool] = False
    """For a tool whose next result would overwrite what is painted on the labels themselves."""
    kind: ClassVar[str] = ""
    """Tools of one kind can share a document. By default, a tool is a kind of its own."""

    def __init_subclass__(cls) -> None:
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            is_gesture = name[0] != "_" and method.__annotations__.get("return", ...) is None
            if is_gesture and not hasattr(method, "__wrapped__"):
                setattr(cls, name, _logged(method))

    @classmethod
    def suits(cls, kind: str | None) -> bool:
        return kind in (None, cls.kind or cls.__name__)

    def __init__(self, document: Document) -> None:
        if not self.suits(document.kind):
            raise ValueError("Those labels belong to another panel. Pick others, or a new layer.")
        document.kind = self.kind or type(self).__name__
        self.document, self.scheduler = document, document.scheduler

    @abstractmethod
    def paint(self, stroke: Stroke) -> None:
        """A finished stroke: one undo step, with its result."""

    @abstractmethod
    def preview(self, stroke: Stroke) -> None:
        """A stroke that is still being drawn."""

    def visible_sheets(self) -> tuple[PlaneStrokes, ...]:
        """The strokes that stay on the screen."""
        return ()

    def describe(self, label: int, **fields: Any) -> None:
        """Set an object's `name` or `status`."""

        def command() -> None:
            with self.document.step():
                self.document.update(label, **fields)

        self.scheduler.queue(command)

    def cancel(self) -> None:
        """Stop the present job. What it has shown so far stays."""
        self.scheduler.stop()

    def configure(self, settings: Settings) -> None:
        def command() -> None:
            if settings != self.document.settings(self.settings_class):
                with self.document.step():
                    self.document.set(self.settings_class.__name__, settings)
                    self._outdate()

        self.scheduler.queue(command)

    def _outdate(self) -> None:  # noqa: B027
        """Mark the results that depend on the settings as outdated."""
