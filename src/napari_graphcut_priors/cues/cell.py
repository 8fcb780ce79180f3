"""The cell around some marks, roughly, found in a window that grows until it holds the cell."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base import boxes
from ..base.boxes import Box
from ..base.control import Cancel
from .basins import FREE, OBJECT, RIVAL, WALL, basins
from .filters import resize
from .geodesic import geodesic
from .membranes import PIXEL, Appearance, Membranes, membranes, on_grid
from .merging import merge
from .picture import Picture, Window

MAX_WINDOW = 2**24
"""In pixels of the working grid."""

FIRST_REACH = {2: 26, 3: 10}
"""From the marks to the first window's sides, in membrane widths."""

SCALES = tuple(2 ** (sixths / 6) for sixths in (2, 0, -2, 1, -1))
"""Merging is a chain of hard choices, and a vote among these scales steadies it."""


class Cell(NamedTuple):
    window: Window
    maps: Membranes
    members: np.ndarray
    """On the grid of `maps`. It reaches to the middle of the membrane."""
    barred: np.ndarray
    """On the window's own pixels: others' marks, and where there is no data."""


def find_cell(
    picture: Picture,
    look: Appearance,
    marks: np.ndarray,
    others: Callable[[Box], np.ndarray],
    least_odds: float = 0.0,
    cancel: Cancel = None,
) -> Cell:
    """`marks` are coordinates; `others` says of each pixel in a box: FREE, RIVAL or WALL."""
    # On fixed rungs, a slightly different estimate still gives the very same grids.
    look = replace(look, width=2 ** (round(3 * math.log2(look.width)) / 3))
    ndim, core = len(picture.shape), boxes.around(marks)
    reach = np.tile(FIRST_REACH[ndim] * look.width / np.array(picture.spacing), (2, 1))
    while True:
        margins = np.rint(reach)
        wanted = boxes.between(boxes.starts(core) - margins[0], boxes.stops(core) + margins[1])
        box = boxes.overlap(wanted, picture.box)
        volume = boxes.size_of(box) * math.prod(picture.spacing)
        if volume > MAX_WINDOW * (PIXEL * look.width) ** ndim:
            raise ValueError(
                f"The object at {tuple(marks[0].tolist())} has no outline within a window of "
                f"{boxes.shape_of(box)} pixels. Check `boundary`, or mark background around it."
            )
        window = picture.read(box, look.levels, marks)
        owners = others(window.box)
        if window.void is not None:
            owners[window.void] = WALL
        open_sides = np.array(
            [end(window.box) == end(wanted) for end in (boxes.starts, boxes.stops)]
        )
        votes: list[Cell] = []
        for scale in SCALES if ndim == 2 else [1.0]:
            maps = membranes(picture, window, replace(look, width=scale * look.width))
            members = _members(maps, window.box, marks, owners, least_odds, cancel)
            votes.append(Cell(window, maps, members, owners != FREE))
            cell, settled = _vote(votes)
            rims = [[cell.members.take(end, axis).any() for axis in range(ndim)] for end in (0, -1)]
            cramped = open_sides & rims
            if settled or (cramped.any() and len(votes) == 1):
                break
        if not cramped.any():
            cell.members[on_grid(window.box, marks, cell.members.shape)] = True
            return cell
        reach *= np.where(cramped, 2.2, 1.15)


def _members(
    maps: Membranes,
    box: Box,
    marks: np.ndarray,
    others: np.ndarray,
    least_odds: float,
    cancel: Cancel,
) -> np.ndarray:
    shape = maps.dark.shape
    owners = np.zeros(shape, np.uint8)
    if (walls := others == WALL).any():
        owners[resize(walls, shape) > 0.3] = WALL
    rivals = np.column_stack(np.unravel_index(np.flatnonzero(others == RIVAL), others.shape))
    owners[on_grid(boxes.whole(others.shape), rivals, shape)] = RIVAL
    owners[on_grid(box, marks, shape)] = OBJECT
    labels, graph = basins(maps, owners)
    sides = None
    if rivals.size:
        cost = 0.02 + np.square(np.maximum(maps.ridge, 0))
        nearest = geodesic(cost, np.where(owners == WALL, FREE, owners))[1]
        sides = np.bincount(labels.ravel(), (nearest == OBJECT).ravel()) > graph.regions[:, 0] / 2
    region_of, graph = merge(graph, len(shape), least_odds, sides, cancel=cancel)
    return (graph.owners == OBJECT)[region_of].take(labels)


def _vote(votes: list[Cell]) -> tuple[Cell, bool]:
    """The majority, on the middle scale's grid, and whether another vote could barely change it."""
    if len(votes) == 1:
        return votes[0], False
    cell = votes[1]
    share = np.mean([resize(vote.members, cell.members.shape) for vote in votes], axis=0)
    disputed = np.count_nonzero(np.abs(share - 0.5) < 0.2)
    return cell._replace(members=share >= 0.5), bool(disputed < 0.04 * share.sum())
