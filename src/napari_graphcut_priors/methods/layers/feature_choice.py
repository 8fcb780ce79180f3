"""Which features tell a scene's layers apart."""

import numpy as np

from ...cues import features, layout
from .scene import Scene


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


def spread(samples: np.ndarray) -> float:
    """The deviation of samples of all layers, which serves as the unit of contrast."""
    return max(float(np.sqrt(samples.var(axis=1).sum())), 1e-3)
