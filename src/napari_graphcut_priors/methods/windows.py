"""What the segmenters that learn a background share."""

from typing import Any

import numpy as np

from ..base.boxes import Box
from .marks import Marks, check_shape, read_marks


def with_background(marks: Marks, background: Any, shape: tuple[int, ...]) -> Marks:
    """The marks, and id 0 wherever `background` is not zero."""
    if background is None:
        return marks
    check_shape(mask := np.asarray(background), shape, "background")
    points = np.argwhere(mask)
    ids = np.concatenate([marks.ids, np.zeros(len(points), marks.ids.dtype)])
    return read_marks(
        Marks(np.vstack([marks.coordinates, points]), ids), shape, "seeds with background"
    )


def reaches_open_side(mask: np.ndarray, box: Box, limits: Box) -> bool:
    """Whether a mask that covers `box` touches a side on which the box could still grow."""
    return any(
        is_open and mask.take(end, axis).any()
        for axis, (span, limit) in enumerate(zip(box, limits, strict=True))
        for end, is_open in ((0, span.start > limit.start), (-1, span.stop < limit.stop))
    )
