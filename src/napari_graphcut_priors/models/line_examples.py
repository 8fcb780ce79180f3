"""Training crops for the line network, and their loss."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..base import boxes
from ..image.filters import resize
from .losses import cross_entropy, squared_error
from .trainer import Batch

SIDE = 80
_ZOOM_SPREAD, _GAIN_SPREAD, _SHADING, _NOISE = 0.12, 0.15, 0.12, 0.15
_FIELD_WEIGHT = 0.15


class LineOutput(IntEnum):
    BOUNDARY = 0
    """The log odds that cells meet here."""
    INWARD = 1
    """From here on, by axis: the unit vector from the nearest outline to the cell's axis."""


class LineMaps(NamedTuple):
    """A labelled image on the working grid."""

    dark: np.ndarray
    line: np.ndarray
    weight: np.ndarray
    depth: np.ndarray
    """The distance from the nearest outline, within labelled objects."""


def line_crop(maps: LineMaps, centre: np.ndarray, rng: np.random.Generator) -> Batch:
    """One crop around `centre`, with random scale, turn, contrast, shading and noise."""
    shape = np.array(maps.line.shape)
    zoom = np.exp(rng.normal(0, _ZOOM_SPREAD) + rng.normal(0, _ZOOM_SPREAD / 2, 2))
    size = np.clip(np.rint(SIDE / zoom), 1, shape)
    first = np.clip(np.rint(centre - size / 2), 0, shape - size)
    box = boxes.between(first, first + size)
    crop = np.stack([values[box] for values in maps])
    crop = resize(crop, (len(crop), *np.maximum(np.rint(size * zoom), 2).astype(int).tolist()))
    crop = np.rot90(crop[..., :: rng.choice([1, -1])], int(rng.integers(4)), (1, 2))
    inputs, (line, weight, depth) = crop[:-3], crop[-3:]
    inputs = inputs * float(np.exp(rng.normal(0, _GAIN_SPREAD)))
    inputs += resize(rng.normal(0, rng.uniform(0, _SHADING), (3, 3)), line.shape)
    if rng.random() < 0.3:
        inputs += resize(rng.normal(0, rng.uniform(0, _NOISE), line.shape), line.shape, 0.6) * 2
    inward = np.array(np.gradient(depth))
    inward /= np.maximum(np.hypot(*inward), 0.5)
    weight = weight / SIDE**2

    def loss(outputs: np.ndarray) -> tuple[float, np.ndarray]:
        lines = cross_entropy(outputs[:, LineOutput.BOUNDARY], line, weight)
        known = _FIELD_WEIGHT * weight * (depth > 0)
        field = squared_error(outputs[:, LineOutput.INWARD :], inward, known)
        return lines[0] + field[0], np.concatenate([lines[1][:, None], field[1]], axis=1)

    return inputs[None], loss
