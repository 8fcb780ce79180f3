"""What a correcting stroke is meant to take: the compartment of the image that it lies in."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel
from ...base.masks import among, depth_in, eroded, rim
from ...cues.membranes import Appearance
from ...image.grids import on_grid, sampled
from ...image.picture import Picture
from ...partition.cell import BACKGROUND_RIM, Cell, rough_cell, window_around
from ...partition.watershed import RIVAL
from ..common.marks import Marks

_BACKGROUND_PIXELS = 2**19
"""Of the working grid. What still runs along the rim of so large a window is background."""

_ADVICE = "Edit one slice at a time with extent='slice', or merge the objects whole."

_ABSORBABLE = 6
"""A growing object may take the whole of another that is up to this many times its size."""
_INCLUSION_INSIDE, _INCLUSION_SIZE, _INCLUSION_DARK = 0.8, 0.15, 0.3
"""An inclusion has this share inside the cell, is at most this share of it, and may be so dark."""

_COARSER = 1.26
"""The present labels hold the fine detail, so between lines a coarser grid will do."""


class Compartment(NamedTuple):
    cell: Cell
    """Its members are only what the stroke may take, and what has its id already."""
    labels: np.ndarray
    """Over the cell's window."""
    takeable: np.ndarray
    """The ids that may give way to the stroke, and its own."""


def find_compartment(
    picture: Picture,
    look: Appearance,
    stroke: Marks,
    read_labels: Callable[[Box], np.ndarray],
    others: Callable[[Box], np.ndarray],
    least_odds: float,
    cancel: Cancel,
) -> Compartment:
    look, marks, stroke_id = look.quantized(), stroke.coordinates, int(stroke.ids[0])
    growing = window_around(picture, boxes.around(marks), look.width, advice=_ADVICE)
    if len(picture.shape) == 2 and picture.has_lines:
        look = replace(look, width=_COARSER * look.width)
    while True:
        window = picture.read(growing.box, look.levels, marks)
        labels, owners = read_labels(window.box), others(window.box)
        cell = rough_cell(picture, look, window, marks, owners, least_odds, cancel)
        coarse = sampled(labels, cell.members.shape)
        takeable = touched = np.unique(labels[tuple((marks - boxes.starts(window.box)).T)])
        grows = stroke_id != 0 and bool((labels == stroke_id).any())
        if grows:
            takeable = _with_inclusions(
                cell, coarse, np.append(takeable, labels.dtype.type(stroke_id))
            )
        members = cell.members & among(coarse, takeable)
        new = members & (coarse != stroke_id)
        background = _if_background(cell.unbounded & (new if grows else members & (coarse == 0)))
        if growing.holds(new & ~background if new.size > _BACKGROUND_PIXELS else new, window.box):
            break
    members &= ~background

    # A trim or a split leaves part of each object, even if the image shows no border within it.
    # So does growing into a much larger object.
    absorbable = _ABSORBABLE * np.count_nonzero(coarse == stroke_id) if grows else 0
    unmarked = np.ones(coarse.shape, bool)
    unmarked[on_grid(window.box, marks, coarse.shape)] = False
    for label in touched[(touched != 0) & (touched != stroke_id)]:
        body = coarse == label
        if np.count_nonzero(body) <= absorbable:
            continue
        goes_on = growing.touched_sides(eroded(body & ~members), window.box).any()
        if not goes_on and np.count_nonzero(body & members) > np.count_nonzero(body) / 2:
            depth = depth_in(body)
            away = ndi.distance_transform_edt(unmarked)
            core = np.unravel_index(np.argmax(depth * np.sqrt(away)), body.shape)
            if members[core]:
                at = ((np.add(core, 0.5) * labels.shape) / body.shape).astype(np.intp)
                owners[tuple(at)] = owners[tuple(at)] or RIVAL
                rivalled = rough_cell(picture, look, window, marks, owners, least_odds, cancel)
                # A stroke deep in a lobe takes the lobe; one on the edge takes little.
                members &= ~body | (rivalled.members & (away < 1.2 * depth[~unmarked].max() + 2))
    return Compartment(cell._replace(members=members), labels, takeable)


def _if_background(gain: np.ndarray) -> np.ndarray:
    """`gain` if it runs along much of the rim: then it is background, and no compartment."""
    edge = gain[rim(gain.shape)]
    return gain & (edge.sum() > BACKGROUND_RIM * edge.size)


def _with_inclusions(cell: Cell, labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """`ids`, the background, and small objects that are deep in the cell or dark as organelles."""
    involved = np.count_nonzero(cell.members & among(labels, ids))
    included = eroded(cell.members, 2) | (cell.members & (cell.maps.dark_coarse > _INCLUSION_DARK))
    cut_off, found = set(labels[rim(labels.shape)].tolist()), [0]
    for label, inside in zip(*np.unique(labels[included], return_counts=True), strict=True):
        if label not in cut_off and np.count_nonzero(labels == label) < min(
            inside / _INCLUSION_INSIDE, _INCLUSION_SIZE * involved
        ):
            found.append(label)
    return np.append(ids, np.array(found, ids.dtype))
