"""Which features tell a scene's layers apart."""

import numpy as np

from ...cues import features
from ...cues.layers import layout
from .scene import Scene

_CONFUSED = 0.15
"""The share of one layer's marks that colour may take for another's."""


def feature_sets(scene: Scene, points: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    """Colour, texture or both, as the settings or the samples at `points` ask."""
    choice = scene.settings.features
    if choice == "auto":
        helps = scene.given is None and layout.texture_helps(
            scene.colour, points, classes, scene.count
        )
        choice = "both" if helps else "colour"
    if choice == "colour":
        return [scene.colour]
    texture = features.texture(scene.colour[0], spacing=scene.steps.tolist())
    return [texture] if choice == "texture" else [scene.colour, texture]


def with_texture(
    colour: np.ndarray, texture: np.ndarray, points: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Costs in which texture decides only among the layers that colour confuses.

    Texture is blurred, and strokes do not show what it does at a border: there it would overrule
    a colour that is right.
    """
    from scipy.sparse.csgraph import connected_components

    count, guesses = len(colour), colour[:, *points.T].argmin(axis=0)
    taken_for = np.bincount(classes * count + guesses, minlength=count**2).reshape(count, count)
    groups = connected_components(
        taken_for > _CONFUSED * taken_for.sum(axis=1, keepdims=True), directed=False
    )[1]
    costs = 0.5 * colour + texture
    for group in np.unique(groups):
        own = groups == group
        costs[own] += colour[own].min(axis=0) - costs[own].min(axis=0)
    return costs


def spread(samples: np.ndarray) -> float:
    """The deviation of samples of all layers, which serves as the unit of contrast."""
    return max(float(np.sqrt(samples.var(axis=1).sum())), 1e-3)


def error_rate(costs: np.ndarray, classes: np.ndarray) -> float:
    """The share of each class's samples whose cheapest class is another, averaged over classes."""
    wrong = costs.argmin(axis=0) != classes
    return float(np.mean([wrong[classes == k].mean() for k in np.unique(classes)]))


def confusion(costs: np.ndarray, classes: np.ndarray) -> float:
    """From 0 if the samples' `costs` tell their classes apart, to 1 if half of them go wrong."""
    odds = np.exp(-costs)
    own = odds[classes, np.arange(len(classes))] / odds.sum(axis=0)
    return min(2 * float(1 - np.mean([own[classes == k].mean() for k in np.unique(classes)])), 1)
