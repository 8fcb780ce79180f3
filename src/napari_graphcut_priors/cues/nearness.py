"""How near each pixel is to each class's marks, along paths that avoid edges.

Geodesic distances as in Bai and Sapiro (ICCV 2007).
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..base.boxes import whole
from ..base.parallel import on_two_threads
from ..image.filters import blur, gradient_magnitude, resize
from ..image.grids import coarse_shape, downsampled, on_grid
from .geodesic import geodesic

_FLAT_COST = 0.25
"""Of a step where the image is flat, against 1 for the image's mean slope."""
_TEXTURE_DAMPING, _TEXTURE_SIGMA = 5, 6
"""An edge counts for less amid others within about so many pixels."""
_FRAME_HANDICAP = 0.3
"""How far behind the surround's marks the frame starts, as a share of their way to the others."""

_CELLS = {2: 16_000, 3: 64_000}
_FLAT_PER_CONTRAST = 0.24
"""Of a step on the coarse grid where it is flat, against 1 for one across the full contrast."""
_NEAR = 0.15
"""Keeps the logarithm finite on the marks."""


def frame_of(shape: tuple[int, ...]) -> np.ndarray:
    """The sides of an image. A stack's first and last slice are none: objects run through them."""
    frame = np.ones(shape, bool)
    frame[..., 1:-1, 1:-1] = False
    return frame


def distances_to(marked: Iterable[np.ndarray], cost: np.ndarray, spacing: ArrayLike) -> np.ndarray:
    """Per mask of marks, each pixel's geodesic distance to it."""

    def distance(own: np.ndarray) -> np.ndarray:
        return geodesic(cost, own, spacing=spacing)[0]

    return np.stack(on_two_threads(*(partial(distance, own) for own in marked)))


def relative_distances(
    features: np.ndarray,
    marked: np.ndarray,
    surround: int | None,
    spacing: Sequence[float],
    frame: np.ndarray,
    frame_share: float,
) -> np.ndarray:
    """Per class, d / (d + d'): geodesic distances to its own marks and to any others.

    The class `surround` also starts from the mask `frame`, some way behind its marks. If it has
    none, distances from there count by `frame_share`.
    """
    slope = gradient_magnitude(features, spacing, 0.5)
    slope /= slope.mean() or 1
    slope /= 1 + _TEXTURE_DAMPING * blur(slope, np.divide(_TEXTURE_SIGMA, spacing))
    cost = slope / (slope.mean() or 1) + _FLAT_COST
    distances = distances_to(marked, cost, spacing)
    if surround is not None:
        from_frame = geodesic(cost, frame, spacing=spacing)[0]
        if marked[surround].any():
            others = marked.any(axis=0) & ~marked[surround]
            from_frame += (
                _FRAME_HANDICAP * np.median(distances[surround][others]) if others.any() else 0
            )
        else:
            from_frame *= frame_share
        np.minimum(distances[surround], from_frame, out=distances[surround])
    first, second = np.partition(distances, 1, axis=0)[:2]
    rival = np.where(distances == first, second, first)
    return (distances + 1e-6) / (distances + rival + 2e-6)


def log_distances(
    image: np.ndarray, points: np.ndarray, classes: np.ndarray, count: int, spacing: np.ndarray
) -> np.ndarray:
    """Per class, the logarithm of the geodesic distance to its marks, found on a coarse grid.

    `image` has its channels first, in units of the contrast between the classes.
    """
    shape = image.shape[1:]
    grid = coarse_shape(shape, spacing, _CELLS[len(shape)])
    cost = _FLAT_PER_CONTRAST + gradient_magnitude(downsampled(image, grid), (1,) * len(grid))
    marked = np.zeros((count, *grid), bool)
    marked[classes, *on_grid(whole(shape), points, grid)] = True
    return np.stack([resize(np.log(d + _NEAR), shape) for d in distances_to(marked, cost, 1.0)])
