"""What is learnt about layers, and its stored form."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ....base.control import Cancel
from ....models.file import StoredModel, read_model
from ....models.losses import log_softmax
from ....models.network import UNet
from ....models.tiles import tiled
from ....models.views import resampled
from ...common.settings import Positive

_MOST_COST = 8.0
"""Bounds what one pixel can say against a layer."""
_STACKED_LEVELS, _NESTED_LEVELS = (0.1, 0.995), (0.005, 0.995)
"""The quantiles of an image that the network sees as 0 and 1. Scans are often padded in black."""


class LayersSummary(BaseModel):
    """The examples in brief. Pairs are for the rows and columns of a scene."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    ids: list[int] = Field(min_length=2, max_length=255)
    names: list[str]
    stacked_along: int | None = Field(ge=-3, le=-1)
    """Counted from the last axis, so that it holds for a plane and for a volume."""
    flipped: bool
    spacing: tuple[Positive, Positive] | None
    """Of the first example, if it had one."""
    zoom: tuple[Positive, Positive]
    """The network's pixels per pixel of the first example."""
    size: Positive
    """In the network's pixels: the thickness of all inner layers, or else the objects' radius."""
    offsets: list[float]
    """By stacked border: how far the network misses it in the examples, on average."""
    usual_iou: Positive = 1.0
    """For rings: what the network expects of itself in the examples."""
    single: bool
    """Whether each example showed one object."""
    profile: list[float | None]
    """The usual grey values across the layers."""


@dataclass(frozen=True, eq=False)
class LayersModel(StoredModel):
    """From `learn_layers`, for `segment_layers`."""

    kind: ClassVar[str] = "layers"
    summary: LayersSummary
    network: UNet

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        model = read_model(path, str(path), [cls])
        assert isinstance(model, cls)
        return model

    @property
    def names(self) -> dict[int, str]:
        """By id, outermost first."""
        return dict(zip(self.summary.ids, self.summary.names, strict=True))

    def costs(self, inputs: np.ndarray, cancel: Cancel = None) -> np.ndarray:
        return np.minimum(-log_softmax(tiled(self.network, inputs, cancel)), np.float32(_MOST_COST))

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {f"network_{n}": array for n, array in enumerate(self.network.halved())}
        return self.summary.model_dump(), arrays

    @classmethod
    def restored(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        summary = LayersSummary(**values)
        network = UNet.of([arrays[f"network_{n}"] for n in range(len(arrays))])
        if not network.parameters[-1].size == len(summary.names) == len(summary.ids):
            raise ValueError("The network does not have one output per layer.")
        if len(summary.offsets) != (summary.stacked_along is not None) * (len(summary.ids) - 1):
            raise ValueError("There is not one offset per border.")
        return cls(summary, network)


def network_inputs(channels: np.ndarray, zoom: np.ndarray, stacked: bool) -> np.ndarray:
    """A plane at the network's scale, whatever its brightness."""
    if channels.dtype.kind == "f" and not (finite := np.isfinite(channels)).all():
        channels = np.where(finite, channels, channels[finite].min() if finite.any() else 0)
    shape = np.maximum(np.rint(channels.shape[1:] * zoom), 1).astype(int).tolist()
    inputs = resampled(channels, shape)
    sample = inputs.reshape(len(inputs), -1)[:, :: inputs[0].size // 20_000 | 1]
    levels = _STACKED_LEVELS if stacked else _NESTED_LEVELS
    low, high = np.quantile(sample, levels, axis=1).astype(np.float32)[..., None, None]
    return ((inputs - low) / np.where(high > low, high - low, 1)).clip(-1, 2)
