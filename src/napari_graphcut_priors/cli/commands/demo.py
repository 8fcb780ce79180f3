"""Show clicking, learning, labelling everything and reviewing, on a generated image."""

import itertools
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import napari_graphcut_priors as gc

from ...io import files
from ...io.samples.mitochondria import mitochondria_stack

_CLICKS, _QUESTIONS = 5, 3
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
    parser.add_argument(
        "--headless", action="store_true", help="Open no window, and write a picture of the clicks."
    )
    parser.add_argument(
        "--all-steps",
        action="store_true",
        help="As --headless, but go on to learn, label everything and review. It takes longer.",
    )


def run(options: Namespace) -> None:
    asked = "--all-steps" if options.all_steps else "--headless" if options.headless else None
    if (reason := f"{asked} was given" if asked else why_no_window()) is None:
        from ...widgets.demo import show

        show()
        return
    print(f"No window opens, because {reason}.", flush=True)
    (image,), (truth,) = mitochondria_stack((1, 384, 384))
    ids = range(1, _CLICKS + 1)
    clicks = gc.Marks([np.argwhere(truth == k).mean(axis=0) for k in ids], ids)
    stages = [gc.segment_em(image, clicks, boundary="texture").labels]
    print(f"{_CLICKS} clicks outlined {len(np.unique(stages[0])) - 1} mitochondria.", flush=True)
    if options.all_steps:
        stages.append(_the_rest(image, stages[0]))
    names = (Path(f"graphcut-priors-demo{f'-{n}' if n else ''}.png") for n in itertools.count())
    path = next(name for name in names if not name.exists())
    files.write_overlay(path, np.tile(image, len(stages)), np.hstack(stages))
    print(f"Wrote {path}.")
    if not options.all_steps:
        print("With --all-steps, it learns from these, labels the rest and reviews them.")


def _the_rest(image: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    model = gc.learn(image, clicked)
    print(model.summary, flush=True)
    labels = gc.segment_all(image, model=model, labels=clicked).labels
    print(f"Labelling everything gave {len(np.unique(labels)) - 1} objects in all.", flush=True)
    doubts = gc.review(image, labels, model=model).ranked(_QUESTIONS)
    print("The review would first ask about:" if doubts else "The review has nothing to ask.")
    for doubt in doubts:
        print(f"  {doubt.kind}, at {doubt.place}: {doubt.probability:.0%} likely")
    return labels
