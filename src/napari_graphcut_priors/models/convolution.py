"""Convolution, pooling and their gradients, for `unet.py`.

Maps are float32 of shape (images, rows + 2, columns + 2, channels), with a rim of zeros. Weights
have shape (3, 3 × inputs, outputs), and outputs come in multiples of `LANES`.
"""

from typing import Any, cast

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..base.jit import kernel

LANES = 16
_TILE = 8 if binding.get_host_cpu_features().get("avx512f") else 6
"""As many running sums as the registers hold. The results do not depend on it."""
_RUN = 256
"""Pixels per pass of the weights' gradient, so that they stay in the first cache."""


@cast(Any, intrinsic)  # its type keeps the first parameter, which callers leave out
def _accumulate(
    _: Any, sums: Any, a: Any, starts: Any, a_step: Any, b: Any, b_at: Any, b_step: Any, count: Any
) -> Any:
    """For k < count: sums[t, :] += a[starts[t] + k a_step] × b[b_at + k b_step :][:LANES].

    It is written in LLVM's vectors because numba's own loops keep `sums` in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        sums, a, starts, a_step, b, b_at, b_step, count = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.intp)
            for kind, value in zip(signature.args, values, strict=True)
        )
        vector, index = ir.VectorType(ir.FloatType(), LANES), cgutils.intp_t
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )
        first_lane = ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None)

        def lanes(array: Any, at: Any) -> Any:
            return builder.bitcast(builder.gep(array, [at]), vector.as_pointer())

        stored = [lanes(sums, index(t * LANES)) for t in range(_TILE)]
        held = [cgutils.alloca_once_value(builder, builder.load(at, align=4)) for at in stored]
        rows = [
            builder.gep(a, [builder.load(builder.gep(starts, [index(t)]))]) for t in range(_TILE)
        ]
        with cgutils.for_range(builder, count) as loop:
            right = builder.load(
                lanes(b, builder.add(b_at, builder.mul(loop.index, b_step))), align=4
            )
            for total, row in zip(held, rows, strict=True):
                left = builder.load(builder.gep(row, [builder.mul(loop.index, a_step)]))
                left = builder.insert_element(vector(ir.Undefined), left, index(0))
                left = builder.shuffle_vector(left, left, first_lane)
                builder.store(builder.call(multiply_add, [left, right, builder.load(total)]), total)
        for total, at in zip(held, stored, strict=True):
            builder.store(builder.load(total), at, align=4)

    return types.void(sums, a, starts, a_step, b, b_at, b_step, count), generate


@kernel
def _rimmed(images: int, height: int, width: int, channels: int) -> np.ndarray:
    """Maps with only their rim set."""
    maps = np.empty((images, height, width * channels), np.float32)
    for image in range(images):
        for y in range(height):
            line = maps[image, y]
            for i in range(line.size if y == 0 or y == height - 1 else channels):
                line[i] = line[line.size - 1 - i] = 0
    return maps.reshape(images, height, width, channels)


@kernel
def convolved(maps: np.ndarray, weights: np.ndarray, bias: np.ndarray, floor: float) -> np.ndarray:
    """By 3 × 3 taps, and no lower than `floor`."""
    images, height, width, inputs = maps.shape
    outputs, lowest = bias.size, np.float32(floor)
    result = _rimmed(images, height, width, outputs)
    flat, count = result.ravel(), images * (height - 2) * (width - 2)
    pixels, n = np.empty(count + _TILE, np.intp), 0
    for image in range(images):
        for y in range(1, height - 1):
            for x in range(1, width - 1):
                pixels[n] = (image * height + y) * width + x
                n += 1
    for i in range(_TILE):
        pixels[count + i] = pixels[count - 1]
    sums, starts = np.empty((_TILE, LANES), np.float32), np.empty(_TILE, np.intp)
    for first in range(0, count, _TILE):
        for out in range(0, outputs, LANES):
            for t in range(_TILE):
                for lane in range(LANES):
                    sums[t, lane] = bias[np.uintp(out + lane)]
            for row in range(3):
                for t in range(_TILE):
                    starts[t] = (pixels[np.uintp(first + t)] + (row - 1) * width - 1) * inputs
                at = row * 3 * inputs * outputs + out
                _accumulate(sums, maps, starts, 1, weights, at, outputs, 3 * inputs)
            for t in range(_TILE):
                at = pixels[np.uintp(first + t)] * outputs + out
                for lane in range(LANES):
                    flat[np.uintp(at + lane)] = max(sums[t, lane], lowest)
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
                        for lane in range(LANES):
                            sums[t, lane] = 0
                    at = first * outputs + out
                    _accumulate(sums, maps, starts, inputs, error, at, outputs, count)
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
    result = _rimmed(images, (height + 3) // 2, (width + 3) // 2, channels)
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
    result = _rimmed(images, height, width, channels)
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
