"""Where rings lie, by two small networks that saw only generated images.

Both give the costs of three classes: around a ring, in its wall, and within it.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...image.filters import blur, resize
from ...models.losses import log_softmax
from ...models.network import shipped_unet
from ...models.tiles import tiled
from ...models.views import SIDE, View, resampled, standardized

WALL_RADIUS = 20.0
"""A single ring's outer radius, in the pixels of the view that its network gets."""
SHEATH_WIDTH = 5.0
"""The thickness of the marked sheaths, in the pixels that their network gets."""
FARTHEST_COST = 12.0
"""Bounds the costs, and is that of a ring beyond its view."""
_SMALL_JUMP, _FARTHEST_JUMP = 0.15, 0.8
"""In radii: the shift between slices that the network takes in its stride, and the largest."""
_SURROUNDINGS = 8.0


def sheath_inputs(grey: np.ndarray) -> np.ndarray:
    """The grey value against the whole image, and against its surroundings."""
    grey = standardized(grey)
    detail = grey - blur(grey, _SURROUNDINGS)
    return np.array([grey, detail / np.sqrt(blur(detail**2, _SURROUNDINGS) + 0.02)])


def wall_inputs(
    grey: np.ndarray,
    strokes: np.ndarray | None = None,
    before: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """`strokes` has a mask per class. `before` has the neighbouring slice's grey values, and its
    masks of the whole ring and of its inside.
    """
    inputs = np.zeros((7, *grey.shape), np.float32)
    inputs[0] = standardized(grey)
    if strokes is not None:
        inputs[1:4] = np.minimum(3 * blur(strokes, (0, 1, 1)), 1.5)
    if before is not None:
        inputs[4], inputs[5:] = standardized(before[0]), 2 * before[1] - 1
    return inputs


class Ring(NamedTuple):
    """Roughly where a ring is. The radius is its outer one, in pixels of the finest axis."""

    centre: np.ndarray
    radius: float

    @classmethod
    def of(cls, filled: np.ndarray, steps: np.ndarray, box: Box) -> "Ring":
        """From its mask or probabilities, inside included, over `box`."""
        area = float(filled.sum()) + 1e-9
        sums = filled.sum(axis=1), filled.sum(axis=0)
        centre = np.array([along @ np.arange(len(along)) for along in sums]) / area
        return cls(centre + boxes.starts(box), float(np.sqrt(area * steps.prod() / np.pi)))


def wall_costs(
    grey: np.ndarray,
    steps: np.ndarray,
    ring: Ring,
    strokes: tuple[np.ndarray, np.ndarray] | None = None,
    before: tuple[np.ndarray, np.ndarray] | None = None,
    rough: bool = False,
) -> tuple[Box, np.ndarray]:
    """The costs over a box around one `ring`, whose wall is darker in `grey` than its inside.

    `strokes` are points and their classes. `before` is as for `wall_inputs`.
    """
    zoom = max(ring.radius, 3) / WALL_RADIUS / steps
    view = View.around(ring.centre, zoom, boxes.whole(grey.shape))
    rim = [(span.start, SIDE - span.stop) for span in view.place]

    def shown(image: np.ndarray) -> np.ndarray:
        return np.pad(view.shown(image[view.box])[view.place], rim, "edge")

    marks = np.zeros((3, SIDE, SIDE), np.float32)
    if strokes is not None:
        held = boxes.holds(view.box, strokes[0])
        at = (strokes[0][held] - boxes.starts(view.box) + 0.5) / view.steps
        at = (at + boxes.starts(view.place)).astype(int)
        np.add.at(marks, (strokes[1][held], *at.T), 1 / view.steps.min())
    if before is not None:
        before = shown(before[0]), view.shown(before[1][:, *view.box])
    inputs = wall_inputs(shown(grey), marks.clip(0, 1 / view.steps.min().clip(0, 1)), before)
    # The mean over mirror images halves the network's own noise.
    mirrors = [(), (1,), (2,), (1, 2)][: 1 if rough else 4]
    scores = shipped_unet("wall")(np.array([np.flip(inputs, axes) for axes in mirrors]))
    mean = np.mean([np.flip(s, axes) for s, axes in zip(scores, mirrors, strict=True)], axis=0)
    return view.box, _costs(resampled(mean[:, *view.place], boxes.shape_of(view.box)))


def next_wall_costs(
    grey: np.ndarray, steps: np.ndarray, ring: Ring, before: np.ndarray, masks: np.ndarray
) -> tuple[Box, np.ndarray]:
    """As `wall_costs`, for the `ring` of the slice `before`, which may lie off to one side."""
    from skimage.feature import match_template  # slow to import

    options = [wall_costs(grey, steps, ring, before=(before, masks))]
    box = boxes.around_mask(masks[0])
    if min(boxes.shape_of(box)) > 2:
        area = boxes.grown(box, _FARTHEST_JUMP * ring.radius / steps, boxes.whole(grey.shape))
        match = match_template(grey[area], before[box])
        jump = (
            np.unravel_index(match.argmax(), match.shape) + boxes.starts(area) - boxes.starts(box)
        )
        if np.linalg.norm(jump * steps) > _SMALL_JUMP * ring.radius:
            moved = ndi.shift(before, jump, order=0, mode="nearest"), np.roll(masks, jump, (1, 2))
            options.append(
                wall_costs(grey, steps, ring._replace(centre=ring.centre + jump), before=moved)
            )
    return max(options, key=lambda option: _certainty(option[1]))


def _certainty(costs: np.ndarray) -> float:
    """The expected Dice of the likeliest wall."""
    chance = np.exp(-costs[1])
    return float(2 * chance[chance > 0.5].sum() / (chance.sum() + (chance > 0.5).sum() + 1))


def sheath_costs(grey: np.ndarray, width: np.ndarray) -> np.ndarray:
    """For many bright rings, whose walls are `width` pixels thick along each axis."""
    shape = np.maximum(np.rint(grey.shape / width * SHEATH_WIDTH), 1).astype(int).tolist()
    scores = tiled(shipped_unet("sheaths"), sheath_inputs(resampled(grey, shape)))
    return _costs(resize(scores, (3, *grey.shape)))


def _costs(scores: np.ndarray) -> np.ndarray:
    return np.minimum(-log_softmax(scores), np.float32(FARTHEST_COST))
