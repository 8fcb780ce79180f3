"""How noisy an image is."""

import math

import numpy as np

from .filters import median

_SAMPLES = 20_000
_MEDIAN_OF_NORMAL = 0.6745
"""The median magnitude of a standard normal variable."""
_LEAST_UNEVEN = 0.2
"""An image with a smaller share of uneven pixels is a drawing, and has no noise."""


def noise_level(values: np.ndarray) -> float:
    """A pixel's standard deviation, from the median second difference along the last axis.

    Flat areas and NaNs are left out.
    """
    rows = values.reshape(-1, values.shape[-1])
    bends = np.abs(np.diff(rows[:: rows.size // _SAMPLES + 1], 2))
    uneven = bends[bends > 0]
    if not uneven.size or uneven.size < _LEAST_UNEVEN * np.isfinite(bends).sum():
        return 0.0
    return median(uneven) / (_MEDIAN_OF_NORMAL * math.sqrt(6))
