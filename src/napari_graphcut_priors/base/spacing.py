"""The pixel size that a caller gives."""

from collections.abc import Sequence

import numpy as np


def read_spacing(spacing: Sequence[float] | np.ndarray | None, ndim: int) -> np.ndarray:
    sizes = np.ones(ndim) if spacing is None else np.asarray(spacing, float)
    if sizes.shape != (ndim,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"spacing must be {ndim} positive numbers, one per axis, not {spacing}.")
    return sizes
