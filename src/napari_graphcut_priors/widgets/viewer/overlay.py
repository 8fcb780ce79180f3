"""Lines along and across objects, drawn over napari's canvas. They are in no layer."""

from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel
from vispy.scene.visuals import Line

from ...base import boxes
from ...base.boxes import Box
from ...base.planes import Position, free_axes
from .napari_layers import scene_of, shown_axes, to_world

_ABOVE_ALL_LAYERS = 10**5


def borders(values: np.ndarray) -> np.ndarray:
    """Pairs of points: the ends of each straight run of pixel edges between different values."""
    ends = []
    for across, lines in enumerate((np.pad(values, 1), np.pad(values, 1).T)):
        row, column = np.nonzero(np.diff(lines[1:] != lines[:-1], axis=1))
        ends.append(np.column_stack([row, column])[:, :: 1 - 2 * across] - 0.5)
    return np.concatenate(ends)


class Overlay:
    def __init__(self, viewer: ViewerModel, colour: Any, width: float) -> None:
        self._viewer = viewer
        self._line: Any = Line(color=colour, width=width, connect="segments")
        self._line.order = _ABOVE_ALL_LAYERS
        self._line.set_gl_state("translucent", depth_test=False)
        self.points = np.empty((0, 2))
        """What is drawn, in the plane's own axes."""

    def show(self, layer: layers.Labels, position: Position, box: Box, values: np.ndarray) -> None:
        """The borders of `values`, which cover `box` in the plane at `position`."""
        self.draw(layer, position, borders(values) + boxes.starts(box))

    def draw(self, layer: layers.Labels, position: Position, points: np.ndarray) -> None:
        """A line between each pair of points."""
        if not len(points):
            self.hide()
            return
        # The layer's transform, restricted to the plane.
        corners = np.tile([float(held or 0) for held in position], (3, 1))
        corners[[1, 2], free_axes(position)] = 1
        world = np.array([to_world(self._viewer, layer, corner) for corner in corners])
        origin, *units = world[:, shown_axes(layer)[::-1]]
        self._line.set_data(pos=np.float32(origin + points @ (units - origin)))
        self.points, self._line.visible = points, True
        if self._line.parent is None:
            self._line.parent = scene_of(self._viewer)

    def hide(self) -> None:
        """It stays in the scene, since putting it back would build its shaders anew."""
        if len(self.points):
            self.points, self._line.visible = np.empty((0, 2)), False

    def remove(self) -> None:
        self.hide()
        if self._line.parent is not None:
            self._line.parent = None
