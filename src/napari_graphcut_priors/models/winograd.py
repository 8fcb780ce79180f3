"""3 × 3 convolution in a quarter of the multiplications (Lavin and Gray, CVPR 2016).

Each patch of 6 × 6 inputs gives 4 × 4 outputs, by way of 36 points, at each of which the
convolution is one matrix product. Maps are as in `convolution.py`.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..base.jit import kernel
from ..base.vectors import IS_WIDE, LANES, Code, Value, address, aligned, vector_function
from .convolution import rimmed

_SIDE, _PATCH = 4, 6
_POINTS = _PATCH**2
_BATCH = 16 if IS_WIDE else 6
"""Patches at once: as many running sums as the registers hold."""
_FEWEST_PIXELS = 80
"""On smaller maps, reading four times the weights takes longer than the products saved."""

_OF_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
"""Three taps as a polynomial at 0, ±1, ±2 and ∞, scaled to suit the two functions below."""


def _of_inputs(code: Code, line: list[Value]) -> list[Value]:
    plus, (a, b, c, d, e, f) = code.plus, line
    return [
        plus(plus(e, -5, c), 4, a),
        *(plus(plus(e, -4, c), sign, plus(d, -4, b)) for sign in (1, -1)),
        *(plus(plus(e, -1, c), sign, plus(d, -1, b)) for sign in (2, -2)),
        plus(plus(f, -5, d), 4, b),
    ]


def _to_outputs(code: Code, line: list[Value]) -> list[Value]:
    plus, (a, b, c, d, e, f) = code.plus, line
    even, odd, even_two, odd_two = (
        plus(p, sign, q) for p, q in ((b, c), (d, e)) for sign in (1, -1)
    )
    return [
        plus(plus(a, 1, even), 1, even_two),
        plus(odd, 2, odd_two),
        plus(even, 4, even_two),
        plus(plus(odd, 8, odd_two), 1, f),
    ]


def suits(maps: np.ndarray) -> bool:
    images, height, width, inputs = maps.shape
    pixels = images * (height - 2) * (width - 2)
    return inputs % LANES == 0 and min(height, width) >= _PATCH and pixels >= _FEWEST_PIXELS


def at_points(weights: np.ndarray) -> np.ndarray:
    """The weights for `convolved`, flat: by point, group of outputs, input and lane."""
    taps = weights.reshape(9, -1, weights.shape[-1] // LANES, LANES).swapaxes(1, 2).reshape(9, -1)
    result = aligned(_POINTS * taps.shape[1])
    np.matmul(np.kron(_OF_TAPS, _OF_TAPS).astype(np.float32), taps, result.reshape(_POINTS, -1))
    return result


def _both_ways(
    code: Code, along: Callable[[Code, list[Value]], list[Value]], at: Callable[[int, int], Value]
) -> Iterator[tuple[int, int, Value]]:
    """The row, column and vector of each result, for a patch with the addresses `at`."""
    rows = [along(code, [code.load(at(y, x)) for x in range(_PATCH)]) for y in range(_PATCH)]
    for x, column in enumerate(zip(*rows, strict=True)):
        for y, vector in enumerate(along(code, list(column))):
            yield y, x, vector


@vector_function
def _spread(code: Code, points: Value, step: Value, patch: Value, down: Value, on: Value) -> None:
    """From a patch with the strides `down` and `on`, to points that are `step` apart."""
    found = _both_ways(code, _of_inputs, lambda y, x: code.at(code.at(patch, y, down), x, on))
    for y, x, vector in found:
        code.store(code.at(points, y * _PATCH + x, step), vector)


@vector_function
def _multiply(code: Code, sums: Value, inputs: Value, weights: Value, groups: Value) -> None:
    """At one point. `inputs` are by group, patch and lane."""

    def add(group: Value, found: list[Value]) -> list[Value]:
        rows = [code.at(code.at(inputs, group, _BATCH * LANES), t, LANES) for t in range(_BATCH)]
        return code.plus_products(found, rows, 1, code.at(weights, group, LANES**2), LANES, LANES)

    for t, vector in enumerate(code.loop(groups, [code.filled(0)] * _BATCH, add)):
        code.store(code.at(sums, t, LANES), vector)


_SUMS_STEP = (_BATCH + 1) * LANES  # a power of two would put all points in the same cache sets


@vector_function
def _gather(
    code: Code, pixels: Value, down: Value, on: Value, sums: Value, bias: Value, floor: Value
) -> None:
    """From one patch's sums to its pixels, with the strides `down` and `on`."""
    added, lowest = code.load(bias), code.filled(floor)
    found = _both_ways(code, _to_outputs, lambda y, x: code.at(sums, y * _PATCH + x, _SUMS_STEP))
    for y, x, vector in found:
        pixel = code.at(code.at(pixels, y, down), x, on)
        code.store(pixel, code.larger(code.plus(vector, 1, added), lowest))


@kernel
def convolved(maps: np.ndarray, weights: np.ndarray, bias: np.ndarray, floor: float) -> np.ndarray:
    """As `convolution.convolved`, for maps that it `suits` and weights `at_points`."""
    images, height, width, inputs = maps.shape
    outputs, lowest = bias.size, np.float32(floor)
    result = rimmed(images, height, width, outputs)
    rows, columns = (height + 1) // _SIDE, (width + 1) // _SIDE
    count, step = images * rows * columns, _BATCH * inputs + LANES
    points, sums = aligned(_POINTS * step), aligned(_POINTS * _SUMS_STEP)
    corners = np.empty(_BATCH, np.intp)
    for first in range(0, count, _BATCH):
        for t in range(_BATCH):  # the last patches overlap, or repeat, so that all are whole
            row, column = divmod(min(first + t, count - 1), columns)
            y = row // rows * height + min(row % rows * _SIDE, height - _PATCH)
            corners[t] = y * width + min(column * _SIDE, width - _PATCH)
            for lane in range(0, inputs, LANES):
                patch = address(maps, corners[t] * inputs + lane)
                to = address(points, lane * _BATCH + t * LANES)
                _spread(to, step, patch, width * inputs, inputs)
        for out in range(0, outputs, LANES):
            for n in range(_POINTS):
                own = address(weights, (n * outputs + out) * inputs)
                to = address(sums, n * _SUMS_STEP)
                _multiply(to, address(points, n * step), own, inputs // LANES)
            for t in range(min(_BATCH, count - first)):
                to = address(result, (corners[t] + width + 1) * outputs + out)
                own = address(sums, t * LANES)
                _gather(to, width * outputs, outputs, own, address(bias, out), lowest)
    return result
