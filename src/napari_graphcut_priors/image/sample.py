"""A look at a small part of an image of any size."""

from typing import Any

import numpy as np

_SIDE = 1024
_PLANES = 3
_FLAT_SHARE = 0.7
"""In labels, at least this share of the objects' pixels equal the next one. In images, few do."""


def sample_of(array: Any) -> np.ndarray:
    """The middles of a few planes, stacked."""
    middle = [slice(max(n - _SIDE, 0) // 2, (n + _SIDE) // 2) for n in array.shape[-2:]]
    planes = {
        tuple(n * k // (_PLANES + 1) for n in array.shape[:-2]) for k in range(1, _PLANES + 1)
    }
    return np.array([np.asarray(array[(*plane, *middle)]) for plane in sorted(planes)])


def looks_like_labels(array: Any) -> bool:
    """Whether it holds integers that are not negative, and mostly the same as their neighbours."""
    if np.dtype(array.dtype).kind not in "biu" or (values := sample_of(array)).min() < 0:
        return False
    same = (values[..., 1:] == values[..., :-1])[values[..., 1:] > 0]
    return bool(same.sum() >= _FLAT_SHARE * same.size)
