"""The pixel size that a caller gives."""

import math
from collections.abc import Sequence

import numpy as np

_MOST_STRETCHED = 64
"""How many squares or cubes of its shortest side may fit in a pixel."""


def read_spacing(spacing: Sequence[float] | np.ndarray | None, ndim: int) -> np.ndarray:
    sizes = np.ones(ndim) if spacing is None else np.asarray(spacing, float)
    if sizes.shape != (ndim,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"spacing must be {ndim} positive numbers, one per axis, not {spacing}.")
    return sizes


def is_very_uneven(spacing: Sequence[float]) -> bool:
    return math.prod(size / min(spacing) for size in spacing) > _MOST_STRETCHED


def check_even(spacing: Sequence[float]) -> None:
    """Before work on a grid of square pixels, which grows with the true ones' proportions."""
    if is_very_uneven(spacing):
        sizes = " : ".join(f"{size / min(spacing):.3g}" for size in spacing)
        raise ValueError(
            f"spacing of {sizes} is too uneven to outline across these axes. Check that all its "
            'sizes have one unit, or work slice by slice with extent "slice".'
        )
