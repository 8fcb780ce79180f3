"""Have the compiled kernels ready before the first stroke, without stalling the window."""

import gc
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from functools import cache, partial
from importlib import import_module
from typing import TypeVar

from numba.core import event

from ...base.parallel import thread_count
from ...mincut.solve import load_kernel

T = TypeVar("T")


class _NotCached(BaseException):
    """Not an Exception, which numba would catch."""


_MAY_COMPILE = ContextVar("may_compile", default=True)


class _Refusal(event.Listener):
    """Stops the present task, and no other, from compiling."""

    def on_start(self, event: event.Event) -> None:
        if not _MAY_COMPILE.get():
            raise _NotCached

    def on_end(self, event: event.Event) -> None:
        pass


@cache
def make_room() -> None:
    """Take the one-off pauses now, as a panel opens, so that they cannot fall into a stroke.

    The first autosave imports zarr, and so many new objects set off a full garbage collection.
    """
    import_module("zarr")
    gc.collect()


class _Background(event.Listener):
    """Child processes that fill the cache, one after another.

    Meanwhile a worker that needs a kernel which is not yet loaded waits for them.
    """

    def __init__(self) -> None:
        self._modules: queue.Queue[str] = queue.Queue()
        self._added: set[str] = set()

    @property
    def is_busy(self) -> bool:
        return self._modules.unfinished_tasks > 0

    def add(self, module: str) -> None:
        if not self._added:
            event.register("numba:compiler_lock", self)
            threading.Thread(target=self._run, daemon=True).start()
        if module not in self._added:
            self._added.add(module)
            self._modules.put(module)

    def _run(self) -> None:
        while True:
            _child([exercise_all], self._modules.get()).wait()
            self._modules.task_done()

    def on_start(self, event: event.Event) -> None:
        if threading.current_thread() is not threading.main_thread():
            self._modules.join()

    def on_end(self, event: event.Event) -> None:
        pass


_BACKGROUND, _WARMING = _Background(), threading.Lock()


def exercise_all(module: str) -> None:
    """Call the `exercise` of a tool's module, which uses each kernel that the tool does."""
    load_kernel()
    import_module(module).exercise()


def warm_up(module: str) -> None:
    """Load the kernels of a tool's module, or have them compiled in the background.

    Only those of its `exercise_first`, if it has one, are waited for. Its `FIRST_PARTS` compile
    them side by side.
    """
    with _WARMING:
        _warm_up(module)


def warm_up_early(module: str) -> None:
    """The same on a thread of its own, while the user is still opening an image."""
    threading.Thread(target=warm_up, args=[module], daemon=True).start()


@cache
def _warm_up(module: str) -> None:
    if not _BACKGROUND.is_busy:
        tool = sys.modules[module]
        if hasattr(tool, "exercise_first") and not _runs_from_cache(tool.exercise_first):
            count = min(thread_count(), len(tool.FIRST_PARTS))
            for child in [_child(tool.FIRST_PARTS[n::count]) for n in range(count)]:
                child.wait()
            tool.exercise_first()
        elif _runs_from_cache(partial(exercise_all, module)):
            return
    _BACKGROUND.add(module)


def compiled_elsewhere(task: Callable[[], T], module: str) -> T:
    """Run `task` on a worker. If a kernel is missing, a child runs the module's `exercise` first.

    Compiling holds the GIL, and would stall the window.
    """
    try:
        return _without_compiling(task)
    except _NotCached:
        _BACKGROUND.add(module)
        return task()


def _runs_from_cache(task: Callable[[], None]) -> bool:
    try:
        _without_compiling(task)
    except _NotCached:
        return False
    return True


def _without_compiling(task: Callable[[], T]) -> T:
    context = copy_context()
    context.run(_MAY_COMPILE.set, False)
    with event.install_listener("numba:compile", _Refusal()):
        return context.run(task)


def _child(calls: Iterable[Callable[..., None]], *arguments: str) -> "subprocess.Popen[bytes]":
    lines = ["import gc; gc.disable()"]  # collecting takes an eighth of numba's time
    lines += [f"import {c.__module__} as m; m.{c.__name__}(*{arguments!r})" for c in calls]
    return subprocess.Popen([sys.executable, "-c", "\n".join(lines)])
