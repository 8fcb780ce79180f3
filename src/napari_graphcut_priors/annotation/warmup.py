"""Have the compiled kernels ready before the first stroke, without stalling the window."""

import subprocess
import sys
import threading
from functools import cache

import numpy as np
from numba.core import event

from ..methods.em import segment_em
from ..methods.marks import Marks


def exercise() -> None:
    """Call every kernel that a panel uses."""
    radius = np.hypot(*np.indices((48, 48)) - 24)
    image = np.where(abs(radius - 14) < 2, 40, 200)
    segment_em(image, Marks([(24, 24), (2, 2)], [1, 0]))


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
def warm_up() -> None:
    """Load the kernels from disk. Compiling holds the GIL, so a child process does that."""
    try:
        with event.install_listener("numba:compile", _Refusal()):
            exercise()
    except _NotCached:
        code = f"from {__name__} import exercise; exercise()"
        subprocess.run([sys.executable, "-c", code], check=False)
        exercise()
