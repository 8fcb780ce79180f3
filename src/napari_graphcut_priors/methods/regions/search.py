"""How far from the marks `segment_regions` looks."""

from collections.abc import Iterator

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import dilated
from ...image.filters import gradient_magnitude
from ...image.windows import GrowingWindow
from ..common.extent import stroke_numbers
from ..common.marks import Marks
from .energy import FRAME_SHARE, Labelling, RegionsCut, Task
from .grids import Pyramid, borders_of

_WORKING_PIXELS = {2: 24_000, 3: 100_000}
_FIRST_REACH, _LAST_REACH = 14, 160
"""In pixels. With no background marks, at least this range of object sizes is tried."""
_REACH_STEP = 3.5
_FRAME_SHARES = 1.1, FRAME_SHARE
"""An object may come close to the reach. If it gets there, it is held back further."""
_LARGEST_SEARCH = 2**24
"""The pixels of the largest window that is tried in search of an edge."""
_WEAK_SHARES = 0.02, 0.08, 0.2
"""An outline's strength is the geometric mean of these quantiles of the slope along it."""
_CLEARLY_STRONGER = 1.22
"""A larger outline must be this much stronger to replace a smaller one."""
_REAL_EDGE = 1.5
"""An outline follows an edge if it is this much stronger than the median slope around it."""

Solved = tuple[RegionsCut, Labelling]


def solve(task: Task) -> Solved:
    """In a window around the marks, which grows until the surround holds all of its open sides."""
    settings, picture = task.settings, task.picture
    if not settings.connected or settings.sub_models or task.surround is None:
        cut = RegionsCut(_pyramid(task, picture.box), task)
        return cut, cut.finished()
    unmarked = task.surround not in task.classes
    if unmarked and not any(own.nonlinear for own in task.priors.values()):
        return _best_outline(task)
    core, spacing = boxes.around(task.points), np.array(picture.spacing)
    extent = float((spacing * boxes.shape_of(core)).max())
    margin = max(4 * extent, 200) if unmarked else max(extent / 2, 32)
    growing = GrowingWindow(core, margin / spacing, picture.box)
    while True:
        box = growing.box
        box = picture.box if 3 * boxes.size_of(box) > boxes.size_of(picture.box) else box
        cut = RegionsCut(_pyramid(task, box), task)
        objects = dilated(cut.classes != task.surround, 12 if unmarked else 3)
        if box == picture.box or growing.holds(objects):
            return cut, cut.finished()


def _pyramid(task: Task, box: Box) -> Pyramid:
    # Pieces without marks can be small and many, and a coarse grid would lose them.
    settings = task.settings
    usual = _WORKING_PIXELS[len(box)] * (1 if settings.connected or settings.sub_models else 12)
    return Pyramid(task.picture, box, settings.smoothness, settings.working_pixels or usual)


def _best_outline(task: Task) -> Solved:
    """With no background marks: the smallest outline that no larger one clearly betters.

    The background is taken to begin at one distance from the marks after another. An outline
    that is cut short crosses flat tissue somewhere, so its weakest stretch tells them apart.
    """
    best: Solved | None = None
    for reach, is_last in _reaches(task):
        spacing = np.array(task.picture.spacing)
        box = boxes.grown(boxes.around(task.points), reach / spacing, task.picture.box)
        if best is not None and is_last and boxes.size_of(box) > _LARGEST_SEARCH:
            break
        pyramid = _pyramid(task, box)
        cuts = (RegionsCut(pyramid, task, reach, share) for share in _FRAME_SHARES)
        if (cut := next((cut for cut in cuts if not cut.is_cut_short), None)) is None:
            continue
        found = cut, cut.finished()
        strength, usual = _edge_strength(found, cut.pyramid)
        best_strength = 0.0 if best is None else _edge_strength(best, cut.pyramid)[0]
        if best is None or strength > _CLEARLY_STRONGER * best_strength:
            best, best_strength = found, strength
        if is_last and best_strength > _REAL_EDGE * usual:
            break
    assert best is not None
    return best


def _reaches(task: Task) -> Iterator[tuple[float, bool]]:
    """Rising from the longest stroke's length, each with whether the search may end there."""
    spacing, strokes = np.array(task.picture.spacing), stroke_numbers(Marks(task.points))
    order = np.argsort(strokes)
    places, firsts = (
        task.points[order] * spacing,
        np.flatnonzero(np.diff(strokes[order], prepend=-1)),
    )
    length = (np.maximum.reduceat(places, firsts) - np.minimum.reduceat(places, firsts)).max()
    farthest = (np.maximum(places, task.picture.shape * spacing - places)).max(axis=1).min()
    reach = first = max(float(length), _FIRST_REACH) + 3
    while reach < farthest:
        yield reach, reach >= max(_LAST_REACH, _REACH_STEP * first)
        reach *= _REACH_STEP
    yield 2 * reach, reach > first  # it reaches everywhere


def _edge_strength(solved: Solved, pyramid: Pyramid) -> tuple[float, float]:
    """The slope of `pyramid`'s features along an outline's weak part, and their median slope."""
    border = borders_of(solved[1].labels)
    if not border.any():
        return 0.0, 0.0
    part = boxes.grown(boxes.around_mask(border), 4, boxes.whole(border.shape))
    there = boxes.within(boxes.out_of(part, solved[0].pyramid.box), pyramid.box)
    slope = gradient_magnitude(pyramid.features[:, *there], pyramid.spacing.tolist(), 1.0)
    usual = np.median(slope.ravel()[:: slope.size // 20_000 | 1])
    return float(np.cbrt(np.quantile(slope[border[part]], _WEAK_SHARES).prod())), float(usual)
