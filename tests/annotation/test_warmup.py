"""Compiling ahead of the first click."""

import subprocess
import sys

SCRIPT = """
import gc
from numba.core.dispatcher import Dispatcher
from napari_graphcut_priors.annotation.tools import tracer

def loaded():
    kernels = (k for k in gc.get_objects() if isinstance(k, Dispatcher))
    return {(k.__name__, str(s)) for k in kernels for s in k.signatures}

for part in tracer.FIRST_PARTS:
    part()
before = loaded()
tracer.exercise_first()
print(len(before), *loaded() - before)
"""


def test_the_parts_compile_all_that_a_click_needs():
    count, *missed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    assert int(count) > 10
    assert not missed
