"""Objects as surfaces in napari's 3D view."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari import layers

from ...annotation.tools.scheduler import Job
from ...base.planes import Plane, Position, free_axes
from ...measure.meshes import meshes
from .napari_layers import colours_of, placement, to_world
from .workspace import Workspace

MAX_OBJECTS = 500


class Surfaces:
    """Volumes are hidden meanwhile, since napari would load each of them whole."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.viewer = workspace, workspace.viewer
        self.layer: layers.Surface | None = None
        self._hidden: list[layers.Layer] = []

    def show(self, ids: list[int]) -> None:
        """Without `ids`, all objects."""
        doc, plane = self.workspace.document, self.workspace.shown_plane
        if len(free_axes(volume := doc.image.volume_through(plane))) != 3:
            raise ValueError("Surfaces need a stack.")

        def compute(cancel: Callable[[], bool]) -> dict[int, Any]:
            chosen = ids or doc.label_index.table(cancel).ids.tolist()
            if len(chosen) > MAX_OBJECTS:
                raise ValueError(f"Pick an object, or select up to {MAX_OBJECTS} in the list.")
            index = doc.label_index if len(volume) == 3 else None
            labels = Plane(doc.labels, volume)
            if not (found := meshes(labels, chosen, index=index, cancel=cancel)):
                raise ValueError("There is no object to show yet.")
            return found

        job = Job(compute, lambda found: self._add(found, volume))
        doc.scheduler.queue(lambda: doc.scheduler.start(job), after_result=True)

    def hide(self) -> None:
        if self.layer is None:
            return
        layer, self.layer = self.layer, None
        self.viewer.dims.events.ndisplay.disconnect(self._on_view)
        self.viewer.layers.events.removed.disconnect(self._on_removed)
        layer.visible, self.viewer.dims.ndisplay = False, 2
        for hidden in self._hidden:
            hidden.visible = True
        if layer in self.viewer.layers:
            self.viewer.layers.remove(layer)
        camera = self.viewer.scene.camera
        camera.center, camera.zoom, self.viewer.dims.point = self._view
        self.workspace.document.notice.emit("")  # back to the panel's hint
        if self.workspace.tool is not None:
            self.workspace.pick_up_brush(self.workspace.canvas.layer.selected_label)

    def _add(self, found: dict[int, Any], volume: Position) -> None:
        self.hide()
        labels, camera = self.workspace.labels, self.viewer.scene.camera
        counts = [len(vertices) for vertices, _ in found.values()]
        points = np.tile([float(held or 0) for held in volume], (sum(counts), 1))
        points[:, free_axes(volume)] = np.concatenate([v for v, _ in found.values()])
        firsts = np.cumsum([0, *counts])
        faces = np.concatenate([f + at for (_, f), at in zip(found.values(), firsts, strict=False)])
        colours = colours_of(labels, list(found))
        self._view = camera.center, camera.zoom, self.viewer.dims.point
        volumes = (layers.Image, layers.Labels)
        self._hidden = [x for x in self.viewer.layers if isinstance(x, volumes) and x.visible]
        for layer in self._hidden:
            layer.visible = False
        self.layer = self.viewer.add_surface(
            (points, faces),
            name=f"{labels.name} in 3D",
            vertex_colors=np.repeat(colours, counts, axis=0),
            shading="smooth",
            **placement(labels),
        )
        self.viewer.dims.ndisplay = 3
        low, high = (to_world(self.viewer, labels, end(points, axis=0)) for end in (np.min, np.max))
        shown = np.array(self.viewer.dims.displayed) - self.viewer.dims.ndim
        camera.center = tuple((low + high)[shown] / 2)
        camera.zoom = min(self.viewer.canvas.size) / np.linalg.norm((high - low)[shown])
        self.viewer.dims.events.ndisplay.connect(self._on_view)
        self.viewer.layers.events.removed.connect(self._on_removed)

    def _on_removed(self, event: Any) -> None:
        if event.value is self.layer:  # nothing would be left to see
            self._on_view()

    def _on_view(self) -> None:
        """napari's own button leads back too, once it has finished."""
        self.workspace.document.scheduler.alongside(self.hide)
