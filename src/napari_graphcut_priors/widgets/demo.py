"""The window of `graphcut-priors demo`, which clicks, learns, labels everything and reviews."""

from collections.abc import Callable, Iterator

import napari
from qtpy.QtCore import QTimer

from ..annotation.document.learnt import model_of
from ..io.samples.neuropil import CELL_MIDDLES
from .controls.file_bar import PLUGIN
from .panels.objects import ObjectsPanel

_STEP_MILLISECONDS = 500


def _steps(panel: ObjectsPanel) -> Iterator[tuple[str, Callable[[], object]]]:
    """After each step: its caption, and whether the next may begin."""
    assert panel.workspace is not None
    workspace, doc = panel.workspace, panel.workspace.document

    def idle() -> bool:
        return not doc.scheduler.busy

    for point in CELL_MIDDLES:
        workspace.canvas.layer.paint(point, 1)
        yield "1. Click a cell, and accept it with N.", idle
        panel.tool.accept()
    yield "2. It learns from these five.", lambda: model_of(doc)
    panel.everything.propose()
    yield "3. Shift+E labels everything.", idle
    panel.review.suggest()
    yield "4. Your turn: answer with Y or Shift+Y.", idle


def play(viewer: napari.Viewer) -> None:
    viewer.open_sample(PLUGIN, "generated_slice")
    _, panel = viewer.window.add_plugin_dock_widget(PLUGIN, "Objects")
    workspace, steps, timer = panel.workspace, _steps(panel), QTimer(panel)
    caption = viewer.canvas.overlays.text
    caption.visible, caption.box, caption.color, caption.font_size = True, True, "white", 12
    may_go_on: Callable[[], object] = panel.isVisible

    def advance() -> None:
        nonlocal may_go_on
        if panel.workspace is not workspace:  # the user has gone on to other layers
            timer.stop()
            caption.visible = False
        elif may_go_on():
            caption.text, may_go_on = next(steps, (caption.text, bool))

    timer.timeout.connect(advance)
    timer.start(_STEP_MILLISECONDS)


def show() -> None:
    play(napari.Viewer())
    napari.run()
