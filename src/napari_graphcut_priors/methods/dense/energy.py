"""The cut that places outlines on the image's own pixels, for all objects of a plane at once."""

import numpy as np

from ...base.control import Cancel
from ...image.filters import blur, resize
from ...image.picture import Picture
from ...mincut import neighbourhood
from ...priors import Contrast, Regional
from ..common.outline import Problem, outline
from .cue import Maps

_DECIDED = 2.0
"""Log odds beyond which the cut is not asked."""

_LENGTH_WEIGHT, _CONTRAST_FLOOR = 0.5, 0.1


def interior_odds(maps: Maps) -> np.ndarray:
    """The log odds of lying inside an object: not on background, nor within a membrane."""
    if maps.foreground is not None:
        return maps.foreground
    return -4 * maps.membranes.boundary_odds


def interior(picture: Picture, odds: np.ndarray, step: float, cancel: Cancel) -> np.ndarray:
    """Minimize Σ −odds inside, plus the outlines' length, which is cheap where greys change.

    `odds` are on the pixels of the plane `picture`, of which `step` make a working pixel.
    """
    grey = np.nan_to_num(
        picture.raw(picture.box).mean(axis=0, dtype=np.float32), posinf=0, neginf=0
    )
    grey = blur(grey, 0.5 * step / np.array(picture.spacing))
    likely, unsure = odds > 0, np.abs(odds) < _DECIDED
    if not unsure[:, 1:].any():
        return likely
    slope = float(np.abs(np.diff(grey))[unsure[:, 1:]].mean()) + 1e-9
    neighbours, none = neighbourhood(8, picture.spacing), np.zeros(odds.shape, bool)
    length = _LENGTH_WEIGHT * step
    priors = [
        Regional("region", odds, -1),
        Contrast([grey], slope, neighbours, length, _CONTRAST_FLOOR, per_length=True),
    ]
    return outline(Problem(picture.box, priors, none, none, likely, unsure), 1, False, cancel).mask


def interiors(picture: Picture, maps: Maps, step: float, cancel: Cancel) -> np.ndarray:
    """The same for a plane or, plane by plane, a volume."""
    odds = resize(interior_odds(maps), picture.shape)
    if odds.ndim == 2:
        return interior(picture, odds, step, cancel)
    return np.array([interior(picture.slice(z), own, step, cancel) for z, own in enumerate(odds)])
