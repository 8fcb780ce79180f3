"""Outputs of the networks that were computed a moment ago."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from cachetools import LRUCache

from .network import UNet

MOST_BYTES = 2**24


class Memo:
    """It is keyed on the whole input, so nothing in it can go stale. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: LRUCache[Hashable, tuple[np.ndarray, int]] = LRUCache(
            MOST_BYTES, getsizeof=lambda entry: entry[1]
        )

    def outputs(self, network: UNet, inputs: np.ndarray) -> np.ndarray:
        key = network, inputs.shape, inputs.dtype, inputs.tobytes()
        with self._lock:
            entry = self._kept.get(key)
        if entry is None:
            found = network(inputs[None])[0]
            entry = found, found.nbytes + inputs.nbytes
            if entry[1] <= MOST_BYTES:
                with self._lock:
                    self._kept[key] = entry
        return entry[0].copy()


_IN_USE: ContextVar[Memo | None] = ContextVar("memo", default=None)


@contextmanager
def remembering(memo: Memo | None = None) -> Iterator[None]:
    """Meanwhile `outputs_of` uses `memo`; by default the one in use, or else a new one."""
    token = _IN_USE.set(memo or _IN_USE.get() or Memo())
    try:
        yield
    finally:
        _IN_USE.reset(token)


def outputs_of(network: UNet, inputs: np.ndarray) -> np.ndarray:
    """From (inputs, rows, columns) to (outputs, rows, columns)."""
    memo = _IN_USE.get()
    return memo.outputs(network, inputs) if memo else network(inputs[None])[0]
