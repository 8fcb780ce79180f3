"""Calls on two threads."""

import subprocess
import sys
import threading
from functools import partial

import pytest

from napari_graphcut_priors.base.parallel import on_two_threads


def test_two_calls_run_at_once():
    meeting = threading.Barrier(2, timeout=60)
    assert sorted(on_two_threads(meeting.wait, meeting.wait)) == [0, 1]


def test_nested_calls_keep_their_order_and_wait_for_no_busy_thread():
    def row(y):
        return on_two_threads(*(partial(pow, y, x) for x in range(3)))

    assert on_two_threads(*(partial(row, y) for y in (2, 3, 4))) == [
        [1, 2, 4],
        [1, 3, 9],
        [1, 4, 16],
    ]


def test_an_error_on_the_second_thread_reaches_the_caller():
    started = threading.Event()

    def fail():
        started.set()
        raise ValueError("second")

    with pytest.raises(ValueError, match="second"):
        on_two_threads(partial(started.wait, 60), fail)


def test_a_thread_that_outlives_its_script_still_gets_results():
    script = """
import threading
from napari_graphcut_priors.base.parallel import on_two_threads
def late():
    threading.main_thread().join()
    print(on_two_threads(int, float))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[0, 0.0]\n"
