"""The two energies of `segment_em`, each as the problem for one object."""

from collections.abc import Callable

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...cues.flux import flux
from ...cues.membranes import PIXEL, Appearance
from ...cues.random_walk import random_walk
from ...image.filters import blur, resize
from ...image.picture import Picture
from ...mincut import Offset
from ...partition.cell import Cell
from ...priors import Contrast, Flux, Prior, Regional
from ..common.marks import Marks
from ..common.outline import Problem
from ..common.settings import EMSettings

MAX_THESIS_PIXELS = {2: 2048**2, 3: 48**3}
"""The random walk solves a linear system over all pixels."""


def regions_problem(
    picture: Picture,
    look: Appearance,
    cell: Cell,
    marks: Marks,
    neighbours: dict[Offset, float],
    settings: EMSettings,
) -> Problem:
    """Refine a rough cell on the image's own pixels. Weights are per membrane width."""
    grid, window, spacing = cell.members.shape, cell.window.box, np.array(picture.spacing)
    zoom = np.divide(boxes.shape_of(window), grid)
    rough = boxes.grown(boxes.around_mask(cell.members), 3, boxes.whole(grid))
    ends = np.rint(boxes.starts(rough) * zoom), np.rint(boxes.stops(rough) * zoom)
    part = boxes.between(*ends)
    box = boxes.out_of(part, window)

    def on_pixels(values: np.ndarray, sigma: float = 0.0) -> np.ndarray:
        return resize(values, boxes.shape_of(window), sigma, part)

    radius = 0.6 * np.count_nonzero(cell.members) ** (1 / len(grid))
    near = on_pixels(cell.members, min(1.5, 0.35 * radius))  # more would wipe out a tiny cell
    length = 0.8 * look.width / len(neighbours)
    priors: list[Prior]
    if picture.boundary == "edge":  # the outline belongs where the slope is steepest
        smooth = [
            blur(channel[part], 0.25 * look.width / spacing) for channel in cell.window.channels
        ]
        steep = look.contrast / (PIXEL * look.width)
        priors = [
            Regional("region", near, -1.5, 0.5),
            Contrast(smooth, 0.5 * steep, neighbours, 0.6 * length, 0.02, per_length=True),
        ]
    else:  # the outline belongs on the membrane's inner flank
        dark = on_pixels(cell.maps.dark)
        halfway = (_typical(dark[abs(near - 0.5) < 0.1]) + _typical(dark[near > 0.6])) / 2
        inflow = on_pixels(flux(-cell.maps.dark_middle, (1.0,) * len(grid)))
        priors = [
            Regional("region", near, -3.0, 0.45),
            Regional("darkness", dark, 0.6, halfway),
            Regional("divide", on_pixels(cell.maps.boundary), 3.0, 0.3),
            Flux(inflow, near, settings.flux_weight),
            Contrast([dark], 0.5 / look.width, neighbours, length, 0.1, per_length=True),
        ]
    unsure = (near > 0.05) & (near < 0.97)
    return Problem(box, priors, marks.mask(box), cell.barred[part], near > 0.5, unsure)


def _typical(darkness: np.ndarray) -> float:
    sample = np.sort(darkness[:: 1 + darkness.size // 5000])
    return float(sample[sample.size // 2]) if sample.size else 0.5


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
