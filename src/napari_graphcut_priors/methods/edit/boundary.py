"""What bounds the object that a stroke corrects. Its present outline is evidence too."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import among, dilated, eroded, parts_touching
from ...base.planes import Plane
from ...cues.membranes import estimate
from ...cues.objects.choice import Sighting, is_decided
from ...image.filters import blur
from ...image.picture import Picture
from ..common.marks import Marks

_CLEAN = 0.5
"""Below this ratio of noise to an edge's slope, the slope places an outline more exactly."""
_BAND, _LINE_SHARE, _STEP_OVER_LINE = 0.1, 0.15, 3.0
"""Around an outline: a band's half width over the object's side, the least share of it that a line
fills, and how much more than that line a step must stand out."""


def with_boundary_of_edited(picture: Picture, labels: Plane, strokes: Marks) -> Picture:
    """As `with_boundary_near`, but clean steps stay edges, and faint lines give way to a step."""
    if is_decided(picture):
        return picture
    sighting = Sighting(picture, strokes.coordinates, partial(_edited_object, labels, strokes))
    plane, boundary = sighting.plane, sighting.boundary
    faint = boundary in ("dark", "bright") and not sighting.has_plain_lines
    if faint and _ends_at_step(replace(plane, boundary=boundary), sighting.box, sighting.mask):
        boundary = "edge"
    if boundary == "edge" and _is_clean(plane, sighting.spot):
        return replace(picture, boundary=boundary)
    return sighting.decided(boundary)


def _edited_object(labels: Plane, strokes: Marks, box: Box) -> np.ndarray:
    """Within `box`: the object that the strokes grow, or else the one that they lie in most."""
    present, marked = labels[box], strokes.mask(box)
    ids = np.append(present[marked], strokes.ids.astype(present.dtype))
    ids, counts = np.unique(ids[(ids > 0) & among(ids, present[::2, ::2])], return_counts=True)
    if not ids.size:
        return np.zeros_like(marked)
    return parts_touching((present == ids[counts.argmax()]) | marked, marked)


def _ends_at_step(plane: Picture, box: Box, mask: np.ndarray) -> bool:
    """Whether the greys differ more across an outline than any line along it does from both."""
    if not mask.any():
        return False
    band = max(2, round(_BAND * np.count_nonzero(mask) ** 0.5))
    used = boxes.grown(boxes.around_mask(mask), 3 * band, boxes.whole(mask.shape))
    corners = np.array([boxes.starts(used), boxes.stops(used) - 1]) + boxes.starts(box)
    grey = blur(plane.survey(boxes.out_of(used, box), corners)[0].channels[0], 1)
    mask = mask[used]
    core, near = eroded(mask, band), dilated(mask, band)
    inside, beyond = grey[core if core.any() else mask], grey[~near]
    if not beyond.size:
        return False
    levels = np.median(inside), np.median(beyond)
    depth = min(levels) - np.quantile(grey[near & ~core], _LINE_SHARE)
    return bool(np.ptp(levels) > _STEP_OVER_LINE * depth)


def _is_clean(plane: Picture, spot: np.ndarray) -> bool:
    look = estimate(replace(plane, boundary="edge"), spot)
    return look is None or look.noise < _CLEAN * look.contrast
