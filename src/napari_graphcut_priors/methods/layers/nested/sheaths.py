"""Many rings that stand out from both sides, such as myelin around axons."""

import numpy as np
from scipy import ndimage as ndi

from ....base import boxes
from ....base.masks import dilated
from ....cues.density import Density
from ....cues.geodesic import geodesic
from ....cues.layers import rings
from ....image.filters import blur
from ..feature_choice import confusion, error_rate
from ..scene import Scene
from .walls import contrast_axis

_CLEAR = 0.03
"""With less confusion of the looks, they place the borders better than the network."""
_MOST_ERRORS = 0.3
"""The network is not used if it gets more of the marks wrong."""
_THINNEST, _THINNER = 2.5, 0.3
"""In pixels, and as a quantile: people mark the larger fibres, and touching walls look thick."""
_UNEVEN = 4.0
"""Nats per thickness by which a wall is too thick."""
_LEAST_CHANCE = 0.65
"""An inside with a lower mean probability has no claim to a wall."""
_GLOW = (5.0, 9.0), (0.3, -0.7)
"""Mean thicknesses of the walls in pixels, and the nats for each."""
_OVERRULE = 2 * rings.FARTHEST_COST
"""The price of not following a stroke that corrects the network, next to that stroke."""
_REACH = 6.0, 0.7, 6.0
"""By class: how far such a stroke counts where nothing bounds it, in thicknesses of a sheath."""


def sheath_costs(scene: Scene, smooth: np.ndarray) -> np.ndarray | None:
    """Costs by label, if the network predicts the strokes. It has not seen them."""
    if scene.parents != [0, 1] or len(scene.shape) != 2:
        return None
    points, classes = scene.points, scene.classes
    samples = smooth[:, *points.T]
    if confusion(Density.fit(samples, classes, 3, tails=0.15).costs(samples), classes) < _CLEAR:
        return None
    axis = contrast_axis(samples, classes == 1, classes == 2)
    grey = np.tensordot(axis, smooth, 1)
    around, wall, within = (np.median(grey[*points[classes == k].T]) for k in range(3))
    if around >= wall:
        return None
    width = _thickness(scene, grey, (wall + within) / 2)
    costs = rings.sheath_costs(np.tensordot(axis, scene.colour, 1), width / scene.steps)
    if error_rate(costs[:, *points.T], classes) > _MOST_ERRORS:
        return None
    costs[1] += _glow(costs.argmin(axis=0))
    costs[1:] += _unevenness(costs, scene.steps)
    return _corrected(scene, costs, width)


def _glow(labels: np.ndarray) -> float:
    """The cost of a wall. Blur widens all walls by the same pixels, so thin ones the most."""
    lining = np.count_nonzero((labels == 1) & dilated(labels == 2))
    return float(np.interp(np.count_nonzero(labels == 1) / (lining or 1), *_GLOW))


def _unevenness(costs: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The cost of a wall that reaches farther from its inside than it does elsewhere around it."""
    labels = costs.argmin(axis=0)
    insides, count = ndi.label(labels == 2)
    chances = np.bincount(insides.ravel(), np.exp(-costs[2]).ravel()) / np.bincount(insides.ravel())
    insides[(chances < _LEAST_CHANCE)[insides]] = 0
    outline = (labels == 1) & dilated(labels == 0)
    if not insides.any() or not outline.any():
        return np.zeros(labels.shape, np.float32)
    distance, nearest = ndi.distance_transform_edt(insides == 0, steps, return_indices=True)
    owners = insides[*nearest]
    free = np.unique(owners[outline])
    widths = np.full(count + 1, np.inf)
    widths[free] = ndi.median(distance[outline], owners[outline], free)
    return (_UNEVEN * (distance / (widths[owners] + 0.5) - 0.8)).clip(0, _UNEVEN).astype(np.float32)


def _thickness(scene: Scene, grey: np.ndarray, halfway: float) -> float:
    """Of the marked sheaths, in half octaves, so that one more stroke seldom changes it."""
    own = scene.points[scene.classes == 1]
    depths = ndi.distance_transform_edt(blur(grey, 1) > halfway, scene.steps)[*own.T]
    width = max(2 * np.quantile(depths[depths > 0], _THINNER) if depths.any() else 0, _THINNEST)
    return float(rings.SHEATH_WIDTH * 2 ** (round(2 * np.log2(width / rings.SHEATH_WIDTH)) / 2))


def _corrected(scene: Scene, costs: np.ndarray, width: float) -> np.ndarray:
    """A stroke that the network gets wrong claims the pixels around it, up to the next wall."""
    wrong = costs[:, *scene.points.T].argmin(axis=0) != scene.classes
    toll = 1 + 2 * _REACH[0] * np.exp(-costs[1])
    for k in np.unique(scene.classes[wrong]):
        points, reach = scene.points[wrong & (scene.classes == k)], _REACH[k] * width
        box = boxes.grown(boxes.around(points), reach, boxes.whole(scene.shape))
        sources = np.zeros(boxes.shape_of(box), bool)
        sources[*(points - boxes.starts(box)).T] = True
        way = toll[box] if k != 1 else np.ones(sources.shape)
        near = (1 - geodesic(way, sources, reach, scene.steps)[0] / reach).clip(0)
        if k == 1:
            costs[::2, *box] += _OVERRULE / 4 * near
        else:  # holes and gaps are taken for each other
            held, other = costs[k][box], costs[2 - k][box]
            lower = np.minimum(held, other)
            held += np.minimum(3 * near, 1) * (lower - held)
            other += _OVERRULE / 2 * near
    return costs
