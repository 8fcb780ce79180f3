"""Which lines divide two cells, and which are only organelles, as a small U-Net judges it."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from ..base.jit import kernel
from ..image.filters import resize

_ZOOM = 0.78

Layer = tuple[np.ndarray, np.ndarray]
"""Weights by output, input and the nine taps; and a bias per output."""


@cache
def fitted_layers(kind: str) -> list[Layer]:
    with files(__package__).joinpath(f"weights/unet_{kind}.npz").open("rb") as file:
        arrays = [array.astype(np.float32) for array in np.load(file).values()]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def boundary_odds(dark: np.ndarray, layers: list[Layer]) -> np.ndarray:
    """Log odds per pixel of the working grid. A mean over several views is steadier than one."""
    if dark.ndim == 3:
        planes = ([_plane_odds(p, layers) for p in np.moveaxis(dark, a, 0)] for a in range(3))
        return np.mean([np.stack(odds, axis) for axis, odds in enumerate(planes)], axis=0)
    smaller = resize(dark, [round(_ZOOM * n) for n in dark.shape], 0.5 / _ZOOM)
    return (_plane_odds(dark, layers) + resize(_plane_odds(smaller.T, layers).T, dark.shape)) / 2


def _plane_odds(dark: np.ndarray, layers: list[Layer]) -> np.ndarray:
    *body, (mix, bias) = layers
    maps = np.zeros((1, dark.shape[0] + 2, dark.shape[1] + 2), np.float32)
    maps[0, 1:-1, 1:-1] = dark
    return np.einsum("c,cyx->yx", mix, _level(maps, body))[1:-1, 1:-1] + bias


def _level(maps: np.ndarray, layers: list[Layer]) -> np.ndarray:
    """Two convolutions, what the coarser levels add, and a third. Maps have a rim of zeros."""
    first, second, *coarser, last = layers
    maps = _convolved(_convolved(maps, *first), *second)
    if coarser:
        _add_doubled(maps, _level(_halved(maps), coarser))
    return _convolved(maps, *last)


@kernel
def _convolved(maps: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """By 3 × 3 taps, then clipped at zero. Rows are run together, so that the loops are long."""
    inputs, height, width = maps.shape
    result = np.empty((bias.size, height, width), np.float32)
    flat, out = maps.reshape(inputs, -1), result.reshape(bias.size, -1)
    count = (height - 2) * width - 2
    sums = np.empty((4, 1024), np.float32)  # four outputs at a time, so that inputs load less
    a, b, c, d = sums[0], sums[1], sums[2], sums[3]

    def taps(w: np.ndarray) -> tuple[Any, ...]:  # as scalars, which stay in registers
        return w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]

    def plus(total: Any, w: tuple[Any, ...], v: tuple[Any, ...]) -> Any:
        total = total + w[0] * v[0] + w[1] * v[1] + w[2] * v[2] + w[3] * v[3] + w[4] * v[4]
        return total + w[5] * v[5] + w[6] * v[6] + w[7] * v[7] + w[8] * v[8]

    for start in range(0, count, 1024):
        length = min(1024, count - start)
        for o in range(0, bias.size, 4):
            for unit in range(4):
                for i in range(length):
                    sums[unit, i] = bias[o + unit]
            for k in range(inputs):
                p, q, r = flat[k, start:], flat[k, start + width :], flat[k, start + 2 * width :]
                wa, wb = taps(weights[o, k]), taps(weights[o + 1, k])
                wc, wd = taps(weights[o + 2, k]), taps(weights[o + 3, k])
                for i in range(length):
                    j, n = i + 1, i + 2
                    v = p[i], p[j], p[n], q[i], q[j], q[n], r[i], r[j], r[n]
                    a[i], b[i] = plus(a[i], wa, v), plus(b[i], wb, v)
                    c[i], d[i] = plus(c[i], wc, v), plus(d[i], wd, v)
            for unit in range(4):
                target = out[o + unit, start + width + 1 :]
                for i in range(length):
                    target[i] = max(sums[unit, i], np.float32(0))
    result[:, 0] = result[:, -1] = result[:, :, 0] = result[:, :, -1] = 0
    return result


@kernel
def _halved(maps: np.ndarray) -> np.ndarray:
    """The largest of each 2 × 2 pixels. An odd last row or column pairs with the rim."""
    count, height, width = maps.shape
    result = np.zeros((count, (height + 3) // 2, (width + 3) // 2), np.float32)
    for k in range(count):
        for y in range(result.shape[1] - 2):
            upper, lower, line = maps[k, 2 * y + 1], maps[k, 2 * y + 2], result[k, y + 1]
            for x in range(line.size - 2):
                left, right = 2 * x + 1, 2 * x + 2
                line[x + 1] = max(upper[left], upper[right], lower[left], lower[right])
    return result


@kernel
def _add_doubled(maps: np.ndarray, coarse: np.ndarray) -> None:
    count, height, width = maps.shape
    for k in range(count):
        for y in range(height - 2):
            line, source = maps[k, y + 1], coarse[k, y // 2 + 1]
            for x in range((width - 1) // 2):
                line[2 * x + 1] += source[x + 1]
                line[2 * x + 2] += source[x + 1]
            line[-1] = 0
