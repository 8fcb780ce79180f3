"""What the layout of the strokes says about the layers."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage as ndi

from .density import feature_weights
from .filters import resize
from .geodesic import geodesic

_NEARNESS_PIXELS = 16_000
_FLAT = 0.12
_NEAR = 0.3
_MIDDLE = 1.0
_WIDTH = 0.3
_SPREAD = 0.35
_COVER = 0.25


def descends(points: np.ndarray, classes: np.ndarray, axis: int) -> float:
    """The share of marks at which the class falls along `axis`, against the nearest column that
    has a mark of the next class.
    """
    from scipy.spatial import KDTree

    lateral, votes = np.delete(points, axis, 1), []
    present = np.unique(classes)
    for k, next_k in zip(present, present[1:], strict=False):
        own, next_ = (np.flatnonzero(classes == c) for c in (k, next_k))
        own, next_ = own[:: len(own) // 200 + 1], next_[:: len(next_) // 2000 + 1]
        away, nearest = KDTree(lateral[next_]).query(lateral[own])
        falls = np.sign(points[own, axis] - points[next_[nearest], axis]) / 2 + 0.5
        votes.append(np.average(falls, weights=1 / (1 + away) ** 2))
    return float(np.mean(votes)) if votes else 0.5


def stacking_axis(points: np.ndarray, classes: np.ndarray) -> int | None:
    """The axis along which three or more classes clearly follow each other, if there is one."""
    present = np.unique(classes)
    if len(present) < 3:
        return None
    lengths = sum(np.ptp(points[classes == k], axis=0) for k in present)
    axis = int(np.argmin(lengths))
    clear = abs(descends(points, classes, axis) - 0.5) > 0.4
    return axis if clear and 1.5 * lengths[axis] < lengths.max() else None


def interleaved(points: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the outermost class is marked among the others, as between many objects."""
    from scipy.spatial import ConvexHull, QhullError

    varying = np.ptp(points, axis=0) > 0
    inner, outer = points[classes > 0][:, varying], points[classes == 0][:, varying]
    try:
        faces = ConvexHull(inner).equations
    except (QhullError, ValueError):  # the marks lie on a line
        return False
    outer = outer[:: len(outer) // 2000 + 1]
    return bool(((outer @ faces[:, :-1].T + faces[:, -1]).max(axis=1) < 0).mean() > 0.1)


def texture_helps(colour: np.ndarray, points: np.ndarray, classes: np.ndarray, count: int) -> bool:
    """Judged by the mean slopes around some marks, which costs far less than the texture."""
    chosen = np.concatenate([own[:: len(own) // 150 + 1] for own in _members(classes, count)])
    points, ndim = points[chosen], points.shape[1]
    around = np.indices((7,) * ndim).reshape(ndim, 1, -1) - 3
    at = np.ravel_multi_index(tuple(points.T[..., None] + around), colour.shape[1:], mode="clip")
    patches = colour[0].take(at).reshape(-1, *(7,) * ndim)
    down, right = (g.reshape(len(points), -1) for g in np.gradient(patches, axis=(-2, -1)))
    slopes = np.median(np.abs([down, right, down + right]), axis=2)
    sets = [colour[:, *points.T], slopes]
    return bool(feature_weights(sets, classes[chosen], count, points, needed=0.35)[1])


def _members(classes: np.ndarray, count: int) -> list[np.ndarray]:
    return [np.flatnonzero(classes == k) for k in range(count)]


def remoteness(
    image: np.ndarray, points: np.ndarray, classes: np.ndarray, count: int, steps: np.ndarray
) -> np.ndarray:
    """Per class, the logarithm of the geodesic distance to its marks, found on a coarse grid.

    `image` has its channels first, in units of the contrast between the classes.
    """
    shape = np.array(image.shape[1:])
    budget = _NEARNESS_PIXELS * (1 if len(shape) == 2 else 4)
    cell = max((math.prod(shape * steps) / budget) ** (1 / len(shape)), 1.0)
    coarse = np.clip(np.rint(shape * steps / cell), 1, shape).astype(int)
    small = resize(image, (len(image), *coarse), (0, *(0.5 * shape / coarse)))
    slopes = [np.gradient(small, axis=axis + 1) for axis in np.flatnonzero(coarse > 1)]
    cost = _FLAT + np.sqrt(sum(np.square(slope).sum(axis=0) for slope in slopes))
    result = np.zeros((count, *shape), np.float32)
    for k, own in enumerate(_members(classes, count)):
        sources = np.zeros(coarse, bool)
        sources[*((points[own] + 0.5) * coarse / shape).astype(int).T] = True
        result[k] = resize(np.log(geodesic(cost, sources)[0] + _NEAR), tuple(shape))
    return result


def beyond_even_width(
    inner: np.ndarray, points: np.ndarray, steps: Sequence[float]
) -> np.ndarray | None:
    """How far each pixel is outside a ring around `inner` that has `points` along its middle.

    None unless the points go a good way around it, at about one distance.
    """
    distance, nearest = ndi.distance_transform_edt(~inner, steps, return_indices=True)
    low, middle, high = np.quantile(distance[*points.T], [0.25, 0.5, 0.75])
    on_track = np.abs(distance - middle) < 0.75
    feet = [
        np.unique(np.ravel_multi_index(tuple(f), inner.shape)).size
        for f in (nearest[:, *points.T], nearest[:, on_track])
    ]
    if high - low > _SPREAD * middle + 1 or feet[0] < _COVER * feet[1]:
        return None
    width = (2 * middle - 1) * _MIDDLE
    return ((distance - width) / (_WIDTH * width + 1)).clip(-1, 3).astype(np.float32) * ~inner
