"""Layers that are stacked along an axis, as surfaces that are fitted in a few rounds.

Each round smooths the image along the last round's surfaces, learns the layers' looks from them,
and cuts on every few columns. The last cut takes all columns and all rules; in a large image, a
further cut brings its result to all columns.
"""

import numpy as np
from scipy import ndimage as ndi

from ....base.control import Cancel
from ....cues.layers import strata
from ....mincut.links import Contradiction
from ....optimize.surfaces import SurfaceEnergy, labels_below
from ....priors.layered.cliques import LayerCliques
from ..scene import LayerCut, Scene
from .energy import ROUNDS, SurfaceFit
from .problem import StackedProblem, flat

_SPECK_ROWS, _SPECK_COLUMNS = 1.5, 60
"""An unmarked island of a layer is dropped unless it is thicker or wider."""
_LEEWAY = 3
"""Rows."""
_STRIDE = 6
_COLUMNS, _LAST_COLUMNS = 800, 6000
"""The most that a round takes, which matters in a volume."""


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
    strides, exact = _strides(problem, _STRIDE, _COLUMNS), problem.scene.settings.exact
    for number in range(first_round, ROUNDS):
        surfaces = SurfaceFit(problem, guides, strides, number)
        guides = surfaces.next_guides(surfaces.cut())
    strides = np.ones_like(strides) if exact else _strides(problem, 1, _LAST_COLUMNS)
    last = SurfaceFit(problem, guides, strides, ROUNDS)
    heights = last.cut(exact)
    if last.final:
        return _finished(problem, last.energy, heights, last.cliques)
    vars(problem).pop("features", None)  # as large as the image, and the last cut is the peak
    detail = (heights - last.guides).reshape(-1, *last.shape[1:])
    return nearest_to(problem, np.sort(guides + strata.filled(detail, strides, problem.lateral), 0))


def _strides(problem: StackedProblem, usual: int, most_columns: int) -> np.ndarray:
    strides = np.maximum(np.rint(usual * problem.wide), 1).astype(int)
    while np.prod(counts := problem.lateral / strides) > most_columns:
        strides[np.argmax(counts / np.sqrt(problem.lateral))] += 1
    return strides


def nearest_to(problem: StackedProblem, guides: np.ndarray) -> LayerCut:
    """The surfaces that keep all marks and rules, and lie closest to `guides`."""
    wanted, cliques = flat(guides), problem.scene.cliques()

    def distance(k: int, pixels: np.ndarray) -> np.ndarray:
        rows, columns = np.divmod(pixels, wanted.shape[1])
        return np.square(rows - wanted[k, columns])

    energy = SurfaceEnergy(problem.scene.shape, {}, {"position": distance}, problem.rules, cliques)
    low, high = map(flat, problem.bounds)
    nearest = np.rint(wanted).astype(np.intp)
    heights, most = energy.narrowed((low, high), (nearest, nearest))
    if cliques or (heights != most).any():  # otherwise each height is at its own minimum
        if not problem.scene.settings.exact:
            low, high = energy.narrowed((low, high), (heights - _LEEWAY, most + _LEEWAY))
        heights = energy.solve((low, high), problem.cancel)
    return _finished(problem, energy, heights, cliques)


def _finished(
    problem: StackedProblem,
    energy: SurfaceEnergy,
    found: np.ndarray,
    all_cliques: list[LayerCliques],
) -> LayerCut:
    exact = problem.scene.settings.exact
    heights = found if exact else _without_specks(problem, energy, found)
    labels = labels_below(heights.reshape(-1, *problem.lateral), problem.depth)
    terms = energy.score(heights)
    for cliques in all_cliques:
        terms["cliques"] = cliques.score(labels > k for k in range(len(heights)))
    return LayerCut(labels, terms, "exact" if exact else "band", int(np.abs(found - heights).sum()))


def _without_specks(
    problem: StackedProblem, energy: SurfaceEnergy, heights: np.ndarray
) -> np.ndarray:
    """Where a layer has vanished, its two borders round differently, and leave islands of it."""
    closed = heights.copy()
    low, high = map(flat, problem.bounds)
    for k in range(len(heights) - 1):
        thickness = closed[k + 1] - closed[k]
        if thickness.all():
            continue
        islands, count = ndi.label(thickness.reshape(problem.lateral))
        islands = islands.ravel()
        thick = (thickness > _SPECK_ROWS * problem.tall) | (low[k + 1] > high[k])
        kept = np.bincount(islands, thick, count + 1) > 0
        kept |= np.bincount(islands) > np.prod(_SPECK_COLUMNS * problem.wide)
        gone = ~kept[islands] & (thickness > 0)
        meeting = np.maximum(closed[k], low[k + 1])[gone]
        closed[: k + 1, gone] = np.where(
            closed[: k + 1, gone] == closed[k, gone], meeting, closed[: k + 1, gone]
        )
        closed[k + 1, gone] = meeting
    try:
        return energy.implied((np.maximum(closed, low), np.minimum(closed, high)))[0]
    except Contradiction:  # a rule asks for them
        return heights
