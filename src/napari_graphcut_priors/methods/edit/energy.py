"""What it costs to give pixels a stroke's id, in the two energies of `edit`."""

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
from ..common.marks import Marks
from ..common.settings import EditSettings
from .compartment import Compartment

_FARTHEST = 1.2
"""No pixel further than this from the compartment changes. That is about a membrane width."""


class Claim(NamedTuple):
    """The cost of a stroke's id for each pixel of `box`. Beyond the box it is infinite."""

    box: Box
    cost: np.ndarray
    sure: np.ndarray | None = None
    """Where the id is sure to win."""


def compartment_claim(picture: Picture, found: Compartment, stroke: Marks) -> Claim:
    """The geodesic distance from the stroke's compartment, less a reward within it."""
    cell, labels, window = found.cell, found.labels, found.cell.window.box
    grid, sources = cell.members.shape, cell.members.copy()
    sources[on_grid(window, stroke.coordinates, grid)] = True
    new = sources & (sampled(labels, grid) != int(stroke.ids[0]))
    new[on_grid(window, stroke.coordinates, grid)] = True
    rough = boxes.grown(boxes.around_mask(new), 10, boxes.whole(grid))
    slowness = 0.4 + np.square(np.maximum(cell.maps.ridge[rough], 0))
    distance = np.full(grid, 2 * _FARTHEST, np.float32)
    distance[rough] = np.minimum(geodesic(slowness, sources[rough], _FARTHEST)[0], 2 * _FARTHEST)

    part = pixels_under(rough, grid, labels.shape)
    distance, near = (
        resize(v, labels.shape, s, part) for v, s in ((distance, 0), (cell.members, 1.2))
    )
    cost = distance - 3 * np.maximum(near - 0.55, 0)
    if picture.boundary != "edge":  # membranes that were left unlabelled stay so
        dark = resize(cell.maps.dark, labels.shape, 0, part)
        cost += 8 * np.maximum(dark - 0.45, 0) * (labels[part] == 0) * (near < 0.97)
    cost[(distance > _FARTHEST) | ~among(labels[part], found.takeable)] = np.inf
    return Claim(boxes.out_of(part, window), cost, (near > 0.97) & (cost < 0))


def snapping(
    picture: Picture, look: Appearance, box: Box, neighbours: dict[Offset, float]
) -> Contrast:
    """Borders are cheap where the grey value changes by the tissue's own contrast."""
    window = picture.read(box, look.levels, np.array([boxes.starts(box), boxes.stops(box) - 1]))
    smooth = [blur(c, 0.25 * look.width / np.array(picture.spacing)) for c in window.channels]
    steep = look.contrast / look.width * (0.7 / PIXEL if picture.boundary == "edge" else 0.5)
    length = 0.5 * look.width / len(neighbours)
    return Contrast(smooth, steep, neighbours, length, 0.05, per_length=True)


def thesis_terms(
    picture: Picture,
    box: Box,
    strokes: list[Marks],
    neighbours: dict[Offset, float],
    settings: EditSettings,
) -> tuple[list[Claim], Contrast]:
    """Vu (2008), eqs. 6.3, 6.6 and 6.8."""
    channels = picture.raw(box).astype(np.float32)
    if not np.isfinite(channels).all():
        raise ValueError("image holds NaN or infinity, which energy='thesis' cannot use.")
    axes = [axis for axis, size in enumerate(channels.shape[1:]) if size > 1]
    slopes = [np.gradient(channels, picture.spacing[axis], axis=axis + 1) for axis in axes]
    slowness = np.sqrt(np.square(slopes).sum(axis=(0, 1))) + 0.01
    distances = [geodesic(slowness, s.mask(box), spacing=picture.spacing)[0] for s in strokes]
    claims = [Claim(box, settings.distance_weight * distance) for distance in distances]
    return claims, Contrast(list(channels), settings.contrast_sigma, neighbours, floor=0)
