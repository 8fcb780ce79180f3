"""Giving layers a geometry: a file's, a saved one, or a pixel size that the user types."""

import weakref
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ...image.geometry import Geometry
from ...image.units import NAMES, PIXEL
from .layer_choices import KEY, Choices, choose
from .napari_layers import drawn_geometry, geometry_of, grid_shape, on_one_grid, placement


def layer_arguments(geometry: Geometry) -> dict[str, Any]:
    """For a new layer. An orientation is kept but not drawn: napari cannot slice obliquely."""
    drawn = replace(geometry, orientation=None)
    arguments = {
        "scale": geometry.scale,
        "translate": geometry.origin,
        "units": [NAMES.get(unit or "", PIXEL) for unit in geometry.units],
        "axis_labels": list(geometry.axes.lower()),
    }
    return arguments | ({} if drawn == geometry else {"metadata": {KEY: Choices(geometry, drawn)}})


def calibrate(viewer: ViewerModel, layer: layers.Layer, geometry: Geometry, to_scale: bool) -> None:
    """Give each layer on the grid of `layer` a geometry. Unless `to_scale`, pixels look square."""
    if to_scale:
        drawn = replace(geometry, orientation=None)
    else:
        drawn = replace(
            geometry.resized(dict.fromkeys(range(layer.ndim), 1), None), orientation=None
        )
    before = drawn_geometry(layer)
    turned = before.orientation and before.orientation == geometry.orientation
    where = {name: layer_arguments(drawn)[name] for name in ("scale", "translate", "units")}
    if turned:  # by the user, so that stays
        ratio = np.abs(drawn.scale) / np.abs(before.scale)
        where |= {"scale": layer.scale * ratio, "translate": layer.translate * ratio}
    elif not np.allclose(layer.affine.affine_matrix, np.eye(layer.ndim + 1)) or before.orientation:
        where = {"affine": np.eye(layer.ndim + 1), "rotate": 0, "shear": None} | where
    for other in [x for x in viewer.layers if _shares_grid(x, layer, before)]:
        for name, value in where.items():
            setattr(other, name, value)
        choose(other, geometry=geometry, drawn=drawn_geometry(other))
    viewer.reset_view()


def _shares_grid(other: layers.Layer, layer: layers.Layer, drawn: Geometry) -> bool:
    if isinstance(other, layers.Image | layers.Labels):
        return on_one_grid(other, layer)
    return drawn_geometry(other).coincides(drawn)


def lend_geometry(one: layers.Layer, other: layers.Layer) -> None:
    """Labels often lose their scale on the way. A layer with none takes that of its partner."""
    for bare, placed in ((one, other), (other, one)):
        fits = grid_shape(bare) == grid_shape(placed) and not on_one_grid(bare, placed)
        if fits and _is_bare(bare):
            for name, value in placement(placed).items():
                setattr(bare, name, value)
            choose(bare, geometry=Choices.of(placed).geometry, drawn=Choices.of(placed).drawn)


def place_bare_labels(viewer: ViewerModel, candidates: list[layers.Layer]) -> None:
    """Lay those of these labels that have no scale on their image, if it is clear which that is."""
    for labels in filter(_is_bare, candidates):
        images = [x for x in viewer.layers if isinstance(x, layers.Image) and x not in candidates]
        images = [x for x in images if grid_shape(x) == grid_shape(labels)]
        if images and not _is_bare(images[0]) and all(on_one_grid(images[0], x) for x in images):
            lend_geometry(labels, images[0])
            viewer.reset_view()


def _is_bare(layer: layers.Layer) -> bool:
    return (drawn := drawn_geometry(layer)).unit is None and not drawn.is_placed


def restore(viewer: ViewerModel, layer: layers.Image, saved: Mapping[str, Any]) -> None:
    """Give an image what an annotation saved of it, unless it was given a scale since."""
    geometry, now, chosen = (
        Geometry.from_json(saved["geometry"]),
        geometry_of(layer),
        Choices.of(layer),
    )
    if chosen.followed is None:
        choose(layer, followed=saved.get("followed"))
    # What came from the file gives way too: the user may have corrected that.
    untouched = chosen.geometry is None and (drawn_geometry(layer).unit is None or _is_ours(layer))
    if untouched and (geometry.unit or geometry.is_placed) and geometry != now:
        calibrate(viewer, layer, geometry, saved.get("to scale", True))
    if geometry_of(layer).axes != geometry.axes:
        layer.axis_labels = list(geometry.axes.lower())
    if not chosen.others:
        found = [_channel(viewer, layer, other) for other in saved.get("channels", ())]
        choose(layer, others=tuple(map(weakref.ref, found)))


def _is_ours(layer: layers.Layer) -> bool:
    return layer.source.reader_plugin == "napari-graphcut-priors"


def _channel(viewer: ViewerModel, layer: layers.Image, saved: Mapping[str, Any]) -> layers.Image:
    def among(candidates: Any) -> layers.Image | None:
        images = [x for x in candidates if isinstance(x, layers.Image) and x is not layer]
        fitting = [x for x in images if grid_shape(x) == grid_shape(layer)]
        return next((x for x in fitting if x.name == saved["name"]), None)

    found = among(viewer.layers)
    if found is None and saved["path"] and Path(saved["path"]).exists():
        found = among(viewer.open(saved["path"], plugin=saved.get("reader") or "napari"))
    if found is None:
        raise ValueError(
            f"It was made with {saved['name']} as a channel of {layer.name}. Open that in napari "
            "under this name, then try again."
        )
    lend_geometry(found, layer)
    return found
