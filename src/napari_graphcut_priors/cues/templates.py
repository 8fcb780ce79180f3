"""Shape templates, and their affine alignment to a mask by moments (Pei and Lin, 1995)."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..image.filters import blur

_SAMPLES = {2: 160, 3: 400}


class Normalization(NamedTuple):
    """Takes normalized points, which have mean 0 and unit covariance, to a shape's pixels."""

    root: np.ndarray
    centre: np.ndarray
    skew: np.ndarray
    """Σ |u|² u, from the third moments: it turns with the normalized shape."""

    @classmethod
    def of(cls, mask: np.ndarray) -> "Normalization":
        points = np.argwhere(mask)
        offsets = points - (centre := points.mean(axis=0))
        values, axes = np.linalg.eigh(offsets.T @ offsets / len(points) + np.eye(mask.ndim) / 12)
        root = axes * np.sqrt(values) @ axes.T
        normalized = offsets @ np.linalg.inv(root)
        return cls(root, centre, np.square(normalized).sum(axis=1) @ normalized / len(points))

    @property
    def scale(self) -> float:
        """√(λ₁ λ₂) in 2D, which makes a count of pixels independent of size."""
        return float(np.linalg.det(self.root))


class Template:
    """A pose is a matrix that takes its normalized points, with a 1 appended, to an image."""

    def __init__(self, mask: np.ndarray) -> None:
        mask = np.pad(mask[boxes.around_mask(mask)], 3)
        self.normalization = normalization = Normalization.of(mask)
        self.extent = np.count_nonzero(mask) / normalization.scale
        """Its normalized volume."""
        self._field = (mask + blur(mask, 0.8)) / 2
        inverse, count = np.linalg.inv(normalization.root), _SAMPLES[mask.ndim]

        def normalized(points: np.ndarray) -> np.ndarray:
            return np.column_stack(
                [(points - normalization.centre) @ inverse, np.ones(len(points))]
            )

        self.interior = normalized(_some(np.argwhere(mask), 3 * count))
        # Points half way between a pixel inside and one outside lie on the outline.
        halves = np.eye(mask.ndim) / 2
        sides = [np.argwhere(np.diff(mask, axis=a)) + halves[a] for a in range(mask.ndim)]
        rim = _some(np.vstack(sides), count)
        self.outline = normalized(rim)
        slopes = [ndi.map_coordinates(s, rim.T, order=1) for s in np.gradient(blur(mask, 1.5))]
        self.normals = -np.column_stack(slopes) @ normalization.root
        """Outward, and not of unit length."""

    def poses_on(self, mask: np.ndarray, mirror: bool, count: int, sweep: int = 24) -> np.ndarray:
        """The `count` poses with the mask's moments that cover most of it, best first.

        Third moments leave the turn of a symmetric shape open, so `sweep` turns are tried.
        """
        normalization, turns = Normalization.of(mask), []
        for flip in (1, -1)[: 1 + mirror]:
            flipped = np.diag([flip] + [1] * (mask.ndim - 1))
            ours = _facing(flipped @ self.normalization.skew).T @ flipped
            turns += [
                _facing(normalization.skew) @ _spins(mask.ndim, sweep) @ ours,
                _others(mask.ndim) @ flipped,
            ]
        linear = normalization.root @ np.concatenate(turns)
        poses = np.dstack([linear, np.tile(normalization.centre, (len(linear), 1))])
        covered = interpolated(mask.view(np.uint8), self.interior @ poses.mT, order=0).mean(axis=1)
        return poses[np.argsort(-covered, kind="stable")[:count]]

    def holds(self, poses: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Per pose and point, whether the point lies inside."""
        back = self.normalization.root @ np.linalg.inv(poses[..., :-1])
        places = (points - poses[:, None, :, -1]) @ back.mT + self.normalization.centre
        return interpolated(self._field, places) > 0.5

    def drawn(self, pose: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """From 0 to 1, crossing a half at the outline."""
        back = self.normalization.root @ np.linalg.inv(pose[:, :-1])
        offset = self.normalization.centre - back @ pose[:, -1]
        return ndi.affine_transform(self._field, back, offset, shape, order=1)


def interpolated(
    values: np.ndarray, points: np.ndarray, order: int = 1, beyond: float = 0
) -> np.ndarray:
    """At `points`, whose last axis holds the coordinates."""
    places = np.moveaxis(points, -1, 0)
    return ndi.map_coordinates(values, places, np.float32, order, "constant", beyond)


def _some(points: np.ndarray, count: int) -> np.ndarray:
    """Steps of the golden ratio, which fall in step with no row length."""
    if len(points) <= count:
        return points
    return points[(np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * len(points)).astype(int)]


def _facing(direction: np.ndarray) -> np.ndarray:
    """A rotation that takes the first axis to `direction`."""
    axes = np.linalg.qr(np.column_stack([direction, np.eye(len(direction))]))[0]
    axes[:, 0] *= 1 if axes[:, 0] @ direction >= 0 else -1
    axes[:, -1] *= np.linalg.det(axes)
    return axes


@cache
def _spins(ndim: int, count: int) -> np.ndarray:
    """Rotations in the plane of the last two axes."""
    angles = np.arange(count) * 2 * np.pi / count
    spins = np.tile(np.eye(ndim), (count, 1, 1))
    spins[:, -1, -1] = spins[:, -2, -2] = np.cos(angles)
    spins[:, -1, -2], spins[:, -2, -1] = np.sin(angles), -np.sin(angles)
    return spins


@cache
def _others(ndim: int) -> np.ndarray:
    """No turn at all, and in 3D turns about every axis."""
    if ndim == 2:
        return np.eye(2)[None]
    from scipy.spatial.transform import Rotation

    return np.concatenate([Rotation.create_group(name).as_matrix() for name in "OI"])
