"""Membrane maps on a working grid, on which every image's membranes are equally wide."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..base import boxes
from ..base.boxes import Box
from ..base.memory import SMALLER, require
from ..base.spacing import check_even
from ..image.filters import blur, derivatives, resize
from ..image.grids import downsampled, grid_shape, on_grid, regridded
from ..image.noise import noise_level
from ..image.picture import Levels, Picture, Window
from ..models.mlp import sigmoid
from ..models.network import shipped_unet
from ..models.passes import line_maps, object_maps
from ..models.views import BEST_EXTENT
from .scale import THINNEST, line_strength, membrane_width

PIXEL = 0.42
"""The working grid's pixel, in membrane widths."""

WIDTHS_PER_OBJECT = PIXEL * BEST_EXTENT
"""For "texture": a typical object's length, in the widths that set the working grid."""

FINE, MIDDLE, COARSE = 0.7, 1.3, 2.7
"""Three Gaussian scales, in working pixels."""

_FIRST_SURVEY, _LARGEST_SURVEY = 192, 1536  # radii in pixels
_USUAL_WIDTH = 4.0
_SURVEY_WIDTHS = 44  # the radius that suffices, in membrane widths

_CYTOPLASM_QUANTILE = 0.8
_LEAST_DEPTH, _LEAST_RIDGE = 0.25, 0.2
"""As shares of the range of greys, and of the depth. They keep noise from passing for membranes."""
_NOISE_LEFT = 0.09
"""The share of the contrast to which smoothing brings the noise down."""
_MOST_SMOOTHING = 2.0  # in working pixels
_BYTES_PER_PIXEL = 220
_IDEAL_RIDGE = 0.3
"""The curvature of a boundary probability across an outline."""
_SAME_SCALE = 1.6
"""A learnt width of lines holds, unless those in the image differ by more than this factor."""


@dataclass(frozen=True)
class Appearance:
    """How the tissue around some marks looks. Greys are on the 0 to 1 scale of `levels`."""

    levels: Levels
    width: float
    """Of a membrane, in pixels of the finest axis."""
    cytoplasm: float
    contrast: float
    """How much darker than cytoplasm a membrane is."""
    ridge: float
    """A membrane's curvature."""
    noise: float
    """The deviation of a pixel."""

    def quantized(self) -> "Appearance":
        """With the width rounded to a third of an octave, so that like estimates give one grid."""
        return replace(self, width=2 ** (round(3 * math.log2(self.width)) / 3))

    def in_image_units(self, pixel_size: float) -> dict[str, float]:
        span = self.levels.high - self.levels.low
        return {
            "membrane_width": self.width * pixel_size,
            "contrast": self.contrast * span,
            "noise": self.noise * span,
        }


class Membranes(NamedTuple):
    """Maps on the working grid, each about 1 on a membrane and 0 in cytoplasm.

    A ridge is the Hessian's largest eigenvalue, and `spot` the mean of the others.
    """

    dark: np.ndarray
    dark_middle: np.ndarray
    dark_coarse: np.ndarray
    ridge_fine: np.ndarray
    ridge: np.ndarray
    ridge_coarse: np.ndarray
    spot: np.ndarray
    slope: np.ndarray
    boundary: np.ndarray
    """The probability that cells meet here."""
    boundary_odds: np.ndarray
    """The same as log odds, over 4."""


class Fields(NamedTuple):
    """What a network gives besides the boundary, on the working grid."""

    inward: np.ndarray | None
    """For lines in 2D, by axis: the unit vector from the nearest outline to the cell's axis."""
    foreground: np.ndarray | None
    """For "texture": the log odds of lying in an object."""


class Seen(NamedTuple):
    """What a network found in a window."""

    box: Box
    boundary_odds: np.ndarray
    """As in `Membranes`."""


def estimate(
    picture: Picture,
    marks: np.ndarray,
    width: float | None = None,
    contrast: float | None = None,
    noise: float | None = None,
) -> Appearance | None:
    """Measure whatever is not given, near the coordinates `marks`. None if nothing is to be seen.

    `contrast` and `noise` are in the image's grey levels. A volume is judged by one slice.
    """
    if not picture.has_lines:
        width = width or picture.width
    if width is not None:
        width = min(max(width, THINNEST), max(picture.shape))
    middle = marks[len(marks) // 2]
    centre = (marks.min(axis=0) + marks.max(axis=0)) // 2
    spot = boxes.around(np.append(middle[:-2], centre[-2:])[None])
    spacing, edges = picture.spacing[-2:], not picture.has_lines
    radius = _FIRST_SURVEY if width is None else min(_SURVEY_WIDTHS * width, _LARGEST_SURVEY)
    finest = 1.0
    while True:
        reach = np.append(np.zeros(len(spot) - 2), radius / np.array(spacing))
        box = boxes.grown(spot, reach, picture.box)
        window, levels = picture.survey(box, marks)
        plane = _as_plane(window)
        found = width or membrane_width(plane, spacing, edges, finest)
        if box[-2:] == picture.box[-2:] or radius >= _LARGEST_SURVEY:
            break
        if found is None:  # perhaps deep in a large cell
            radius *= 2
        elif width is None and _SURVEY_WIDTHS * found > 1.4 * radius:
            # By octaves, so that a magnified image is measured over the same tissue and scales.
            octaves = math.ceil(math.log2(_SURVEY_WIDTHS * found / (1.4 * _FIRST_SURVEY)))
            radius = min(_FIRST_SURVEY * 2**octaves, _LARGEST_SURVEY)
            finest = radius / _FIRST_SURVEY
        else:
            break
    if levels.low == levels.high:
        return None
    # Where lines are too crowded or noisy to measure, their flanks still show their width.
    if picture.width and (not found or 1 / _SAME_SCALE < found / picture.width < _SAME_SCALE):
        found = picture.width
    width = width or found or membrane_width(plane, spacing, True) or _USUAL_WIDTH
    return appearance_of(plane, levels, spacing, edges, width, contrast, noise, middle[-2:])


def appearance_of(
    plane: Window,
    levels: Levels,
    spacing: tuple[float, ...],
    edges: bool,
    width: float,
    contrast: float | None,
    noise: float | None,
    spot: np.ndarray,
) -> Appearance | None:
    """The rest of `estimate`, for a 2D window around `spot` in which the width is known."""
    span = levels.high - levels.low
    grey = plane.channels[0]
    if noise is None:
        noise = span * noise_level(
            grey if plane.void is None else np.where(plane.void, np.nan, grey)
        )
    lines = _line_image(plane, spacing, width, edges)
    smooth = blur(lines, math.sqrt(MIDDLE**2 - FINE**2))
    strength = line_strength(*derivatives(smooth, MIDDLE))
    if edges:
        where = np.array(on_grid(plane.box, spot[None], lines.shape))[:, 0]
        own_edge = _enclosing_edge(-lines, where)
    if plane.void is not None:
        solid = resize(plane.void, lines.shape) < 0.5
        lines, smooth, strength = lines[solid], smooth[solid], strength[solid]
    greys = np.sort(smooth, axis=None)
    if not greys.size or greys[-1] - greys[0] < 1e-5:
        return None
    cytoplasm = float(greys[int(_CYTOPLASM_QUANTILE * greys.size)])
    weight = np.square(np.square(strength / max(strength.max(), 1e-9))) + 1e-12
    weight /= weight.sum()
    depth = max(
        cytoplasm - float((weight * lines).sum()), _LEAST_DEPTH * float(greys[-1] - greys[0])
    )
    ridge = max(float((weight * strength).sum()), _LEAST_RIDGE * depth)
    if edges:  # unlike membranes, edges are as strong as each object happens to be bright
        share = min(max(own_edge / depth, 0.02), 1)
        cytoplasm = max(cytoplasm, -0.3 * own_edge)
        depth, ridge = share * depth, share * ridge
    if contrast is not None:
        depth, ridge = contrast / span, ridge * contrast / span / depth
    return Appearance(levels, width, cytoplasm, depth, ridge, noise / span)


def darkness(picture: Picture, window: Window, look: Appearance) -> np.ndarray:
    """The window on the working grid, scaled to 0 in cytoplasm and 1 on a membrane."""
    _check_memory(picture, window, look)
    if picture.boundary == "texture":
        return blur(sigmoid(_outlines(picture, window, look)[0]), FINE)
    fine = _line_image(window, picture.spacing, look.width, not picture.has_lines)
    needed = (
        look.noise / (_NOISE_LEFT * look.contrast) / (2 * math.sqrt(math.pi) * PIXEL * look.width)
    )
    if needed > FINE:
        fine = blur(fine, math.sqrt(min(needed, _MOST_SMOOTHING) ** 2 - FINE**2))
    return (look.cytoplasm - fine) / look.contrast


def membranes(
    picture: Picture, window: Window, look: Appearance, seen: Seen | None = None
) -> Membranes:
    """Darkness and its derivatives at three scales, and the network's boundary probability.

    The network is not asked if it has `seen` much the same window.
    """
    if seen is None:
        return membranes_and_fields(picture, window, look)[0]
    odds = 4 * regridded(*seen, window.box, _working_shape(window, picture.spacing, look.width))
    if picture.boundary == "texture":
        return _of_outlines(odds)
    return _with_derivatives(darkness(picture, window, look), look.contrast / look.ridge, odds)


def membranes_and_fields(
    picture: Picture, window: Window, look: Appearance
) -> tuple[Membranes, Fields]:
    """For "texture", the outlines that the object network draws stand in for membranes."""
    _check_memory(picture, window, look)
    if picture.boundary == "texture":
        odds, foreground = _outlines(picture, window, look)
        return _of_outlines(odds), Fields(None, foreground)
    fine = darkness(picture, window, look)
    odds, inward = line_maps(fine, picture.network or shipped_unet("lines"))
    return _with_derivatives(fine, look.contrast / look.ridge, odds), Fields(inward, None)


def _of_outlines(odds: np.ndarray) -> Membranes:
    return _with_derivatives(blur(sigmoid(odds), FINE), 1 / _IDEAL_RIDGE, odds)


def _with_derivatives(fine: np.ndarray, gain: float, odds: np.ndarray) -> Membranes:
    middle = blur(fine, math.sqrt(MIDDLE**2 - FINE**2))
    coarse = blur(middle, math.sqrt(COARSE**2 - MIDDLE**2))
    across, along, slope = derivatives(-middle, MIDDLE)
    finest, coarsest = derivatives(-fine, FINE).across, derivatives(-coarse, COARSE).across
    ridges = (curve * gain for curve in (finest, across, coarsest, along, slope))
    return Membranes._make([fine, middle, coarse, *ridges, sigmoid(odds), odds / 4])


def _check_memory(picture: Picture, window: Window, look: Appearance) -> None:
    check_even(picture.spacing)
    pixels = boxes.size_of(window.box) * math.prod(picture.spacing)
    working = pixels / (PIXEL * look.width) ** len(window.box)
    require(_BYTES_PER_PIXEL * working, "Finding the membranes around this object", SMALLER)


def _working_shape(window: Window, spacing: tuple[float, ...], width: float) -> tuple[int, ...]:
    return grid_shape(window.channels.shape[1:], PIXEL * width / np.array(spacing))


def _outlines(picture: Picture, window: Window, look: Appearance) -> np.ndarray:
    shown = downsampled(window.channels, _working_shape(window, picture.spacing, look.width))
    return object_maps(shown, picture.network or shipped_unet("objects"))


def _line_image(
    window: Window, spacing: tuple[float, ...], width: float, edges: bool
) -> np.ndarray:
    """The window on the working grid, at the fine scale, with its boundaries as dark lines."""
    shape, steps = _working_shape(window, spacing, width), PIXEL * width / np.array(spacing)
    channels = [resize(channel, shape, FINE * steps) for channel in window.channels]
    if not edges:
        return channels[0]
    return -np.sqrt(sum(derivatives(channel, 1.0).slope ** 2 for channel in channels))


def _enclosing_edge(slope: np.ndarray, spot: np.ndarray) -> float:
    """The slope that most rays from `spot` soon meet; at least well above the usual one."""
    turns, lengths = np.exp(2j * np.pi * np.arange(32) / 32), np.arange(1, 90)
    steps = np.multiply.outer(turns, lengths)
    y, x = (
        np.clip(np.rint(start + step), 0, size - 1).astype(np.intp)
        for start, step, size in zip(spot, (steps.real, steps.imag), slope.shape, strict=True)
    )
    met = np.sort(np.maximum.accumulate(slope[y, x], axis=1), axis=0)[len(turns) // 2]
    usual = float(np.sort(slope[::2, ::2], axis=None)[slope[::2, ::2].size // 2])
    return max(float(met[np.argmax(met / (lengths + 5) ** 0.4)]), 3 * usual)


def _as_plane(window: Window) -> Window:
    shape = window.channels.shape[-2:]
    void = None if window.void is None else window.void.reshape(shape)
    return Window(window.box[-2:], window.channels.reshape(-1, *shape), void)
