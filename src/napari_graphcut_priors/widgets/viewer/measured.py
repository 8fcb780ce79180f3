"""The Measure panel's link to napari's layers: what it reads from them, and draws on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ...base import boxes
from ...base.planes import Plane, Position, free_axes, lift
from ...base.spacing import read_spacing
from ...image.units import unit_of
from ...measure.inputs import check_size
from ..controls.plot import COLOURS
from .napari_layers import finest, placement, shown_axes


def _basis(layer: layers.Layer) -> np.ndarray:
    return np.eye(layer.ndim + 1, layer.ndim)


@dataclass(frozen=True)
class Place:
    """The part of a labels layer that is measured: a slice, a volume, or all of it."""

    layer: layers.Labels
    position: Position

    @classmethod
    def shown(cls, viewer: ViewerModel, layer: layers.Labels, volume: bool) -> "Place":
        free = range(layer.ndim)[-3:] if volume else shown_axes(layer)
        point = np.rint(layer.world_to_data(viewer.dims.point)).astype(int).tolist()
        return cls(layer, tuple(None if axis in free else at for axis, at in enumerate(point)))

    @property
    def axes(self) -> list[int]:
        return free_axes(self.position)

    def calibration(self) -> tuple[list[float], str]:
        """The pixel size along the free axes, and its one unit."""
        corners = [self.layer.data_to_world(p) for p in _basis(self.layer)]
        sizes = np.linalg.norm(np.subtract(corners[:-1], corners[-1]), axis=1)
        units = self.layer.units
        unit = units[self.axes[-1]]
        if not all(units[axis].is_compatible_with(unit) for axis in self.axes):
            raise ValueError(f"The axes of {self.layer.name} have unlike units. Measure a slice.")
        spacing = [float((sizes[axis] * units[axis]).m_as(unit)) for axis in self.axes]
        if unit.dimensionless or str(unit) == "pixel":
            return spacing, "pixel" if np.allclose(spacing, 1) else "scaled pixel"
        return spacing, unit_of(unit) or f"{unit:~}"  # pint's versions differ in their µ

    def reader(self, layer: layers.Layer) -> Callable[[], np.ndarray]:
        """For the worker to call. It copies, since the user may paint on meanwhile."""
        data, colour = finest(layer), getattr(layer, "rgb", False)
        spans = zip(self.position, data.shape, strict=False)
        if not all(at is None or 0 <= at < size for at, size in spans):
            raise ValueError(f"This slice lies outside {layer.name}.")
        plane = Plane(data, self.position + (None,) * colour)
        check_size(plane.shape[: len(self.axes)], layer.name)
        return lambda: plane[boxes.whole(plane.shape)].copy()

    def check_grid(self, other: layers.Layer) -> None:
        shapes = [tuple(finest(x).shape[: x.ndim]) for x in (self.layer, other)]
        if shapes[0] != shapes[1] or not np.allclose(self._moved(other), _basis(other), atol=1e-3):
            raise ValueError(
                f"{other.name} and {self.layer.name} differ in shape, scale or position. Pick "
                "layers that lie on one grid."
            )

    def _moved(self, other: layers.Layer) -> np.ndarray:
        """Where another layer's unit vectors and origin lie in the labels."""
        return np.array([self.layer.world_to_data(other.data_to_world(p)) for p in _basis(other)])

    def pixel(self, world: Any) -> np.ndarray:
        return np.asarray(self.layer.world_to_data(world))[self.axes]

    def points_of(self, layer: layers.Points) -> np.ndarray:
        """Those that lie in this place, as its pixel coordinates."""
        if layer.ndim != self.layer.ndim:
            raise ValueError(f"{layer.name} and {self.layer.name} differ in their number of axes.")
        moved = self._moved(layer)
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

    def __contains__(self, layer: layers.Layer) -> bool:
        return layer in self._layers.values()

    def get(self, name: str) -> Any:
        layer = self._layers.get(name)
        return layer if layer is not None and layer in self._viewer.layers else None

    def mark(self, name: str, place: Place, ends: np.ndarray) -> None:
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
            dims, middle = self._viewer.dims, place.layer.data_to_world(ends[0].mean(axis=0))
            dims.set_point(range(dims.ndim)[-len(middle) :], middle)

    def show(self, quantity: str, place: Place, result: np.ndarray) -> None:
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
        self._viewer.layers.append(layer)
        self._viewer.layers.selection = selected

    def remove(self, name: str) -> None:
        if (layer := self.get(name)) is not None:
            selected = set(self._viewer.layers.selection) - {layer}
            self._viewer.layers.remove(layer)
            self._viewer.layers.selection = selected


def calibrate(viewer: ViewerModel, labels: layers.Labels, typed: str) -> None:
    """Give the labels, and each layer on their grid, a pixel size in micrometres."""
    try:
        sizes = read_spacing(
            np.broadcast_to(np.array(typed.split(), float), labels.ndim), labels.ndim
        )
    except ValueError:
        raise ValueError(
            f"Give 1 or {labels.ndim} positive numbers, with spaces between and decimal points."
        ) from None
    before = np.array(labels.scale)
    for layer in [x for x in viewer.layers if np.array_equal(x.scale, before)]:
        if np.array_equal(layer.scale, before):  # or else it has followed its image already
            layer.scale, layer.translate = sizes, layer.translate * sizes / before
        layer.units = ("µm",) * labels.ndim
    viewer.reset_view()
