"""A window that grows until it holds an object, so that cost follows the object."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..base import boxes
from ..base.boxes import Box

_TOUCHED_GROWTH, _OTHER_GROWTH = 2.2, 1.15
"""The factors on the margin of a side that the object touches, and of the other sides."""


class WindowLimit(ValueError):
    """An object does not fit into the largest window."""


class GrowingWindow:
    """A box around `core`, at first `margin` pixels wider on each side, and within `bounds`.

    It never cuts an object short: past `max_pixels` it raises `WindowLimit`, with the `advice`.
    """

    def __init__(
        self,
        core: Box,
        margin: ArrayLike,
        bounds: Box,
        max_pixels: float = math.inf,
        advice: str = "",
    ) -> None:
        self._core, self._bounds, self._max_pixels, self._advice = core, bounds, max_pixels, advice
        self._margins = np.full((2, len(core)), margin, float)
        self._place()

    def holds(self, mask: np.ndarray, read: Box | None = None) -> bool:
        """Whether `mask` is clear of the sides that can move. If not, the window grows."""
        if (touched := self.touched_sides(mask, read)).any():
            self.grow(touched)
        return not touched.any()

    def touched_sides(self, mask: np.ndarray, read: Box | None = None) -> np.ndarray:
        """Per end and axis: whether `mask` touches a side that can move.

        `mask` covers `read`, at any resolution. That is the box, less any part without data.
        """
        movable = [
            (end(read or self.box) == end(self.box)) & (end(self.box) != end(self._bounds))
            for end in (boxes.starts, boxes.stops)
        ]
        rims = [[mask.take(end, axis).any() for axis in range(mask.ndim)] for end in (0, -1)]
        return np.logical_and(movable, rims)

    def grow(self, sides: np.ndarray | bool = True) -> None:
        self._margins *= np.where(sides, _TOUCHED_GROWTH, _OTHER_GROWTH)
        self._place()

    def _place(self) -> None:
        before, after = np.rint(self._margins)
        wanted = boxes.between(boxes.starts(self._core) - before, boxes.stops(self._core) + after)
        self.box = boxes.overlap(wanted, self._bounds)
        if boxes.size_of(self.box) > self._max_pixels:
            raise WindowLimit(
                f"The object at {tuple(boxes.centre(self._core).tolist())} has no outline within "
                f"a window of {boxes.shape_of(self.box)} pixels, the limit. {self._advice}"
            )
