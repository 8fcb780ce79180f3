"""Per-pixel features that tell classes apart. Each set has them on its first axis, as float32."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..base.jit import kernel
from ..image.filters import blur

_RGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)


def normalized(channels: np.ndarray, together: bool = False) -> np.ndarray:
    """Each channel scaled so that all but its outliers lie in 0..1. Non-finite values become 0."""
    values = np.array(channels, np.result_type(channels.dtype, np.float32), order="C")
    for part in [values] if together else values:
        sample = part.ravel()[:: part.size // 20_000 | 1]
        sample = sample[np.isfinite(sample)]
        low, high = np.quantile(sample, [0.001, 0.999]) if sample.size else (0.0, 0.0)
        if channels.dtype.kind == "f":
            part[~np.isfinite(part)] = low
        if low == high:
            low, high = part.min(), part.max()
        part -= low
        part /= (high - low) or 1
    return np.clip(values, -0.25, 1.25, out=values).astype(np.float32, copy=False)


def luv(rgb: np.ndarray) -> np.ndarray:
    """CIE L*u*v* over 100, of sRGB channels in 0..1.

    scikit-image's conversion takes ten times as long, which would be most of a live solve.
    """
    flat = np.ascontiguousarray(rgb, np.float32).reshape(3, -1)
    grid = np.linspace(0, 1, 1024)
    linear = np.where(grid > 0.04045, ((grid + 0.055) / 1.055) ** 2.4, grid / 12.92)
    fine = np.linspace(0, 1, 16384)
    lightness = np.where(fine > 0.008856, 1.16 * np.cbrt(fine) - 0.16, 9.033 * fine)
    return _luv(flat, linear, lightness, _RGB_TO_XYZ).reshape(rgb.shape)


@kernel
def _luv(
    rgb: np.ndarray, linear: np.ndarray, lightness: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    result = np.empty_like(rgb)
    for i in range(rgb.shape[1]):
        x = y = z = 0.0
        for c in range(3):
            value = linear[int(min(max(rgb[c, i], 0), 1) * (linear.size - 1) + 0.5)]
            x, y, z = x + matrix[0, c] * value, y + matrix[1, c] * value, z + matrix[2, c] * value
        light = lightness[int(min(y, 1) * (lightness.size - 1) + 0.5)]
        share = 1 / (x + 15 * y + 3 * z + 1e-12)
        result[0, i] = light
        result[1, i] = 13 * light * (4 * x * share - 0.19784)
        result[2, i] = 13 * light * (9 * y * share - 0.46834)
    return result


def colour(channels: np.ndarray) -> np.ndarray:
    """Luv for three 8-bit channels, which are taken for RGB; else the normalized channels."""
    if len(channels) == 3 and channels.dtype == np.uint8:
        return luv(channels * np.float32(1 / 255))
    return normalized(channels)


def texture(grey: np.ndarray, size: float = 4.0, spacing: Sequence[float] = ()) -> np.ndarray:
    """The diffused structure tensor, then the local scale: 4 features in 2D and 7 in 3D.

    Rousson, Brox and Deriche (CVPR 2003), and Brox and Weickert (ECCV 2004), as used by
    Vu (2008), section 5.5.2. `size` is about how many pixels the tensor is spread over.
    """
    steps = tuple(spacing) or (1.0,) * grey.ndim
    slopes = [
        np.gradient(grey, step, axis=axis) if grey.shape[axis] > 1 else np.zeros_like(grey)
        for axis, step in enumerate(steps)
    ]
    # Dividing by the slope's length gives the tensor's square root, which is in grey levels.
    length = np.sqrt(sum(slope * slope for slope in slopes)) + np.float32(1e-6)
    pairs = itertools.combinations_with_replacement(slopes, 2)
    tensor = np.stack([blur(a * b / length, np.divide(size / 2, steps)) for a, b in pairs])
    tensor /= tensor.std() or 1
    for _ in range(3):
        tensor = _flow(tensor, size / 2, steps)

    # Under total variation flow, a region's grey value changes as fast as the region is small.
    flowing, change = (grey / (grey.std() or 1))[None].astype(np.float32), np.zeros_like(grey)
    for _ in range(3):
        before, flowing = flowing, _flow(flowing, 0.5, steps)
        change += np.abs(flowing - before)[0]
    scale = blur(change, np.divide(size / 2, steps))
    return np.concatenate([normalized(tensor, together=True), normalized(scale[None])])


def _flow(values: np.ndarray, time: float, spacing: Sequence[float]) -> np.ndarray:
    """One semi-implicit step of total variation flow, with edges shared by all channels."""
    squares = np.full(values.shape[1:], 1e-3, np.float32)
    for axis, step in enumerate(spacing):
        rise = np.diff(values, axis=axis + 1, append=values.take([-1], axis + 1))
        squares += np.square(rise).sum(axis=0) / step**2
    result, ease = values.copy(), 1 / np.sqrt(squares)
    for axis, step in enumerate(spacing):
        lines = math.prod(ease.shape[:axis]), ease.shape[axis], -1
        _diffuse(result.reshape(len(result), *lines), ease.reshape(lines), time / step**2)
    return result


@kernel
def _diffuse(values: np.ndarray, ease: np.ndarray, time: float) -> None:
    """Solve the tridiagonal system along the middle axis of `ease`, in place."""
    outer, length, inner = ease.shape
    carry = np.zeros((length, inner), np.float32)
    for channel in values:
        for a in range(outer):
            for i in range(length):
                for b in range(inner):
                    back = time * ease[a, i - 1, b] if i else 0.0
                    ahead = time * ease[a, i, b] if i < length - 1 else 0.0
                    share = 1 / (1 + ahead + back * (1 - carry[i - 1, b]))
                    carry[i, b] = ahead * share
                    channel[a, i, b] = (channel[a, i, b] + back * channel[a, i - 1, b]) * share
            for i in range(length - 2, -1, -1):
                for b in range(inner):
                    channel[a, i, b] += carry[i, b] * channel[a, i + 1, b]
