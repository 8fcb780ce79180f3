"""Runs the user's commands in order on the main thread, and their solves on a worker."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any, Literal

from psygnal import Signal

from ...base.control import Cancelled

Command = Callable[[], None]
Haste = Literal["waits", "replaces", "undoes", "alongside"]
"""How a command treats the running job."""


@dataclass
class Job:
    """`compute(cancel)` runs on the worker. Its value goes to `apply` on the main thread."""

    compute: Callable[[Callable[[], bool]], Any]
    apply: Callable[[Any], None]
    replaceable: bool = True
    """Whether a later command may cancel it instead of waiting for it."""
    resumable: bool = False
    """Whether undo may cancel it even so, because settling would start it again."""
    dispensable: bool = False
    """Whether quitting may cancel it, because it holds no work of the user's."""
    activity: str = ""
    """For the status line, if the user would not expect to wait for this."""
    on_error: Command = lambda: None
    cancelled: threading.Event = field(default_factory=threading.Event)


class Scheduler:
    """Nothing happens until `pump` is called; `wake` asks for that, from any thread."""

    progressed = Signal(int, int)
    failed = Signal(Exception)
    busy_changed = Signal(bool)

    def __init__(self, settle: Command) -> None:
        """`settle` runs after each command that starts no job, to bring results up to date."""
        self.wake: Command = lambda: None
        self._settle = settle
        self.cause: Any = None
        """Goes with the commands queued while it is set, and is `running_for` in their turn."""
        self.running_for: Any = None
        self._worker = futures.ThreadPoolExecutor(1, "graphcut-priors")
        self._commands: deque[tuple[Command, Haste, Any]] = deque()
        self._running: tuple[Job, futures.Future] | None = None
        self._reports: deque[Command] = deque()
        self._soon: deque[Command] = deque()
        self._preview: Command | None = None
        self._previewing = self._pumping = self._was_busy = False

    @property
    def busy(self) -> bool:
        return bool(self._running or self._commands or self._preview)

    @property
    def has_gestures(self) -> bool:
        return any(cause for *_, cause in self._commands)

    @property
    def activity(self) -> str:
        return self._running[0].activity if self._running else ""

    @property
    def reporting(self) -> bool:
        return bool(self._reports)

    def queue(self, command: Command, *, after_result: bool = False, undoes: bool = False) -> None:
        """Run `command` in its turn. With `after_result`, even a replaceable job finishes first."""
        haste: Haste = "waits" if after_result else "undoes" if undoes else "replaces"
        self._commands.append((command, haste, self.cause))
        self._preview = None
        self.wake()

    def report(self, cancel: Callable[[], bool], command: Command) -> None:
        """For a job to have `command` run on the main thread before it ends, unless cancelled."""
        self._reports.append(lambda: None if cancel() else command())
        self.wake()

    def alongside(self, command: Command) -> None:
        """Run `command` straight after those queued so far, whatever job they have started."""
        self._commands.append((command, "alongside", None))
        self.wake()

    def soon(self, command: Command) -> None:
        """From any thread: run `command` ahead of those queued, whatever job runs."""
        self._soon.append(command)
        self.wake()

    def preview(self, command: Command) -> None:
        """Run `command` when idle, unless a newer one comes first.

        It cancels nothing, or a steady drag would never see a result.
        """
        self._preview = command
        self.wake()

    def start(self, job: Job) -> None:
        """For commands to call."""
        self.stop()
        future = self._worker.submit(job.compute, job.cancelled.is_set)
        self._running = job, future
        future.add_done_callback(lambda _: self.wake())

    def stop(self) -> None:
        if self._running:
            (job, future), self._running = self._running, None
            job.cancelled.set()
            future.cancel()
            self.wake()

    def interrupt(self) -> None:
        """Stop a job that can be done again, because its input has changed."""
        if self._running and (self._running[0].replaceable or self._running[0].resumable):
            self.stop()

    def prepare(self, task: Callable[[], None]) -> futures.Future:
        """Put `task` ahead of all later jobs."""
        return self._worker.submit(task)

    def pump(self) -> None:
        if self._pumping:
            return
        self._pumping, deadline = True, time.monotonic() + 0.02
        try:
            while action := self._next():
                try:
                    action()
                except Cancelled:
                    pass
                except Exception as error:
                    self.failed.emit(error)
                if self._reports and time.monotonic() > deadline:  # let the window breathe
                    self.wake()
                    break
        finally:
            self._pumping = False
        if self.busy != self._was_busy:
            self._was_busy = self.busy
            self.busy_changed.emit(self.busy)

    def wait(self, seconds: float = math.inf) -> None:
        """Block until all is done, or for `seconds` at most."""
        deadline = time.monotonic() + seconds
        self.pump()
        while self._running and (left := deadline - time.monotonic()) > 0:
            futures.wait([self._running[1]], timeout=min(left, 0.05))
            self.pump()

    def finish(self) -> None:
        """Before quitting: do all that was asked for, but for a run that a save can resume."""
        self._preview = None
        self.pump()
        while self._commands or self._reports or self._running:
            if self._running and not self._commands:
                job = self._running[0]
                if job.dispensable or self._previewing or (job.resumable and not job.replaceable):
                    self.stop()
            self.wait(0.05)

    def abort(self) -> None:
        """Drop all work."""
        self._commands.clear()
        self._preview = None
        self.stop()

    def _next(self) -> Command | None:
        done = self._running and self._running[1].done()  # first: it reports nothing after that
        if self._reports:
            return self._reports.popleft()
        if self._soon:
            return self._soon.popleft()
        if done:
            return self._finish
        if self._commands and self._commands[0][1] == "alongside":
            return self._commands.popleft()[0]
        if self._commands:
            if not self._running:
                self._previewing = False
                return self._run_command
            job, haste = self._running[0], self._commands[0][1]
            stops = (job.replaceable and haste != "waits") or (job.resumable and haste == "undoes")
            return self.stop if stops or self._previewing else None
        if self._running or not self._preview:
            return None
        command, self._preview, self._previewing = self._preview, None, True
        return command

    def _run_command(self) -> None:
        command, _, self.running_for = self._commands.popleft()
        command()
        self.settle()

    def settle(self) -> None:
        """Bring results up to date, unless a job runs."""
        if not self._running:
            self._previewing = False
            self._settle()

    def _finish(self) -> None:
        assert self._running
        (job, future), self._running = self._running, None
        if error := future.exception():
            job.on_error()
            raise error
        job.apply(future.result())
