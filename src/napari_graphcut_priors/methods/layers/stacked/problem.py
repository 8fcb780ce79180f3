"""What all rounds of a stacked problem share: its scale, features, bounds and strokes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....base.control import Cancel
from ....cues.layers import strata
from ....image.filters import blur
from ....optimize.surfaces import SurfaceEnergy
from ..feature_choice import feature_sets
from ..scene import Scene


def flat(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(len(array), -1)


@dataclass
class StackedProblem:
    """Arrays by column keep the lateral shape; the solver's are flat."""

    scene: Scene
    hints: tuple[np.ndarray, np.ndarray]
    """Points in every layer, and their labels."""
    cancel: Cancel

    def __post_init__(self) -> None:
        scene = self.scene
        self.depth, self.lateral = scene.shape[0], scene.shape[1:]
        sizes, steps = np.array(self.lateral), scene.steps[1:]
        widest = sizes.argmax()
        scale = max(sizes[widest] / 750, 0.35) * steps[widest] / steps
        self.wide = np.minimum(scale, np.maximum(sizes / 750, 0.35 * sizes / sizes.max()))
        self.tall = 1.0
        self.grain: np.ndarray | None = None
        """Per feature, the usual slope within the tissue."""

        self.rules = scene.rules()
        low = np.zeros((scene.count - 1, *self.lateral), np.intp)
        high = low + self.depth
        for k in range(scene.count - 1):
            before, after = scene.points[scene.classes <= k], scene.points[scene.classes > k]
            np.maximum.at(low[k], tuple(before[:, 1:].T), before[:, 0] + 1)
            np.minimum.at(high[k], tuple(after[:, 1:].T), after[:, 0])
        bounds = SurfaceEnergy(scene.shape, {}, {}, self.rules).implied((flat(low), flat(high)))
        self.bounds = [bound.reshape(low.shape) for bound in bounds]

    @cached_property
    def features(self) -> np.ndarray:
        sets = feature_sets(self.scene, *self.hints)
        return blur(
            sets[0] if len(sets) == 1 else np.concatenate(sets), (0, 0.4, *[0] * len(self.lateral))
        )

    def first_guides(self) -> np.ndarray:
        points, _ = self.hints
        self.course = strata.course(self.scene.colour, points, max(self.wide[-1], 1.0))
        middles = self._along_course()
        levels = flat(middles - self.course).mean(axis=1)
        self.tall = float(np.clip(np.median(np.diff(levels)) / 12, 1, 3))
        return np.add.outer((levels[1:] + levels[:-1]) / 2, self.course)

    def follow(self, guides: np.ndarray) -> None:
        """Start from the surfaces of a neighbouring slice instead."""
        self.course = guides.mean(axis=0)
        gaps = np.diff(flat(guides).mean(axis=1))
        self.tall = float(np.clip(np.median(gaps) / 12, 1, 3)) if len(gaps) else 1.0

    def middles(self, guides: np.ndarray, first: bool) -> np.ndarray:
        """Each layer's strokes, joined by a line that follows the course or its borders."""
        if first:
            return self._along_course()
        ends = np.concatenate([guides[:1], guides, guides[-1:]])
        return self._middles((ends[1:] + ends[:-1]) / 2)

    def _along_course(self) -> np.ndarray:
        return np.sort(self._middles(np.array([self.course] * self.scene.count)), axis=0)

    def _middles(self, lines: np.ndarray) -> np.ndarray:
        points, classes = self.hints
        offsets = points[:, 0] - lines[classes, *points[:, 1:].T]
        return lines + [
            weights @ (np.bincount(cells, offsets[classes == k]) / np.bincount(cells))
            for k, (cells, weights, _) in enumerate(self.joints)
        ]

    @cached_property
    def joints(self) -> list[strata.Joints]:
        points, classes = self.hints
        return [
            strata.joints(points[classes == k, 1:], self.lateral, 1 / self.wide)
            for k in range(self.scene.count)
        ]
