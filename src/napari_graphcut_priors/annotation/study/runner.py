"""A study's work in the background: the user's requests first, then image after image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from ...measure.inputs import Table
from ..tools.scheduler import Job, Scheduler
from .folder import Study


class StudyRunner:
    changed = Signal()

    def __init__(self, study: Study) -> None:
        self.study, self.scheduler = study, Scheduler(self._settle)
        self.table: Table | None = None
        self.paused, self._table_is_current = False, False

    def ask(self, work: Callable[[], Any], then: Callable[[Any], None] = lambda _: None) -> None:
        """Do `work` on the worker, in its turn. Its value goes to `then` on the main thread."""
        self.scheduler.queue(lambda: self._start(lambda _: work(), then), after_result=True)

    def learn(self, then: Callable[[int], None]) -> None:
        def work(cancel: Callable[[], bool]) -> int:
            def progress(*state: int) -> None:
                if state[0] % 20 == 0:
                    self.scheduler.report(cancel, partial(self.scheduler.progressed.emit, *state))

            return self.study.learn(progress, cancel)

        self.paused = False
        self.scheduler.queue(lambda: self._start(work, then, stoppable=True), after_result=True)

    def finish(self) -> None:
        """Wait for what the user has asked to keep, and leave the rest for the next time."""
        self.paused = True
        self.scheduler.interrupt()
        self.scheduler.wait()

    def _start(
        self,
        work: Callable[[Callable[[], bool]], Any],
        then: Callable[[Any], None],
        stoppable: bool = False,
    ) -> None:
        def apply(value: Any) -> None:
            self.scheduler.queue(self.changed.emit, after_result=True)  # and so settles
            then(value)

        self._table_is_current = False
        self.scheduler.start(Job(work, apply, replaceable=False, resumable=stoppable))

    def _settle(self) -> None:
        if not self.paused and (outdated := self.study.outdated()):
            self.scheduler.progressed.emit(
                len(self.study.images) - len(outdated), len(self.study.images)
            )
            self._start(partial(self._update, outdated[0]), lambda _: None, stoppable=True)
        elif not self._table_is_current and self.study.entries:
            self._start(lambda _: self.study.write_tables(), self._show)
            self._table_is_current = True

    def _update(self, image: Path, cancel: Callable[[], bool]) -> None:
        self.study.update(image, cancel)

    def _show(self, table: Table) -> None:
        self.table = table
