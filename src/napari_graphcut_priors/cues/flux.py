"""The flux of the normalized gradient (Vu 2008, section 3.2.5)."""

from collections.abc import Sequence

import numpy as np


def flux(smooth: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """−div(∇I / |∇I|): positive in bright interiors, negative on dark membranes."""
    axes = [axis for axis, size in enumerate(smooth.shape) if size > 1]
    slopes = [np.gradient(smooth, spacing[axis], axis=axis) for axis in axes]
    # The small constant keeps rounding errors on flat ground from getting a direction.
    norm = np.sqrt(sum(slope**2 for slope in slopes)) + 1e-4 * np.ptp(smooth) + 1e-20
    result = np.zeros_like(smooth)
    for axis, slope in zip(axes, slopes, strict=True):
        result -= np.gradient(slope / norm, spacing[axis], axis=axis)
    return result
