"""Stacked layers, from one slice to the next."""

import math
from dataclasses import replace

import numpy as np

from ....base.control import Cancel
from ....cues.layers import strata
from ....optimize.surfaces import heights_of
from ..scene import LayerCut, Scene
from ..stacked.problem import StackedProblem
from ..stacked.rounds import fit

_HINTS = 120
"""Columns in which the layers' middles stand in for strokes."""
_LEAST_SPAN = 0.4
"""The share of the rows that is matched, or one edge could be taken for another."""
_DAMAGED = 0.5
"""A slice with less confidence, as after a blink, is not carried from."""


class StackedCarrier:
    ended = False

    def __init__(self, key: Scene, labels: np.ndarray) -> None:
        labels = np.maximum.accumulate(labels if key.mask is None else labels * key.mask, axis=0)
        self.before, self.heights = key, heights_of(labels, key.count)
        self.features = key.settings.features
        self.rim = 10 + (self.heights[-1] - self.heights[0]).mean() / 10
        self.usual = strata.mean_profile(strata.profiles(key.colour[0], self.heights, self.rim))

    def step(self, scene: Scene, cancel: Cancel) -> tuple[LayerCut, float]:
        """The layers of the next slice, and how like the key slice's they look."""
        (depth, width), heights, rim = scene.shape, self.heights, self.rim
        around = max(rim, (_LEAST_SPAN * depth - (heights[-1] - heights[0]).mean()) / 2)
        span = np.array([heights[0] - around, heights[-1] + around]).clip(0, depth)
        moves = strata.moves(self.before.colour[0], scene.colour[0], span)
        guides = strata.smoothed(heights + moves, [max(width / 150, 1)])

        # Where the layers' middles went stands in for strokes, though it binds nothing.
        ends = np.vstack([guides[:1] - rim, guides, guides[-1:] + rim])
        columns = np.arange(0, width, math.ceil(width / _HINTS))
        rows = ((ends[1:] + ends[:-1] - 1) / 2)[:, columns].round().clip(0, depth - 1).astype(int)
        points = np.column_stack([rows.ravel(), np.tile(columns, scene.count)])
        hints = points, np.arange(scene.count).repeat(len(columns))
        settings = scene.settings.model_copy(update={"nearness": 0.0, "features": self.features})
        problem = StackedProblem(replace(scene, settings=settings), hints, cancel)
        problem.follow(guides)
        if self.features == "auto":  # the first slice decides for all
            self.features = "both" if len(problem.features) > len(scene.colour) else "colour"
        solution = fit(problem, guides, first_round=2)
        heights = heights_of(solution[0], scene.count)
        confidence = (
            strata.likeness(strata.profiles(scene.colour[0], heights, rim), self.usual) ** 2
        )
        if confidence >= _DAMAGED:
            self.before, self.heights = scene, heights
        return solution, confidence
