"""When a window has to grow."""

import numpy as np

from ..base.boxes import Box


def reaches_open_side(mask: np.ndarray, box: Box, limits: Box) -> bool:
    """Whether a mask that covers `box` touches a side on which the box could still grow."""
    return any(
        is_open and mask.take(end, axis).any()
        for axis, (span, limit) in enumerate(zip(box, limits, strict=True))
        for end, is_open in ((0, span.start > limit.start), (-1, span.stop < limit.stop))
    )
