"""The energy of `segment_em`, which places one cell's outline on the image's own pixels."""

from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...cues.flux import flux
from ...cues.membranes import PIXEL, Appearance
from ...image.filters import blur, resize
from ...image.grids import pixels_under
from ...image.picture import Picture
from ...mincut import Offset
from ...partition.cell import Cell
from ...priors import Contrast, Flux, Prior, Regional
from ..common.marks import Marks
from ..common.outline import Problem
from ..common.settings import OutlineSettings


class Linear(NamedTuple):
    """Each pixel inside pays weight × (value − neutral)."""

    weight: float
    neutral: float


REGION, REGION_AT_EDGES = Linear(-3.0, 0.45), Linear(-1.5, 0.5)
"""Of the smoothed rough mask."""
BOUNDARY = Linear(3.0, 0.3)
"""Of the boundary probability."""
DARKNESS_WEIGHT = 0.6
"""Of the darkness, whose neutral value lies halfway between this cell's inside and its membrane."""
LENGTH_WEIGHT, LENGTH_WEIGHT_AT_EDGES = 0.8, 0.48
"""Of the contrast term, per membrane width."""
FLOOR, FLOOR_AT_EDGES = 0.1, 0.02
"""The share of that weight that even the strongest contrast pays."""
CONTRAST_SIGMA = 0.5
"""Of the contrast term, as a share of a typical boundary's slope."""
EDGE_SMOOTHING = 0.25
"""In membrane widths."""
BAND = 0.05, 0.97
"""The cut decides the pixels where the smoothed rough mask lies between these."""
MASK_SMOOTHING = 1.5
"""In working pixels."""


def regions_problem(
    picture: Picture,
    look: Appearance,
    cell: Cell,
    marks: Marks,
    neighbours: dict[Offset, float],
    settings: OutlineSettings,
) -> Problem:
    """Refine a rough cell on the image's own pixels. Weights are per membrane width."""
    grid, window, spacing = cell.members.shape, cell.window.box, np.array(picture.spacing)
    rough = boxes.grown(boxes.around_mask(cell.members), 3, boxes.whole(grid))
    part = pixels_under(rough, grid, boxes.shape_of(window))
    box = boxes.out_of(part, window)

    def on_pixels(values: np.ndarray, sigma: float = 0.0) -> np.ndarray:
        return resize(values, boxes.shape_of(window), sigma, part)

    side = np.count_nonzero(cell.members) ** (1 / len(grid))
    sigma = min(MASK_SMOOTHING, 0.21 * side)  # more would wipe out a tiny cell
    near = on_pixels(cell.members, sigma)
    length = look.width / len(neighbours)
    priors: list[Prior]
    if picture.boundary == "edge":  # the outline belongs where the slope is steepest
        smooth = [
            blur(channel[part], EDGE_SMOOTHING * look.width / spacing)
            for channel in cell.window.channels
        ]
        steep = look.contrast / (PIXEL * look.width)
        priors = [
            Regional("region", near, *REGION_AT_EDGES),
            Contrast(
                smooth,
                CONTRAST_SIGMA * steep,
                neighbours,
                LENGTH_WEIGHT_AT_EDGES * length,
                FLOOR_AT_EDGES,
                per_length=True,
            ),
        ]
    else:  # the outline belongs on the membrane's inner flank
        dark = on_pixels(cell.maps.dark)
        halfway = (_median(dark[abs(near - 0.5) < 0.1]) + _median(dark[near > 0.6])) / 2
        inflow = on_pixels(flux(-cell.maps.dark_middle, (1.0,) * len(grid)))
        priors = [
            Regional("region", near, *REGION),
            Regional("darkness", dark, DARKNESS_WEIGHT, halfway),
            Regional("divide", on_pixels(cell.maps.boundary), *BOUNDARY),
            Flux(inflow, near, settings.flux_weight),
            Contrast(
                [dark],
                CONTRAST_SIGMA / look.width,
                neighbours,
                LENGTH_WEIGHT * length,
                FLOOR,
                per_length=True,
            ),
        ]
    unsure = (near > BAND[0]) & (near < BAND[1])
    return Problem(box, priors, marks.mask(box), cell.barred[part], near > 0.5, unsure)


def _median(darkness: np.ndarray) -> float:
    sample = np.sort(darkness[:: 1 + darkness.size // 5000])
    return float(sample[sample.size // 2]) if sample.size else 0.5
