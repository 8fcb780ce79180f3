"""How the tissue has moved from one section to the next."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy import ndimage as ndi

from .filters import blur, resize

# Lengths are in pixels of the textures.
_PATCH, _SURROUNDINGS = 4.0, 8.0
_USUAL_DRIFT, _LOCAL_REACH = 14.0, 3


class Motion(NamedTuple):
    shifts: np.ndarray
    """Per axis and pixel: the step back to where that tissue was."""
    likeness: float
    """The correlation of the two sections around the object, once aligned."""

    def carried(self, before: np.ndarray) -> np.ndarray:
        """An array over the first section, on a grid of any fineness, as it lies in the second."""
        zoom = np.divide(before.shape, self.shifts.shape[1:])
        shifts = [resize(s, before.shape) * z for s, z in zip(self.shifts, zoom, strict=True)]
        return ndi.map_coordinates(
            before, np.indices(before.shape) + shifts, order=1, mode="nearest"
        )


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
    moved, focus = found.carried(before), found.carried(focus)
    norm = np.sqrt((focus * moved**2).sum() * (focus * after**2).sum()) + 1e-9
    return found._replace(likeness=float((focus * moved * after).sum() / norm))
