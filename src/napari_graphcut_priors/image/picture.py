"""Windows of an image, read on demand and made fit for filtering."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..base.boxes import Box
from ..base.memory import SMALLER, require
from ..base.planes import Plane, position_of

Boundary = Literal["auto", "dark", "bright", "edge", "texture"]
"""Lines; steps in brightness; or objects that a network tells by their whole appearance."""


def kind_of(boundary: Boundary) -> str:
    """Which fitted weights apply."""
    return "edges" if boundary == "edge" else "lines"


class Levels(NamedTuple):
    """The grey values that a window maps to 0 and 1, and the value of padding, if any."""

    low: float
    high: float
    padding: float | None = None


class Window(NamedTuple):
    box: Box
    channels: np.ndarray
    """Channels first, from 0 to 1. For lines, one in which they are dark."""
    void: np.ndarray | None
    """Where there is no data, if anywhere."""


@dataclass(frozen=True)
class Picture:
    """An image of any array type. Only the windows asked for are ever read."""

    array: Any
    boundary: Boundary
    spacing: tuple[float, ...]
    """Relative to the finest axis."""
    channel_axis: int | None = None
    may_be_padded: bool = True
    network: Any = None
    """A learnt U-Net, in place of the shipped one for this `boundary`."""
    width: float | None = None
    """Of an outline, in pixels of the finest axis, where examples have shown it."""
    outline: Literal["inner", "middle"] = "inner"
    """Where on a line the examples' outlines lie."""

    @property
    def has_lines(self) -> bool:
        return self.boundary in ("dark", "bright")

    @property
    def channels(self) -> int:
        return 1 if self.channel_axis is None else self.array.shape[self.channel_axis]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(n for axis, n in enumerate(self.array.shape) if axis != self.channel_axis)

    @property
    def box(self) -> Box:
        return boxes.whole(self.shape)

    def slice(self, z: int, axis: int = 0) -> "Picture":
        """One plane of a stack, still unread."""
        position = list(position_of(axis, z))
        if (channel_axis := self.channel_axis) is not None:
            position.insert(channel_axis, None)
            channel_axis -= axis < channel_axis
        sizes = np.delete(self.spacing, axis)
        spacing = tuple((sizes / sizes.min()).tolist())
        plane = Plane(self.array, tuple(position))
        width = self.width and self.width / float(sizes.min())
        return replace(self, array=plane, spacing=spacing, channel_axis=channel_axis, width=width)

    def raw(self, box: Box) -> np.ndarray:
        """The stored values, channels first."""
        require(24 * self.channels * boxes.size_of(box), "A window of the image", SMALLER)
        if self.channel_axis is None:
            return np.asarray(self.array[box])[None]
        index = (*box[: self.channel_axis], slice(None), *box[self.channel_axis :])
        values = np.moveaxis(np.asarray(self.array[index]), self.channel_axis, 0)
        opaque = len(values) == 4 and values[3].min() == values[3].max()
        return values[:3] if opaque else values

    def survey(self, box: Box, marks: np.ndarray) -> tuple[Window, Levels]:
        """Read a window around the coordinates `marks`, and find its levels from itself."""
        values = self._values(box)
        padding = _padding_value(values, marks - boxes.starts(box)) if self.may_be_padded else None
        box, values, void = _without_void(box, values, padding, marks)
        levels = Levels(*_range(values, void), padding)
        return self._window(box, values, void, levels), levels

    def read(self, box: Box, levels: Levels, marks: np.ndarray) -> Window:
        """Read a window. Its box shrinks where there is no data, but still holds `marks`."""
        return self._window(*_without_void(box, self._values(box), levels.padding, marks), levels)

    def _values(self, box: Box) -> np.ndarray:
        values = self.raw(box)
        values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        return values.mean(axis=0)[None] if self.has_lines and len(values) > 1 else values

    def _window(
        self, box: Box, values: np.ndarray, void: np.ndarray | None, levels: Levels
    ) -> Window:
        zero, one = levels[1::-1] if self.boundary == "bright" else levels[:2]
        channels = np.clip(values, levels.low, levels.high)
        if void is not None:  # first, since a hot pixel's neighbour may be a NaN
            known = channels[:, ~void]
            channels[:, void] = np.median(known, axis=1)[:, None] if known.size else zero
            void = _solid(void, 3)  # once filled in, a stray NaN is no obstacle
        # A hot or dead pixel takes its neighbour's value.
        odd = np.flatnonzero(np.abs(values - channels) > 0.25 * (levels.high - levels.low))
        channels.put(odd, channels.take(odd + np.where(odd % values.shape[-1], -1, 1), mode="clip"))
        channels -= zero
        channels /= (one - zero) or 1
        return Window(box, channels.astype(np.float32, copy=False), void)


def _solid(mask: np.ndarray, side: int) -> np.ndarray:
    """The parts of `mask` that a square fits into. It may stick out of the window."""
    size = (1,) * (mask.ndim - 2) + (side, side)
    return ndi.maximum_filter(ndi.minimum_filter(mask, size, mode="nearest"), size) & mask


def _padding_value(values: np.ndarray, marks: np.ndarray) -> float | None:
    """The black that fills an aligned image out to its frame, if the window's rim shows it."""
    plane = values.max(axis=0) if len(values) > 1 else values[0]
    rim = np.concatenate([plane.take([0, -1], axis).ravel() for axis in (-1, -2)])
    inside = marks[boxes.holds(boxes.whole(plane.shape), marks)]
    for value in {0.0, float(np.fmin.reduce(rim))}:
        if (rim == value).sum() < 16 or (plane[tuple(inside.T)] == value).any():
            continue
        rest = plane[plane != value]
        # In a drawing or a mask, flat black is content like any other flat value.
        if (rest[1:] != rest[:-1]).mean() > 0.25 and (value == 0 or value < np.nanmin(rest)):
            return value
    return None


def _without_void(
    box: Box, values: np.ndarray, padding: float | None, marks: np.ndarray
) -> tuple[Box, np.ndarray, np.ndarray | None]:
    if padding is None and np.isfinite(values).all():
        return box, values, None
    void = ~np.isfinite(values).all(axis=0)
    if padding is not None:
        black = (values == padding).all(axis=0)
        # Padding is a slab or a wedge on the rim. Black membranes are thin, or have holes.
        parts, _ = ndi.label(_solid(black, 9))
        on_rim = np.concatenate([parts.take([0, -1], axis).ravel() for axis in (-1, -2)])
        void |= np.isin(parts, on_rim[on_rim > 0])
        void |= black.all(axis=-1, keepdims=True) | black.all(axis=-2, keepdims=True)
    keep = ~void
    keep[tuple((marks[boxes.holds(box, marks)] - boxes.starts(box)).T)] = True
    used = boxes.around_mask(keep) if keep.any() else boxes.whole(keep.shape)
    void = void[used]
    return boxes.out_of(used, box), values[:, *used], void if void.any() else None


def _range(values: np.ndarray, void: np.ndarray | None) -> tuple[float, float]:
    """The darkest and brightest values that occur twice, three pixels apart: no hot pixel does."""
    if void is not None:
        values = np.where(void, np.nan, values)
    left, right = (values[..., :-3], values[..., 3:]) if values.shape[-1] > 8 else (values, values)
    low = np.fmin.reduce(np.maximum(left, right), axis=None)
    high = np.fmax.reduce(np.minimum(left, right), axis=None)
    return (float(low), float(high)) if low < high else (0.0, 0.0)
