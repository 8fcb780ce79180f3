"""Grids that cover a box of the image at another resolution."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..base import boxes
from ..base.boxes import Box
from .filters import resize

_ANTIALIASING = 0.4
"""The Gaussian's σ before subsampling, in cells."""


def grid_shape(shape: Sequence[int], cell: ArrayLike) -> tuple[int, ...]:
    """The grid over `shape` pixels whose cells are about `cell` pixels long, per axis."""
    return tuple(np.maximum(np.rint(np.divide(shape, cell)), 1).astype(int).tolist())


def coarse_shape(shape: Sequence[int], spacing: ArrayLike, budget: int) -> tuple[int, ...]:
    """The finest grid of at most `budget` cells, which are as near to cubes as the pixels allow."""
    cells, side = tuple(shape), 1.0
    while math.prod(cells) > budget:
        side *= 1.03
        cells = grid_shape(shape, np.maximum(np.divide(side, spacing), 1))
    return cells


def downsampled(channels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each of `channels` on a coarser grid, smoothed against aliasing."""
    zoom = np.divide(channels.shape[1:], shape)
    sigma = np.where(zoom > 1, _ANTIALIASING * zoom, 0)
    return np.stack([resize(channel, shape, sigma) for channel in channels])


def sampled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Labels or a mask on another grid over the same box, by nearest neighbours."""
    for axis in reversed(range(len(shape))):
        old, new = values.shape[axis], shape[axis]
        values = values.take(((np.arange(new) + 0.5) * old / new).astype(np.intp), axis)
    return values


def regridded(box: Box, values: np.ndarray, into: Box, shape: tuple[int, ...]) -> np.ndarray:
    """`values` over `box`, on a grid of `shape` over `into`, each cell taking the nearest."""
    for axis, (old, new) in enumerate(zip(box, into, strict=True)):
        centres = new.start + (np.arange(shape[axis]) + 0.5) * (new.stop - new.start) / shape[axis]
        cells = (centres - old.start) * values.shape[axis] / (old.stop - old.start)
        values = values.take(cells.astype(np.intp), axis, mode="clip")
    return values


def on_grid(box: Box, coordinates: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Where image coordinates fall on a grid of `shape` that covers `box`, as an index."""
    scaled = (coordinates - boxes.starts(box) + 0.5) * shape / boxes.shape_of(box)
    return tuple(scaled.astype(np.intp).T)


def pixels_under(cells: Box, grid: Sequence[int], shape: Sequence[int]) -> Box:
    """The box of pixels, among `shape`, that a box of a `grid`'s cells covers."""
    zoom = np.divide(shape, grid)
    return boxes.between(np.rint(boxes.starts(cells) * zoom), np.rint(boxes.stops(cells) * zoom))


def interpolated_at(channels: np.ndarray, index: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Coarse `channels`, linearly interpolated at the flat `index` of a finer grid of `shape`."""
    from scipy.sparse import csr_array  # slow to import

    cells, weights = np.zeros((len(index), 1), np.intp), np.ones((len(index), 1), np.float32)
    for at, old, new in zip(np.unravel_index(index, shape), channels.shape[1:], shape, strict=True):
        place = ((at[:, None] + 0.5) * old / new - 0.5).clip(0, old - 1)
        low = place.astype(np.intp)
        share = (place - low).astype(np.float32)
        cells = np.hstack([cells * old + low, cells * old + np.minimum(low + 1, old - 1)])
        weights = np.hstack([weights * (1 - share), weights * share])
    rows = np.arange(0, cells.size + 1, cells.shape[1])
    matrix = csr_array((weights.ravel(), cells.ravel(), rows), (len(index), channels[0].size))
    return (matrix @ channels.reshape(len(channels), -1).T).T
