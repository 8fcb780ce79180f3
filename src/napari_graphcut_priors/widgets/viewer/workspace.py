"""One annotation, tied to its layers in a viewer. Panels that pick the same labels share it."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psygnal
from napari import layers
from napari.components import ViewerModel
from napari.utils.notifications import show_warning
from numpy.typing import ArrayLike
from qtpy.QtCore import QTimer

from ...annotation.document.document import Document
from ...annotation.document.state import HIGHEST
from ...annotation.document.strokes import OBJECT_INK, PlaneStrokes, Stroke
from ...annotation.tools.classes import MAX_CLASSES
from ...annotation.tools.tool import Tool
from ...annotation.warmup.compiling import warm_up
from ...base.boxes import Box
from ...base.planes import Position
from ...methods.common.result import Patch
from ..controls.parts import Bell, Connections, delayed
from . import appearance
from .canvas import Canvas, edges_of, stroke_of
from .layer_choices import Choices
from .napari_layers import (
    IMAGE_EVENTS,
    check_same_grid,
    dabs,
    guard_layer_removal,
    image_of,
    is_encircling,
    is_writable,
    pixel_zoom,
    placement,
    redraw,
    shown_axes,
    shown_part,
    shown_plane,
    to_data,
    to_world,
    unfinished_stroke,
)
from .quitting import EndWatcher, collect
from .save_controller import SaveController, rescue

T = TypeVar("T", bound=Tool)

_ATTRIBUTE, _CANVAS = "_graphcut_priors_workspace", "_graphcut_priors_canvas"


class ReadOnly(ValueError):
    """The labels can be edited only as a copy."""


class Workspace:
    """It is open until its window ends, or until no panel uses it and its labels are removed."""

    closed = psygnal.Signal()
    painted = psygnal.Signal()
    brush_changed = psygnal.Signal()
    image_changed = psygnal.Signal()

    def __init__(
        self,
        viewer: ViewerModel,
        image: layers.Image,
        source: layers.Labels | Document | None,
        saved_at: Path | None = None,
    ) -> None:
        """Unless given a layer, it makes one: blank, or for a loaded document."""
        self.viewer, self._follows_image = viewer, not isinstance(source, layers.Labels)
        self.labels: layers.Labels
        if isinstance(source, layers.Labels):
            check_same_grid(image, source)
            if not is_writable(source):
                raise ReadOnly(f"{source.name} cannot be written to. Work on a copy.")
            self.labels, doc = source, Document(image_of(image), source.data)
        else:
            doc = source or Document(image_of(image))
            self.labels = layers.Labels(
                doc.labels, name="Objects", opacity=0.45, **placement(image)
            )
            appearance.dress(self.labels, doc.appearance)
        guard_layer_removal(viewer)
        self._life = EndWatcher(viewer, self.close)
        try:
            self.document, self.save_controller = doc, SaveController(doc, saved_at, self._life)
        except Exception:
            self._life.stop()
            raise
        self.save_controller.failed.connect(show_warning)  # the next stroke clears the status line
        self._listening, self._of_image = Connections(self._life), Connections(self._life)
        setattr(self.labels, _ATTRIBUTE, self)
        self.tool: Tool | None = None
        self._tools: dict[type[Tool], Any] = {}
        self._bell = Bell(self._life, doc.scheduler.pump)
        doc.scheduler.wake = self._bell.rung.emit

        self.canvas = Canvas(doc.shape, image, self._on_drag, self.take_stroke)
        setattr(self.canvas.layer, _CANVAS, True)
        # napari may be about to do the same to each layer, or to put a layer back.
        self._place_later = delayed(self._life, 0, self._place_like_image)
        self._review_later = delayed(self._life, 0, self._close_if_abandoned)
        self.set_image(image)
        for layer in (self.labels, self.canvas.layer):
            layer.undo, layer.redo = doc.undo, doc.redo
        self._awaiting_click: Callable[[], None] | None = None
        self.canvas.layer.mouse_drag_callbacks.append(self._on_mouse)
        brush = self.canvas.layer.events
        self._highlight: tuple[PlaneStrokes, ...] = ()
        self._fade = delayed(self._life, 600, self._end_highlight)
        self._listening.add(
            (brush.mode, self._on_brush),
            (brush.selected_label, self._on_brush),
            (brush.set_data, self._on_canvas_reloaded),
            (viewer.layers.selection.events.active, self._on_brush),
            (viewer.layers.events.removed, self._on_layer_removed),
            (self.labels.events.paint, self._on_hand_paint),
            (self.labels.events.data, self._on_labels_data),
            *((getattr(self.labels.events, name), self._on_dressed) for name in appearance.EVENTS),
            (doc.pixels_changed, self._redraw),
            (doc.labels_replaced, self._on_labels_widened),
            (doc.changed, self._show_strokes),
            (doc.corrected, self._on_corrected),
            (doc.sketched, self._outline),
        )
        if not self._follows_image:
            self._on_dressed()
        doc.scheduler.wake()

    @staticmethod
    def of(labels: layers.Layer) -> "Workspace | None":
        return getattr(labels, _ATTRIBUTE, None)

    @staticmethod
    def is_canvas(layer: layers.Layer) -> bool:
        return hasattr(layer, _CANVAS)

    @staticmethod
    def all_in(viewer: ViewerModel) -> "list[Workspace]":
        return [workspace for layer in viewer.layers if (workspace := Workspace.of(layer))]

    def close(self) -> None:
        """Finish the work, save it, and let go of everything."""
        self.tool = None
        self.closed.emit()
        for tool in self._tools.values():
            tool.close()
        self._listening.clear()
        self._of_image.clear()
        for timer in self._life.findChildren(QTimer):
            timer.stop()
        self.document.scheduler.wake = self._bell.answer = lambda: None
        error = self.save_controller.close()
        self.document.scheduler.abort()
        self._life.stop()
        for name in (_ATTRIBUTE, "undo", "redo"):
            delattr(self.labels, name)
        if error is not None:
            rescue(self.document, self.labels.name, error)

    def _on_layer_removed(self) -> None:
        self._review_later.start()

    def _close_if_abandoned(self) -> None:
        if self.tool is None and self.labels not in self.viewer.layers:
            if self.canvas.layer in self.viewer.layers:
                self.viewer.layers.remove(self.canvas.layer)
            if not self.is_untouched:  # layers refer to themselves, and may be large
                collect(weakref.ref(self.document))
            self.close()

    def tool_of(self, kind: type[T]) -> T:
        if kind not in self._tools:
            self._tools[kind] = kind(self.document)
            self.ready = self.document.scheduler.prepare(partial(warm_up, kind.__module__))
        return self._tools[kind]

    def use(self, tool: Tool | None) -> None:
        """Send strokes to `tool` from now on."""
        self.tool = tool
        self._review_later.start()
        self.brush_changed.emit()
        self._show_strokes()

    def set_image(self, image: layers.Image) -> None:
        check_same_grid(image, self.labels)
        self.image = image
        self._read_image()

    def _read_image(self) -> None:
        self._of_image.clear()
        for name in IMAGE_EVENTS:
            self._of_image.add((getattr(self.image.events, name), self._on_image_changed))
        channels = (self.image, *Choices.of(self.image).channels)
        self._shown_parts = {layer: shown_part(layer) for layer in channels}
        for layer in channels:
            self._of_image.add((layer.events.set_data, self._on_image_drawn))
            self._of_image.add((layer.events.visible, self._forget_tiles))
        self.document.set_image(image_of(self.image))
        self.image_changed.emit()

    def _on_image_drawn(self, event: Any) -> None:
        """A refresh is napari's only sign that pixels were changed in place."""
        if (part := shown_part(event.source)) == self._shown_parts[event.source]:
            self._forget_tiles()
        self._shown_parts[event.source] = part

    def _forget_tiles(self) -> None:
        self.document.image.cache.clear()
        self.image_changed.emit()

    def show_layers(self) -> None:
        """Bring back any layer that was deleted."""
        for layer in (self.labels, self.canvas.layer):
            if layer not in self.viewer.layers:
                self.viewer.add_layer(layer)

    def put_away(self) -> None:
        """Take the stroke layer out of the viewer, and the labels too if they were never used."""
        self.use(None)
        for layer in [self.canvas.layer, self.labels][: 1 + self.is_untouched]:
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    @property
    def is_untouched(self) -> bool:
        doc = self.document
        used = doc.gestures or doc.history.undone or doc.get(HIGHEST)
        return (
            self._follows_image and doc.began_blank and not used and not doc.scheduler.has_gestures
        )

    def pick_up_brush(self, ink: int) -> None:
        self.show_layers()
        layer = self.canvas.layer
        self.viewer.layers.selection.active = layer
        layer.visible, layer.selected_label, layer.mode = True, ink, "paint"

    @property
    def ink(self) -> int | None:
        """What a stroke would paint now."""
        layer = self.canvas.layer
        painting = self.viewer.layers.selection.active is layer and layer.mode == "paint"
        return layer.selected_label if painting else None

    def on_next_click(self, action: Callable[[], None]) -> None:
        """Lay the brush down until the user has clicked on the image."""
        self.pick_up_brush(OBJECT_INK)
        self.canvas.layer.mode, self._awaiting_click = "pan_zoom", action

    def _on_mouse(self, _: Any, event: Any) -> Iterator[None]:
        yield
        dragged = event.type == "mouse_move"
        if (action := self._awaiting_click) and not dragged:
            self.pick_up_brush(OBJECT_INK)
            action()

    def _on_brush(self) -> None:
        self._awaiting_click = None
        self.brush_changed.emit()

    @property
    def shown_plane(self) -> Position:
        return shown_plane(self.image if self.image in self.viewer.layers else self.labels)

    def go_to(self, point: ArrayLike) -> None:
        """Show the slice through a point of the data, centred on it."""
        world, dims = to_world(self.viewer, self.labels, point), self.viewer.dims
        for axis, value in enumerate(world, dims.ndim - len(world)):
            if axis not in dims.displayed:
                dims.set_point(axis, value)
        self.viewer.scene.camera.center = [world[axis - dims.ndim] for axis in dims.displayed]

    def pixel_under_cursor(self) -> tuple[int, ...]:
        """It may lie beyond the image."""
        point = to_data(self.viewer, self.labels, self.viewer.cursor.position)
        return tuple(round(float(coordinate)) for coordinate in point)

    def label_under_cursor(self) -> int:
        at = self.pixel_under_cursor()
        inside = all(0 <= i < n for i, n in zip(at, self.document.shape, strict=True))
        return int(self.document.labels[at]) if inside else 0

    def check(self) -> Tool:
        """The tool, if it can take a stroke now."""
        if self.tool is None or self.image not in self.viewer.layers:
            raise ValueError("Pick an image in the panel first.")
        if len(shown_axes(self.canvas.layer)) != 2:
            raise ValueError("Switch to the 2D view to paint.")
        for layer in (self.labels, self.canvas.layer):
            check_same_grid(self.image, layer)
        return self.tool

    def at_zoom(self, stroke: Stroke) -> Stroke:
        """With the level of a multiscale image that suits the view."""
        if not (image := self.document.image).coarser:
            return stroke
        zoom = pixel_zoom(self.viewer, self.canvas.layer)
        return replace(stroke, factors=image.factors_for(self.shown_plane, zoom))

    def _on_drag(self, stroke: Stroke) -> None:
        try:
            self.check().preview(self.at_zoom(stroke))
        except ValueError:
            return  # reported on release

    def take_stroke(self, stroke: Stroke) -> None:
        scheduler = self.document.scheduler
        self.painted.emit()
        try:
            tool = self.check()
            meant = tool.encircled(stroke) if is_encircling(self.canvas.layer) else stroke
            tool.paint(self.at_zoom(meant))
            self.show_layers()
        except ValueError as error:
            scheduler.failed.emit(error)
        scheduler.pump()  # so that the solve runs while the stroke is drawn
        scheduler.alongside(lambda: self._show_strokes(stroke))

    def _on_canvas_reloaded(self) -> None:
        if not unfinished_stroke(self.canvas.layer):  # as after Escape in mid-stroke
            self.document.scheduler.alongside(self.document.drop_preview)

    def _show_strokes(self, wipe: Stroke | None = None) -> None:
        self.canvas.show(self._highlight + (self.tool.visible_strokes() if self.tool else ()), wipe)

    def _on_corrected(self, patches: list[Patch]) -> None:
        self._outline(patches)
        if self._highlight:
            self._fade.start()

    def _end_highlight(self) -> None:
        self._outline([])

    def _outline(self, patches: list[Patch]) -> None:
        """Draw their edges on the shown plane, among the strokes."""
        self._fade.stop()
        self.sketch(edges_of(patches, self.shown_plane, self.document.shape))

    def sketch(self, strokes: tuple[PlaneStrokes, ...]) -> None:
        """Show these too, until the next sketch."""
        self._highlight = strokes
        self._show_strokes()

    def _redraw(self, box: Box) -> None:
        if self.labels.data is self.document.labels:
            redraw(self.labels, box)

    def _on_hand_paint(self, event: Any) -> None:
        doc, painted = self.document, list(dabs(self.labels, event.value))
        tool = next((tool for tool in self._tools.values() if tool.hand_paint_is_stroke), None)
        if tool is None or max(np.max(new) for *_, new in painted) > MAX_CLASSES:
            doc.painted_by_hand(painted)
        else:
            doc.scheduler.queue(lambda: doc.take_back(painted))
            tool.paint(stroke_of(painted, shown_axes(self.labels)))

    def _on_labels_widened(self) -> None:
        if self.labels.data is not self.document.labels:
            self.labels.data = self.document.labels

    def _on_labels_data(self) -> None:
        if self.labels.data is not self.document.labels:
            self.document.replace_array(self.labels.data)

    def _on_dressed(self) -> None:
        self.document.appearance = appearance.appearance_of(self.labels)

    def _on_image_changed(self) -> None:
        self._read_image()
        self._place_later.start()

    def _place_like_image(self) -> None:
        if self.image.ndim == self.labels.ndim:
            for layer in [self.canvas.layer, self.labels][: 1 + self._follows_image]:
                for name, value in placement(self.image).items():
                    setattr(layer, name, value)
