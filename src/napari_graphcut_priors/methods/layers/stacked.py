"""Layers that are stacked along an axis, as surfaces that are fitted in a few rounds.

Each round smooths the image along the last round's surfaces, learns the layers' looks from them,
and cuts on every few columns. The last cut takes all columns and all rules.
"""

import numpy as np

from ...base.control import Cancel
from ...optimize.surfaces import labels_below
from .scene import Scene, Solution
from .stacked_problem import Stack
from .surface_energy import ROUNDS, Round

_STRIDE = 6
_COLUMNS = 800
"""The most that a round before the last takes, which matters in a volume."""


def segment_stacked(scene: Scene, cancel: Cancel) -> Solution:
    hints = scene.points, scene.classes
    if scene.given is not None:
        hints = _likeliest(scene.given)
    stack = Stack(scene, hints, cancel)
    return fit(stack, stack.first_guides())


def _likeliest(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label, its cheapest pixel along axis 0 in some columns."""
    count, _, *lateral = costs.shape
    columns = np.argwhere(np.ones(lateral, bool))[:: int(np.prod(lateral)) // 500 + 1]
    rows = costs[:, :, *columns.T].argmin(axis=1).ravel()
    return np.column_stack([rows, np.tile(columns, (count, 1))]), np.arange(count).repeat(
        len(columns)
    )


def fit(stack: Stack, guides: np.ndarray, first_round: int = 0) -> Solution:
    strides = np.maximum(np.rint(_STRIDE * stack.wide), 1).astype(int)
    while np.prod(counts := stack.lateral / strides) > _COLUMNS:
        strides[np.argmax(counts / np.sqrt(stack.lateral))] += 1
    for number in range(first_round, ROUNDS):
        round_ = Round(stack, guides, strides, number)
        guides = round_.next_guides(round_.cut())
    last, exact = (
        Round(stack, guides, np.ones_like(strides), ROUNDS),
        stack.scene.settings.exact,
    )
    heights = last.cut(exact)
    labels = labels_below(heights.reshape(guides.shape), stack.depth)
    terms = last.energy.score(heights)
    for cliques in last.cliques:
        terms["cliques"] = cliques.score(labels > k for k in range(len(heights)))
    return labels, terms, "exact" if exact else "band"
