"""What is known of a layer that napari has no attribute for. It is kept in `layer.metadata`."""

import weakref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from napari import layers

from ...image.geometry import UNNAMED, Geometry
from ...io.formats import geometry_in_header

KEY = "graphcut priors"


@dataclass(frozen=True)
class Choices:
    geometry: Geometry | None = None
    """The true one, where the layer is not drawn to scale."""
    drawn: Geometry | None = None
    """How it was drawn then. Once the layer gets another scale, that scale counts."""
    followed: int | None = None
    others: tuple["weakref.ref[layers.Image]", ...] = ()
    is_overlay: bool = False
    """Whether a panel added it only to be looked at."""

    @classmethod
    def of(cls, layer: layers.Layer) -> Self:
        return layer.metadata.get(KEY) or cls()

    @property
    def channels(self) -> list[layers.Image]:
        """The layers that count as further channels of this one."""
        return [layer for other in self.others if (layer := other()) is not None]


def choose(layer: layers.Layer, **changes: Any) -> None:
    if (chosen := replace(Choices.of(layer), **changes)) != Choices.of(layer):
        layer.metadata = layer.metadata | {KEY: chosen}


def completed(layer: layers.Layer, drawn: Geometry, shape: tuple[int, ...]) -> Geometry:
    """`drawn`, with a size that is not drawn, the names of the axes, and guesses for the rest."""
    chosen, true, before = Choices.of(layer), None, Geometry.plain(drawn.axes)
    # napari's own reader leaves out what a file says of its axes.
    in_file = geometry_in_header(Path(layer.source.path), shape) if layer.source.path else None
    if chosen.drawn and chosen.drawn.sizes == drawn.sizes and chosen.drawn.units == drawn.units:
        true, before = chosen.geometry, chosen.drawn
    elif drawn.unit is None:
        true = in_file
    axes = list(drawn.axes)
    for source in filter(None, (true, in_file)):
        pairs = zip(axes, source.axes, strict=True)
        axes = [new if old == UNNAMED and new not in axes else old for old, new in pairs]
    if (at := chosen.followed) is not None and "Z" not in axes and axes[at : at + 1] == [UNNAMED]:
        axes[at] = "Z"
    if true is not None:
        drawn = true if drawn.coincides(before) else drawn.sized_as(true)
    return replace(drawn, axes="".join(axes)).named(shape)
