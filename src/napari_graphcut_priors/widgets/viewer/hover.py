"""While the mouse rests on the image: show what a click would outline, and read ahead."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QObject

from ...annotation.document.strokes import OBJECT_INK
from ...annotation.tools.correction import flat
from ...annotation.tools.tracer import Tracer
from ...base.planes import Position, free_axes
from ...methods.common.result import Patch
from ...methods.propagate.sweep import united
from ..controls.parts import Connections, delayed
from .canvas import INK_COLOURS
from .napari_layers import dab_at, to_data, unfinished_stroke
from .overlay import Overlay
from .workspace import Workspace

_REST = 60
"""Milliseconds without a move, after which the mouse is at rest."""


class Hover(QObject):
    """It has a thread of its own, so no gesture waits for it, and any gesture cancels it."""

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.workspace: Workspace | None = None
        self.previews = True
        self.outline = Overlay(viewer, INK_COLOURS[OBJECT_INK], 1)
        self._worker = ThreadPoolExecutor(1, "graphcut-priors-hover")
        self._outdated, self._pointing = threading.Event(), False
        self._rested = delayed(self, _REST, self._look)
        self._always, self._of_workspace = Connections(self), Connections(self)
        dims = viewer.dims.events
        self._always.add(*((e, self.outdate) for e in (dims.point, dims.order, dims.ndisplay)))
        self._always.add((viewer.events.mouse_over_canvas, self._leave))

    def watch(self, workspace: Workspace | None) -> None:
        if workspace is self.workspace:
            return
        self._of_workspace.clear()
        self.outline.remove()
        if self.workspace is not None:
            self.workspace.canvas.layer.mouse_move_callbacks.remove(self._on_move)
            self.workspace.canvas.layer.mouse_drag_callbacks.remove(self._on_press)
        self.workspace = workspace
        if workspace is not None:
            doc, layer = workspace.document, workspace.canvas.layer
            layer.mouse_move_callbacks.append(self._on_move)
            layer.mouse_drag_callbacks.append(self._on_press)
            signals = [doc.changed, doc.scheduler.busy_changed, layer.events.brush_size]
            signals += [workspace.brush_changed, workspace.image_changed]
            self._of_workspace.add(*((signal, self.outdate) for signal in signals))
        self._leave()

    def show_previews(self, on: bool) -> None:
        self.previews = on
        self.outdate()

    def outdate(self) -> None:
        self.outline.hide()
        self._start_over()

    def _start_over(self) -> None:
        self._outdated.set()
        self._rested.start()

    def _on_move(self, _: Any, event: Any) -> None:
        self._pointing = not event.is_dragging
        self._start_over()  # the last outline stays meanwhile, so that it does not flicker

    def _on_press(self, *_: Any) -> None:
        self._leave()

    def _leave(self) -> None:
        self._pointing = False
        self.outdate()

    def _look(self) -> None:
        workspace = self.workspace
        if workspace is None or not self._pointing:
            return
        if not workspace.ready.done():  # compiling ends with no signal
            self._rested.start()
        if not _is_idle(workspace):
            return
        doc, layer, position = workspace.document, workspace.canvas.layer, workspace.shown_plane
        point = np.rint(to_data(workspace.viewer, layer, workspace.viewer.cursor.position))
        if not ((point >= 0) & (point < doc.shape)).all():
            self.outline.hide()
            return
        self._outdated = outdated = threading.Event()
        wanted = self.previews and workspace.ink == OBJECT_INK
        dab = workspace.at_zoom(dab_at(layer, point.astype(int)))
        foresee = workspace.tool_of(Tracer).foresee(dab) if wanted else None
        if foresee is None:
            self.outline.hide()
        read_ahead = partial(
            doc.image.read_ahead, position, point[free_axes(position)], dab.factors
        )

        def cancel() -> bool:
            return outdated.is_set() or doc.scheduler.busy

        def show(patches: list[Patch]) -> None:
            if not outdated.is_set():
                self._show(position, patches)

        def work() -> None:
            patches = _attempt(foresee, cancel) if foresee and not cancel() else []
            doc.scheduler.soon(partial(show, patches))
            read_ahead(cancel)

        self._worker.submit(work)

    def _show(self, position: Position, patches: list[Patch]) -> None:
        if patches and self.workspace is not None:
            box, mask, _ = flat(united(patches), position)
            self.outline.show(self.workspace.labels, position, box, mask)
        else:
            self.outline.hide()


def _is_idle(workspace: Workspace) -> bool:
    try:
        workspace.check()
    except ValueError:
        return False
    busy = workspace.document.scheduler.busy or unfinished_stroke(workspace.canvas.layer)
    return workspace.ready.done() and not busy


def _attempt(foresee: Callable[..., list[Patch]], cancel: Callable[[], bool]) -> list[Patch]:
    with suppress(Exception):  # a click there meets the same error, and reports it
        return foresee(cancel)
    return []
