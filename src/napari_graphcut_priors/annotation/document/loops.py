"""Outlines that the user has drawn all the way round. They are kept as their rims."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi
from skimage.morphology import convex_hull_image

from ...base import boxes
from ...base.masks import eroded
from ...base.planes import lift_points
from ...methods.common.result import Patch
from ...methods.propagate.sweep import pieces, united
from .strokes import LOOP_INK, OBJECT_INK, PlaneStrokes, Stroke

_SHARED = 1 / 3
"""A loop replaces a piece if they share so much of the smaller. Any other loop adds a part."""


def as_loop(filled: Stroke, earlier: Iterable[PlaneStrokes]) -> Stroke:
    """The rim of what a stroke has filled on one plane.

    The stroke lacks the pixels that had its ink already, which may cut it in two.
    """
    position, points, _ = next(filled.by_plane())
    hull = (first := enclosed(points))._replace(mask=convex_hull_image(first.mask))
    for drawn in (drawn for drawn in earlier if drawn.position == position):
        inked = drawn.points[drawn.inks == OBJECT_INK]
        points = np.vstack([points, inked[_holds(hull, inked)]])
    box, mask, _ = enclosed(points)
    rim = np.argwhere(mask & ~eroded(np.pad(mask, 1))[1:-1, 1:-1]) + boxes.starts(box)
    return replace(filled, points=lift_points(rim, position), inks=np.full(len(rim), LOOP_INK))


def enclosed(points: np.ndarray) -> Patch:
    """With the points themselves."""
    mask = np.zeros(boxes.shape_of(box := boxes.around(points)), bool)
    mask[tuple((points - boxes.starts(box)).T)] = True
    return Patch(box, ndi.binary_fill_holes(mask), 1)


def redrawn(outline: list[Patch], rims: np.ndarray) -> list[Patch]:
    """An outline with these loops in it. One that the eraser has opened counts for nothing."""
    loops = [part for part in pieces(enclosed(rims)) if eroded(np.pad(part.mask, 1)).any()]
    kept = [part for part in _pieces(outline) if not any(_replaces(x, part) for x in loops)]
    return loops + kept


def cleared_for(drawn: PlaneStrokes, outline: list[Patch], rim: np.ndarray) -> PlaneStrokes:
    """Without the paint that a new loop encloses, or that lies on a piece that it replaces."""
    loop, stays = enclosed(rim), np.ones(len(drawn.points), bool)
    for patch in (loop, *(part for part in _pieces(outline) if _replaces(loop, part))):
        stays &= ~_holds(patch, drawn.points)
    return replace(drawn, points=drawn.points[stays], inks=drawn.inks[stays])


def _holds(patch: Patch, points: np.ndarray) -> np.ndarray:
    held = boxes.holds(patch.box, points)
    held[held] = patch.mask[tuple((points[held] - boxes.starts(patch.box)).T)]
    return held


def _pieces(outline: list[Patch]) -> list[Patch]:
    return pieces(united(outline)) if outline else []


def _replaces(loop: Patch, piece: Patch) -> bool:
    shared = np.count_nonzero(loop.mask & piece.within(loop.box))
    return bool(shared >= _SHARED * min(loop.mask.sum(), piece.mask.sum()))
