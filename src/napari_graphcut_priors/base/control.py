"""How a caller watches and stops a long call."""

from collections.abc import Callable

Cancel = Callable[[], bool] | None
"""Polled during the work; returning true stops it. ``threading.Event().is_set`` fits."""

Progress = Callable[[int, int], None] | None
"""Called with the steps done and the steps in all."""


class Cancelled(Exception):
    """The caller's ``cancel`` returned true."""


def stop_if(cancel: Cancel) -> None:
    if cancel is not None and cancel():
        raise Cancelled
