"""The layer that the user paints strokes on."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from napari import layers
from napari.utils import DirectLabelColormap
from psygnal import Signal

from ...annotation.document.document import blank
from ...annotation.document.strokes import (
    BACKGROUND_INK,
    BOX_INK,
    LOOP_INK,
    OBJECT_INK,
    SPLIT_INK,
    TAKE_INK,
    PlaneStrokes,
    Stroke,
)
from ...annotation.tools.correction import flat
from ...base import boxes
from ...base.blocks import Blocks
from ...base.boxes import Box
from ...base.masks import eroded
from ...base.planes import Position, crosses, extent
from ...methods.common.result import Patch
from .napari_layers import dabs, is_encircling, placement, redraw, shown_axes, unfinished_stroke

INK_COLOURS = {
    OBJECT_INK: "#ffd400",
    BACKGROUND_INK: "#00a2ff",
    SPLIT_INK: "#ff6ec7",
    TAKE_INK: "#5fd35f",
    BOX_INK: "#ffd400",
    LOOP_INK: "#ffd400",
}
HIGHLIGHT_INK = 255


class Canvas:
    """Reports what is painted, and shows the strokes that the annotation holds."""

    picked = Signal()
    """After a click with napari's picker."""
    refused = Signal(str)
    """After a click that cannot paint, with the reason."""

    def __init__(
        self,
        shape: tuple[int, ...],
        like: layers.Layer,
        dragged: Callable[[Stroke], None],
        released: Callable[[Stroke], None],
    ) -> None:
        self._dragged, self._released = dragged, released
        self._data, self._blocks = blank(shape, np.uint8), Blocks.of(shape)
        self._shown: tuple[PlaneStrokes, ...] = ()
        self._drawing = False
        self.layer = layers.Labels(self._data, name="Strokes", opacity=0.9, **placement(like))
        self.layer.brush_size = 6
        self.set_colours(INK_COLOURS)
        self.layer.events.labels_update.connect(self._on_update)
        self.layer.events.paint.connect(self._on_paint)
        self.layer.events.data.connect(self._on_data)
        self.layer.mouse_drag_callbacks.append(self._on_mouse)

    def set_colours(self, colours: dict[Any, Any]) -> None:
        self.layer.colormap = DirectLabelColormap(
            color_dict={0: "transparent", None: "white", **colours}
        )

    def show(self, strokes: tuple[PlaneStrokes, ...], wipe: Stroke | None = None) -> None:
        """Draw the difference to what is shown. `wipe` is paint that has been dealt with."""
        before, after = ({id(s.points): s for s in group} for group in (self._shown, strokes))
        gone = [drawn.lifted() for key, drawn in before.items() if key not in after]
        gone += [] if wipe is None else [wipe.points]
        wiped = [boxes.around(points) for points in gone if len(points)]
        paint = [(points, np.zeros(len(points), np.uint8)) for points in gone]
        for key, drawn in after.items():
            if key not in before or any(map(drawn.crosses, wiped)):
                paint.append((drawn.lifted(), drawn.inks))
        self._shown = strokes
        if paint:
            self._draw(*map(np.concatenate, zip(*paint, strict=True)))

    def _draw(self, points: np.ndarray, inks: np.ndarray) -> None:
        self._drawing = True
        try:
            for rows in self._blocks.split(points):
                box = boxes.around(points[rows])
                region = np.array(shown := self._data[box])
                region[tuple((points[rows] - boxes.starts(box)).T)] = inks[rows]
                if (region != shown).any():  # a redraw costs a frame
                    self._data[box] = region
                    redraw(self.layer, box)
        finally:
            self._drawing = False

    def _on_mouse(self, layer: layers.Labels, event: Any) -> Iterator[None]:
        mode, dragged = layer.mode, False
        yield
        while event.type == "mouse_move":
            dragged = True
            yield
        if len(shown_axes(layer)) == 3:
            if mode != "pan_zoom" or not dragged:
                self.refused.emit("Switch to the 2D view to paint.")
        elif mode == "pick":
            self.picked.emit()
        elif mode == "paint" and layer.selected_label == 0:
            self.refused.emit("Label 0 only rubs strokes out. Press G for a brush.")

    def _on_update(self) -> None:
        if (
            not self._drawing
            and not is_encircling(self.layer)
            and (atoms := unfinished_stroke(self.layer))
        ):
            self._dragged(self._stroke(atoms))

    def _on_paint(self, event: Any) -> None:
        self._released(self._stroke(event.value))

    def _on_data(self) -> None:
        if self.layer.data is not self._data:  # strokes come from the brush only
            self.layer.data = self._data

    def _stroke(self, atoms: list[Any]) -> Stroke:
        return stroke_of(dabs(self.layer, atoms), shown_axes(self.layer))


def stroke_of(painted: Iterable[tuple[Box, np.ndarray, Any, Any]], axes: tuple[int, ...]) -> Stroke:
    parts = [
        (np.argwhere(mask) + boxes.starts(box), np.broadcast_to(new, mask.sum()))
        for box, mask, _, new in painted
    ]
    points, inks = map(np.concatenate, zip(*parts, strict=True))
    return Stroke(points, inks, axes)


def edges_of(
    patches: list[Patch], position: Position, shape: tuple[int, ...]
) -> tuple[PlaneStrokes, ...]:
    """On one plane, as white strokes."""
    strokes = []
    for patch in patches:
        if crosses(position, patch.box):
            box = boxes.overlap(patch.box, extent(position, shape))
            box, mask, _ = flat(Patch(box, patch.within(box), patch.label), position)
            edge = np.argwhere(np.pad(mask, 2) > eroded(np.pad(mask, 2), 2)) - 2
            inks = np.full(len(edge), HIGHLIGHT_INK, np.uint8)
            strokes.append(PlaneStrokes(position, edge + boxes.starts(box), inks))
    return tuple(strokes)
