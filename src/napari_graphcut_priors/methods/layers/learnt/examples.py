"""Training crops: the finished images, varied as other subjects and scanners would vary them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ....image.filters import blur

_STACKED_CROP, _NESTED_CROP = (96, 32), (64, 64)
_ANYWHERE = 0.2
"""The share of crops that need not show a border."""

# Deviations of logarithms.
_SIZE, _THICKNESS, _GAIN, _GAMMA, _LAYER_GAIN = 0.12, 0.15, 0.2, 0.2, 0.03
_DISEASED, _DISEASED_THICKNESS = 0.4, (0.25, 1.5)
"""The share of layers that are much thinner or thicker, so that thickness stays a weak prior."""
_SLOPE, _NOISE, _SHUFFLE = 0.8, 0.07, 3.0
"""Deviations: in rows per column, in the range of grey, and in columns."""


class LayersExample(NamedTuple):
    """On the network's grid."""

    inputs: np.ndarray
    labels: np.ndarray
    heights: np.ndarray | None
    """If stacked: of each border, in fractions of a row."""


def stacked_crop(example: LayersExample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each layer is stretched by a factor of its own, and the whole is tilted and bent."""
    assert example.heights is not None
    (rows, width), (_, depth, columns) = _STACKED_CROP, example.inputs.shape
    across = np.arange(width) - width / 2
    stride = rng.choice([-1, 1]) * np.exp(rng.normal(0, 2 * _SIZE))
    along = rng.uniform(0, columns) + stride * across
    usual = example.heights[:, _reflected(along, columns)]
    # Each column is drawn from one nearby, so that the speckle cannot be learnt by heart.
    at = _reflected(along + rng.normal(0, _SHUFFLE * rng.random(), width), columns)
    source = example.heights[:, at]
    size, count = np.exp(rng.normal(0, _SIZE)), len(source) - 1
    factors = np.exp(rng.normal(0, _THICKNESS, count))
    factors = np.where(
        rng.random(count) < _DISEASED, rng.uniform(*_DISEASED_THICKNESS, count), factors
    )
    factors = size * factors[:, None] * np.exp(rng.normal(0, 0.1, (count, 1)) * across / width * 2)
    thickness = np.diff(usual, axis=0) * factors
    factors = (thickness + 1e-3) / (np.diff(source, axis=0) + 1e-3)
    heights = np.vstack([np.zeros(width), thickness.cumsum(axis=0)])
    heights += usual[-1] * size - heights[-1] * rng.uniform(0.6, 1)
    heights += (
        _SLOPE * rng.normal() * rng.random() * across
        + rng.normal(0, 0.03) * rng.random() * across**2
    )
    middle = rng.choice(heights[:, width // 2]) / 2 + heights.mean() / 2 + rng.normal(0, rows / 6)
    if rng.random() < _ANYWHERE:
        middle = heights[0].mean() + size * (rng.uniform(0, depth) - source[0].mean())
    y = middle + np.arange(rows)[:, None] - rows / 2
    within = (y - heights[:-1, None]).clip(0, thickness[:, None]) / factors[:, None]
    beyond = np.minimum(y - heights[0], 0) + np.maximum(y - heights[-1], 0)
    from_row = source[0] + within.sum(axis=0) + beyond / size - 0.5
    labels = (y >= heights[:, None]).sum(axis=0)
    inputs = _sampled(example.inputs, np.array(np.broadcast_arrays(from_row, at)), rng)
    if rng.random() < 0.15:  # scanners pad an image that they have shifted
        edge = rng.uniform(8, 60)
        inputs[
            :, (y < heights[0].min() - edge)[:, 0] | (y > heights[-1].max() + 2 * edge)[:, 0]
        ] = rng.uniform(-0.3, 0)
    return _photographed(inputs, labels, rng), labels


def nested_crop(example: LayersExample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Turned, mirrored, stretched and warped. Each layer is as likely to be in the middle."""
    labels = example.labels
    spots = rng.integers(labels.size, size=2000)
    if rng.random() > _ANYWHERE:
        seen = labels.take(spots)
        spots = spots[seen == rng.choice(np.unique(seen))]
    angle, grid = rng.uniform(0, 2 * np.pi), np.indices(_NESTED_CROP) - _NESTED_CROP[0] / 2
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turn *= np.exp(rng.normal(0, 2 * _SIZE) + rng.normal(0, _SIZE / 2, 2)) * [
        1,
        rng.choice([-1, 1]),
    ]
    centre = np.unravel_index(spots[0], labels.shape) + rng.normal(0, 8, 2)
    at = np.tensordot(turn, grid, 1) + centre[:, None, None]
    at += 25 * blur(rng.normal(size=grid.shape), (0, 6, 6))
    labels = ndi.map_coordinates(labels, at, order=0, mode="reflect")
    return _photographed(_sampled(example.inputs, at, rng, "reflect"), labels, rng), labels


def _reflected(positions: np.ndarray, size: int) -> np.ndarray:
    folded = positions.astype(int) % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded)


def _sampled(
    inputs: np.ndarray, at: np.ndarray, rng: np.random.Generator, mode: str = "nearest"
) -> np.ndarray:
    """At times without interpolation, or smoothed noise would give a stretch away."""
    order = int(rng.random() < 0.6)
    return np.array([ndi.map_coordinates(plane, at, order=order, mode=mode) for plane in inputs])


def _photographed(inputs: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.2:
        inputs = blur(inputs, (0, *rng.uniform(0.4, 1.1, 2).round(1)))
    gains = np.exp(rng.normal(0, _LAYER_GAIN, labels.max() + 1))[labels]
    shadows = 0.5 * rng.random() * blur(rng.normal(size=labels.shape[1:]), 2)
    gains = blur(gains, 1) * np.exp(
        rng.normal(0, _GAIN) + shadows + rng.normal(0, 0.05, (len(inputs), 1, 1))
    )
    inputs = np.sign(inputs) * np.abs(inputs) ** np.exp(rng.normal(0, _GAMMA)) * gains
    noise = rng.normal(0, _NOISE * rng.random() ** 2 * 1.5, inputs.shape)
    return (inputs + noise + rng.normal(0, 0.04)).astype(np.float32)
