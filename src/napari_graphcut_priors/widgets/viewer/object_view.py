"""Shows which object is which: the current one, the proposals, and names on hover."""

from functools import partial, reduce
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import QObject

from ...annotation.document.document import Document
from ...annotation.document.state import CURRENT
from ...annotation.tools.proposer import proposals
from ...base.boxes import overlap, shape_of, size_of, starts, union
from ...base.masks import among
from ...base.planes import Plane, Position, extent, free_axes
from ..controls.parts import Connections, delayed
from .napari_layers import shown_axes, visible_box
from .overlay import Overlay, borders
from .workspace import Workspace

_LARGEST_WHOLE = 2**21  # pixels
_HATCH_LINES = 90
"""From the top of the view to its bottom."""


def described(doc: Document, label: int) -> str:
    record = doc.record(label)
    status = "current" if label == doc.get(CURRENT) else record.status
    return ", ".join(filter(None, [f"object {label}", record.name, record.class_name, status]))


class ObjectView(QObject):
    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.workspace: Workspace | None = None
        self.alone, self.hatched = False, True
        self.outline = Overlay(viewer, "white", 2)
        self.beside = Overlay(viewer, (1, 1, 1, 0.6), 1)
        """Where the current object is on the next slice, if it is not on this one."""
        self.hatching = Overlay(viewer, (1, 1, 1, 0.55), 1)
        self._proposals: np.ndarray | None = None
        self._rehatch = delayed(self, 60, self._hatch)
        self._later = delayed(self, 0, self._draw)
        self._always, self._of_workspace = Connections(self), Connections(self)
        dims, camera = viewer.dims.events, viewer.scene.camera.events
        self._always.add((camera.center, self._on_camera), (camera.zoom, self._on_camera))
        self._always.add(*((e, self.outdate) for e in (dims.point, dims.order, dims.ndisplay)))

    def watch(self, workspace: Workspace | None) -> None:
        if workspace is self.workspace:
            return
        self.show_alone(False)
        self._of_workspace.clear()
        for overlay in (self.outline, self.beside, self.hatching):
            overlay.remove()
        self.workspace = workspace
        if workspace is not None:
            doc, events = workspace.document, workspace.labels.events
            self._of_workspace.add((doc.changed, self._on_changed))
            signals = (doc.pixels_changed, events.visible, events.extent)
            self._of_workspace.add(*((signal, self.outdate) for signal in signals))
            for layer in (workspace.labels, workspace.canvas.layer):
                layer.get_status = partial(_status, workspace, layer)
        self._on_changed()
        self._draw()

    def show_alone(self, alone: bool) -> None:
        """While there is a current object, hide the others."""
        if self.workspace is not None and self.alone and not alone:
            self.workspace.labels.show_selected_label = False
        self.alone = alone
        self.outdate()

    def outdate(self) -> None:
        self._later.start()

    def _on_changed(self) -> None:
        self._proposals = None
        self.outdate()

    def _on_camera(self) -> None:
        if self._proposals is not None and len(self._proposals):
            self._rehatch.start()

    def _hatch(self) -> None:
        """Lines across the proposals, as far apart on the screen at any zoom."""
        workspace = self.workspace
        if workspace is None or not _is_in_view(workspace) or self.alone or not self.hatched:
            self.hatching.hide()
            return
        doc, layer, position = workspace.document, workspace.labels, workspace.shown_plane
        if self._proposals is None:
            self._proposals = proposals(doc)
        if not len(self._proposals) or not size_of(box := visible_box(workspace.viewer, layer)):
            self.hatching.hide()
            return
        view = shape_of(visible_box(workspace.viewer, layer, clipped=False))
        step = max(2, round(view[0] / _HATCH_LINES))
        rows = slice(box[0].start + -box[0].start % step, box[0].stop, step)
        values = Plane(doc.labels, position)[rows, box[1]].astype(np.uint64)
        row, column = np.nonzero(np.diff(np.pad(among(values, self._proposals), ((0,), (1,)))))
        points = np.column_stack([rows.start + step * row, box[1].start + column - 0.5])
        self.hatching.draw(layer, position, points)

    def _draw(self) -> None:
        self._hatch()
        workspace = self.workspace
        lines: list[np.ndarray] = []
        faint: list[np.ndarray] = []
        if workspace is not None:
            doc, layer, position = workspace.document, workspace.labels, workspace.shown_plane
            label = doc.get(CURRENT)
            if self.alone:
                if fits := bool(label and label <= np.iinfo(doc.labels.dtype).max):
                    layer.selected_label = label
                if layer.show_selected_label != fits:
                    layer.show_selected_label = fits
            if label and _is_in_view(workspace):
                lines = _outlines(doc, label, position)
                for other in () if any(map(len, lines)) else _next_to(doc, position):
                    faint += _outlines(doc, label, other)
        for overlay, found in ((self.outline, lines), (self.beside, faint)):
            overlay.draw(layer, position, np.concatenate(found)) if found else overlay.hide()


def _next_to(doc: Document, position: Position) -> list[Position]:
    if (axis := doc.image.followed_axis(position)) is None:
        return []
    slices = [(position[axis] or 0) + step for step in (-1, 1)]
    return [
        (*position[:axis], z, *position[axis + 1 :]) for z in slices if 0 <= z < doc.shape[axis]
    ]


def _outlines(doc: Document, label: int, position: Position) -> list[np.ndarray]:
    """Of an object on a plane; block by block if its pieces lie far apart."""
    whole = extent(position, doc.shape)
    found = [
        overlap(box, whole) for box in doc.label_index.find(label, whole) + doc.previewed_boxes()
    ]
    places = [tuple(box[axis] for axis in free_axes(position)) for box in found if size_of(box)]
    if places and size_of(around := reduce(union, places)) < _LARGEST_WHOLE:
        places = [around]
    plane = Plane(doc.labels, position)
    return [borders(plane[box] == label) + starts(box) for box in places]


def _is_in_view(workspace: Workspace) -> bool:
    layer = workspace.labels
    fits = len(workspace.shown_plane) == len(workspace.document.shape)
    return (
        fits and layer.visible and layer in workspace.viewer.layers and len(shown_axes(layer)) == 2
    )


def _status(workspace: Workspace, layer: layers.Labels, *given: Any, **more: Any) -> dict[str, str]:
    """napari's text for the status bar, with the object under the cursor."""
    status = layers.Labels.get_status(layer, *given, **more)
    if len(shown_axes(layer)) == 2 and (label := workspace.label_under_cursor()):
        # A zero-width space keeps Qt from reading a name as markup.
        text = described(workspace.document, label).replace("<", "<\u200b")
        status |= {"value": text, "coordinates": f"{status['coords']}: {text}"}
    return status
