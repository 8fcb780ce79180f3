"""Whether a stack is a volume, or sections too far apart to be cut as one."""

import numpy as np

from ..base import boxes
from ..image.filters import blur
from ..image.picture import Picture


def is_volume(picture: Picture, marks: np.ndarray, width: float) -> bool:
    """True if the next slice differs less than a step of half a membrane within the slice does."""
    if picture.shape[0] < 3:
        return False
    spot = marks[len(marks) // 2][None]
    window, _ = picture.survey(boxes.grown(boxes.around(spot), (2, 96, 96), picture.box), spot)
    smooth = blur(window.channels[0], (0, width / 2, width / 2))
    step = max(1, round(width / 2))
    if len(smooth) < 2 or min(smooth.shape[1:]) <= step:
        return False
    smooth -= smooth.mean(axis=(1, 2), keepdims=True)
    within = (smooth[:, step:] - smooth[:, :-step]).var() + (
        smooth[..., step:] - smooth[..., :-step]
    ).var()
    return bool(np.diff(smooth, axis=0).var() < 0.5 * within * (0.7 * width / step) ** 2)
