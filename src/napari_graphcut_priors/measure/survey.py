"""One quantity over several layers of one image, as the panel and the command ask for it."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base.control import Cancel, stop_if
from .depth import profile_of, read_channels, sides_of, sublayers
from .inputs import Spacing, Table, joined, read_labels
from .layer import Layer
from .nuclei import read_nuclei
from .profiles import density, nuclei_in, thickness, thickness_map
from .settings import MeasureSettings

QUANTITIES = ("thickness", "density", "depth")

_MOST_LAYERS = 30


class TooManyLayers(ValueError):
    """The ids are more likely those of objects."""


def measurable(labels: np.ndarray, spacing: Spacing, cancel: Cancel = None) -> list[int]:
    """The ids of the layers that have two borders."""
    labels, found = read_labels(labels), []
    if len(ids := np.unique(labels[labels > 0])) > _MOST_LAYERS:
        raise TooManyLayers(
            f"The labels hold {len(ids):,} ids. Type those of the layers, or measure Objects."
        )
    for one in ids.tolist():
        stop_if(cancel)
        with suppress(ValueError):
            found += Layer(labels, one, spacing=spacing).ids
    if not found:
        raise ValueError("No layer here has both of its borders in the image.")
    return found


@dataclass
class Survey:
    """The arguments are those of the measurements. With `together`, the layers count as one."""

    quantity: str
    labels: Any
    ids: list[int]
    settings: MeasureSettings
    _: KW_ONLY
    spacing: Spacing = None
    together: bool = False
    between: Any = None
    image: Any = None
    channel_axis: int | None = None
    nuclei: Any = None
    cancel: Cancel = None

    @cached_property
    def _labels(self) -> np.ndarray:
        labels = read_labels(self.labels)
        if self.together and self.quantity == "depth":
            return np.where(np.isin(labels, self.ids), labels.dtype.type(self.ids[0]), labels)
        return labels

    @cached_property
    def layers(self) -> dict[str, Layer]:
        if self.together:
            layer = Layer(self._labels, self.ids, spacing=self.spacing, between=self.between)
            return {layer.name: layer}
        layers = {}
        for at, one in enumerate(self.ids):
            stop_if(self.cancel)
            between = sides_of(at, self.ids, self.between)
            layers[str(one)] = Layer(self._labels, one, spacing=self.spacing, between=between)
        return layers

    @cached_property
    def points(self) -> np.ndarray:
        """The nuclei, as given or as detected in the layers."""
        if self.nuclei is not None:
            return read_nuclei(self.nuclei, self._labels.shape)
        channels = read_channels(self.image, self.channel_axis, self._labels.shape)
        if len(channels) > 1:
            raise ValueError(
                f"image has {len(channels)} channels. Give the nuclei's alone: --select C=0 picks "
                "one in a shell, and Split RGB on the layer does in napari."
            )
        diameter = self.settings.diameter
        return np.vstack([nuclei_in(one, channels[0], diameter) for one in self.layers.values()])

    @property
    def _sliced_ids(self) -> list[int]:
        return self.ids[:1] if self.together else self.ids

    @cached_property
    def _sublayers(self) -> np.ndarray:
        return sublayers(
            self._labels,
            self._sliced_ids,
            sublayers=self.settings.sublayers,
            spacing=self.spacing,
            between=self.between,
            cancel=self.cancel,
        )

    def table(self) -> Table:
        if self.quantity == "depth":
            channels = read_channels(self.image, self.channel_axis, self._labels.shape)
            table = profile_of(channels, self._sublayers, self._sliced_ids, self.settings.sublayers)
            return table.assign(layer="+".join(map(str, self.ids))) if self.together else table
        tables = {}
        for name, layer in self.layers.items():
            stop_if(self.cancel)
            if self.quantity == "thickness":
                tables[name] = thickness(layer, smoothing=self.settings.smoothing)
            else:
                tables[name] = density(layer, nuclei=self.points, window=self.settings.window)
        return joined(tables, "layer")

    def map(self) -> np.ndarray:
        """The sublayers of a depth profile; otherwise the thickness of every layer."""
        if self.quantity == "depth":
            return self._sublayers
        image = np.full(self._labels.shape, np.nan, np.float32)
        for layer in self.layers.values():
            np.fmax(image, thickness_map(layer, smoothing=self.settings.smoothing), out=image)
        return image
