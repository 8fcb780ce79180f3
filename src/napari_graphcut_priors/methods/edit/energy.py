"""What it costs to give pixels a stroke's id, and to draw a border: the energy of `edit`."""

from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import among
from ...cues.geodesic import geodesic
from ...cues.membranes import PIXEL, Appearance
from ...image.filters import blur, resize
from ...image.grids import on_grid, pixels_under, sampled
from ...image.picture import Picture
from ...mincut import Offset
from ...priors import Contrast
from ..cells.energy import EDGE_SMOOTHING, Linear
from ..common.marks import Marks
from .compartment import Compartment

FARTHEST = 1.2
"""No pixel further than this from the compartment changes. That is about a membrane width."""
FLAT_COST = 0.4
"""Of a geodesic step through cytoplasm, to which a membrane adds 1."""
REWARD = Linear(-3.0, 0.55)
"""Of the smoothed compartment, above the neutral value."""
MEMBRANE = Linear(8.0, 0.45)
"""Of the darkness of an unlabelled pixel, above the neutral value."""
SURE = 0.97
"""Above this value of the smoothed compartment, a pixel is not left to the cut."""
MASK_SMOOTHING, MARGIN = 1.2, 10
"""In working pixels."""
LENGTH_WEIGHT, FLOOR = 0.5, 0.05
"""Of the contrast term per membrane width, and the share that the strongest contrast pays."""
CONTRAST_SIGMA, CONTRAST_SIGMA_AT_EDGES = 0.5, 0.7 / PIXEL
"""Of the contrast term, in the tissue's contrast per membrane width."""


class StrokeCost(NamedTuple):
    """The cost of a stroke's id for each pixel of `box`. Beyond the box it is infinite."""

    box: Box
    cost: np.ndarray
    sure: np.ndarray | None = None
    """Where the id is sure to win."""


def compartment_cost(
    picture: Picture, found: Compartment, stroke: Marks, bounded: bool
) -> StrokeCost:
    """The geodesic distance from the stroke's compartment, less a reward within it.

    Unless `bounded`, every pixel of the box is left to the cut, so that priors can move it.
    """
    cell, labels, window = found.cell, found.labels, found.cell.window.box
    grid, sources = cell.members.shape, cell.members.copy()
    sources[on_grid(window, stroke.coordinates, grid)] = True
    new = sources & (sampled(labels, grid) != int(stroke.ids[0]))
    new[on_grid(window, stroke.coordinates, grid)] = True
    rough = boxes.grown(boxes.around_mask(new), MARGIN, boxes.whole(grid))
    slowness = FLAT_COST + np.square(np.maximum(cell.maps.ridge[rough], 0))
    distance = np.full(grid, 2 * FARTHEST, np.float32)
    distance[rough] = np.minimum(geodesic(slowness, sources[rough], FARTHEST)[0], 2 * FARTHEST)

    part = pixels_under(rough, grid, labels.shape)
    distance, near = (
        resize(v, labels.shape, s, part) for v, s in ((distance, 0), (cell.members, MASK_SMOOTHING))
    )
    cost = distance + REWARD.weight * np.maximum(near - REWARD.neutral, 0)
    if picture.has_lines:  # membranes that were left unlabelled stay so
        dark = resize(cell.maps.dark, labels.shape, 0, part)
        cost += (
            MEMBRANE.weight
            * np.maximum(dark - MEMBRANE.neutral, 0)
            * (labels[part] == 0)
            * (near < SURE)
        )
    cost[((distance > FARTHEST) & bounded) | ~among(labels[part], found.takeable)] = np.inf
    return StrokeCost(boxes.out_of(part, window), cost, (near > SURE) & (cost < 0) & bounded)


def contrast_term(
    picture: Picture, look: Appearance, box: Box, neighbours: dict[Offset, float]
) -> Contrast:
    """Borders are cheap where the grey value changes by the tissue's own contrast."""
    window = picture.read(box, look.levels, np.array([boxes.starts(box), boxes.stops(box) - 1]))
    smooth = [
        blur(c, EDGE_SMOOTHING * look.width / np.array(picture.spacing)) for c in window.channels
    ]
    steep = (
        look.contrast
        / look.width
        * (CONTRAST_SIGMA_AT_EDGES if not picture.has_lines else CONTRAST_SIGMA)
    )
    length = LENGTH_WEIGHT * look.width / len(neighbours)
    return Contrast(smooth, steep, neighbours, length, FLOOR, per_length=True)
