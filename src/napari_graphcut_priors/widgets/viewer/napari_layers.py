"""Reading from and drawing on napari's layers. All use of napari's private names is here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers

from ...annotation.document.image import Image
from ...base import boxes
from ...base.blocks import Blocks
from ...base.boxes import Box
from ...base.planes import Position

PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")


def unwrapped(proxy: Any) -> Any:
    """The object behind the proxy that napari hands to plugins."""
    return getattr(proxy, "__wrapped__", proxy)


def finest(layer: layers.Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def image_of(layer: layers.Image) -> Image:
    spacing = np.linalg.norm(_to_world(layer)[:-1, :-1], axis=0)
    path = layer.source.path
    source = {
        "name": layer.name,
        "path": str(Path(path).resolve()) if path and Path(path).exists() else None,
        "scale": np.asarray(layer.scale).tolist(),
        "translate": np.asarray(layer.translate).tolist(),
        "units": [str(unit) for unit in layer.units],
    }
    return Image(finest(layer), tuple(spacing.tolist()), layer.rgb, source)


def placement(layer: layers.Layer) -> dict[str, Any]:
    values = {name: getattr(layer, name) for name in PLACEMENT}
    return values | {"affine": layer.affine.affine_matrix.copy()}


def check_same_grid(image: layers.Image, labels: layers.Labels) -> None:
    shapes = image_of(image).shape, tuple(finest(labels).shape)
    if shapes[0] != shapes[1]:
        raise ValueError(
            f"{labels.name} has shape {shapes[1]}, but {image.name} has {shapes[0]}. "
            "Pick layers of the same shape."
        )
    if not np.allclose(
        np.linalg.solve(_to_world(image), _to_world(labels)), np.eye(image.ndim + 1), atol=1e-4
    ):
        raise ValueError(
            f"{labels.name} and {image.name} differ in scale or position. Give both the same."
        )


def _to_world(layer: layers.Layer) -> np.ndarray:
    return layer._data_to_world.affine_matrix


def shown_axes(layer: layers.Layer) -> tuple[int, ...]:
    """The layer's axes that are on the screen, in the screen's order."""
    return tuple(layer._slice_input.displayed)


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
