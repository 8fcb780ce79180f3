"""The published energy of `edit`: Vu (2008), section 6.1."""

import numpy as np

from ...base.boxes import Box
from ...cues.geodesic import geodesic
from ...image.filters import gradient_magnitude
from ...image.picture import Picture
from ...mincut import Offset
from ...priors import Contrast
from ..common.marks import Marks
from ..common.settings import EditSettings
from .energy import StrokeCost

REACH = {2: 150, 3: 40}
"""From the strokes to the sides of the window, in pixels."""

_FLAT_COST = 0.01


def thesis_terms(
    picture: Picture,
    box: Box,
    strokes: list[Marks],
    neighbours: dict[Offset, float],
    settings: EditSettings,
) -> tuple[list[StrokeCost], Contrast]:
    """Vu (2008), eqs. 6.3, 6.6 and 6.8."""
    channels = picture.raw(box).astype(np.float32)
    if not np.isfinite(channels).all():
        raise ValueError("image holds NaN or infinity, which energy='thesis' cannot use.")
    slowness = gradient_magnitude(channels, picture.spacing) + _FLAT_COST
    distances = [geodesic(slowness, s.mask(box), spacing=picture.spacing)[0] for s in strokes]
    stroke_costs = [StrokeCost(box, settings.distance_weight * distance) for distance in distances]
    return stroke_costs, Contrast(list(channels), settings.contrast_sigma, neighbours, floor=0)
