"""Have the compiled kernels ready before the first stroke, without stalling the window."""

import gc
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import TypeVar

from numba.core import event

from ...mincut.solve import load_kernel

T = TypeVar("T")


class _NotCached(BaseException):
    """Not an Exception, which numba would catch."""


class _Refusal(event.Listener):
    """Stops the present thread, and no other, from compiling."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def on_start(self, event: event.Event) -> None:
        if threading.get_ident() == self._thread:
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
            _child(__name__, f"exercise_all({self._modules.get()!r})").wait()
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

    Only those of its `FIRST_EXERCISES`, if it has any, are waited for. They compile side by side.
    """
    with _WARMING:
        _warm_up(module)


def warm_up_early(module: str) -> None:
    """The same on a thread of its own, while the user is still opening an image."""
    threading.Thread(target=warm_up, args=[module], daemon=True).start()


@cache
def _warm_up(module: str) -> None:
    first = getattr(sys.modules[module], "FIRST_EXERCISES", ())
    if _BACKGROUND.is_busy:
        _BACKGROUND.add(module)
        return
    if not all(map(_runs_from_cache, first)):
        for child in [_child(module, f"{exercise.__name__}()") for exercise in first]:
            child.wait()
        for exercise in first:
            exercise()
        _BACKGROUND.add(module)
    elif not _runs_from_cache(partial(exercise_all, module)):
        _BACKGROUND.add(module)


def compiled_elsewhere(task: Callable[[], T], module: str) -> T:
    """Run `task` on a worker. If a kernel is missing, a child runs the module's `exercise` first.

    Compiling holds the GIL, and would stall the window.
    """
    try:
        with event.install_listener("numba:compile", _Refusal()):
            return task()
    except _NotCached:
        _BACKGROUND.add(module)
        return task()


def _runs_from_cache(task: Callable[[], None]) -> bool:
    try:
        with event.install_listener("numba:compile", _Refusal()):
            task()
    except _NotCached:
        return False
    return True


def _child(module: str, call: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([sys.executable, "-c", f"import {module} as m; m.{call}"])
