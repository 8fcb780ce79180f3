"""The cell around some marks, roughly, found in a window that grows until it holds the cell."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base import boxes
from ..base.boxes import Box
from ..base.control import Cancel
from ..cues.geodesic import geodesic
from ..cues.membranes import PIXEL, Appearance, Membranes, membranes, on_grid
from ..image.filters import resize
from ..image.picture import Picture, Window
from .agglomeration import merge, shipped_classifier
from .watershed import FREE, OBJECT, RIVAL, WALL, basins

MAX_WINDOW = 2**24
"""In pixels of the working grid."""

FIRST_REACH = {2: 26, 3: 10}
"""From the marks to the first window's sides, in membrane widths."""

_LEAN = {2: 0.5, 3: 1.0}
"""A cell is cut short by any one of many borders, so doubtful ones are opened, in log odds."""

SPRAWL = 0.3
"""A region on more than this share of a window's rim may be open ground."""


class Cell(NamedTuple):
    window: Window
    maps: Membranes
    members: np.ndarray
    """On the grid of `maps`. It reaches to the middle of the membrane."""
    barred: np.ndarray
    """On the window's own pixels: others' marks, and where there is no data."""
    sprawl: np.ndarray
    """Those members whose region runs along much of the window's rim."""


class Growth:
    """A window around a `core`, whose sides move out where they cramp an object."""

    def __init__(self, picture: Picture, core: Box, width: float, widths: int = 0) -> None:
        """It starts `widths` membrane widths from the core; by default, `FIRST_REACH`."""
        self._picture, self._core, self._width = picture, core, width
        reach = (widths or FIRST_REACH[len(core)]) * width / np.array(picture.spacing)
        self._reach = np.tile(reach, (2, 1))

    @property
    def _wanted(self) -> Box:
        before, after = np.rint(self._reach)
        return boxes.between(boxes.starts(self._core) - before, boxes.stops(self._core) + after)

    @property
    def box(self) -> Box:
        return boxes.overlap(self._wanted, self._picture.box)

    @property
    def working_pixels(self) -> float:
        volume = boxes.size_of(self.box) * math.prod(self._picture.spacing)
        return volume / (PIXEL * self._width) ** len(self._core)

    def cramped(self, read: Box, mask: np.ndarray) -> np.ndarray:
        """Per end and axis: whether `mask`, over the box `read`, touches a side that can move."""
        free = [end(read) == end(self._wanted) for end in (boxes.starts, boxes.stops)]
        rims = [[mask.take(end, axis).any() for axis in range(mask.ndim)] for end in (0, -1)]
        return np.logical_and(free, rims)

    def grow(self, cramped: np.ndarray) -> None:
        self._reach *= np.where(cramped, 2.2, 1.15)


def on_rung(look: Appearance) -> Appearance:
    """With widths on fixed rungs, a slightly different estimate gives the very same grids."""
    return replace(look, width=2 ** (round(3 * math.log2(look.width)) / 3))


def find_cell(
    picture: Picture,
    look: Appearance,
    marks: np.ndarray,
    others: Callable[[Box], np.ndarray],
    least_odds: float = 0.0,
    cancel: Cancel = None,
) -> Cell:
    """`marks` are coordinates; `others` says of each pixel in a box: FREE, RIVAL or WALL."""
    look = on_rung(look)
    growth = Growth(picture, boxes.around(marks), look.width)
    while growth.working_pixels <= MAX_WINDOW:
        window = picture.read(growth.box, look.levels, marks)
        cell = rough_cell(picture, look, window, marks, others(window.box), least_odds, cancel)
        if not (cramped := growth.cramped(window.box, cell.members)).any():
            cell.members[on_grid(window.box, marks, cell.members.shape)] = True
            return cell
        growth.grow(cramped)
    raise ValueError(
        f"The object at {tuple(marks[0].tolist())} has no outline within a window of "
        f"{boxes.shape_of(growth.box)} pixels. Check `boundary`, or mark background around it."
    )


def rough_cell(
    picture: Picture,
    look: Appearance,
    window: Window,
    marks: np.ndarray,
    others: np.ndarray,
    least_odds: float,
    cancel: Cancel,
) -> Cell:
    """The merged regions that hold the marks, in one window."""
    maps = membranes(picture, window, look)
    if window.void is not None:
        others = np.where(window.void, WALL, others)
    shape = maps.dark.shape
    owners = np.zeros(shape, np.uint8)
    if (walls := others == WALL).any():
        owners[resize(walls, shape) > 0.3] = WALL
    rivals = np.column_stack(np.unravel_index(np.flatnonzero(others == RIVAL), others.shape))
    owners[on_grid(boxes.whole(others.shape), rivals, shape)] = RIVAL
    owners[on_grid(window.box, marks, shape)] = OBJECT
    labels, graph = basins(maps, owners)
    sides = None
    if rivals.size:
        cost = 0.02 + np.square(np.maximum(maps.ridge, 0))
        nearest = geodesic(cost, np.where(owners == WALL, FREE, owners))[1]
        sides = np.bincount(labels.ravel(), (nearest == OBJECT).ravel()) > graph.regions[:, 0] / 2
    ndim, classifier = len(shape), shipped_classifier(picture.boundary, len(shape))
    region_of, graph = merge(graph, ndim, classifier, least_odds - _LEAN[ndim], sides, cancel)
    marked, on_rim = graph.owners == OBJECT, graph.regions[:, -1]
    sprawls = marked & (on_rim > SPRAWL * on_rim.sum())
    members, sprawl = (chosen[region_of].take(labels) for chosen in (marked, sprawls))
    return Cell(window, maps, members, others != FREE, sprawl)
