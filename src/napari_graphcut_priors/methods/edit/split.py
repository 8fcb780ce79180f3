"""Splitting a large object in a volume: on its region graph, then on the new border's voxels.

Only the tiles that hold the object are read, so the cost follows the object and not its box.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import dilated
from ...base.memory import SMALLER, require
from ...cues.membranes import PIXEL, Appearance, membranes
from ...image.filters import resize
from ...image.picture import Picture
from ...mincut import BinaryEnergy, Sites, minimize, neighbourhood
from ...partition.bisection import SHARPNESS, bisect, drained
from ...partition.linkage import Edges
from ..common.result import Patch

LARGE = 2**16
"""In voxels. A smaller object is split as any other edit is."""

LEAST_STRENGTH, STRENGTH_PER_REACH = 0.25, 0.08
"""Of the new border, where the object's own outline has the strength 1."""
LEAST_PART = 20
"""In cubes of a membrane's width."""
RIDGE_WEIGHT = 0.3
"""A boundary's strength is its log odds over 4, plus this much of the finest ridge."""

_TILE, _HALO = 44, 5
"""In working pixels."""


class _Tile(NamedTuple):
    box: Box
    """Tight around the object's voxels in one tile, in whole cells."""
    mask: np.ndarray
    strength: np.ndarray
    """Of the boundary at each voxel."""


def split_large(
    picture: Picture,
    look: Appearance,
    marks: np.ndarray,
    object_in: Callable[[Box], np.ndarray],
    reach: float,
    cancel: Cancel,
) -> tuple[list[Patch], float] | None:
    """The part of an object that holds `marks`, and the cost of its border.

    None if the object is small, or shows no border within it.
    """
    cell = np.maximum(np.rint(PIXEL * look.width / np.array(picture.spacing)), 1).astype(int)
    masks = list(_masks(object_in, marks, cell, picture.box, cancel))
    if sum(np.count_nonzero(mask) for _, mask in masks) < LARGE:
        return None
    tiles = []
    for box, mask in masks:
        stop_if(cancel)
        tiles.append(_Tile(box, mask, _strength(picture, look, box, cell)))

    grid = tuple(-(-np.array(picture.shape) // cell))
    cells, sizes, sums = map(
        np.concatenate, zip(*(_cells(t, cell, grid) for t in tiles), strict=True)
    )
    order = np.argsort(cells)
    cells, sizes, strength = cells[order], sizes[order], (sums / sizes)[order]
    ends = _neighbours(cells, grid)
    on_outline = np.bincount(ends.ravel(), minlength=len(cells)) < 6
    inner, outer = (
        float(np.median(strength[at])) for at in (~on_outline | on_outline.all(), on_outline)
    )
    if (contrast := outer - inner) <= 0:
        return None
    strength = (strength - inner) / contrast

    region_of = drained(ends, strength)
    areas = np.minimum(*sizes[ends].T) / cell.prod()
    borders = Edges(ends, strength[ends].max(axis=1), areas).between(region_of)
    marked = region_of[cells.searchsorted(np.ravel_multi_index(tuple((marks // cell).T), grid))]
    least_size = LEAST_PART * look.width**3 / np.prod(picture.spacing)
    found = bisect(borders, np.bincount(region_of, sizes), marked, least_size, cancel)
    if found is None or found[1] < LEAST_STRENGTH + STRENGTH_PER_REACH * reach:
        return None

    side, patches, cost = found[0][region_of], [], 0.0
    unsure = np.zeros(len(cells), bool)
    unsure[ends[side[ends[:, 0]] != side[ends[:, 1]]]] = True
    for tile in tiles:
        axes = [np.arange(s.start, s.stop) // n for s, n in zip(tile.box, cell, strict=True)]
        at = cells.searchsorted(np.asarray(np.ravel_multi_index(np.ix_(*axes), grid))[tile.mask])
        own, band = np.zeros((2, *tile.mask.shape), bool)
        own[tile.mask], band[tile.mask] = side[at], unsure[at]
        here = tuple((marks[boxes.holds(tile.box, marks)] - boxes.starts(tile.box)).T)
        band[here] = False
        if band.any():
            scaled = tile._replace(strength=(tile.strength - inner) / contrast)
            cost += _cut_band(scaled, own, band, picture.spacing, cancel)
        if own.any():
            patches.append(Patch(tile.box, own, 0).tight())
    return patches, cost


def _masks(
    object_in: Callable[[Box], np.ndarray],
    marks: np.ndarray,
    cell: np.ndarray,
    bounds: Box,
    cancel: Cancel,
) -> Iterator[tuple[Box, np.ndarray]]:
    """The object's tiles, from those with marks across each face that it touches."""
    side = _TILE * cell
    seen = set(map(tuple, (marks // side).tolist()))
    waiting, voxels = sorted(seen), 0
    for place in waiting:
        stop_if(cancel)
        tile = boxes.overlap(boxes.between(place * side, place * side + side), bounds)
        if not boxes.size_of(tile) or not (mask := object_in(tile)).any():
            continue
        used = boxes.around_mask(mask)
        tight = boxes.between(
            boxes.starts(used) // cell * cell, -(-boxes.stops(used) // cell) * cell
        )
        tight = boxes.overlap(tight, boxes.whole(mask.shape))
        require(12 * (voxels := voxels + boxes.size_of(tight)), "This split", SMALLER)
        yield boxes.out_of(tight, tile), mask[tight]
        for axis, (end, step) in itertools.product(range(3), ((0, -1), (-1, 1))):
            other = (*place[:axis], place[axis] + step, *place[axis + 1 :])
            if other not in seen and mask.take(end, axis).any():
                seen.add(other)
                waiting.append(other)


def _strength(picture: Picture, look: Appearance, box: Box, cell: np.ndarray) -> np.ndarray:
    around = boxes.grown(box, _HALO * cell, picture.box)
    corners = np.array([boxes.starts(around), boxes.stops(around) - 1])
    maps = membranes(picture, picture.read(around, look.levels, corners), look)
    strength = maps.boundary_odds + RIDGE_WEIGHT * maps.ridge_fine
    return resize(strength, boxes.shape_of(around), 0, boxes.within(box, around))


def _cells(tile: _Tile, cell: np.ndarray, grid: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """The cells that hold the object, as flat indices; their voxels; and the sum of strength."""
    shape = tuple(-(-np.array(tile.mask.shape) // cell))
    axes = [np.arange(size) // n for size, n in zip(tile.mask.shape, cell, strict=True)]
    cell_of = np.asarray(np.ravel_multi_index(np.ix_(*axes), shape))[tile.mask]
    sizes, sums = np.bincount(cell_of), np.bincount(cell_of, tile.strength[tile.mask])
    used = np.flatnonzero(sizes)
    places = np.transpose(np.unravel_index(used, shape)) + boxes.starts(tile.box) // cell
    return np.ravel_multi_index(tuple(places.T), grid), sizes[used], sums[used]


def _neighbours(cells: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The pairs of sorted `cells` that share a face."""
    sites = Sites(grid)
    sites.index = cells
    return np.concatenate([np.column_stack(sites.pairs(o)) for o in neighbourhood(6, (1, 1, 1))])


def _cut_band(
    tile: _Tile, own: np.ndarray, band: np.ndarray, spacing: tuple[float, ...], cancel: Cancel
) -> float:
    """Move the border of `own` to the strongest boundary within `band`, in place."""
    sites = Sites(band.shape, dilated(band) & tile.mask)
    energy, strength = BinaryEnergy(sites), sites.read(tile.strength)
    for offset, length in neighbourhood(6, spacing).items():
        tail, head = sites.pairs(offset)
        mean = (strength[tail] + strength[head]).clip(0) / 2
        energy.add_pairs("contrast", offset, np.exp(-SHARPNESS * mean) / length)
    before, fixed = sites.read(own), ~sites.read(band)
    energy.add_unary("distance", np.where(before, -1e-3, 1e-3))  # where nothing holds the band
    energy.fix(fixed & before, fixed & ~before)
    inside = minimize(energy, cancel=cancel).inside
    sites.write(own, inside)
    return energy.score(inside)["contrast"]
