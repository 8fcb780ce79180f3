"""Have the compiled kernels ready before the first stroke, without stalling the window."""

import gc
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TypeVar

from numba.core import event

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


@cache
def warm_up(module: str) -> None:
    """Call the `exercise` of a tool's module, which uses each kernel that the tool does."""
    compiled_elsewhere(sys.modules[module].exercise, module)


def compiled_elsewhere(task: Callable[[], T], module: str) -> T:
    """Run `task`, with kernels from numba's cache on disk.

    Compiling holds the GIL, so if one is missing, a child process runs the module's `exercise`.
    """
    try:
        with event.install_listener("numba:compile", _Refusal()):
            return task()
    except _NotCached:
        _exercise_in_child(module)
        return task()


@cache
def _exercise_in_child(module: str) -> None:
    subprocess.run(
        [sys.executable, "-c", f"from {module} import exercise; exercise()"], check=False
    )
