"""Shows which object is which: the current one's outline, that one alone, and names on hover."""

from functools import partial
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel
from qtpy.QtCore import QObject

from ...annotation.document.document import Document
from ...annotation.document.state import CURRENT
from ...annotation.tools.correction import flat, profile_of
from ..controls.parts import Connections, delayed
from .napari_layers import shown_axes
from .overlay import Overlay
from .workspace import Workspace


def described(doc: Document, label: int) -> str:
    record = doc.record(label)
    status = "current" if label == doc.get(CURRENT) else record.status
    return ", ".join(filter(None, [f"object {label}", record.name, record.class_name, status]))


class ObjectView(QObject):
    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.workspace: Workspace | None = None
        self.alone = False
        self.outline = Overlay(viewer, "white", 2)
        self._later = delayed(self, 0, self._draw)
        self._always, self._of_workspace = Connections(self), Connections(self)
        dims = viewer.dims.events
        self._always.add(*((e, self.outdate) for e in (dims.point, dims.order, dims.ndisplay)))

    def watch(self, workspace: Workspace | None) -> None:
        if workspace is self.workspace:
            return
        self.show_alone(False)
        self._of_workspace.clear()
        self.workspace = workspace
        if workspace is not None:
            doc, events = workspace.document, workspace.labels.events
            signals = (doc.changed, doc.pixels_changed, events.visible, events.extent)
            self._of_workspace.add(*((signal, self.outdate) for signal in signals))
            for layer in (workspace.labels, workspace.canvas.layer):
                layer.get_status = partial(_status, workspace, layer)
        self._draw()

    def show_alone(self, alone: bool) -> None:
        """While there is a current object, hide the others."""
        if self.workspace is not None and self.alone and not alone:
            self.workspace.labels.show_selected_label = False
        self.alone = alone
        self.outdate()

    def outdate(self) -> None:
        self._later.start()

    def _draw(self) -> None:
        workspace, profile = self.workspace, None
        if workspace is not None:
            doc, layer, position = workspace.document, workspace.labels, workspace.shown_plane
            label = doc.get(CURRENT)
            if self.alone:
                if fits := bool(label and label <= np.iinfo(doc.labels.dtype).max):
                    layer.selected_label = label
                if layer.show_selected_label != fits:
                    layer.show_selected_label = fits
            shown = layer.visible and layer in workspace.viewer.layers
            if label and shown and len(shown_axes(layer)) == 2 and len(position) == len(doc.shape):
                profile = profile_of(doc, label, position, doc.labels)
        if profile is None:
            self.outline.hide()
        else:
            self.outline.show(layer, position, *flat(profile, position)[:2])


def _status(workspace: Workspace, layer: layers.Labels, *given: Any, **more: Any) -> dict[str, str]:
    """napari's text for the status bar, with the object under the cursor."""
    status = layers.Labels.get_status(layer, *given, **more)
    if len(shown_axes(layer)) == 2 and (label := workspace.label_under_cursor()):
        # A zero-width space keeps Qt from reading a name as markup.
        text = described(workspace.document, label).replace("<", "<\u200b")
        status |= {"value": text, "coordinates": f"{status['coords']}: {text}"}
    return status
