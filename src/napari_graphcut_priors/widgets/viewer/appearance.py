"""A labels layer's name and colours, as JSON values and back."""

from typing import Any

import numpy as np
from napari import layers
from napari.utils import CyclicLabelColormap, DirectLabelColormap

EVENTS = ("name", "opacity", "colormap")


def appearance_of(layer: layers.Labels) -> dict[str, Any]:
    colormap, saved = layer.colormap, {"name": layer.name, "opacity": layer.opacity}
    if isinstance(colormap, DirectLabelColormap):
        pairs = [[k, np.asarray(colour).tolist()] for k, colour in colormap.color_dict.items()]
        return saved | {"colours by id": pairs}
    return saved | {"colours": np.asarray(colormap.colors).tolist()}


def dress(layer: layers.Labels, saved: dict[str, Any]) -> None:
    layer.name, layer.opacity = saved.get("name", layer.name), saved.get("opacity", layer.opacity)
    if "colours by id" in saved:
        layer.colormap = DirectLabelColormap(color_dict=dict(saved["colours by id"]))
    elif "colours" in saved:
        layer.colormap = CyclicLabelColormap(colors=saved["colours"])
