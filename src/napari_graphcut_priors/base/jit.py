"""The one way in which this package compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL while running, and keep the result on disk."""
    reordering = {"contract", "reassoc"}  # lets sums vectorize; NaN and infinity stay as they are
    compile_ = partial(
        numba.njit,
        function,
        nogil=True,
        error_model="numpy",
        fastmath=reordering,
        no_cfunc_wrapper=True,
    )
    try:
        return compile_(cache=True)
    except RuntimeError:  # a read-only installation and home folder leave nowhere to cache
        return compile_()


# Kernels free and allocate megabytes per call, and fresh pages took half of a network's time. Once
# glibc has freed a block of under 32 MB, it keeps twice that for reuse. This one is never touched.
np.empty(30 * 2**20, np.uint8)
