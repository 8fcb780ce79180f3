"""How well one click outlines finished objects, and which cue does it best."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base import boxes
from ...base.control import Cancel
from ...base.masks import depth_in
from ...cues.membranes import estimate
from ...cues.objects.choice import Glance
from ...models.object_model import Lessons, ObjectModel, untaught_network
from ...models.views import KINDS, Prompts
from ..cells.api import segment_em
from ..common.marks import Marks
from .examples import Example, ExampleTile

_CLICK_DEPTH = 0.6
"""Clicks fall where the distance from the outline is at least this share of the largest."""
_TRIED = 8
_LINES_VOTE = 0.25
"""Lines are tried if the object network gives them this chance."""
_LINES_LEEWAY = 0.08
"""In IoU. The object network starts further behind, and gains more by learning."""
_LEAST_FOR_LINES, _LEAST_FOR_LINES_IN_COLOUR = 0.45, 0.7
_MOSTLY_BACKGROUND = 0.5


def click_scores(
    model: ObjectModel, examples: Sequence[Example], clicks: int, cancel: Cancel
) -> np.ndarray:
    """Each example's mean IoU, over seeded clicks."""
    rng, scores = np.random.default_rng(0), []
    for example in examples:
        picture, mask = example.tile.picture, example.mask
        for click in rng.choice(_deep_pixels(example), clicks):
            given: dict[str, Any] = {
                "spacing": picture.spacing,
                "channel_axis": 0,
                "cancel": cancel,
            }
            (found,) = segment_em(picture.array, Marks([click]), model=model, **given).patches
            shared = np.count_nonzero(found.within(example.box) & mask)
            scores.append(shared / (np.count_nonzero(found.mask) + np.count_nonzero(mask) - shared))
    return np.reshape(scores, (-1, clicks)).mean(axis=1)


def first_lessons(
    examples: Sequence[Example], tiles: Sequence[ExampleTile], cancel: Cancel
) -> Lessons:
    """The boundary, scale and outline with which the shipped networks do best."""
    counts: dict[str, Any] = {"channels": tiles[0].picture.channels, "examples": len(examples)}
    # A click is as likely in each pixel, so large objects count for more; crumbs hardly do.
    lengths = np.sort([example.length for example in examples])
    typical = float(lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)])
    whole = Lessons(boundary="texture", scale=typical, **counts)
    chances = np.array([example.length for example in examples])
    order = np.random.default_rng(0).choice(
        len(examples), min(_TRIED, len(examples)), replace=False, p=chances / chances.sum()
    )
    tried = [examples[number] for number in order]
    votes = np.mean([Glance(e.tile.picture, Prompts(box=e.box)).votes for e in tried], axis=0)
    boundary: Any = max(("dark", "bright"), key=lambda kind: votes[KINDS.index(kind)])
    if votes[KINDS.index(boundary)] < _LINES_VOTE or _background_share(tiles) > _MOSTLY_BACKGROUND:
        return whole
    looks = (estimate(e.tile.with_boundary(boundary), _deep_pixels(e)[:1]) for e in tried)
    if not (widths := [look.width for look in looks if look]):
        return whole
    lines = [
        Lessons(boundary=boundary, outline=outline, scale=float(np.median(widths)), **counts)
        for outline in ("inner", "middle")
    ]
    *on_lines, as_whole = (
        click_scores(ObjectModel(lessons, untaught_network(lessons)), tried, 1, cancel)
        for lessons in (*lines, whole)
    )
    # The median is blind to leaks, which are not the outline's doing.
    best = int(np.median(on_lines[1] - on_lines[0]) > 0)
    unsure = votes[KINDS.index(boundary)] < 0.5
    fits = on_lines[best].mean() > as_whole.mean() + _LINES_LEEWAY * (1 if unsure else -1)
    # The line network sees only the mean of the channels, so it has more to prove with several.
    least = _LEAST_FOR_LINES if whole.channels == 1 else _LEAST_FOR_LINES_IN_COLOUR
    return lines[best] if fits and on_lines[best].mean() > least else whole


def _deep_pixels(example: Example) -> np.ndarray:
    depth = depth_in(example.mask)
    return np.argwhere(depth >= _CLICK_DEPTH * depth.max()) + boxes.starts(example.box)


def _background_share(tiles: Sequence[ExampleTile]) -> float:
    """Of what is known, if most of the tiles is."""
    background = sum(np.count_nonzero(tile.complete & (tile.labels == 0)) for tile in tiles)
    return background / sum(tile.labels.size for tile in tiles)
