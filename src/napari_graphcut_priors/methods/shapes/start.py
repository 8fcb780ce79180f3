"""From a short stroke to a window, two colours and some guesses at the object."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import dilated, eroded, parts_touching
from ...base.memory import SMALLER, require
from ...cues.features import colour
from ...cues.geodesic import geodesic
from ...cues.nearness import frame_of
from ...image.filters import blur, gradient_magnitude
from ...image.noise import noise_level
from ...image.picture import Picture
from ...image.windows import GrowingWindow
from ..common.marks import Marks

MAX_PIXELS = 2**24
"""Of one object's window: about 2 GB."""


class Start(NamedTuple):
    """Its arrays cover `box`."""

    box: Box
    features: np.ndarray
    background: np.ndarray
    """The background's colour."""
    marked: np.ndarray
    hidden: np.ndarray
    """Where another marked object is seen."""
    guesses: list[np.ndarray]
    """Masks, of which the first is the piece of like colour around the marks."""


def median_colour(features: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The median colour under `mask`, shaped to be taken from `features`."""
    values = features[:, mask]
    median = np.median(values[:, :: 1 + values.shape[1] // 4000], axis=1)
    return median.reshape(-1, *(1,) * mask.ndim)


def likeness_to(features: np.ndarray, own: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Chan and Vese's (x − μ₀)² − (x − μ)², over (μ − μ₀)².

    Each square is capped at 1, so that a third colour is evidence for neither.
    """
    contrast = float(np.square(own - background).sum()) + 1e-12
    far, near = (np.minimum(_squares(features, c) / contrast, 1) for c in (background, own))
    return (far - near).astype(np.float32)


def background_around(
    features: np.ndarray, mask: np.ndarray, taken: np.ndarray
) -> np.ndarray | None:
    ring = dilated(mask, 6) & ~dilated(mask, 2) & ~taken
    return median_colour(features, ring) if ring.any() else None


def start_of(picture: Picture, marks: Marks, label: int, cancel: Cancel) -> Start:
    """The window grows until the object's piece lies within it."""
    box = boxes.around(marks.coordinates[marks.ids == label])
    spacing = np.array(picture.spacing)
    margin = max(2 * float((spacing * boxes.shape_of(box)).max()), 96)
    advice = "Bin the image, or mark background where the object leaks."
    growing = GrowingWindow(box, margin / spacing, picture.box, MAX_PIXELS, advice)
    while True:
        stop_if(cancel)
        box = growing.box
        require(120 * boxes.size_of(box), f"The window of object {label}", SMALLER)
        features, marked = colour(picture.raw(box)), marks.where(marks.ids == label).mask(box)
        barred = marks.where(marks.ids == 0).mask(box)
        own = median_colour(features, dilated(marked, 1))
        background = median_colour(features, frame_of(marked.shape))
        if barred.any():  # unless they are on a look-alike, background marks know better
            given = median_colour(features, barred)
            background = (
                given
                if 2 * np.linalg.norm(given - own) > np.linalg.norm(background - own)
                else background
            )
        noise = math.hypot(*map(noise_level, features))
        contrast = float(np.linalg.norm(own - background))
        may_grow = box != picture.box and 16 * boxes.size_of(box) < MAX_PIXELS
        if may_grow and contrast < max(noise, 0.03):
            growing.grow()  # the frame may still lie within the object
            continue
        if contrast < max(0.3 * noise, 0.003):
            squares = _squares(features, own)  # the object runs into the frame
            background = median_colour(features, squares >= np.quantile(squares, 0.9))
        sigma = min(0.5 + 2 * noise / (float(np.linalg.norm(own - background)) + 1e-6), 3)
        features = np.stack([blur(channel, sigma / spacing) for channel in features])
        own = median_colour(features, marked)
        hidden, claimed = _others(features, marks, label, box, own, background, spacing)
        hidden |= _occluders(features, own, background, sigma) & ~marked
        for last in (False, True):
            like = (likeness_to(features, own, background) > 0.1) & ~hidden & ~claimed | marked
            piece = parts_touching(like, marked)
            if not last and (local := background_around(features, piece, hidden)) is not None:
                background = (
                    local
                    if np.linalg.norm(own - local) > 0.3 * np.linalg.norm(own - background)
                    else background
                )
        occluded = (dilated(piece, 2) & hidden).any()
        reach = (1.5 if occluded else 0.6) * np.count_nonzero(piece) ** (1 / len(box))
        if growing.holds(piece):
            guesses = _guesses(like, piece, marked, reach, spacing)
            if growing.holds(np.any(guesses, axis=0)):
                return Start(box, features, background, marked, hidden, guesses)


def _squares(features: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.square(features - centre).sum(axis=0)


def _occluders(
    features: np.ndarray, own: np.ndarray, background: np.ndarray, sigma: float
) -> np.ndarray:
    """Areas of a third colour, with their blurred rims, which pass through the object's."""
    contrast = np.square(own - background).sum()
    third = (_squares(features, own) > 0.4 * contrast) & (_squares(features, background) > contrast)
    return dilated(eroded(third), 2 + math.ceil(1.5 * sigma))


def _others(
    features: np.ndarray,
    marks: Marks,
    label: int,
    box: Box,
    own: np.ndarray,
    background: np.ndarray,
    spacing: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that other objects' marks reach first, and those that background marks do."""
    near = marks.where(boxes.holds(box, marks.coordinates))
    ids, ranks = np.unique(near.ids, return_inverse=True)
    hidden, claimed = np.zeros((2, *features.shape[1:]), bool)
    if len(ids) == 1:
        return hidden, claimed
    sources = np.zeros(hidden.shape, np.int32)
    sources[tuple((near.coordinates - boxes.starts(box)).T)] = ranks + 1
    contrast = float(np.square(own - background).sum()) + 1e-12
    cost = gradient_magnitude(features, spacing.tolist()) / math.sqrt(contrast) + 0.005
    owners = geodesic(cost, sources, spacing=spacing)[1]
    for rank, other in enumerate(ids.tolist(), 1):
        if other == 0:
            claimed = owners == rank
        elif other != label:
            reached, theirs = owners == rank, median_colour(features, sources == rank)
            values = features[:, reached]
            to_theirs, to_own, to_background = (
                _squares(values, c.reshape(-1, 1)) for c in (theirs, own, background)
            )
            alike = np.square(theirs - own).sum() < 0.05 * contrast
            hidden[reached] = (to_theirs < to_background) & (alike | (to_theirs < to_own))
    return hidden, claimed


def _guesses(
    like: np.ndarray, piece: np.ndarray, marked: np.ndarray, reach: float, spacing: np.ndarray
) -> list[np.ndarray]:
    """The piece; with what an occluder may have cut off; and without what may be stuck to it."""
    box = boxes.grown(boxes.around_mask(piece), reach / spacing + 1, boxes.whole(piece.shape))
    close = np.zeros_like(piece)
    close[box] = ndi.distance_transform_edt(~piece[box], spacing) < reach
    parts = ndi.label(like)[0]
    sizes, size = np.bincount(parts.ravel()), np.count_nonzero(piece)
    near = np.unique(parts[close & like & ~piece])
    near = near[(sizes[near] > 0.03 * size) & (sizes[near] < 20 * size)]
    near = near[np.argsort(-sizes[near], kind="stable")[:4]]
    guesses = [piece] + [piece | (parts == part) for part in near[:2]]
    if len(near) > 1:
        guesses.append(piece | np.isin(parts, near))

    depth = ndi.distance_transform_edt(piece[box], spacing)
    deepest = depth[dilated(marked[box], math.ceil(depth[marked[box]].max()))].max()
    for share in (0.45, 0.8):
        core = depth > share * deepest
        nearest = np.argwhere(core)
        if len(nearest):
            middle = np.argwhere(marked[box]).mean(axis=0)
            seed = marked[box].copy()
            seed[tuple(nearest[np.square(nearest - middle).sum(axis=1).argmin()])] = True
            away = ndi.distance_transform_edt(~parts_touching(core, seed), spacing)
            opened = marked.copy()
            opened[box] |= (away <= share * deepest + 1) & piece[box]
            if all(np.count_nonzero(opened != guess) > 0.08 * size for guess in guesses):
                guesses.append(opened)
    return guesses
