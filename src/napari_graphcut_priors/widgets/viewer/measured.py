"""The Measure panel's link to napari's layers: what it reads from them, and draws on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ...base import boxes
from ...base.planes import Plane, Position, free_axes, lift
from ...image.geometry import Geometry
from ...measure.inputs import check_size
from ..controls.plot import COLOURS
from .layer_choices import choose
from .napari_layers import (
    finest,
    placement,
    shown_axes,
    to_data,
    to_world,
)


@dataclass(frozen=True)
class MeasuredPlace:
    """The part of a labels layer that is measured: a slice, a volume, or all of it."""

    layer: layers.Layer
    position: Position
    geometry: Geometry
    """Of the whole layer."""

    @classmethod
    def shown(
        cls, viewer: ViewerModel, layer: layers.Layer, geometry: Geometry, volume: bool
    ) -> "MeasuredPlace":
        free = geometry.spatial if volume else shown_axes(layer)
        point = np.rint(to_data(viewer, layer, viewer.dims.point)).astype(int).tolist()
        position = tuple(None if axis in free else at for axis, at in enumerate(point))
        return cls(layer, position, geometry)

    @property
    def axes(self) -> list[int]:
        return free_axes(self.position)

    @property
    def own_geometry(self) -> Geometry:
        """Of the free axes."""
        if not set(self.axes) <= set(self.geometry.spatial):
            raise ValueError(
                f"The view of {self.layer.name} shows an axis that is not of space. Turn it."
            )
        held = {axis: at for axis, at in enumerate(self.position) if at is not None}
        return self.geometry.part(self.axes, held)

    def of(self, layer: layers.Layer) -> Any:
        """This place in a layer on the same grid, unread, with any colours last."""
        data, colour = finest(layer), getattr(layer, "rgb", False)
        spans = zip(self.position, data.shape, strict=False)
        if not all(at is None or 0 <= at < size for at, size in spans):
            raise ValueError(f"This slice lies outside {layer.name}.")
        is_whole = len(self.axes) == len(self.position)
        return data if is_whole else Plane(data, self.position + (None,) * colour)

    def reader(self, layer: layers.Layer) -> Callable[[], np.ndarray]:
        """For the worker to call. It copies, since the user may paint on meanwhile."""
        plane = self.of(layer)
        check_size(plane.shape[: len(self.axes)], layer.name)
        return lambda: np.array(plane[boxes.whole(plane.shape)])

    def points_of(self, viewer: ViewerModel, layer: layers.Points) -> np.ndarray:
        """Those that lie in this place, as its pixel coordinates."""
        if layer.ndim != self.layer.ndim:
            raise ValueError(f"{layer.name} and {self.layer.name} differ in their number of axes.")
        basis = np.eye(layer.ndim + 1, layer.ndim)
        moved = np.array([to_data(viewer, self.layer, to_world(viewer, layer, p)) for p in basis])
        points = layer.data @ (moved[:-1] - moved[-1]) + moved[-1]
        return points[boxes.holds(self._box(), np.rint(points))][:, self.axes]

    def lifted(self, pixels: np.ndarray) -> np.ndarray:
        """Coordinates in this place, as coordinates of the layer."""
        points = np.tile(boxes.starts(self._box()).astype(float), (*pixels.shape[:-1], 1))
        points[..., self.axes] = pixels
        return points

    def embedded(self, array: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """An array of this place's shape, and the arguments that put its layer over it."""
        where, box = placement(self.layer), self._box()
        ends = [self.layer.data_to_world(p) for p in (np.zeros(len(box)), boxes.starts(box))]
        where["affine"][:-1, -1] += np.subtract(ends[1], ends[0])
        return array.reshape(boxes.shape_of(box)), where

    def _box(self) -> boxes.Box:
        return lift(boxes.whole(Plane(finest(self.layer), self.position).shape), self.position)


class Overlays:
    """The layers that the panel adds, one of each name."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._layers: dict[str, layers.Layer] = {}

    def get(self, name: str) -> Any:
        layer = self._layers.get(name)
        return layer if layer is not None and layer in self._viewer.layers else None

    def mark(self, name: str, place: MeasuredPlace, ends: np.ndarray) -> None:
        """Draw lines, each given by its two ends, and go to the slice of the first."""
        ends = place.lifted(ends)
        lines = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], axis=1)
        if (layer := self.get(name)) is not None:
            layer.data = lines
        else:
            width = max(1, max(finest(place.layer).shape) / 300)
            style = {"edge_color": "white", "vector_style": "line", "edge_width": width}
            self.add(layers.Vectors(lines, name=name, opacity=1, **style, **placement(place.layer)))
        if len(place.axes) == 3:
            dims, middle = (
                self._viewer.dims,
                to_world(self._viewer, place.layer, ends[0].mean(axis=0)),
            )
            dims.set_point(range(dims.ndim)[-len(middle) :], middle)

    def frame(self, name: str, place: MeasuredPlace, label: int, box: boxes.Box) -> None:
        """Go to the object in `box`, and draw a frame around it on a slice where it is."""
        labels, held = place.of(place.layer), np.array([], int)
        if len(box) == 3:
            middle = (box[0].start + box[0].stop) // 2
            slices = sorted(range(box[0].start, box[0].stop), key=lambda z: abs(z - middle))
            held = np.array(
                [next((z for z in slices if label in labels[z : z + 1, *box[1:]]), middle)]
            )
            box = (slice(held[0], held[0] + 1), *box[1:])
        if not len(points := np.argwhere(np.asarray(labels[box]) == label) + boxes.starts(box)):
            return
        (top, left), (bottom, right) = points.min(axis=0)[-2:] - 2, points.max(axis=0)[-2:] + 2
        corners = [
            (*held, *at) for at in ((top, left), (top, right), (bottom, right), (bottom, left))
        ]
        self.mark(name, place, np.stack([corners, np.roll(corners, 1, axis=0)], axis=1))
        world = to_world(self._viewer, place.layer, place.lifted(np.mean(corners, axis=0)))
        dims = self._viewer.dims
        self._viewer.scene.camera.center = [world[axis - dims.ndim] for axis in dims.displayed]

    def show(self, quantity: str, place: MeasuredPlace, result: np.ndarray) -> None:
        """Add the nuclei that were counted, the sublayers or the thickness map."""
        if quantity == "density":
            points, where = place.lifted(result), placement(place.layer)
            self.add(layers.Points(points, name="Counted nuclei", size=5, **where))
            return
        array, where = place.embedded(result)
        if quantity == "depth":
            layer = layers.Labels(
                array, name="Sublayers", colormap=["transparent", *COLOURS], **where
            )
            layer.editable = False  # it is replaced whenever the labels change
        else:
            limits = 0, float(np.nanmax(array, initial=1e-9))
            style = {"colormap": "viridis", "contrast_limits": limits}
            layer = layers.Image(array, name="Thickness", **style, **where)
        self.add(layer)

    def add(self, layer: layers.Layer) -> None:
        """The selection stays, so that the user can go on painting."""
        self.remove(layer.name)
        selected = set(self._viewer.layers.selection)
        self._layers[layer.name] = layer
        choose(layer, is_overlay=True)
        self._viewer.layers.append(layer)
        self._viewer.layers.selection = selected

    def remove(self, name: str) -> None:
        if (layer := self.get(name)) is not None:
            selected = set(self._viewer.layers.selection) - {layer}
            self._viewer.layers.remove(layer)
            self._viewer.layers.selection = selected
