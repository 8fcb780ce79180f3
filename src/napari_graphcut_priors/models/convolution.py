"""Convolution, pooling and their gradients, for `network.py`.

Maps are float32 of shape (images, rows + 2, columns + 2, channels), with a rim of zeros. Weights
have shape (3, 3 × inputs, outputs), and outputs come in multiples of `LANES`.
"""

import numpy as np

from ..base.jit import kernel
from ..base.vectors import IS_WIDE, LANES, Code, Value, address, aligned, vector_function

_TILE = 8 if IS_WIDE else 6
"""Running sums at once, each with an address of its own in a register."""
_RUN = 256
"""Pixels per pass of the weights' gradient, so that they stay in the first cache."""


def _rows(code: Code, array: Value, starts: Value, step: Value = 1) -> list[Value]:
    return [code.at(array, code.scalar(code.at(starts, t)), step) for t in range(_TILE)]


@vector_function
def _convolve(
    code: Code,
    result: Value,
    outputs: Value,
    pixels: Value,
    corner: Value,
    down: Value,
    inputs: Value,
    taps: Value,
    weights: Value,
    bias: Value,
    floor: Value,
) -> None:
    """`LANES` outputs of `_TILE` pixels. `corner` is the first tap of pixel 0; a row has `taps`."""

    def add(row: Value, sums: list[Value]) -> list[Value]:
        rows = _rows(code, code.at(corner, row, down), pixels, inputs)
        own = code.at(weights, code.times(row, taps), outputs)
        return code.plus_products(sums, rows, 1, own, outputs, taps)

    sums = code.loop(3, [code.load(bias)] * _TILE, add)
    for at, vector in zip(_rows(code, result, pixels, outputs), sums, strict=True):
        code.store(at, code.larger(vector, code.filled(floor)))


@vector_function
def _products(
    code: Code,
    sums: Value,
    a: Value,
    starts: Value,
    step: Value,
    b: Value,
    b_step: Value,
    count: Value,
) -> None:
    """sums[t] = Σ a[starts[t] + k step] × the vector at b[k b_step], over k < count."""
    zeros, rows = [code.filled(0)] * _TILE, _rows(code, a, starts)
    for t, vector in enumerate(code.plus_products(zeros, rows, step, b, b_step, count)):
        code.store(code.at(sums, t, LANES), vector)


@kernel
def rimmed(images: int, height: int, width: int, channels: int) -> np.ndarray:
    """Maps with only their rim set."""
    size = width * channels
    flat = aligned(images * height * size)
    for row in range(images * height):
        for i in range(size if (row + 1) % height < 2 else channels):
            flat[np.uintp(row * size + i)] = flat[np.uintp((row + 1) * size - 1 - i)] = 0
    return flat.reshape(images, height, width, channels)


@kernel
def convolved(maps: np.ndarray, weights: np.ndarray, bias: np.ndarray, floor: float) -> np.ndarray:
    """By 3 × 3 taps, and no lower than `floor`."""
    images, height, width, inputs = maps.shape
    outputs, lowest = bias.size, np.float32(floor)
    result = rimmed(images, height, width, outputs)
    count = images * (height - 2) * (width - 2)
    pixels, n = np.empty(count + _TILE, np.intp), 0
    for image in range(images):
        for y in range(1, height - 1):
            for x in range(1, width - 1):
                pixels[np.uintp(n)] = (image * height + y) * width + x
                n += 1
    for i in range(_TILE):
        pixels[count + i] = pixels[count - 1]
    corner, down = address(maps, -(width + 1) * inputs), width * inputs
    for first in range(0, count, _TILE):
        for out in range(0, outputs, LANES):
            to, at = address(result, out), address(pixels, first)
            own, added = address(weights, out), address(bias, out)
            _convolve(to, outputs, at, corner, down, inputs, 3 * inputs, own, added, lowest)
    return result


@kernel
def weighted(maps: np.ndarray, head: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """By one tap, as (images, outputs, rows, columns). BLAS would wake threads that then spin.

    The columns of `head` are filled up to a multiple of `LANES`.
    """
    images, height, width, inputs = maps.shape
    result = np.empty((images, bias.size, height - 2, width - 2), np.float32)
    sums, starts = aligned((width + _TILE) * LANES), np.empty(_TILE, np.intp)
    for image in range(images):
        for y in range(1, height - 1):
            line = address(maps, (image * height + y) * width * inputs)
            for first in range(0, bias.size, LANES):
                for x in range(0, width - 2, _TILE):
                    for t in range(_TILE):
                        starts[t] = min(x + t + 1, width - 1) * inputs
                    to, own = address(sums, x * LANES), address(head, first)
                    _products(to, line, address(starts, 0), 1, own, head.shape[1], inputs)
                for out in range(first, min(first + LANES, bias.size)):
                    for x in range(width - 2):
                        total = sums[np.uintp(x * LANES + out - first)]
                        result[image, out, y - 1, x] = total + bias[out]
    return result


@kernel
def add_weight_gradient(maps: np.ndarray, error: np.ndarray, gradient: np.ndarray) -> None:
    """`error` is the loss's gradient with respect to the convolution of `maps`."""
    images, height, width, inputs = maps.shape
    outputs, taps, end = error.shape[3], 3 * inputs, images * height * width - width - 1
    sums, starts = np.empty((_TILE, LANES), np.float32), np.empty(_TILE, np.intp)
    for first in range(width + 1, end, _RUN):
        count = min(_RUN, end - first)
        for out in range(0, outputs, LANES):
            for row in range(3):
                corner = (first + (row - 1) * width - 1) * inputs
                for tap in range(0, taps, _TILE):
                    for t in range(_TILE):
                        starts[t] = corner + min(tap + t, taps - 1)
                    arrays = address(sums, 0), address(maps, 0), address(starts, 0)
                    own = address(error, first * outputs + out)
                    _products(*arrays, inputs, own, outputs, count)
                    for t in range(min(_TILE, taps - tap)):
                        for lane in range(LANES):
                            gradient[row, np.uintp(tap + t), np.uintp(out + lane)] += sums[t, lane]


@kernel
def rectify_error(error: np.ndarray, maps: np.ndarray, bias_gradient: np.ndarray) -> None:
    """Zero `error` where the ReLU that gave `maps` was shut, and add its sums to the bias's."""
    channels = bias_gradient.size
    errors, values = error.reshape(-1, channels), maps.reshape(-1, channels)
    for pixel in range(len(errors)):
        for c in range(channels):
            passed = errors[pixel, c] if values[pixel, c] > 0 else np.float32(0)
            errors[pixel, c] = passed
            bias_gradient[c] += passed


@kernel
def pooled(maps: np.ndarray) -> np.ndarray:
    """The largest of each 2 × 2 pixels. An odd last row or column pairs with the rim."""
    images, height, width, channels = maps.shape
    result = rimmed(images, (height + 3) // 2, (width + 3) // 2, channels)
    for image in range(images):
        for y in range(1, result.shape[1] - 1):
            upper, lower, line = maps[image, 2 * y - 1], maps[image, 2 * y], result[image, y]
            for x in range(1, len(line) - 1):
                left, right = np.uintp(2 * x - 1), np.uintp(2 * x)
                for c in range(channels):
                    line[x, c] = max(
                        upper[left, c], upper[right, c], lower[left, c], lower[right, c]
                    )
    return result


@kernel
def add_unpooled(error: np.ndarray, maps: np.ndarray, largest: np.ndarray, of: np.ndarray) -> None:
    """Add the error `of` each pooled pixel to the `error` of the pixels that were `largest`."""
    images, height, width, channels = maps.shape
    for image in range(images):
        for y in range(1, height - 1):
            line, values = error[image, y], maps[image, y]
            peaks, errors = largest[image, (y + 1) // 2], of[image, (y + 1) // 2]
            for x in range(1, width - 1):
                half = np.uintp((x + 1) // 2)
                for c in range(channels):
                    line[x, c] += errors[half, c] * np.float32(values[x, c] == peaks[half, c])


@kernel
def plus_upsampled(maps: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    images, height, width, channels = maps.shape
    result = rimmed(images, height, width, channels)
    for image in range(images):
        for y in range(1, height - 1):
            line, own, source = result[image, y], maps[image, y], coarse[image, (y + 1) // 2]
            for x in range(1, width - 1):
                half = np.uintp((x + 1) // 2)
                for c in range(channels):
                    line[x, c] = own[x, c] + source[half, c]
    return result


@kernel
def summed_in_fours(error: np.ndarray) -> np.ndarray:
    """The error of the coarse maps of `plus_upsampled`."""
    images, height, width, channels = error.shape
    result = np.zeros((images, (height + 3) // 2, (width + 3) // 2, channels), np.float32)
    for image in range(images):
        for y in range(1, height - 1):
            line, target = error[image, y], result[image, (y + 1) // 2]
            for x in range(1, width - 1):
                half = np.uintp((x + 1) // 2)
                for c in range(channels):
                    target[half, c] += line[x, c]
    return result
