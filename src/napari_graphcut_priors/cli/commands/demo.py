"""Show a generated EM stack with one cell already clicked."""

import itertools
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ...io import files
from ...io.synthetic import em_stack
from ...methods.cells.api import segment_em
from ...methods.common.marks import Marks

_PROBE = (
    "from qtpy import QtGui as G; a = G.QGuiApplication([]); exit(not G.QOpenGLContext().create())"
)


def why_no_window() -> str | None:
    """Qt aborts a process that it cannot give a window, so a child process tries."""
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True)
    if probe.returncode == 0:
        return None
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "Qt is not installed; `pip install PyQt6` adds it"
    return "there is no display with OpenGL, or Qt's system libraries are missing"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--headless", action="store_true", help="Write a picture; open no window.")


def run(options: Namespace) -> None:
    stack, truth = em_stack()
    middle = np.array(stack.shape) // 2
    section = truth[middle[0]]
    cell = np.bincount(section[160:-160, 160:-160].ravel())[1:].argmax() + 1
    centre = np.argwhere(section == cell).mean(axis=0)
    click = np.append(middle[0], centre.round()).astype(int)
    reason = "--headless was given" if options.headless else why_no_window()
    if reason is None:
        from ...widgets.demo import show

        show(stack, click)
        return
    print(f"No window opens, because {reason}.", flush=True)
    labels = segment_em(stack[click[0]], Marks([click[1:]])).labels
    names = (Path(f"graphcut-priors-demo{f'-{n}' if n else ''}.png") for n in itertools.count())
    path = next(name for name in names if not name.exists())
    files.write_overlay(path, stack[click[0]], labels)
    print(f"One click outlined a cell of {np.count_nonzero(labels):,} pixels. Wrote {path}.")
