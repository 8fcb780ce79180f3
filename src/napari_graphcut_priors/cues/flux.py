"""The flux of the normalized gradient (Vu 2008, section 3.2.5)."""

from collections.abc import Sequence

import numpy as np


def flux(smooth: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """−div(∇I / |∇I|): positive in bright interiors, negative on dark membranes."""
    slopes = np.zeros((smooth.ndim, *smooth.shape), smooth.dtype)
    for axis in np.flatnonzero(np.array(smooth.shape) > 1).tolist():
        slopes[axis] = np.gradient(smooth, spacing[axis], axis=axis)
    # The small constant keeps rounding errors on flat ground from getting a direction.
    norm = np.sqrt(np.square(slopes).sum(axis=0)) + 1e-4 * np.ptp(smooth) + 1e-20
    return -divergence(slopes / norm, spacing)


def divergence(field: np.ndarray, spacing: Sequence[float] = (1, 1, 1)) -> np.ndarray:
    """Of a vector field whose components come first."""
    result = np.zeros_like(field[0])
    for axis, component in enumerate(field):
        if component.shape[axis] > 1:
            result += np.gradient(component, spacing[axis], axis=axis)
    return result
