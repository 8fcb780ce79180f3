"""The curve or surface midway between a layer's borders, and the lines across it.

The definitions are those of Vu (2008), section 6.2.1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ..image.filters import blur
from .sides import FIRST, INSIDE, SECOND, WALL

_SIGMA = 2.0
"""In the coarsest pixels. Evens out the steps of the grid before directions are taken."""


class Curve(NamedTuple):
    rows: slice
    closed: bool


@dataclass(frozen=True)
class Median:
    """Lengths are physical, and points are counted from the first pixel of `shape`."""

    shape: tuple[int, ...]
    spacing: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    """From the first side to the second."""
    reach: np.ndarray
    """Two rows: how far back and how far on the borders are. NaN if the line meets none."""
    curves: list[Curve]
    """In 2D, the runs of points. They are one of the finest pixels apart."""

    @property
    def step(self) -> float:
        return float(self.spacing.min())

    @cached_property
    def thickness(self) -> np.ndarray:
        return self.reach.sum(axis=0)

    @cached_property
    def pixels(self) -> tuple[np.ndarray, ...]:
        return tuple(np.rint(self.points / self.spacing).astype(np.intp).T)

    @cached_property
    def owners(self) -> np.ndarray:
        """For each pixel, the row of the nearest point."""
        rows = np.full(self.shape, -1, np.int32)
        rows[self.pixels] = np.arange(len(self.points))
        nearest = ndi.distance_transform_edt(rows < 0, self.spacing, False, return_indices=True)
        return rows[tuple(nearest)]

    def smoothed(self, sigma: float | None) -> np.ndarray:
        """The thickness, averaged along the layer. What is 0 or unmeasured stays so."""
        sigma = _SIGMA * self.spacing.max() if sigma is None else sigma
        if sigma < 0.1 * self.step:
            return self.thickness
        measured = np.isfinite(self.thickness)
        sums = np.stack([np.nan_to_num(self.thickness), measured])
        for values in sums:
            for rows, closed in self.curves:
                width = min(sigma / self.step, rows.stop - rows.start)
                mode = "wrap" if closed else "constant"
                values[rows] = ndi.gaussian_filter1d(values[rows], width, mode=mode)
            if not self.curves:
                grid = np.zeros(self.shape, np.float32)
                np.add.at(grid, self.pixels, values.astype(np.float32))
                values[:] = blur(grid, sigma / self.spacing)[self.pixels]
        return np.divide(sums[0], sums[1], out=self.thickness.copy(), where=self.thickness > 0)


def find_median(sides: np.ndarray, spacing: np.ndarray) -> Median:
    balance = ndi.distance_transform_edt(sides != FIRST, spacing).astype(np.float32)
    to_second = ndi.distance_transform_edt(sides != SECOND, spacing).astype(np.float32)
    balance -= to_second
    balance += 1e-4 * spacing.min()  # no tie: the median passes between pixels
    smooth = blur(balance, _SIGMA * spacing.max() / spacing)
    curves: list[Curve] = []
    if sides.ndim == 2:
        at, curves = _curves(balance, sides, spacing)
    else:
        at = _surface(balance, smooth, sides)
    normals = _slopes(smooth, at) / spacing
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    heading = normals / spacing
    # Where the layer is thin or has vanished, a point may lie just beyond one of its borders.
    start = sides[tuple(np.rint(at).astype(np.intp).T)]
    for side, sign in ((FIRST, 1), (SECOND, -1)):
        inward = sign * heading[start == side]
        shift = _leave(sides, at[start == side], inward, side)[0][:, None] * inward
        at[start == side] += shift * (np.abs(shift).max(axis=1, keepdims=True) < 2)
    at = at.clip(-0.5, np.subtract(sides.shape, 0.5001))
    reach = np.empty((2, len(at)))
    for row, (side, sign) in enumerate(((FIRST, -1), (SECOND, 1))):
        length, met = _leave(sides, at, sign * heading, INSIDE)
        reach[row] = np.where(met == side, length, np.nan)
    # A line over twice as long as the shortest way across has grazed a border or run down a fold.
    shortest = 2 * ndi.map_coordinates(to_second, at.T, float, 1, "nearest")
    reach[:, reach.sum(axis=0) > 2 * (shortest + spacing.max())] = np.nan
    reach[:, reach.sum(axis=0) < 0.01 * spacing.min()] = 0
    return Median(sides.shape, spacing, at * spacing, normals, reach, curves)


def _slopes(field: np.ndarray, at: np.ndarray) -> np.ndarray:
    slopes = (np.gradient(field, axis=axis) for axis in range(field.ndim))
    return np.column_stack([ndi.map_coordinates(s, at.T, float, 1, "nearest") for s in slopes])


def _curves(
    balance: np.ndarray, sides: np.ndarray, spacing: np.ndarray
) -> tuple[np.ndarray, list[Curve]]:
    from skimage.measure import find_contours

    runs = []
    for line in find_contours(balance, 0, mask=sides != WALL):
        closed = bool((line[0] == line[-1]).all())
        # The grid's steps would add up to 8% to its length, and bias where lines cross it.
        if closed:
            even = ndi.gaussian_filter1d(line[:-1], _SIGMA, axis=0, mode="wrap")
            even = np.vstack([even, even[:1]])
        else:
            longer = np.pad(line, ((8, 8), (0, 0)), "reflect", reflect_type="odd")
            even = ndi.gaussian_filter1d(longer, _SIGMA, axis=0)[8:-8]
        strides = np.linalg.norm(np.diff(even, axis=0) * spacing, axis=1) / spacing.min()
        along = np.append(0, strides.cumsum())
        stops = np.arange(max(1, round(along[-1]) + (not closed)))
        run = np.column_stack([np.interp(stops, along, values) for values in even.T])
        if run[0, axis := np.ptp(run, axis=0).argmax()] > run[-1, axis] and not closed:
            run = run[::-1]
        if (sides[tuple(np.rint(run).astype(np.intp).T)] == INSIDE).any():
            runs.append((run, closed))
    runs.sort(key=lambda found: found[0][0, ::-1].tolist())
    curves, start = [], 0
    for run, closed in runs:
        curves.append(Curve(slice(start, start := start + len(run)), closed))
    return np.concatenate([np.empty((0, 2)), *(run for run, _ in runs)]), curves


def _surface(balance: np.ndarray, smooth: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The zero crossings of `balance`, each along the axis that crosses it most squarely."""
    found, axes = [], []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        near = np.argwhere(np.diff(balance > 0, axis=axis))
        near = near[(sides[tuple(near.T)] != WALL) & (sides[tuple((near + step).T)] != WALL)]
        here, there = balance[tuple(near.T)], balance[tuple((near + step).T)]
        found.append(near + step * (here / (here - there))[:, None])
        axes.append(np.full(len(near), axis))
    at = np.concatenate(found)
    return at[np.abs(_slopes(smooth, at)).argmax(axis=1) == np.concatenate(axes)]


def _leave(
    sides: np.ndarray, starts: np.ndarray, headings: np.ndarray, through: int
) -> tuple[np.ndarray, np.ndarray]:
    """How many headings lead from each start out of the pixels `through`, and what lies there."""
    lengths, met = np.zeros(len(starts)), np.full(len(starts), WALL)
    rows = np.flatnonzero(headings.any(axis=1))
    starts, headings = starts[rows], headings[rows]
    cells = np.rint(starts + 1e-3 * headings / np.abs(headings).max(axis=1, keepdims=True))
    cells, steps = cells.astype(np.intp), np.where(headings < 0, -1, 1)
    pace = 1 / np.maximum(np.abs(headings), 1e-30)
    exits = ((cells - starts) * steps + 0.5) * pace
    while len(rows):
        within = ((cells >= 0) & (cells < sides.shape)).all(axis=1)
        here = sides.take(np.ravel_multi_index(tuple(cells.T), sides.shape, "clip"))
        met[rows] = np.where(within, here, WALL)
        on = within & (here == through)
        rows, cells, steps, pace, exits = (array[on] for array in (rows, cells, steps, pace, exits))
        crossing = np.arange(len(rows)), exits.argmin(axis=1)
        lengths[rows] = exits[crossing]
        cells[crossing] += steps[crossing]
        exits[crossing] += pace[crossing]
    return lengths, met
