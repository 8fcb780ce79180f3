"""What the layout of the strokes says about the layers."""

import itertools

import numpy as np
from scipy import ndimage as ndi

from ..density import Density, feature_weights

_OUT_OF_ORDER = 0.1


def descends(points: np.ndarray, classes: np.ndarray, axis: int) -> float:
    """The share of marks at which the class falls along `axis`, against the nearest column that
    has a mark of the next class.
    """
    from scipy.spatial import KDTree

    lateral, votes = np.delete(points, axis, 1), []
    present = np.unique(classes)
    for k, next_k in itertools.pairwise(present):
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
    lengths = np.sum([np.ptp(points[classes == k], axis=0) for k in present], axis=0)
    axis = int(np.argmin(lengths))
    clear = abs(descends(points, classes, axis) - 0.5) > 0.4
    return axis if clear and 1.5 * lengths[axis] < lengths.max() else None


def falls(labels: np.ndarray, axis: int) -> bool:
    """Whether labels mostly descend along `axis`."""
    profile = np.moveaxis(labels, axis, 0).reshape(labels.shape[axis], -1).mean(axis=1)
    return bool(profile @ np.linspace(-1, 1, len(profile)) < -1e-9)


def in_order(lines: np.ndarray) -> bool:
    """Whether labels ascend along axis 0, but for slips of the brush in a few columns."""
    return bool((lines[1:] < lines[:-1]).any(axis=0).mean() <= _OUT_OF_ORDER)


def stacking_of(labels: np.ndarray) -> int | None:
    """The axis along which most lines cross the layers in order. Empty lines do not count."""
    best, axis = 0.5, None
    for candidate in range(labels.ndim):
        lines = np.moveaxis(labels, candidate, 0).reshape(labels.shape[candidate], -1)
        lines = lines[:, :: lines.shape[1] // 2000 | 1]
        if (lines := lines[:, lines.any(axis=0)]).size:
            lines = lines[::-1] if falls(lines, 0) else lines
            crossed = (
                np.mean(lines[-1] > lines[0]) + np.mean((lines[1:] > lines[:-1]).sum(axis=0)) / 1e3
            )
            if crossed > best and in_order(lines):
                best, axis = crossed, candidate
    return axis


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
    """Judged by the mean slopes around some marks, which costs far less than the texture.

    A short stroke is one sample of texture, and colour that serves needs no help.
    """
    if min(np.ptp(points[own], axis=0).max() for own in _members(classes, count)) < 20:
        return False
    chosen = np.concatenate([own[:: len(own) // 150 + 1] for own in _members(classes, count)])
    points, ndim = points[chosen], points.shape[1]
    samples, classes = colour[:, *points.T], classes[chosen]
    right_class = Density.fit(samples, classes, count).costs(samples).argmin(axis=0) == classes
    if right_class.mean() > 0.85:
        return False
    around = np.indices((7,) * ndim).reshape(ndim, 1, -1) - 3
    at = np.ravel_multi_index(tuple(points.T[..., None] + around), colour.shape[1:], mode="clip")
    patches = colour[0].take(at).reshape(-1, *(7,) * ndim)
    down, right = (g.reshape(len(points), -1) for g in np.gradient(patches, axis=(-2, -1)))
    slopes = np.median(np.abs([down, right, down + right]), axis=2)
    return bool(feature_weights([samples, slopes], classes, count, points, needed=0.35)[1])


def _members(classes: np.ndarray, count: int) -> list[np.ndarray]:
    return [np.flatnonzero(classes == k) for k in range(count)]


def hole_sprawl(walls: np.ndarray) -> np.ndarray:
    """Per pixel, log(area of its hole / area of the largest disc in it): 0 if it is round."""
    holes, count = ndi.label(~walls)
    radii = np.zeros(count + 1)
    np.maximum.at(radii, holes.ravel(), ndi.distance_transform_edt(holes).ravel())
    sprawl = np.log(np.bincount(holes.ravel()).clip(1) / (np.pi * radii.clip(1) ** 2))
    sprawl[0] = sprawl[radii < 2] = 2  # specks have no shape
    return sprawl.clip(0, 2).astype(np.float32)[holes]
