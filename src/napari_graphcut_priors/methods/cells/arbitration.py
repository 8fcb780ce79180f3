"""Which of two outlines the marks mean: the cell between membranes, or the network's object.

People click well inside what they mean, so the marks' depth in each outline is the evidence.
"""

import math
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import depth_in, eroded, rim
from ...cues.objects.choice import CONVINCING, Glance
from ...cues.objects.prompted import Proposal
from ...image.grids import coarse_shape, on_grid, sampled
from ...partition.cell import Cell

_CORE, _RIM = 0.65, 0.5
"""Marks lie in an outline's core above this share of its greatest depth, and in its rim below."""
_DAB = 30
"""In pixels. Later dabs are corrections, which lie near the outline whatever is meant."""
_FILLS_CELL = 2.5
"""An organelle of more than 1 / this of its cell's area stands for the cell."""
_LEAK, _CRUMB = 4.0, 0.3
"""The ratios of areas past which a region may have leaked, or be a mere crumb of the object."""
_SURE = 0.7
_FOR_ORGANELLE, _PER_LOG_RATIO = 1.29, 0.1
"""The evidence that an organelle needs. A click hits a small share of its cell less by chance."""
_CENTRAL = (0.55, 0.7)
"""Between these depths in a cell, its prominence comes to count against an organelle."""
_CRISP, _PER_CRISPNESS, _AS_DARK = 0.6, 1.5, 0.05
_BETTER_FIT = 0.15
"""In IoU, between an outline's own box and the user's."""
_OPEN_RIM = 0.6
"""A region on more than this share of its box's rim has no outline."""


class Region(NamedTuple):
    """What the membranes enclose."""

    box: Box
    mask: np.ndarray
    cell: Cell
    unbounded: bool
    rim_share: float
    contested: bool
    """Whether the marks of something else lie right beside the network's object."""


def prefers_object(
    region: Region, glance: Glance, marks: np.ndarray, frame: Box | None, any_kind: bool
) -> bool:
    """Unless `any_kind`, the user has said that lines bound it, and only a flood gives way."""
    if not (region.unbounded or any_kind or frame):
        return False
    best = glance.best
    ratio = int(region.mask.sum()) / max(best.area, 1)
    if frame is not None:
        own = boxes.out_of(boxes.around_mask(region.mask), region.box)
        fits_better = _box_iou(best.box, frame) > _box_iou(own, frame) + _BETTER_FIT
        return fits_better or region.unbounded or (any_kind and glance.is_whole_organelle)
    if region.unbounded:
        return ratio > 2 and (best.merit >= CONVINCING or region.rim_share > _OPEN_RIM)
    if not best.mask.any():
        return False
    if ratio < _CRUMB:
        return best.merit >= CONVINCING
    if not glance.is_organelle and (ratio < _LEAK or best.merit < _SURE):
        return False
    in_region = _depth(region.box, region.mask, marks)
    in_object = _depth(best.view.box, best.mask, marks)
    if not glance.is_organelle:
        return in_region < _RIM < in_object and best.shows_lines
    if region.contested and in_object > _RIM:  # a mark beside an organelle rules out its cell
        return True
    fills_cell = in_region > _CORE and 1.15 < ratio < _FILLS_CELL
    evidence = in_object + glance.organelle_vote - in_region / 2
    evidence += _PER_LOG_RATIO * math.log(min(ratio, 10))
    evidence -= _prominence(region.cell, best) * np.interp(in_region, _CENTRAL, (0, 1))
    return not fills_cell and bool(evidence > _FOR_ORGANELLE)


def _prominence(cell: Cell, organelle: Proposal) -> float:
    """How much more a cell stands out than its organelle: by a crisp outline, and a darker one."""
    outline = cell.members & ~eroded(cell.members) & ~rim(cell.members.shape)
    body = sampled(organelle.evidence(cell.window.box) > 0, outline.shape)
    if not (outline.any() and body.any()):
        return 0.0
    crisper = float(cell.maps.boundary[outline].mean()) - _CRISP
    darker = float(np.median(cell.maps.dark[outline]) - cell.maps.dark[body].mean()) + _AS_DARK
    return _PER_CRISPNESS * max(crisper, 0) + max(darker, 0)


def lies_in_rim(box: Box, mask: np.ndarray, marks: np.ndarray) -> bool:
    return _depth(box, mask, marks) < _RIM


def lies_in_core(box: Box, mask: np.ndarray, marks: np.ndarray) -> bool:
    return _depth(box, mask, marks) > _CORE


def is_open(rim_share: float) -> bool:
    return rim_share > _OPEN_RIM


def _depth(box: Box, mask: np.ndarray, marks: np.ndarray) -> float:
    """The deepest dab's distance from the outline, over the largest, times the share held."""
    coarse = sampled(mask, coarse_shape(mask.shape, 1, 80**2))
    depth = depth_in(coarse)
    at = on_grid(box, marks[boxes.holds(box, marks)], depth.shape)
    deepest = np.sort(depth[at])[-_DAB:] if depth[at].size else np.zeros(1)
    held = np.count_nonzero(depth[at]) / len(marks)
    return float(held * deepest.mean() / max(depth.max(), 1))


def _box_iou(first: Box, second: Box) -> float:
    shared = boxes.size_of(boxes.overlap(first, second))
    return shared / (boxes.size_of(first) + boxes.size_of(second) - shared)
