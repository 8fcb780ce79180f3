"""Quick operations on masks and label arrays."""

import numpy as np
from scipy import ndimage as ndi


def dilated(mask: np.ndarray, reach: int = 1) -> np.ndarray:
    """By a square or cube. Shifted slices are many times quicker than scipy's morphology."""
    grown = mask.copy()
    for axis in list(range(mask.ndim)) * reach:
        lines = grown.swapaxes(axis, 0)
        lines[1:] |= lines[:-1]
        lines[:-1] |= lines[1:]
    return grown


def eroded(mask: np.ndarray, reach: int = 1) -> np.ndarray:
    return ~dilated(~mask, reach)


def depth_in(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the outside. What lies beyond the array is outside."""
    return ndi.distance_transform_edt(np.pad(mask, 1))[(slice(1, -1),) * mask.ndim]


def id_changes(labels: np.ndarray) -> np.ndarray:
    """The pixels on either side of a change of id."""
    changes = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        ids, marked = labels.swapaxes(axis, 0), changes.swapaxes(axis, 0)
        differs = ids[1:] != ids[:-1]
        marked[1:] |= differs
        marked[:-1] |= differs
    return changes


def rim(shape: tuple[int, ...]) -> np.ndarray:
    """The outermost pixels. An axis of length 1 has none."""
    mask = np.ones(shape, bool)
    mask[tuple(slice(1, -1) if size > 1 else slice(None) for size in shape)] = False
    return mask


def parts_touching(mask: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The connected parts of `mask` that hold a mark."""
    parts, count = ndi.label(mask)
    touched = np.zeros(count + 1, bool)
    touched[parts[marks & mask]] = True
    return mask if touched[1:].all() else touched[parts]


def points_of(mask: np.ndarray) -> np.ndarray:
    """`numpy.argwhere`, which is slower on a sparse mask of several axes."""
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape))


def among(labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """`numpy.isin`, without its table over the range of the ids."""
    return np.isin(labels, ids, kind="sort")
