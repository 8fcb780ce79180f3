"""The energy of `segment_em`, which places one cell's outline on the image's own pixels."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.planes import Plane, Position, free_axes, lift
from ...cues.flux import divergence, flux
from ...cues.membranes import PIXEL, Appearance
from ...cues.objects.prompted import MOST_ODDS, Proposal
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
REGION_TO_MIDDLE, FLUX_SHARE_TO_MIDDLE = Linear(-3.0, 0.45), 0.1
"""Where the rough mask's own border is wanted, the flux only nudges it."""
LEARNT_FLUX_GAIN = 2.0
AXIS_INFLOW, AXIS_BOUNDARY = 0.3, 0.35
"""A cell's axis is where the inflow is above the first, and the boundary below the second."""
PROCESS_LENGTH, PROCESS_NEARNESS = 40, 0.42
"""How far the flux may extend a cell, in working pixels; and the rough mask's value there."""
ODDS_PER_REACH = 0.5
OBJECT_WEIGHT = 1.0
"""Of the object network's log odds."""
SURE_ODDS = 3.0
"""The cut decides the pixels whose log odds are within this of 0."""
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
    grid, window = cell.members.shape, cell.window.box
    if cell.inward is None:
        inflow, processes = flux(-cell.maps.dark_middle, (1.0,) * len(grid)), None
    else:
        inflow = LEARNT_FLUX_GAIN * np.maximum(-divergence(cell.inward), 0)  # membranes have a term
        processes = _processes(cell, inflow) if settings.flux_weight else None
    reached = cell.members if processes is None else np.maximum(cell.members, processes)
    rough = boxes.grown(boxes.around_mask(reached), 3, boxes.whole(grid))
    part = pixels_under(rough, grid, boxes.shape_of(window))
    box = boxes.out_of(part, window)

    def on_pixels(values: np.ndarray, sigma: float = 0.0) -> np.ndarray:
        return resize(values, boxes.shape_of(window), sigma, part)

    side = np.count_nonzero(cell.members) ** (1 / len(grid))
    sigma = min(MASK_SMOOTHING, 0.21 * side)  # more would wipe out a tiny cell
    near = on_pixels(cell.members, sigma)
    within_reach = near
    if processes is not None:  # the flux decides there, against a region term that is near neutral
        within_reach = on_pixels(reached, sigma / 2)
        near = np.maximum(near, PROCESS_NEARNESS * within_reach)
    length = look.width / len(neighbours)
    priors: list[Prior]
    if picture.boundary == "edge":  # the outline belongs where the slope is steepest
        channels = cell.window.channels[:, *part]
        priors = [
            Regional("region", near, *REGION_AT_EDGES),
            _edge_contrast(channels, picture, look, neighbours),
        ]
    elif picture.boundary == "texture" or along_middle(picture, settings):
        priors = [Regional("region", near, *REGION_TO_MIDDLE)]
        if picture.has_lines:
            priors.append(
                Flux(on_pixels(inflow), within_reach, settings.flux_weight * FLUX_SHARE_TO_MIDDLE)
            )
    else:  # the outline belongs on the membrane's inner flank
        dark = on_pixels(cell.maps.dark)
        halfway = (_median(dark[abs(near - 0.5) < 0.1]) + _median(dark[near > 0.6])) / 2
        priors = [
            Regional("region", near, *REGION),
            Regional("darkness", dark, DARKNESS_WEIGHT, halfway),
            Regional("divide", on_pixels(cell.maps.boundary), *BOUNDARY),
            Flux(on_pixels(inflow), within_reach, settings.flux_weight),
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


def _processes(cell: Cell, inflow: np.ndarray) -> np.ndarray | None:
    """What lies along the axes that lead on from the cell, with no membrane across them."""
    members, boundary = cell.members >= 1, cell.maps.boundary
    axes = (inflow > AXIS_INFLOW) & (boundary < AXIS_BOUNDARY)
    onward = ndi.binary_dilation(members & axes, np.ones((3, 3)), PROCESS_LENGTH, axes) & ~members
    if not onward.any():
        return None
    return ndi.binary_dilation(onward, iterations=2, mask=boundary < 2 * AXIS_BOUNDARY) & ~members


def along_middle(picture: Picture, settings: OutlineSettings) -> bool:
    return (picture.outline if settings.outline == "auto" else settings.outline) == "middle"


def proposal_problem(
    picture: Picture,
    look: Appearance,
    proposals: Mapping[Position, Proposal],
    marks: Marks,
    others: Callable[[Box], np.ndarray],
    neighbours: dict[Offset, float],
    settings: OutlineSettings,
    room: float = 0.0,
) -> Problem:
    """Refine the object network's outlines. `room` widens the box, as a share of its sides."""
    box = boxes.around(marks.coordinates)
    for position, proposal in proposals.items():
        if proposal.mask.any():
            margin = 3 * proposal.view.steps + room * np.array(boxes.shape_of(proposal.box))
            wider = boxes.grown(proposal.box, margin, boxes.whole(Plane(picture, position).shape))
            box = boxes.union(box, lift(wider, position))
    box = boxes.grown(box, 1, picture.box)
    window = picture.read(box, look.levels, np.array([boxes.starts(box), boxes.stops(box) - 1]))
    evidence = np.full(boxes.shape_of(box), -MOST_ODDS, np.float32)
    for position, proposal in proposals.items():
        flat = tuple(box[axis] for axis in free_axes(position))
        plane = evidence[boxes.within(lift(flat, position), box)]
        plane[:] = proposal.evidence(flat).reshape(plane.shape) + settings.reach * ODDS_PER_REACH
    priors = [
        Regional("region", evidence, -OBJECT_WEIGHT),
        _edge_contrast(window.channels, picture, look, neighbours),
    ]
    barred = others(box) > 0
    if window.void is not None:
        barred |= window.void
    return Problem(box, priors, marks.mask(box), barred, evidence > 0, abs(evidence) < SURE_ODDS)


def _edge_contrast(
    channels: np.ndarray, picture: Picture, look: Appearance, neighbours: dict[Offset, float]
) -> Contrast:
    sigma = EDGE_SMOOTHING * look.width / np.array(picture.spacing)
    return Contrast(
        [blur(channel, sigma) for channel in channels],
        CONTRAST_SIGMA * look.contrast / (PIXEL * look.width),
        neighbours,
        LENGTH_WEIGHT_AT_EDGES * look.width / len(neighbours),
        FLOOR_AT_EDGES,
        per_length=True,
    )


def _median(darkness: np.ndarray) -> float:
    sample = np.sort(darkness[:: 1 + darkness.size // 5000])
    return float(sample[sample.size // 2]) if sample.size else 0.5
