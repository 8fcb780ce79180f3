"""Dragging a box on the strokes layer, in place of painting."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...annotation.document.strokes import OBJECT_INK, PlaneStrokes, Stroke, box_stroke
from ...base.planes import free_axes
from .napari_layers import shown_axes, to_data
from .workspace import Workspace

_SHORTEST_SIDE = 3
_LINE_WIDTH, _WIDEST_LINE = 1.5, 16
"""In pixels of the screen, and of the image."""


def drag_boxes(workspace: Workspace, again: Callable[[], bool], say: Callable[[str], None]) -> None:
    """Until a brush is picked up. After each box, the object brush comes back unless `again`."""
    layer = workspace.canvas.layer

    def stroke_between(first: Any, last: Any) -> Stroke:
        position = workspace.shown_plane
        axes = free_axes(position)
        corners = np.rint([to_data(workspace.viewer, layer, point) for point in (first, last)])
        inside = corners.astype(np.intp).clip(0, np.subtract(workspace.document.shape, 1))
        on_screen = workspace.viewer.scene.camera.zoom * np.abs(layer.scale[axes]).min()
        width = min(math.ceil(_LINE_WIDTH / on_screen), _WIDEST_LINE)
        return box_stroke(inside[:, axes], position, width)

    def on_drag(_: Any, event: Any) -> Iterator[None]:
        if len(shown_axes(layer)) != 2 or event.button != 1:
            return
        first = event.position
        yield
        while event.type == "mouse_move":
            position, points, inks = next(stroke_between(first, event.position).by_plane())
            workspace.sketch((PlaneStrokes(position, points, inks),))
            yield
        workspace.sketch(())
        stroke = stroke_between(first, event.position)
        if np.ptp(stroke.points[:, stroke.axes], axis=0).min() < _SHORTEST_SIDE:
            say("Drag from one corner of the object to the opposite one. G gives the brush back.")
            return
        workspace.take_stroke(stroke)
        if not again():
            workspace.pick_up_brush(OBJECT_INK)

    def stop() -> None:
        layer.events.mode.disconnect(stop)
        layer.mouse_drag_callbacks.remove(on_drag)

    workspace.pick_up_brush(OBJECT_INK)  # which also ends any earlier dragging
    layer.mode = "pan_zoom"
    layer.mouse_pan, layer.cursor = False, "cross"
    layer.mouse_drag_callbacks.append(on_drag)
    layer.events.mode.connect(stop)
