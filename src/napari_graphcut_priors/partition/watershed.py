"""An oversegmentation into watershed basins, as a graph with sums of the membrane maps."""

from typing import NamedTuple

import numpy as np

from ..base.jit import kernel
from ..cues.membranes import Membranes
from ..image.filters import blur, resize

FREE, OBJECT, RIVAL, WALL = 0, 1, 2, 3
"""Whose marks a pixel or a region holds. A rival claims its surroundings; a wall does not."""

COLUMNS = ("size", *Membranes._fields, "dark²", "ridge²", "faint ridge")
"""What a border or a region sums over its pixels."""
SUMS, _MAPS = len(COLUMNS), len(Membranes._fields)
SIZE, DARK, DARK_COARSE, RIDGE, SLOPE, BOUNDARY = map(
    COLUMNS.index, ("size", "dark", "dark_coarse", "ridge", "slope", "boundary")
)
DARK_SQUARED, RIDGE_SQUARED, FAINT = map(COLUMNS.index, ("dark²", "ridge²", "faint ridge"))
RIM = FAINT
"""In that column, a region has its length on the window's rim."""

_FAINT_RIDGE = 0.4
"""A ridge counts as faint in the measure that it is weaker than this."""
_HEIGHT_SIGMA, _HEIGHT_OF_RIDGE = 0.7, 0.3
"""The watershed's height is the smoothed boundary odds, plus this much of the ridge."""
_WALL_SHARE = 0.3
"""A working pixel is a wall if more than this share of it is."""


class RegionGraph(NamedTuple):
    """A region adjacency graph."""

    ends: np.ndarray
    """Per border: its two regions."""
    borders: np.ndarray
    """Per border: the `COLUMNS`."""
    regions: np.ndarray
    """Per region: the same, but for `RIM`."""
    owners: np.ndarray


def walls_on(walls: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Owners on a working grid of `shape`, from a mask of the window's pixels."""
    if not walls.any():
        return np.zeros(shape, np.uint8)
    return (resize(walls, shape) > _WALL_SHARE) * np.uint8(WALL)


def basins(
    maps: Membranes, owners: np.ndarray, height: np.ndarray | None = None
) -> tuple[np.ndarray, RegionGraph]:
    """Each pixel's basin, and the graph. A mark and all that drains into it is a basin too."""
    if height is None:
        height = blur(maps.boundary_odds, _HEIGHT_SIGMA) + _HEIGHT_OF_RIDGE * maps.ridge
    height[owners == WALL] = np.inf
    shape = (-1, *height.shape[-2:])
    labels, basin_owners = _drain(height.reshape(shape), owners.reshape(shape))
    values = np.stack([values.ravel() for values in maps])
    pairs, crests = _crests(labels, height.ravel())
    ends, border_of = distinct_pairs(pairs, basin_owners.size)
    borders = _sums(border_of, crests, values, len(ends))
    regions = _sums(
        labels.ravel(), np.arange(labels.size, dtype=np.int32), values, basin_owners.size
    )
    labels = labels.reshape(height.shape)
    rim = np.concatenate([labels.take([0, -1], axis).ravel() for axis in range(labels.ndim)])
    regions[:, RIM] = np.bincount(rim, minlength=len(regions))
    return labels, RegionGraph(ends, borders, regions, basin_owners)


def contracted(graph: RegionGraph, into: np.ndarray, count: int) -> RegionGraph:
    """The graph after each region has gone `into` one of `count` new ones."""
    ends, border_of = distinct_pairs(into.take(graph.ends), count)
    owners = np.zeros(count, graph.owners.dtype)
    marked = graph.owners.nonzero()
    owners[into[marked]] = graph.owners[marked]
    borders = add_rows(border_of, graph.borders, len(ends))
    return RegionGraph(ends, borders, add_rows(into, graph.regions, count), owners)


@kernel
def add_rows(groups: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Sum rows by group, leaving out group -1."""
    totals = np.zeros((count, rows.shape[1]), np.float32)
    for i in range(groups.size):
        if groups[i] >= 0:
            for column in range(rows.shape[1]):
                totals[np.uintp(groups[i]), column] += rows[i, column]
    return totals


@kernel
def distinct_pairs(pairs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct unordered pairs, and the number of each given pair (-1 for equal ends)."""
    latest, earlier = np.full(count, -1, np.int32), np.empty(len(pairs), np.int32)
    ends, numbers = np.empty((len(pairs), 2), np.int32), np.full(len(pairs), -1, np.int32)
    found = 0
    load = np.zeros(count, np.int32)
    for i in range(len(pairs)):
        load[pairs[i, 0]] += 1
        load[pairs[i, 1]] += 1
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
        if a == b:
            continue
        if (load[a], a) > (load[b], b):  # list a pair under its less busy end, so lists stay short
            a, b = b, a
        number = latest[a]
        while number >= 0 and ends[number, 1] != b:
            number = earlier[number]
        if number < 0:
            number, found = found, found + 1
            ends[number, 0], ends[number, 1], earlier[number], latest[a] = a, b, latest[a], number
        numbers[i] = number
    return ends[:found], numbers


@kernel
def _drain(height: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Follow the steepest descent. Unlike flooding, it needs no queue and no sorting."""
    depth, rows, columns = height.shape
    flat, owner = height.ravel(), owners.ravel()
    downhill = np.empty(flat.size, np.int32)
    plane, pixel = rows * columns, 0
    for z in range(depth):
        for y in range(rows):
            for x in range(columns):
                best, lowest = pixel, flat[np.uintp(pixel)]
                for step, has_before, has_after in (
                    (1, x > 0, x < columns - 1),
                    (columns, y > 0, y < rows - 1),
                    (plane, z > 0, z < depth - 1),
                ):
                    # A plateau drains backwards, so that it is not a basin per pixel.
                    if has_before and flat[np.uintp(pixel - step)] <= lowest:
                        best, lowest = pixel - step, flat[np.uintp(pixel - step)]
                    if has_after and flat[np.uintp(pixel + step)] < lowest:
                        best, lowest = pixel + step, flat[np.uintp(pixel + step)]
                leaves_mark = FREE != owner[pixel] != owner[np.uintp(best)]
                downhill[pixel] = pixel if leaves_mark else best
                pixel += 1
    labels, basin_owners = np.full(flat.size, -1, np.int32), np.empty(flat.size, owners.dtype)
    count = 0
    for pixel in range(flat.size):
        end = pixel
        while labels[np.uintp(end)] < 0 and downhill[np.uintp(end)] != end:
            end = downhill[np.uintp(end)]
        if labels[end] < 0:
            labels[end], basin_owners[count] = count, owner[end]
            count += 1
        while pixel != end:
            labels[np.uintp(pixel)] = labels[end]
            pixel = downhill[np.uintp(pixel)]
    return labels.reshape(height.shape), basin_owners[:count].copy()


@kernel
def _crests(labels: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each two neighbouring pixels in different basins: the basins, and the higher pixel."""
    depth, rows, columns = labels.shape
    flat = labels.ravel()
    pairs, crests = np.empty((3 * flat.size, 2), np.int32), np.empty(3 * flat.size, np.int32)
    count = pixel = 0
    for z in range(depth):
        for y in range(rows):
            for x in range(columns):
                for step, exists in (
                    (1, x < columns - 1),
                    (columns, y < rows - 1),
                    (rows * columns, z < depth - 1),
                ):
                    if exists:
                        here, there, at = np.uintp(pixel), np.uintp(pixel + step), np.uintp(count)
                        pairs[at, 0], pairs[at, 1] = flat[here], flat[there]
                        crests[at] = here if height[here] > height[there] else there
                        count += flat[here] != flat[there]
                pixel += 1
    return pairs[:count], crests[:count]


@kernel
def _sums(groups: np.ndarray, pixels: np.ndarray, maps: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros((count, SUMS), np.float32)
    one = np.float32(1)
    for i in range(groups.size):
        group, pixel = np.uintp(groups[i]), np.uintp(pixels[i])
        dark, ridge = maps[DARK - 1, pixel], maps[RIDGE - 1, pixel]
        totals[group, SIZE] += one
        for column in range(_MAPS):
            totals[group, column + 1] += maps[column, pixel]
        totals[group, DARK_SQUARED] += dark * dark
        totals[group, RIDGE_SQUARED] += ridge * ridge
        totals[group, FAINT] += min(
            max(one - np.float32(1 / _FAINT_RIDGE) * ridge, np.float32(0)), one
        )
    return totals
