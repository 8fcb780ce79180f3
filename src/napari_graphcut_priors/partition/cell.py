"""The cell around some marks, roughly, found in a window that grows until it holds the cell."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..base import boxes
from ..base.boxes import Box
from ..base.control import Cancel
from ..base.masks import points_of
from ..base.parallel import on_two_threads
from ..cues.geodesic import geodesic
from ..cues.membranes import PIXEL, Appearance, Membranes, membranes_and_fields
from ..image.grids import on_grid
from ..image.picture import Picture, Window
from ..image.windows import GrowingWindow
from .agglomeration import merge, shipped_classifier
from .watershed import FREE, OBJECT, RIM, RIVAL, SIZE, WALL, basins, walls_on

MAX_WINDOW = 2**24
"""In pixels of the working grid."""

FIRST_REACH = {2: 26, 3: 10}
"""From the marks to the first window's sides, in membrane widths."""

_MERGE_BIAS = {2: 0.0, 3: 1.0}
"""In log odds. A cell is cut short by any one of many borders, so doubtful ones are merged."""

BACKGROUND_RIM = 0.3
"""A region on more than this share of a window's rim may be background, which has no outline."""

_FLAT_COST = 0.02
"""Of a geodesic step through cytoplasm, where one across a membrane costs 1."""

_ADVICE = "Check `boundary`, or mark background around it."


class Cell(NamedTuple):
    window: Window
    maps: Membranes
    members: np.ndarray
    """On the grid of `maps`. It reaches to the middle of the membrane."""
    barred: np.ndarray
    """On the window's own pixels: others' marks, and where there is no data."""
    unbounded: np.ndarray
    """Those members whose region runs along much of the window's rim."""
    inward: np.ndarray | None = None
    """As in `Fields`."""


def window_around(
    picture: Picture, core: Box, width: float, widths: int = 0, advice: str = _ADVICE
) -> GrowingWindow:
    """It starts `widths` membrane widths from `core`; by default, `FIRST_REACH`."""
    margin = (widths or FIRST_REACH[len(core)]) * width / np.array(picture.spacing)
    limit = MAX_WINDOW * (PIXEL * width) ** len(core) / math.prod(picture.spacing)
    return GrowingWindow(core, margin, picture.box, limit, advice)


def find_cell(
    picture: Picture,
    look: Appearance,
    marks: np.ndarray,
    others: Callable[[Box], np.ndarray],
    least_odds: float = 0.0,
    cancel: Cancel = None,
    is_flood: Callable[[Cell, int], bool] = lambda cell, windows: False,
) -> Cell:
    """`marks` are coordinates; `others` says of each pixel in a box: FREE, RIVAL or WALL.

    The window stops growing if the cell `is_flood`, given how many windows it has filled.
    """
    look = look.quantized()
    growing = window_around(picture, boxes.around(marks), look.width)
    for windows in itertools.count(1):
        window = picture.read(growing.box, look.levels, marks)
        cell = rough_cell(picture, look, window, marks, others(window.box), least_odds, cancel)
        if not (sides := growing.touched_sides(cell.members, window.box)).any():
            break
        if is_flood(cell, windows):
            break
        growing.grow(sides)
    cell.members[on_grid(window.box, marks, cell.members.shape)] = True
    return cell


def rough_cell(
    picture: Picture,
    look: Appearance,
    window: Window,
    marks: np.ndarray,
    others: np.ndarray,
    least_odds: float,
    cancel: Cancel,
) -> Cell:
    """The regions that hold the marks, after agglomerating the watershed basins of one window."""
    maps, fields = membranes_and_fields(picture, window, look)
    if window.void is not None:
        others = np.where(window.void, WALL, others)
    shape = maps.dark.shape
    owners = walls_on(others == WALL, shape)
    # Separate objects end where the network sees background, unless it overlooks this one.
    foreground = fields.foreground
    if foreground is not None and foreground[on_grid(window.box, marks, shape)].mean() > -1:
        owners[foreground < 0] = WALL
    rivals = points_of(others == RIVAL)
    owners[on_grid(boxes.whole(others.shape), rivals, shape)] = RIVAL
    owners[on_grid(window.box, marks, shape)] = OBJECT
    if rivals.size:
        calls = partial(_nearer_object, maps, owners), partial(basins, maps, owners)
        nearer, (labels, graph) = on_two_threads(*calls)
        sides = np.bincount(labels.ravel(), nearer.ravel()) > graph.regions[:, SIZE] / 2
    else:
        (labels, graph), sides = basins(maps, owners), None
    ndim, classifier = len(shape), shipped_classifier(picture.boundary, len(shape))
    region_of, graph = merge(graph, ndim, classifier, least_odds - _MERGE_BIAS[ndim], sides, cancel)
    marked, on_rim = graph.owners == OBJECT, graph.regions[:, RIM]
    is_unbounded = marked & (on_rim > BACKGROUND_RIM * on_rim.sum())
    members, unbounded = (chosen[region_of].take(labels) for chosen in (marked, is_unbounded))
    return Cell(window, maps, members, others != FREE, unbounded, fields.inward)


def _nearer_object(maps: Membranes, owners: np.ndarray) -> np.ndarray:
    """The pixels that fewer membranes part from the object's marks than from a rival's."""
    cost = _FLAT_COST + np.square(np.maximum(maps.ridge, 0))
    return geodesic(cost, np.where(owners == WALL, FREE, owners))[1] == OBJECT
