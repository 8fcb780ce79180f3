"""The image under an annotation."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...base import boxes
from ...base.planes import Plane, Position, free_axes
from ...image.channels import Levels, Rescaled
from ...image.geometry import SPACE, Geometry
from ...image.pyramid import Factors, by_factors
from ...image.tiles import TileCache, Tiled, is_worth_keeping
from ...models.memo import Memo

_SHARP = 0.5
"""The most pixels of the screen that one of a coarser level may cover."""
_AHEAD_PIXELS, _AHEAD_SLICES = 256, (0, 1, -1, 2, -2)
"""How far around the cursor a lazy image is read ahead."""


@dataclass(frozen=True, eq=False, init=False)
class Image:
    """An array of any type and any number of axes. With `colour`, its last axis holds channels."""

    array: Any
    geometry: Geometry
    """Of the labels, so without that last axis."""
    colour: bool
    source: dict[str, Any]
    """What helps to find it again, such as its "name" and "path"."""
    followed: int | None
    """The axis that the user has chosen to follow objects along."""
    levels: Levels
    """If the channels are separate images: the values of each that count as 0 and 1."""
    coarser: dict[Factors, Any]
    """The other levels of a multiscale image."""
    cache: TileCache
    memo: Memo

    def __init__(
        self,
        array: Any,
        geometry: Geometry | Sequence[float],
        colour: bool = False,
        source: dict[str, Any] | None = None,
        followed: int | None = None,
        levels: Levels = (),
        coarser: Sequence[Any] = (),
    ) -> None:
        """A pixel size per axis may stand for the geometry."""
        if not isinstance(geometry, Geometry):
            geometry = Geometry.of_spacing(geometry, array.shape)
        vars(self).update(array=array, geometry=geometry, colour=colour, source=source or {})
        vars(self).update(followed=followed, levels=levels, cache=TileCache(), memo=Memo())
        vars(self).update(coarser=by_factors(self.shape, coarser))

    def to_json(self) -> dict[str, Any]:
        """All but the pixels."""
        own = {"geometry": self.geometry.to_json(), "followed": self.followed}
        return self.source | own | {"levels": self.levels, "fingerprint": self.fingerprint}

    @classmethod
    def from_json(cls, array: Any, saved: Mapping[str, Any], coarser: Sequence[Any] = ()) -> Self:
        """`array` has any channels last."""
        geometry = Geometry.from_json(saved["geometry"])
        colour = len(array.shape) > len(geometry.axes)
        levels = tuple(map(tuple, saved.get("levels", ()))) if colour else ()
        return cls(array, geometry, colour, dict(saved), saved.get("followed"), levels, coarser)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its shape and its central pixels. Of several images, of the first."""
        held = (n // 2 for n in self.shape[:-2])
        middle = (slice(max(n // 2 - 32, 0), n // 2 + 32) for n in self.shape[-2:])
        values = np.asarray(self.array[(*held, *middle)], "<f8")
        values = values[..., 0] if self.levels else values
        return hashlib.sha256(repr(self.shape).encode() + values.tobytes()).hexdigest()[:16]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[: len(self.geometry.axes)])

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.geometry.spacing

    def is_cut_like(self, other: "Image") -> bool:
        """Whether their channels, their pixels' proportions and the followed axis are the same."""
        proportions = [np.divide(x.spacing, min(x.spacing)) for x in (self, other)]
        same = (self.levels, self.followed) == (other.levels, other.followed)
        return same and np.allclose(proportions[0], proportions[1])

    def followed_axis(self, position: Position) -> int | None:
        """The axis along which objects are followed from a plane; None if there is none.

        It is the user's choice, else one of space, else time. It is never one of channels.
        """
        sliders = [axis for axis, held in enumerate(position) if held is not None]
        if self.followed in sliders:
            return self.followed
        ranked = [
            (self.shape[axis] > 1, self.geometry.axes[axis] in SPACE, axis)
            for axis in sliders
            if self.geometry.axes[axis] not in "CR"
        ]
        return max(ranked)[-1] if ranked else None

    def volume_through(self, plane: Position) -> Position:
        """The plane with the axis that objects are followed along, if there is one."""
        axis = self.followed_axis(plane) if len(free_axes(plane)) < 3 else None
        return tuple(None if a == axis else held for a, held in enumerate(plane))

    def factors_for(self, plane: Position, zoom: float) -> Factors:
        """Of the coarsest level that looks sharp where a pixel covers `zoom` of the screen's."""
        fine = [f for f in self.coarser if 1 < max(f[a] for a in free_axes(plane)) <= _SHARP / zoom]
        return max(fine, key=math.prod, default=())

    def arguments(self, position: Position, factors: Factors = ()) -> dict[str, Any]:
        """`image`, `spacing` and `channel_axis` for a segmenter, on the free axes of `position`."""
        array, spacing = self.array, self.spacing
        if factors:
            array, spacing = self.coarser[factors], tuple(np.multiply(spacing, factors).tolist())
            held = zip(position, factors, array.shape, strict=False)
            position = tuple(None if z is None else min(z // n, size - 1) for z, n, size in held)
        if is_worth_keeping(array):
            array = Tiled(array, len(self.shape), self.cache)
        array = Rescaled(array, self.levels) if self.levels else array
        return {
            "image": Plane(array, position + (None,) * self.colour),
            "spacing": [spacing[axis] for axis in free_axes(position)],
            "channel_axis": -1 if self.colour else None,
        }

    def read_ahead(
        self, plane: Position, point: np.ndarray, factors: Factors, cancel: Callable[[], bool]
    ) -> None:
        """Fill the cache around a point of a plane, and on the slices next to it."""
        axis, position = self.followed_axis(plane), list(plane)
        point = point // [factors[free] for free in free_axes(plane)] if factors else point
        for step in _AHEAD_SLICES if is_worth_keeping(self.array) else ():
            if axis is not None:
                position[axis] = min(max((plane[axis] or 0) + step, 0), self.shape[axis] - 1)
            if not cancel():
                image = self.arguments(tuple(position), factors)["image"]
                box = boxes.grown(
                    boxes.around(point[None]), _AHEAD_PIXELS, boxes.whole(image.shape[:2])
                )
                image[box + (slice(None),) * self.colour]
