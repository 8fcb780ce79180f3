"""Reading from and drawing on napari's layers. All use of napari's private names is here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel
from numpy.typing import ArrayLike

from ...annotation.document.image import Image
from ...annotation.document.strokes import Stroke
from ...base import boxes
from ...base.blocks import Blocks
from ...base.boxes import Box
from ...base.planes import Position
from ...image.channels import Channels, levels_of
from ...image.geometry import Geometry, letters
from ..controls.parts import Connections
from .layer_choices import Choices, completed

_GUARDED = "graphcut-priors guards removal"
PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
SAMPLE_FILE = "graphcut sample file"
"""The key of a sample's path in its metadata, since napari notes none for samples."""
IMAGE_EVENTS = ("data", "metadata", *PLACEMENT)
"""After any of these, `image_of` may give another answer."""


def unwrapped(proxy: Any) -> Any:
    """The object behind the proxy that napari hands to plugins."""
    return getattr(proxy, "__wrapped__", proxy)


def main_window(viewer: Any) -> Any:
    """None for a viewer that has no window."""
    return getattr(getattr(viewer, "window", None), "_qt_window", None)


def guard_layer_removal(viewer: Any) -> None:
    """Keep napari from crashing when it next draws after a layer was removed.

    It frees the layer's OpenGL objects in whichever context is current, and after a repaint of
    the window that is Qt's own.
    """
    if (window := main_window(viewer)) and not window.property(_GUARDED):
        window.setProperty(_GUARDED, True)
        canvas, events = viewer.window._qt_viewer.canvas.native, viewer.layers.events
        Connections(canvas).add(
            (events.removing, lambda: canvas.makeCurrent()),
            (events.removed, lambda: canvas.makeCurrent()),
        )


def finest(layer: layers.Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def grid_shape(layer: layers.Layer) -> tuple[int, ...]:
    """Without an axis of colours."""
    return tuple(finest(layer).shape[: layer.ndim])


def drawn_geometry(layer: layers.Layer) -> Geometry:
    """As napari places the layer."""
    matrix = layer._data_to_world.affine_matrix
    return Geometry.of_matrix(letters(layer.axis_labels), matrix, layer.units)


def geometry_of(layer: layers.Layer) -> Geometry:
    """As it is drawn, with what its file or the user say besides. Every axis has a name."""
    return completed(layer, drawn_geometry(layer), grid_shape(layer))


def image_of(layer: layers.Image) -> Image:
    """With the layers that were chosen as its other channels."""
    chosen, geometry = Choices.of(layer), geometry_of(layer)
    others = [x for x in chosen.channels if grid_shape(x) == grid_shape(layer)]
    source = _source(layer) | {"to scale": geometry.sizes == drawn_geometry(layer).sizes}
    if not others:
        coarser = list(layer.data)[1:] if layer.multiscale else []
        return Image(finest(layer), geometry, layer.rgb, source, chosen.followed, (), coarser)
    source["channels"] = [_source(other) for other in others]
    arrays = [finest(x) for x in (layer, *others)]
    levels = tuple(map(levels_of, arrays))
    pyramids = [list(x.data)[1:] if x.multiscale else [] for x in (layer, *others)]
    coarser = [
        Channels(same) for same in zip(*pyramids, strict=False) if len({x.shape for x in same}) == 1
    ]
    return Image(Channels(arrays), geometry, True, source, chosen.followed, levels, coarser)


def _source(layer: layers.Layer) -> dict[str, Any]:
    path = layer.source.path or layer.metadata.get(SAMPLE_FILE)
    known = str(Path(path).resolve()) if path and Path(path).exists() else None
    return {"name": layer.name, "path": known, "reader": layer.source.reader_plugin}


def keep_source(old: layers.Layer, new: layers.Layer) -> None:
    """So that no export replaces the file that `old` came from."""
    new._source = old.source


def placement(layer: layers.Layer) -> dict[str, Any]:
    values = {name: getattr(layer, name) for name in PLACEMENT}
    return values | {"affine": layer.affine.affine_matrix.copy()}


def on_one_grid(one: layers.Layer, other: layers.Layer) -> bool:
    """Whether their pixels are drawn on each other."""
    same_shape = grid_shape(one) == grid_shape(other)
    return same_shape and drawn_geometry(one).coincides(drawn_geometry(other))


def check_same_grid(image: layers.Layer, labels: layers.Layer) -> None:
    if (shapes := (grid_shape(image), grid_shape(labels)))[0] != shapes[1]:
        raise ValueError(
            f"{labels.name} has shape {shapes[1]}, but {image.name} has {shapes[0]}. "
            "Pick layers of the same shape."
        )
    if not on_one_grid(image, labels):
        raise ValueError(
            f"{labels.name} and {image.name} differ in scale or position. Give both the same."
        )


def to_world(viewer: ViewerModel, layer: layers.Layer, point: ArrayLike) -> np.ndarray:
    """Unlike the layer's own method, in the viewer's units, which may be other than the layer's."""
    return np.asarray(layer.data_to_world(point)) * _world_factors(viewer, layer)


def to_data(viewer: ViewerModel, layer: layers.Layer, world: ArrayLike) -> np.ndarray:
    """The inverse of `to_world`, as for the cursor's position or `dims.point`."""
    own = np.asarray(world)[-layer.ndim :] / _world_factors(viewer, layer)
    return np.asarray(layer.world_to_data(own))


def _world_factors(viewer: ViewerModel, layer: layers.Layer) -> np.ndarray:
    common = (viewer.dims.units or layer.units)[-layer.ndim :]
    pairs = zip(layer.units, common, strict=True)
    return np.array([1.0 if own == to else (1 * own).m_as(to) for own, to in pairs])


def visible_box(viewer: ViewerModel, layer: layers.Layer, clipped: bool = True) -> Box:
    """What the 2D view shows of a layer's plane, in that plane's own axes."""
    camera, shown = viewer.scene.camera, list(viewer.dims.displayed)
    corners = np.tile(np.array(viewer.dims.point, float), (4, 1))
    signs = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    corners[:, shown] = camera.center[-2:] + signs * viewer.canvas.size / (2 * camera.zoom)
    axes = sorted(shown_axes(layer))
    box = boxes.around(np.rint([to_data(viewer, layer, corner)[axes] for corner in corners]))
    return boxes.overlap(box, boxes.whole([grid_shape(layer)[a] for a in axes])) if clipped else box


def pixel_zoom(viewer: ViewerModel, layer: layers.Layer) -> float:
    """How many pixels of the screen the longer side of a pixel covers."""
    origin, *ends = (to_world(viewer, layer, at) for at in np.eye(layer.ndim + 1, layer.ndim, -1))
    sides = np.linalg.norm(ends - origin, axis=1)[list(shown_axes(layer))]
    return float(viewer.scene.camera.zoom * sides.max())


def scene_of(viewer: Any) -> Any:
    """The vispy node whose coordinates are the world's, in the order x, y."""
    return viewer.window._qt_viewer.canvas.view.scene


def colours_of(layer: layers.Labels, ids: list[int]) -> np.ndarray:
    """RGBA rows, also while the layer shows one id alone."""
    colormap = layer.colormap
    if colormap.use_selection:
        colormap = colormap.model_copy(update={"use_selection": False})
    return colormap.map(np.array(ids, np.uint64).astype(layer.dtype))


def shown_axes(layer: layers.Layer) -> tuple[int, ...]:
    """The layer's axes that are on the screen, in the screen's order."""
    return tuple(map(int, layer._slice_input.displayed))


def shown_box(layer: layers.Layer) -> Box:
    """The part of the data that is on the screen; empty if the slider is beyond it."""
    shape, point = finest(layer).shape[: layer.ndim], layer._data_slice.point
    return boxes.overlap(
        tuple(
            slice(0, size) if axis in shown_axes(layer) else slice(at := round(point[axis]), at + 1)
            for axis, size in enumerate(shape)
        ),
        boxes.whole(shape),
    )


def shown_plane(layer: layers.Layer) -> Position:
    spans = zip(shown_box(layer), finest(layer).shape, strict=False)
    return tuple(
        None if axis in shown_axes(layer) else min(span.start, size - 1)
        for axis, (span, size) in enumerate(spans)
    )


def is_writable(layer: layers.Labels) -> bool:
    data = layer.data
    if isinstance(data, np.ndarray):
        return bool(data.flags.writeable)
    return not layer.multiscale and getattr(data, "read_only", True) is False


def unfinished_stroke(layer: layers.Labels) -> list[Any]:
    """What has been painted since the mouse button went down, in the form of a `paint` event."""
    return layer._staged_history


def is_encircling(layer: layers.Labels) -> bool:
    """After a right click with the brush, napari follows the mouse, and fills the closed loop."""
    return bool(layer._overlays["brush_stroke"].active)


def dab_at(layer: layers.Labels, point: np.ndarray) -> Stroke:
    """What a click at a point within the data would paint."""
    shape, axes = layer._get_shape_and_dims_to_paint()
    mask, first, _ = layer._get_brush_mask_and_bbox(point, axes, shape)
    points = np.tile(point, (mask.sum(), 1))
    points[:, axes] = np.argwhere(mask) + first
    return Stroke(points, np.full(len(points), layer.selected_label), shown_axes(layer))


def shown_part(layer: layers.Layer) -> tuple[Any, ...]:
    """What napari reads to draw it. If it reads the same twice, the layer has been refreshed."""
    window = (layer.data_level, layer.corner_pixels.tolist()) if layer.multiscale else ()
    return shown_box(layer), shown_axes(layer), *window


def redraw(layer: layers.Labels, box: Box) -> None:
    """Show data that was written in place. Unlike `refresh`, it costs only as much as the box."""
    if not layer.visible:
        return
    if not layer.loaded or layer._slice.empty or len(axes := shown_axes(layer)) == 3:
        layer.refresh()
        return
    box = boxes.overlap(box, shown_box(layer))
    if not boxes.size_of(box):
        return
    values = np.moveaxis(np.asarray(layer.data[box]), axes, (0, 1))
    values, on_screen = values.reshape(values.shape[:2]), tuple(box[axis] for axis in axes)
    shown = layer._slice.image
    shown.raw[on_screen] = values
    if not layer.contour:
        shown.view[on_screen] = layer.colormap._data_to_texture(values)
    layer._accumulate_updated_slice(box)
    layer._partial_labels_refresh()


def dabs(layer: layers.Labels, atoms: list[Any]) -> Iterator[tuple[Box, np.ndarray, Any, Any]]:
    """The value of a `paint` event, as boxes with a mask, the old values and the new ones."""
    layer._undo_history.clear()  # the annotation keeps the history
    for atom in atoms:
        if len(atom) == 4:
            index, mask, old, new = atom
            box = boxes.as_box(index, layer.data.shape)
            yield (
                box,
                np.ones(boxes.shape_of(box), bool) if mask is None else mask,
                np.ravel(old),
                new,
            )
            continue
        shape = layer.data.shape
        flat = np.ravel_multi_index(atom[0], shape, mode="wrap").ravel()
        flat, first = np.unique(flat, return_index=True)
        points = np.column_stack(np.unravel_index(flat, shape))
        old, new = (values.ravel()[first] for values in np.broadcast_arrays(*atom[1:]))
        for rows in Blocks.of(shape).split(points):
            box = boxes.around(points[rows])
            mask = np.zeros(boxes.shape_of(box), bool)
            mask[tuple((points[rows] - boxes.starts(box)).T)] = True
            yield box, mask, old[rows], new[rows]
