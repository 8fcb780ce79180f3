"""Gaussian smoothing, resizing and derivatives, in 2D and 3D.

They are compiled here because a click runs dozens of them on small windows, where scipy.ndimage
takes about ten times as long.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..base.boxes import Box, whole
from ..base.jit import kernel
from ..base.vectors import LANES, Code, Value, address, aligned, vector_function


def blur(array: np.ndarray, sigma: ArrayLike) -> np.ndarray:
    return resize(array, array.shape, sigma)


def resize(
    array: np.ndarray, shape: Sequence[int], sigma: ArrayLike = 0.0, part: Box | None = None
) -> np.ndarray:
    """Smooth by `sigma` input pixels and resample to `shape`, or to only that `part` of it.

    Where `sigma` is too small to bridge the samples, it interpolates linearly.
    """
    result = np.ascontiguousarray(array, np.float32)
    axes = list(
        enumerate(zip(shape, part or whole(shape), np.full(array.ndim, sigma), strict=True))
    )
    # The last axis is the dearest, so it goes when the array is smallest.
    for axis, (size, span, width) in axes if math.prod(shape) <= array.size else axes[::-1]:
        before, length, after = result.shape[:axis], result.shape[axis], result.shape[axis + 1 :]
        if length == size == span.stop - span.start and (width == 0 or size == 1):
            continue
        taps = _taps(length, size, span.start, span.stop, float(width))
        rows = result.reshape(math.prod(before), length, math.prod(after))
        result = _filter_rows(rows.copy() if not rows.flags.writeable else rows, *taps)
        result = result.reshape(*before, -1, *after)
    return result


@lru_cache(256)
@kernel
def _taps(length: int, size: int, start: int, stop: int, sigma: float) -> tuple[np.ndarray, ...]:
    """For each output sample, the first input that it reads and the weights from there on."""
    reach = max(3 * sigma, 1.0)
    count = min(length, math.ceil(2 * reach))
    firsts = np.empty(stop - start, np.intp)
    weights = np.zeros((stop - start, count), np.float32)
    for i in range(stop - start):
        centre = min(max((start + i + 0.5) * length / size - 0.5, 0), length - 1)
        first = min(max(math.floor(centre - (count - 2) / 2), 0), length - count)
        firsts[i], total = first, 0.0
        if length == size and i and first == firsts[i - 1] + 1:  # a blur's, away from the ends
            for tap in range(count):
                weights[i, tap] = weights[i - 1, tap]
            continue
        for tap in range(count):
            away = abs(first + tap - centre)
            if away < reach:
                weights[i, tap] = 1 - away if reach == 1 else math.exp(-0.5 * (away / sigma) ** 2)
                total += weights[i, tap]
        for tap in range(count):
            weights[i, tap] /= total
    return firsts, weights


def _sum_taps(vectors: int, code: Code, to: Value, *taps: Value) -> None:
    """Over `count` taps: the weight times the vectors that lie `step` further on."""
    weights, count, first, step = taps

    def add(tap: Value, sums: list[Value]) -> list[Value]:
        weight, row = code.scalar(code.at(weights, tap)), code.at(first, tap, step)
        return [code.plus(x, weight, code.load(code.at(row, n, LANES))) for n, x in enumerate(sums)]

    for n, vector in enumerate(code.loop(count, [code.filled(0)] * vectors, add)):
        code.store(code.at(to, n, LANES), vector)


_sum_one, _sum_four = (vector_function(partial(_sum_taps, vectors)) for vectors in (1, 4))


@kernel
def _filter_rows(rows: np.ndarray, firsts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Filter along the middle one of three axes."""
    outer, length, inner = rows.shape
    size, count = weights.shape
    result = np.empty((outer, size, inner), np.float32)
    if inner >= LANES:
        run = 4 * LANES if inner >= 4 * LANES else LANES
        for a in range(outer):
            for i in range(size):
                for start in range(0, inner, run):
                    b, own = min(start, inner - run), address(weights, i * count)
                    to = address(result, (a * size + i) * inner + b)
                    first = address(rows, (a * length + firsts[i]) * inner + b)
                    if run == LANES:
                        _sum_one(to, own, count, first, inner)
                    else:
                        _sum_four(to, own, count, first, inner)
        return result
    # Turn a strip of lines sideways, so that the same vectors serve.
    strip, sums = aligned(length * LANES), aligned(size * LANES)
    for b in range(inner):
        for start in range(0, outer, LANES):
            for lane in range(LANES):
                line = np.uintp(min(start + lane, outer - 1))
                for j in range(length):
                    strip[np.uintp(j * LANES + lane)] = rows[line, j, b]
            for i in range(size):
                first = address(strip, firsts[i] * LANES)
                _sum_one(address(sums, i * LANES), address(weights, i * count), count, first, LANES)
            for lane in range(min(LANES, outer - start)):
                for i in range(size):
                    result[np.uintp(start + lane), i, b] = sums[np.uintp(i * LANES + lane)]
    return result


def median(values: np.ndarray) -> float:
    """Of finite values. numpy sorts in vectors, so this is quicker than its own."""
    ordered = np.sort(values, axis=None)
    return float(ordered[(ordered.size - 1) // 2] + ordered[ordered.size // 2]) / 2


def gradient_magnitude(
    channels: np.ndarray, spacing: Sequence[float], sigma: float = 0.0
) -> np.ndarray:
    """The length of the gradient over all `channels`, after smoothing by `sigma`."""
    squares = np.zeros(channels[0].shape, np.float32)
    for smooth in (blur(channel, np.divide(sigma, spacing)) for channel in channels):
        for axis in np.flatnonzero(np.array(smooth.shape) > 1).tolist():
            squares += np.square(np.gradient(smooth, spacing[axis], axis=axis))
    return np.sqrt(squares)


class Derivatives(NamedTuple):
    """The Hessian's eigenvalues and the gradient's length at each pixel, in grey levels."""

    across: np.ndarray
    """The largest curvature: high across a dark line or sheet."""
    along: np.ndarray
    """The mean of the other curvatures: near 0 on a line, high in a dark spot."""
    slope: np.ndarray


def derivatives(image: np.ndarray, sigma: float) -> Derivatives:
    """Scale-normalized derivatives of an image that is already smooth at `sigma`."""
    volume = np.ascontiguousarray(image, np.float32).reshape(-1, *image.shape[-2:])
    return Derivatives(
        *_derivatives(volume, image.ndim, np.float32(sigma)).reshape(3, *image.shape)
    )


@kernel
def _derivatives(volume: np.ndarray, ndim: int, sigma: float) -> np.ndarray:
    """The Hessian's trace and norm give the eigenvalues exactly in 2D, and on sheets in 3D."""
    depth, height, width = volume.shape
    result = np.zeros((3, depth, height, width), np.float32)
    f = np.float32
    share, spread, others = f(1 / ndim), f((ndim - 1) / ndim), f(1 / (ndim - 1))
    for z in range(depth):
        up, down = max(z - 1, 0), min(z + 1, depth - 1)
        for y in range(height):
            back, front = max(y - 1, 0), min(y + 1, height - 1)
            row, north, south = volume[z, y], volume[z, back], volume[z, front]
            above, below = volume[up, y], volume[down, y]
            a, b, c, d = (
                volume[up, back],
                volume[up, front],
                volume[down, back],
                volume[down, front],
            )
            across, along, slope = result[0, z, y], result[1, z, y], result[2, z, y]
            for left in range(width - 2):
                x, right = left + 1, left + 2
                twice = f(2) * row[x]
                xx, yy = row[left] + row[right] - twice, north[x] + south[x] - twice
                zz = above[x] + below[x] - twice
                xy = (north[left] - north[right]) - (south[left] - south[right])
                xz = (above[left] - above[right]) - (below[left] - below[right])
                yz = (a[x] - b[x]) - (c[x] - d[x])
                trace = xx + yy + zz
                norm = xx * xx + yy * yy + zz * zz + f(0.125) * (xy * xy + xz * xz + yz * yz)
                largest = trace * share + np.sqrt(spread * abs(norm - trace * trace * share))
                dx, dy, dz = row[right] - row[left], south[x] - north[x], below[x] - above[x]
                across[x] = largest * sigma * sigma
                along[x] = (trace - largest) * others * sigma * sigma
                slope[x] = np.sqrt(dx * dx + dy * dy + dz * dz) * f(0.5) * sigma
            if width > 2:
                for line in (across, along, slope):
                    line[0], line[width - 1] = line[1], line[width - 2]
    return result
