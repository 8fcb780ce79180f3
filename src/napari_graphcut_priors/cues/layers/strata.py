"""The course of layers that are stacked along axis 0, and smoothing that follows it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy import ndimage as ndi

from ...base.jit import kernel
from ...base.parallel import on_two_threads
from ...image.filters import blur

_STEEPEST = 4
"""Rows per column."""
_SHARES = np.array([0.17, 0.5, 0.83])
_BLOCKS = 8


def course(image: np.ndarray, points: np.ndarray, scale: float) -> np.ndarray:
    """How far each column is shifted, against a profile that all of them share.

    The rows that the marks at `points` span count most. `image` has its channels first.
    """
    channels, depth, width = *image.shape[:2], image.shape[-1]
    planes = np.moveaxis(image.reshape(channels, depth, -1, width), 2, 0)
    lines = np.empty((len(planes), width, channels, depth), np.float32)
    for plane, columns in zip(planes, lines, strict=True):
        smooth = blur(plane, (0, scale, 0.7 * scale))
        columns[...] = (smooth - blur(smooth, (0, 12 * scale, 0))).transpose(2, 0, 1)
    anchor = int(np.sort(points[:, -1])[len(points) // 2])
    memory = np.float32(1 / (12 * scale))

    def aligned(windows: np.ndarray) -> np.ndarray:
        found = [
            _track(plane, anchor, top, bottom, _STEEPEST, memory)
            for plane, (top, bottom) in zip(lines, windows.clip(0, depth), strict=True)
        ]
        shifts = np.array([shift for shift, _ in found])
        if len(lines) > 1:
            profiles = np.array([profile for _, profile in found])
            shifts += _track(profiles, 0, 0, depth, depth // 4, np.float32(0.5))[0][:, None]
        return shifts.reshape(image.shape[2:])

    shifts = aligned(np.tile([0, depth], (len(lines), 1)))
    rows = points[:, 0] - shifts[tuple(points[:, 1:].T)]
    margin = int(0.1 * np.ptp(rows) + 8 * scale)
    shifts = aligned(
        np.add.outer(shifts[..., anchor].ravel(), [rows.min() - margin, rows.max() + margin])
    )
    return smoothed(shifts[None], (*[0] * (image.ndim - 3), 5 * scale))[0]


@kernel
def _track(
    lines: np.ndarray, anchor: int, top: int, bottom: int, reach: int, memory: float
) -> tuple[np.ndarray, np.ndarray]:
    """Match each line to a running mean of those before it, outwards from `anchor`.

    Returns the shifts, and the mean of the aligned lines.
    """
    count, channels, depth = lines.shape
    shifts, mean = np.zeros(count, np.intp), np.zeros((channels, depth), np.float32)
    u = np.uintp
    for direction in (1, -1):
        profile, shift = lines[anchor].copy(), 0
        for i in range(anchor, count if direction > 0 else -1, direction):
            best, before = np.float32(-np.inf), shift
            for turn in range(2 * reach + 1):  # the least change wins a tie
                trial = before + (turn + 1) // 2 * (1 if turn % 2 else -1)
                match = np.float32(0)
                for c in range(channels):
                    for z in range(max(top, -trial), min(bottom, depth - trial)):
                        match += profile[c, u(z)] * lines[i, c, u(z + trial)]
                if match > best:
                    best, shift = match, trial
            shifts[i] = shift
            for c in range(channels):
                for z in range(max(0, -shift), min(depth, depth - shift)):
                    value = lines[i, c, u(z + shift)]
                    profile[c, u(z)] += memory * (value - profile[c, u(z)])
                    mean[c, u(z)] += value / count
    return shifts, mean


def smoothed(heights: np.ndarray, sigma: Sequence[float]) -> np.ndarray:
    """Each surface, smoothed so that its slopes and bends survive, up to its ends."""
    margins = [
        0,
        *(min(math.ceil(4 * s), n - 1) for s, n in zip(sigma, heights.shape[1:], strict=True)),
    ]
    inner = tuple(slice(m, m + n) for m, n in zip(margins, heights.shape, strict=True))
    padded = np.pad(
        heights.astype(np.float32), [(m, m) for m in margins], "reflect", reflect_type="odd"
    )
    once = blur(padded, (0, *sigma))
    return (once + blur(padded - once, (0, *sigma)))[inner]


def despiked(heights: np.ndarray) -> np.ndarray:
    """Each surface of a plane, without jumps that last a few columns."""
    return ndi.median_filter(heights, (1, 7), mode="nearest")


def along(
    image: np.ndarray, guides: np.ndarray, sigma: Sequence[float], strides: np.ndarray
) -> np.ndarray:
    """Smooth by `sigma` columns, parallel to the surfaces `guides`; keep every few columns."""
    for axis, (width, stride) in enumerate(zip(sigma, strides, strict=True), 2):
        side = math.ceil(2 * width)
        weights = np.exp(-0.5 * (np.arange(-side, side + 1) / max(width, 1e-3)) ** 2)
        # The axis to smooth along, the other lateral axis if any, channels, rows.
        lines = np.moveaxis(image, (axis, 0, 1), (0, -2, -1))
        rails = np.moveaxis(guides, (axis - 1, 0), (0, -1))
        result = _along(
            np.array(lines, np.float32, order="C").reshape(len(lines), -1, *lines.shape[-2:]),
            np.array(rails, np.float32, order="C").reshape(len(rails), -1, len(guides)),
            weights.astype(np.float32),
            stride,
        )
        image = np.moveaxis(result.reshape(-1, *lines.shape[1:]), (0, -2, -1), (axis, 0, 1))
        guides = guides[(slice(None),) * (axis - 1) + (slice(None, None, stride),)]
    return np.ascontiguousarray(image)


@kernel
def _along(lines: np.ndarray, rails: np.ndarray, weights: np.ndarray, stride: int) -> np.ndarray:
    """Each row moves with the rail that is nearest to it."""
    count, planes, channels, depth = lines.shape
    result = np.zeros(((count - 1) // stride + 1, planes, channels, depth), np.float32)
    side, last, u = weights.size // 2, rails.shape[2] - 1, np.uintp
    for i in range(0, count, stride):
        start, stop = max(i - side, 0), min(i + side + 1, count)
        total = weights[start - i + side : stop - i + side].sum()
        for plane in range(planes):
            here = rails[i, plane]
            for j in range(start, stop):
                weight, there, top = weights[j - i + side] / total, rails[j, plane], 0
                for k in range(last + 1):
                    bottom = depth if k == last else int((here[k] + here[k + 1]) / 2)
                    bottom, move = min(max(bottom, top), depth), there[k] - here[k]
                    whole = math.floor(move)
                    far = np.float32(weight * (move - whole))
                    near = np.float32(weight) - far
                    first = min(max(top, -whole), bottom)
                    end = max(min(bottom, depth - 1 - whole), first)
                    for c in range(channels):
                        out, source = result[i // stride, plane, c], lines[j, plane, c]
                        for z in range(top, first):
                            out[z] += weight * source[0]
                        for z in range(first, end):
                            out[u(z)] += (
                                near * source[u(z + whole)] + far * source[u(z + whole + 1)]
                            )
                        for z in range(end, bottom):
                            out[z] += weight * source[depth - 1]
                    top = bottom
    return result


class Joints(NamedTuple):
    """How values at some columns spread to all of them, by inverse squared distance."""

    cells: np.ndarray
    """Points are pooled in cells; this has the cell of each."""
    weights: np.ndarray
    """By column and cell."""
    distance: np.ndarray
    """From each column to the nearest cell."""


def joints(points: np.ndarray, shape: Sequence[int], steps: np.ndarray) -> Joints:
    side = 18.0 * (1 if len(shape) == 1 else 4)
    pooled = (points * steps // side).astype(int)
    cells = np.unique(
        np.ravel_multi_index(tuple(pooled.T), pooled.max(axis=0) + 1), return_inverse=True
    )[1]
    squares = np.zeros((*shape, cells.max() + 1), np.float32)
    for along_axis, grid, step in zip(points.T, np.indices(shape, sparse=True), steps, strict=True):
        centres = np.bincount(cells, along_axis) / np.bincount(cells)
        squares += ((grid[..., None] - centres) * step) ** 2
    weights = 1 / (squares + np.float32(18**2))
    weights /= weights.sum(axis=-1, keepdims=True)
    return Joints(cells, weights, np.sqrt(squares.min(axis=-1)))


def filled(heights: np.ndarray, strides: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Surfaces on every few columns, interpolated to all."""
    for axis, (stride, size) in enumerate(zip(strides, shape, strict=True), 1):
        before, share = np.divmod(np.arange(size), stride)
        ends = [np.moveaxis(heights.take(before + i, axis, mode="clip"), axis, -1) for i in (0, 1)]
        heights = np.moveaxis(ends[0] + (ends[1] - ends[0]) * share / stride, -1, axis)
    return heights


def moves(before: np.ndarray, after: np.ndarray, span: np.ndarray) -> np.ndarray:
    """How far the rows between the heights `span` have moved in each column of a plane.

    Blocks of columns are matched by cross-correlation, near the move that suits them all.
    """
    depth, width = before.shape
    rows, half = np.arange(depth), fft.next_fast_len(depth, real=True)

    def spectrum(plane: np.ndarray, kept: np.ndarray | bool) -> np.ndarray:
        columns = np.ascontiguousarray(plane.T)
        return fft.rfft((blur(columns, (0, 1)) - blur(columns, (0, 12))) * kept, 2 * half)

    first, second = on_two_threads(
        partial(spectrum, before, (span[0, :, None] <= rows) & (rows < span[1, :, None])),
        partial(spectrum, after, True),
    )
    match = fft.fftshift(fft.irfft(second * first.conj()), 1).T
    common = int(match.sum(axis=1).argmax())
    start = max(common - depth // 20 - 2, 0)
    near = blur(match[start : common + depth // 20 + 3], (0, width / 50))
    found = np.where(near.max(axis=0) > 0, near.argmax(axis=0) + start - half, 0)
    return blur(found, width / 50)


def profiles(grey: np.ndarray, heights: np.ndarray, rim: float) -> np.ndarray:
    """By sample and column: grey values at fixed shares of each layer's thickness.

    The two outer layers are sampled within `rim` rows. A layer that has vanished gives NaN.
    """
    ends = np.vstack([heights[:1] - rim, heights, heights[-1:] + rim]).clip(0, len(grey))
    thickness = np.diff(ends, axis=0)[:, None]
    rows = (ends[:-1, None] + thickness * _SHARES[:, None]).astype(int).clip(0, len(grey) - 1)
    values = np.where(thickness >= 1, grey[rows, np.arange(grey.shape[1])], np.nan)
    return values.reshape(-1, grey.shape[1])


def edge_offsets(image: np.ndarray, heights: np.ndarray, reach: float) -> np.ndarray:
    """How far each surface is from the steepest step of the mean profile across it.

    It is 0 if that lies beyond `reach` rows. `image` has its channels first.
    """
    away = np.arange(-math.ceil(5 * reach), math.ceil(5 * reach) + 1)
    at = np.broadcast_arrays(heights[:, None] + away[:, None] - 0.5, np.arange(heights.shape[1]))
    means = [
        ndi.map_coordinates(plane, at, order=1, mode="nearest").mean(axis=2) for plane in image
    ]
    slopes = ndi.gaussian_filter1d(means, 1, order=1, mode="nearest")
    along = (slopes * slopes[..., np.abs(away) <= 1].sum(axis=2, keepdims=True)).sum(axis=0)
    weights = along.clip(0) ** 2 * np.exp(-0.5 * (away / (2 * reach)) ** 2)
    offsets = weights @ away / (weights.sum(axis=1) + 1e-30)
    return np.where(np.abs(offsets) <= reach, offsets, 0)


def mean_profile(columns: np.ndarray) -> np.ndarray:
    known = np.isfinite(columns)
    with np.errstate(invalid="ignore"):
        return np.where(known, columns, 0).sum(axis=1) / known.sum(axis=1)


def likeness(columns: np.ndarray, usual: np.ndarray) -> float:
    """The correlation of `profiles` with a `usual` one, averaged over a few blocks of columns.

    A layer that is missing from all of the columns counts as unlike.
    """
    scores = []
    for block in np.array_split(columns, min(_BLOCKS, columns.shape[1]), axis=1):
        pair = np.array([mean_profile(block), usual])
        pair = pair[:, np.isfinite(pair).all(axis=0)]
        pair -= pair.sum(axis=1, keepdims=True) / max(pair.shape[1], 1)
        scores.append(pair[0] @ pair[1] / (np.linalg.norm(pair, axis=1).prod() + 1e-12))
    present = np.isfinite(mean_profile(columns))[np.isfinite(usual)].mean()
    return float(max(np.mean(scores), 0) * present)
