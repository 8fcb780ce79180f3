"""A network's outputs for an image of any size, in bounded memory."""

import itertools

import numpy as np

from ..base import boxes
from ..base.control import Cancel, stop_if
from .memo import outputs_of
from .network import UNet

_TILE, _OVERLAP = 512, 32  # multiples of the coarsest level's pixel, so that tiles agree


def tiled(network: UNet, inputs: np.ndarray, cancel: Cancel = None) -> np.ndarray:
    """From (inputs, rows, columns) to (outputs, rows, columns)."""
    shape = inputs.shape[1:]
    outputs, whole = np.empty((network.outputs, *shape), np.float32), boxes.whole(shape)
    for first in itertools.product(*(range(0, size, _TILE) for size in shape)):
        stop_if(cancel)
        tile = boxes.overlap(boxes.between(first, np.add(first, _TILE)), whole)
        seen = boxes.grown(tile, _OVERLAP, whole)
        outputs[:, *tile] = outputs_of(network, inputs[:, *seen])[:, *boxes.within(tile, seen)]
    return outputs
