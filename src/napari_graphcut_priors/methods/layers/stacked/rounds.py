"""Layers that are stacked along an axis, as surfaces that are fitted in a few rounds.

Each round smooths the image along the last round's surfaces, learns the layers' looks from them,
and cuts on every few columns. The last cut takes all columns and all rules.
"""

import numpy as np

from ....base.control import Cancel
from ....optimize.surfaces import labels_below
from ..scene import LayerCut, Scene
from .energy import ROUNDS, SurfaceFit
from .problem import StackedProblem

_STRIDE = 6
_COLUMNS = 800
"""The most that a round before the last takes, which matters in a volume."""


def segment_stacked(scene: Scene, cancel: Cancel) -> LayerCut:
    hints = scene.points, scene.classes
    if scene.given is not None:
        hints = _likeliest(scene.given)
    problem = StackedProblem(scene, hints, cancel)
    return fit(problem, problem.first_guides())


def _likeliest(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label, its cheapest pixel along axis 0 in some columns."""
    count, _, *lateral = costs.shape
    columns = np.argwhere(np.ones(lateral, bool))[:: int(np.prod(lateral)) // 500 + 1]
    rows = costs[:, :, *columns.T].argmin(axis=1).ravel()
    return np.column_stack([rows, np.tile(columns, (count, 1))]), np.arange(count).repeat(
        len(columns)
    )


def fit(problem: StackedProblem, guides: np.ndarray, first_round: int = 0) -> LayerCut:
    strides = np.maximum(np.rint(_STRIDE * problem.wide), 1).astype(int)
    while np.prod(counts := problem.lateral / strides) > _COLUMNS:
        strides[np.argmax(counts / np.sqrt(problem.lateral))] += 1
    for number in range(first_round, ROUNDS):
        surfaces = SurfaceFit(problem, guides, strides, number)
        guides = surfaces.next_guides(surfaces.cut())
    last, exact = (
        SurfaceFit(problem, guides, np.ones_like(strides), ROUNDS),
        problem.scene.settings.exact,
    )
    heights = last.cut(exact)
    labels = labels_below(heights.reshape(guides.shape), problem.depth)
    terms = last.energy.score(heights)
    for cliques in last.cliques:
        terms["cliques"] = cliques.score(labels > k for k in range(len(heights)))
    return labels, terms, "exact" if exact else "band"
