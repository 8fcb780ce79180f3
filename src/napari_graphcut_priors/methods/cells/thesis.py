"""The published energy of `segment_em`: Vu (2008), section 3.2."""

from collections.abc import Callable

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...cues.flux import flux
from ...cues.random_walk import random_walk
from ...image.filters import blur
from ...image.picture import Picture
from ...mincut import Offset
from ...priors import Contrast, Flux, Prior
from ..common.marks import Marks
from ..common.outline import Problem
from ..common.settings import EMSettings

MAX_THESIS_PIXELS = {2: 2048**2, 3: 48**3}
"""The random walk solves a linear system over all pixels."""


def thesis_problem(
    picture: Picture,
    marks: Marks,
    others: Callable[[Box], np.ndarray],
    neighbours: dict[Offset, float],
    settings: EMSettings,
) -> Problem:
    """Vu (2008), eq. 3.1 with the terms 3.4 and 3.8, on the image's own grey levels."""
    box, spacing = picture.box, np.array(picture.spacing)
    if boxes.size_of(box) > (limit := MAX_THESIS_PIXELS[len(box)]):
        raise ValueError(f"energy='thesis' takes up to {limit:,} pixels. Crop the image.")
    grey = picture.raw(box).mean(axis=0, dtype=np.float32)
    if not np.isfinite(grey).all():
        raise ValueError("image holds NaN or infinity, which energy='thesis' cannot use.")
    grey = -grey if picture.boundary == "bright" else grey
    smooth = blur(grey, settings.smoothing / spacing)
    marked = marks.mask(box)
    barred = (others(box) > 0) & ~marked
    priors: list[Prior] = [Contrast([smooth], settings.contrast_sigma, neighbours)]
    if settings.flux_weight:
        near = random_walk(smooth, marked, barred, settings.contrast_sigma, picture.spacing)
        inflow = flux(blur(grey, settings.flux_sigma / spacing), picture.spacing)
        priors.append(Flux(inflow, near, settings.flux_weight))
    return Problem(box, priors, marked, barred)
