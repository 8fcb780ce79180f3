"""The grids on which `segment_regions` cuts a window: a coarse one, and finer and finer bands."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import dilated
from ...base.memory import SMALLER, require
from ...cues.appearance import Samples
from ...cues.features import colour
from ...image.filters import blur
from ...image.grids import coarse_shape, downsampled, grid_shape
from ...image.noise import noise_level
from ...image.picture import Picture
from ...mincut import Offset, Sites, neighbourhood
from ...priors import Contrast

MAX_VALUES = 300_000_000
"""Pixels × (channels + 2) of a window, and sites × labels of a cut: about 4 GB."""

_STEP = 4.0
"""Between grids. A band is some cells wide, and a wide band is slow to cut."""
_LENGTH_WEIGHT = {2: 6.0, 3: 13.2}
"""Of the contrast term. In 3D it is higher, since a voxel has no diagonal neighbours."""
_FLOOR = 0.05
"""The share of that weight that even the strongest contrast pays."""
_NOISY = 0.09
"""Noise above this share of the image's range is smoothed. Pure noise has 0.16."""
_HUE, _BLACK = 0.6, 0.1
"""The weight of u and v over the lightness, and what keeps that from dividing by zero."""
_LIGHTNESS = 0.7
"""Lightness changes with shading, so it tells objects apart less well than hue does."""


class Grid(NamedTuple):
    sites: Sites
    samples: Samples
    borders: dict[Offset, np.ndarray]
    """What a border costs between neighbours."""
    spacing: tuple[float, ...]
    """Relative to the finest axis."""
    pixels: np.ndarray
    """Each site's pixel in the flattened window; for a coarse cell, that at its centre."""


class Pyramid:
    """The features of a window at two resolutions: its pixels, and a coarse grid of cells."""

    def __init__(self, picture: Picture, box: Box, smoothness: float, budget: int) -> None:
        self.box, self.shape, self.spacing = box, boxes.shape_of(box), np.array(picture.spacing)
        channels = math.prod(picture.array.shape) // math.prod(picture.shape)
        if math.prod(self.shape) * (channels + 2) > MAX_VALUES:
            limit = MAX_VALUES // (channels + 2)
            raise ValueError(f"image needs a window of over {limit:,} pixels. Crop or bin it.")
        require(16 * math.prod(self.shape) * (channels + 1), "This window of the image", SMALLER)
        self.features = _features(picture.raw(box), self.spacing)
        self.cells = coarse_shape(self.shape, self.spacing, budget)
        self.zoom = np.divide(self.shape, self.cells)
        small = downsampled(self.features, self.cells)
        spread = math.sqrt(small.reshape(len(small), -1).var(axis=1).sum()) or 1
        small /= spread
        self.features /= spread
        self._weight = smoothness * _LENGTH_WEIGHT[len(box)]
        sides = self.zoom * self.spacing
        index = self._centres(np.arange(math.prod(self.cells)), self.cells)
        steps = tuple((sides / sides.min()).tolist())
        contrast = _contrast(small, steps, self._weight)
        self.coarse = self._grid(Sites(self.cells), contrast, steps, index)

    @property
    def is_reduced(self) -> bool:
        return self.cells != self.shape

    def finer_shapes(self) -> list[tuple[int, ...]]:
        """The grids that lead from the coarse one to the pixels, in steps of at most `_STEP`."""
        count = max(math.ceil(math.log(self.zoom.max(), _STEP)), 1)
        return [grid_shape(self.shape, self.zoom ** (k / count)) for k in reversed(range(count))]

    def samples_at(self, index: np.ndarray) -> Samples:
        flat = self.features.reshape(len(self.features), -1)
        return Samples(flat.take(index, axis=1), self._positions(index))

    def band(self, unsure: np.ndarray) -> Grid:
        """The sites under `unsure`, which is on one of the finer grids, and a rim around them."""
        sites, zoom = Sites(unsure.shape, dilated(unsure, 1)), np.divide(self.shape, unsure.shape)
        assert sites.index is not None
        sides = zoom * self.spacing
        steps = tuple((sides / sides.min()).tolist())
        if unsure.shape == self.shape:
            return self._grid(sites, self.pixel_contrast, steps, sites.index)
        weight = self._weight * float(self.zoom.max() / zoom.max()) ** 0.5
        contrast = _contrast(downsampled(self.features, unsure.shape), steps, weight)
        return self._grid(sites, contrast, steps, self._centres(sites.index, unsure.shape))

    def _centres(self, cells: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
        """The pixels at the centres of a grid's `cells`; all as flat indices."""
        places = (np.transpose(np.unravel_index(cells, grid)) + 0.5) * self.shape / grid
        return np.ravel_multi_index(tuple(places.astype(np.intp).T), self.shape)

    @cached_property
    def pixel_contrast(self) -> Contrast:
        weight = self._weight * float(self.zoom.max()) ** 0.5
        return _contrast(self.features, tuple(self.spacing.tolist()), weight)

    def _grid(
        self, sites: Sites, contrast: Contrast, spacing: tuple[float, ...], index: np.ndarray
    ) -> Grid:
        values = np.array([sites.read(channel).ravel() for channel in contrast.channels])
        samples = Samples(values, self._positions(index))
        return Grid(sites, samples, contrast.weights(sites), spacing, index)

    def _positions(self, index: np.ndarray) -> np.ndarray:
        scale = self.spacing / (self.spacing * self.shape).max()
        return (np.array(np.unravel_index(index, self.shape)) * scale[:, None]).astype(np.float32)


def borders_of(labels: np.ndarray) -> np.ndarray:
    """The cells on either side of a change of label."""
    border = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        lines, marks = np.moveaxis(labels, axis, 0), np.moveaxis(border, axis, 0)
        change = lines[1:] != lines[:-1]
        marks[1:] |= change
        marks[:-1] |= change
    return border


def _features(raw: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Colours, smoothed as far as their noise calls for."""
    features = colour(raw)
    if len(raw) == 3 and raw.dtype == np.uint8:
        features[1:] *= _HUE / (features[0] + _BLACK)  # the same hue in sun and shade
        features[0] *= _LIGHTNESS
    noise = math.hypot(*map(noise_level, features))
    samples = (channel.ravel()[:: channel.size // 20_000 | 1] for channel in features)
    span = math.hypot(*(np.ptp(np.quantile(values, [0.001, 0.999])) for values in samples))
    if noise > _NOISY * span:
        for channel in features:
            channel[...] = blur(
                channel, min(0.5 + 15 * (noise / (span or 1) - _NOISY), 1.5) / spacing
            )
    return features


def _contrast(features: np.ndarray, spacing: tuple[float, ...], weight: float) -> Contrast:
    sigma, neighbours = _typical_step(features, spacing), neighbourhood(None, spacing)
    return Contrast(list(features), sigma, neighbours, weight, _FLOOR, per_length=True)


def _typical_step(features: np.ndarray, spacing: tuple[float, ...]) -> float:
    """The root mean square change per unit length, along the finest axis."""
    axis = len(spacing) - 1 - int(np.argmin(spacing[::-1]))
    lines = np.moveaxis(features, axis + 1, -1)
    steps = np.diff(lines[..., :: 1 + features[0].size // 100_000, :])
    return max(math.sqrt(np.square(steps).sum() / max(steps[0].size, 1)), 1e-3)
