"""How the tissue has moved from one section to the next."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from ..base.jit import kernel
from ..image.filters import blur, resize

# Lengths are in pixels of the textures.
_PATCH, _SURROUNDINGS = 4.0, 8.0
_USUAL_DRIFT, _LOCAL_REACH = 14.0, 3


class Motion(NamedTuple):
    shifts: np.ndarray
    """Per axis and pixel: the step back to where that tissue was."""
    correlation: float
    """The correlation of the two sections around the object, once aligned."""

    def carried(self, *before: np.ndarray) -> np.ndarray:
        """Maps over the first section, on a grid of any fineness, as they lie in the second."""
        maps = np.array(before, np.float32)
        zoom = np.divide(maps.shape[1:], self.shifts.shape[1:], dtype=np.float32)
        return _warped(maps, resize(self.shifts, (2, *maps.shape[1:])) * zoom[:, None, None])


def texture(grey: np.ndarray) -> np.ndarray:
    """Without shading, brightness and contrast."""
    detail = grey - blur(grey, 5)
    return detail / (detail.std() + 1e-6)


def motion(before: np.ndarray, after: np.ndarray, where: np.ndarray) -> Motion:
    """Between two textures whose pixel is about a membrane wide, for the object `where`.

    One shift is found for the object's surroundings, then small ones for each patch.
    """
    focus = blur(where, _SURROUNDINGS)
    focus = np.minimum(focus / (0.5 * focus.max() + 1e-9), 1)
    size = [fft.next_fast_len(n + n // 3, real=True) for n in before.shape]
    spectrum = fft.rfft2(before * focus, size) * fft.rfft2(after, size).conj()
    steps = [np.rint(fft.fftfreq(n, 1 / n)).astype(int) for n in size]
    nearby = np.exp(-0.5 * np.add.outer(steps[0] ** 2, steps[1] ** 2) / _USUAL_DRIFT**2)
    peak = np.unravel_index(np.argmax(fft.irfft2(spectrum, size) * nearby), size)
    drift = np.array([along[i] for along, i in zip(steps, peak, strict=True)])

    reach = _LOCAL_REACH
    tries = np.argwhere(np.ones((2 * reach + 1,) * 2)) - reach
    margin = reach + np.abs(drift).max()
    views = np.lib.stride_tricks.sliding_window_view(np.pad(before, margin), before.shape)
    shifted = views[tuple((tries + drift + margin).T)]
    coarse = [max(1, n // 3) for n in before.shape]
    misfit = resize(np.square(shifted - after), (len(tries), *coarse), (0, _PATCH, _PATCH))
    misfit += (0.015 * np.square(tries).sum(axis=1))[:, None, None]
    weights = np.exp((misfit.min(axis=0) - misfit) / 0.03)
    local = np.einsum("ta,tyx->ayx", tries.astype(np.float32), weights / weights.sum(axis=0))
    shifts = blur(local, (0, 0.5, 0.5)) + drift[:, None, None]

    found = Motion(resize(shifts, (2, *before.shape)), 0.0)
    moved, focus = found.carried(before, focus)
    norm = np.sqrt((focus * moved**2).sum() * (focus * after**2).sum()) + 1e-9
    return found._replace(correlation=float((focus * moved * after).sum() / norm))


@kernel
def _warped(maps: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Linear interpolation of all maps in one pass, with no array of coordinates."""
    count, height, width = maps.shape
    result = np.empty_like(maps)
    for row in range(height):
        for column in range(width):
            y = min(max(row + shifts[0, row, column], 0), height - 1)
            x = min(max(column + shifts[1, row, column], 0), width - 1)
            top, left = int(y), int(x)
            bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
            for k in range(count):
                upper = maps[k, top, left] + (x - left) * (maps[k, top, right] - maps[k, top, left])
                lower = maps[k, bottom, left]
                lower += (x - left) * (maps[k, bottom, right] - lower)
                result[k, row, column] = upper + (y - top) * (lower - upper)
    return result
