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
from ...cues.appearance import squared_distances
from ...cues.density import Density
from ...cues.features import colour
from ...cues.geodesic import geodesic
from ...cues.nearness import frame_of
from ...image.filters import blur, gradient_magnitude
from ...image.noise import noise_level
from ...image.picture import Picture
from ...image.windows import GrowingWindow
from ...models.mlp import sigmoid
from ..common.marks import Marks
from ..regions.api import segment_regions

MAX_PIXELS = 2**24
"""Of one object's window: about 2 GB."""

_FIRST_MARGIN, _CROWDED_MARGIN, _CROWD = 96, 48, 8
"""In pixels. Among more than so many marked objects, each is small, and the lesser will do."""
_RING_SCALE = 60
"""For each so many pixels of an object's side, the ring around it is as wide again."""
_ALIKE = 0.05
"""Two objects look alike within this share of the squared contrast to the background."""
_OTHER_COLOUR = 0.1
"""An object has several colours if a tenth of its marks depart by this share of it."""
_BANDWIDTH = 0.03
"""Of the histograms of such an object and its surroundings, in the range of the window's values."""
_BY_COLOUR = 0.3
"""The share of its membership that comes from them. The rest is from `segment_regions`."""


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
    far, near = (
        np.minimum(squared_distances(features, c) / contrast, 1) for c in (background, own)
    )
    return (far - near).astype(np.float32)


def background_around(
    features: np.ndarray, mask: np.ndarray, taken: np.ndarray
) -> np.ndarray | None:
    """The colour of a ring clear of the blurred edge, which is wider on large objects."""
    step = 1 + int(np.count_nonzero(mask) ** (1 / mask.ndim) / _RING_SCALE)
    few = tuple(slice(None, None, step if size > _RING_SCALE else 1) for size in mask.shape)
    ring = dilated(mask[few], 6) & ~dilated(mask[few], 2) & ~taken[few]
    return median_colour(features[:, *few], ring) if ring.any() else None


def start_of(picture: Picture, marks: Marks, label: int, cancel: Cancel) -> Start:
    """The window grows until the object's piece lies within it."""
    box = boxes.around(marks.coordinates[marks.ids == label])
    spacing = np.array(picture.spacing)
    near_ids = marks.ids[
        boxes.holds(boxes.grown(box, _FIRST_MARGIN / spacing, picture.box), marks.coordinates)
    ]
    least = _CROWDED_MARGIN if len(np.unique(near_ids)) > _CROWD else _FIRST_MARGIN
    margin = max(2 * float((spacing * boxes.shape_of(box)).max()), least)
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
            squares = squared_distances(features, own)  # the object runs into the frame
            background = median_colour(features, squares >= np.quantile(squares, 0.9))
        sigma = min(0.5 + 2 * noise / (float(np.linalg.norm(own - background)) + 1e-6), 3)
        sharp, features = features, np.stack([blur(c, sigma / spacing) for c in features])
        own = median_colour(features, marked)
        spread = np.quantile(squared_distances(features[:, marked], own.reshape(-1, 1)), 0.9)
        if spread > max(_OTHER_COLOUR * np.square(own - background).sum(), (2 * noise) ** 2):
            near = marks.where(boxes.holds(box, marks.coordinates))
            local = Marks(near.coordinates - boxes.starts(box), near.ids == label)
            features = _membership(sharp, local, spacing, cancel)
            own, background = median_colour(features, marked), np.zeros_like(own[:1])
        hidden, claimed = _others(features, marks, label, box, own, background, spacing)
        hidden |= _occluders(features, own, background, sigma) & ~marked
        for last in (False, True):
            like = (likeness_to(features, own, background) > 0.1) & ~hidden & ~claimed | marked
            piece = parts_touching(like, marked)
            if not last and (ring := background_around(features, piece, hidden)) is not None:
                background = (
                    ring
                    if np.linalg.norm(own - ring) > 0.3 * np.linalg.norm(own - background)
                    else background
                )
        occluded = (dilated(piece, 2) & hidden).any()
        reach = (1.5 if occluded else 0.6) * np.count_nonzero(piece) ** (1 / len(box))
        if growing.holds(piece):
            guesses = _guesses(like, piece, marked, reach, spacing)
            if growing.holds(np.any(guesses, axis=0)):
                return Start(box, features, background, marked, hidden, guesses)


def _membership(
    features: np.ndarray, marks: Marks, spacing: np.ndarray, cancel: Cancel
) -> np.ndarray:
    """One channel that is high on an object of several colours, whose `marks` have id 1."""
    found = segment_regions(
        features, marks, spacing=spacing.tolist(), channel_axis=0, cancel=cancel
    )
    mask = ndi.binary_fill_holes(found.labels == 1)
    around = dilated(mask, 1 + round(0.3 * np.count_nonzero(mask) ** (1 / mask.ndim)))
    costs = Density.fit(features[:, around], mask[around] * 1, 2, _BANDWIDTH).costs(features)
    return blur(_BY_COLOUR * sigmoid(costs[0] - costs[1]) + (1 - _BY_COLOUR) * mask, 1 / spacing)[
        None
    ]


def _occluders(
    features: np.ndarray, own: np.ndarray, background: np.ndarray, sigma: float
) -> np.ndarray:
    """Areas of a third colour, with their blurred rims, which pass through the object's."""
    contrast = np.square(own - background).sum()
    third = (squared_distances(features, own) > 0.4 * contrast) & (
        squared_distances(features, background) > contrast
    )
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
    at = near.coordinates - boxes.starts(box)
    sources[*at.T] = ranks + 1
    contrast = float(np.square(own - background).sum()) + 1e-12
    cost = gradient_magnitude(features, spacing.tolist()) / math.sqrt(contrast) + 0.005
    owners = geodesic(cost, sources, spacing=spacing)[1] - 1
    colours = [
        median_colour(features[:, *places.T], np.ones(len(places), bool))
        for places in (at[ranks == rank] for rank in range(len(ids)))
    ]
    theirs = np.hstack(colours)
    alike = squared_distances(theirs, own.reshape(-1, 1)) < _ALIKE * contrast
    to_theirs, to_own, to_background = (
        squared_distances(features, c) for c in (theirs[:, owners], own, background)
    )
    is_other = (ids != 0) & (ids != label)
    hidden = is_other[owners] & (to_theirs < to_background) & (alike[owners] | (to_theirs < to_own))
    return hidden, (ids == 0)[owners]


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
