"""The width of the membranes in a window, from the scale at which lines stand out most."""

import math

import numpy as np

from ..base.jit import kernel
from ..image.filters import derivatives, resize
from ..image.grids import grid_shape
from ..image.picture import Window

THINNEST = 2.0
"""Membranes are taken to be at least this many pixels wide."""

_STEP = math.sqrt(2)
_SMALLEST_LEVEL = 12


def line_strength(across: np.ndarray, along: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Positive on the centre of a dark line; zero on steps and in spots."""
    return np.maximum(across - np.abs(along) - slope, 0)


def membrane_width(
    window: Window, spacing: tuple[float, ...], edges: bool, finest: float = 1.0
) -> float | None:
    """The full width at half depth, in pixels, or None if a 2D window shows only noise.

    The search runs up a pyramid from the scale `finest`. Its measure is an odd or a higher
    moment, which is zero for Gaussian noise of any grain.
    """
    extent = np.multiply(window.channels.shape[1:], spacing)
    level, solid = window.channels, None if window.void is None else ~window.void
    sigma, pixel, smooth = finest, np.array(spacing), 0.0
    scores: list[float] = []
    clear = []
    while not scores or min(extent / sigma) >= _SMALLEST_LEVEL:
        shape = grid_shape(extent.tolist(), sigma)
        more = math.sqrt(sigma**2 - smooth**2) / pixel
        level = np.stack([resize(channel, shape, more) for channel in level])
        by_channel = [derivatives(channel, 1.0) for channel in level]
        where = ... if solid is None else resize(solid, shape, 2 * sigma / pixel.min()) > 0.98
        if edges:
            score, evidence = _steps(np.sqrt(sum(r.slope[where] ** 2 for r in by_channel)).ravel())
        else:
            score, evidence = _lines(*(part[where].ravel() for part in by_channel[0]))
        # The powers put the peak at half a line's width, and at a step's blur.
        scores.append(score / sigma ** (0.62 if edges else 0.45))
        clear.append(evidence)
        sigma, pixel, smooth = sigma * _STEP, extent / shape, sigma
    if not any(clear):
        return None
    best = int(np.argmax(np.where(clear, scores, -1)))
    while best > 1 and scores[best - 1] > max(scores[best], scores[best - 2]):
        best -= 1
    shift = 0.0
    if 0 < best < len(scores) - 1:
        before, peak, after = scores[best - 1 : best + 2]
        if peak > max(before, after):
            shift = 0.5 * (before - after) / (before - 2 * peak + after)
    return max(THINNEST, (3.3 if edges else 2.0) * finest * _STEP ** (best + shift))


def _lines(across: np.ndarray, along: np.ndarray, slope: np.ndarray) -> tuple[float, bool]:
    """How much stronger dark lines are than bright ones, and whether that is beyond chance."""
    dark, bright, power = _line_moments(across, along, slope)
    count = max(across.size, 1)
    chance = (power / count) ** 1.5 * (0.012 * count + 1.5 * math.sqrt(count))
    return math.cbrt((dark - 0.6 * bright) / count), dark - 0.6 * bright > chance + 1e-9


@kernel
def _line_moments(across: np.ndarray, along: np.ndarray, slope: np.ndarray) -> tuple[float, ...]:
    dark = bright = power = 0.0
    zero = np.float32(0)
    for i in range(across.size):
        valley = max(across[i] - abs(along[i]) - slope[i], zero)
        crest = max(-along[i] - abs(across[i]) - slope[i], zero)
        dark += valley * valley * valley
        bright += crest * crest * crest
        power += across[i] * across[i] + along[i] * along[i]
    return dark, bright, power


def _steps(slope: np.ndarray) -> tuple[float, bool]:
    """The fourth cumulant of the gradient, and whether it is beyond chance."""
    if not slope.size:
        return 0.0, False
    squares = slope * slope
    noise = 2 * float(squares.mean()) ** 2
    excess = max(float((squares * squares).mean()) - noise, 0)
    return excess**0.25, excess > noise * (0.5 + 20 / math.sqrt(slope.size)) + 1e-16
