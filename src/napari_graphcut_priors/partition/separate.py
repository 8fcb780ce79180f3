"""Separate objects on a background: their basins, and the odds of a border between two.

The maps may come from a network that the user has taught any shape, so these odds are a plain
formula, and not a classifier that knows some shapes.
"""

import numpy as np
from scipy import ndimage as ndi

from ..image.filters import blur
from .agglomeration import FEATURES
from .watershed import RegionGraph

BACKGROUND_ODDS = -1.0
"""Below these log odds of foreground, a pixel is in no fragment."""

CLEAR_ODDS, BOUNDARY_WEIGHT, WIDTH_WEIGHT = 1.2, 14.0, 10.0
"""A border's log odds: with no boundary on it, less per unit of mean boundary probability, and
more per unit of its share in the smaller side's outline, which is low at a neck."""

CORE_CHANCE = 0.6
_HEIGHT_SIGMA = 1.5
_BOUNDARY, _SHARE = map(
    FEATURES.index, ("border: mean boundary", "smaller: border's share of outline")
)


def object_height(boundary: np.ndarray, foreground: np.ndarray) -> np.ndarray:
    """The signed distance from the objects' cores, so that a basin ends at an outline or a neck."""
    cores = foreground * (1 - boundary) > CORE_CHANCE
    if cores.all() or not cores.any():
        return np.zeros(cores.shape, np.float32)
    away = ndi.distance_transform_edt(~cores) - ndi.distance_transform_edt(cores)
    return blur(away, _HEIGHT_SIGMA)


def border_odds(features: np.ndarray, graph: RegionGraph, _: np.ndarray) -> np.ndarray:
    return CLEAR_ODDS - BOUNDARY_WEIGHT * features[_BOUNDARY] + WIDTH_WEIGHT * features[_SHARE]
