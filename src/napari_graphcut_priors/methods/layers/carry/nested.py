"""Rings and other unstacked layers, from one slice to the next."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ....base.control import Cancel
from ....base.masks import dilated, parts_touching
from ....cues.density import Density
from ....models.losses import log_softmax
from ..cutter import Cutter
from ..feature_choice import confusion
from ..nested import walls
from ..nested.energy import LOOKS_YIELD, WALLS, border_weights, shape_trust, smoothed
from ..scene import LayerCut, Scene

_PULL = 0.25
"""The price per pixel of distance from where a layer was."""
_SURROUNDINGS = 0.5
"""How far around the objects the outermost layer's looks are learnt, against their radius."""
_MOST_LEAN = 3.0
"""Nats."""
_SEEN, _CLOSED = 0.5, 0.55
"""A wall has ended unless it has that probability along that share of its length."""
_SAMPLES = 20_000
_TAILS = 0.15


class NestedCarrier:
    """Looks are learnt from the key slice alone, so that an error does not teach the next slice."""

    def __init__(self, key: Scene, labels: np.ndarray) -> None:
        self.key, self.before, self.labels = key, key, labels
        known = np.ones(labels.shape, bool) if key.mask is None else key.mask
        radius = np.sqrt(np.count_nonzero(labels) / np.pi / max(ndi.label(labels)[1], 1))
        near = known & dilated(labels > 0, int(_SURROUNDINGS * radius) + 3)
        points = np.argwhere(near if near.any() else known)
        self.points = points[:: len(points) // _SAMPLES | 1]
        self.classes = labels[*self.points.T]
        samples = smoothed(key, self.points)[0][:, *self.points.T]
        looks = Density.fit(samples, self.classes, key.count, tails=_TAILS).costs(samples)
        doubt = (
            confusion(looks, self.classes)
            if key.settings.nearness is None
            else key.settings.nearness
        )
        compact = key.given is None and labels.any() and walls.are_compact(key, labels)
        self.trust = shape_trust(doubt) if compact else 0.0
        self.axes = {}
        for label in range(1, max(key.count - 1, 2)) if self.trust else ():
            own = walls.ring_classes(key, label)[self.classes]
            if (own == 1).any():
                self.axes[label] = walls.contrast_axis(
                    samples, own == (2 if 2 in own else 0), own == 1
                )
        self.leans = {label: self._leaning(label) for label in self.axes}

    @property
    def ended(self) -> bool:
        return not self.labels.any()

    def step(self, scene: Scene, cancel: Cancel) -> tuple[LayerCut, float]:
        """The layers of the next slice, and the confidence in them."""
        # Both slices get one scale of grey, or an empty slice's noise would be stretched.
        both = np.concatenate([self.key.channels, scene.channels], axis=-1)
        smooth, unit = smoothed(replace(scene, channels=both), self.points)
        samples, smooth = smooth[:, *self.points.T], smooth[..., scene.shape[-1] :]
        looks = scene.given
        if looks is None:
            looks = Density.fit(samples, self.classes, scene.count, tails=_TAILS).costs(smooth)
        costs = {"appearance": looks * (1 - LOOKS_YIELD * self.trust)}
        if self.trust < 1:
            costs["pull"] = self._pull(scene) * (1 - self.trust)
        evidence: Any = sum(costs.values())
        if self.axes:
            evidence = sum(
                (self._walls(scene, label, self.labels) + lean)[walls.ring_classes(scene, label)]
                for label, lean in self.leans.items()
            )
            costs["rings"] = evidence * WALLS * self.trust
        cutter = Cutter(scene, costs, border_weights(scene, smooth, unit), cancel)
        sets = cutter.cut(smooth_costs=self.trust == 1)
        chances = np.exp(log_softmax(-evidence))
        anchors = dilated(self.labels > 0) & (not self.axes or _is_closed(sets, chances))
        anchors[*scene.points.T] = True
        solution = cutter.solution(sets & parts_touching(sets.max(axis=0), anchors))
        confidence = _expected_dice(chances, solution[0], self.labels)
        self.before, self.labels = scene, solution[0]
        return solution, confidence

    def _walls(self, scene: Scene, label: int, labels: np.ndarray) -> np.ndarray:
        """Costs by ring class, given the `labels` of the slice before."""
        grey, before = (np.tensordot(self.axes[label], s.colour, 1) for s in (scene, self.before))
        return walls.carried_walls(
            walls.ring_classes(scene, label)[labels], before, grey, scene.steps
        )

    def _leaning(self, label: int) -> np.ndarray:
        """Costs by ring class with which the network gives the key slice its own areas.

        People differ in where they draw a border, and the network would drift to its own habit.
        """
        costs = self._walls(self.key, label, self.labels)
        classes, leans = walls.ring_classes(self.key, label)[self.labels], [0.0]
        for k in (1, 2):
            gains = (costs[k:].min(axis=0) - costs[:k].min(axis=0)).ravel()
            area = np.count_nonzero(classes >= k)
            leans.append(
                -np.partition(gains, area - 1)[area - 1].clip(-_MOST_LEAN, _MOST_LEAN)
                if area
                else 0
            )
        return np.cumsum(leans, dtype=np.float32)[:, None, None]

    def _pull(self, scene: Scene) -> np.ndarray:
        labels, mask = self.labels, self.before.mask
        pull = np.full((scene.count, *labels.shape), _PULL * max(labels.shape), np.float32)
        for k in np.unique(labels if mask is None else labels[mask]):
            elsewhere = labels != k if mask is None else (labels != k) | ~mask
            pull[k] = _PULL * ndi.distance_transform_edt(elsewhere, scene.steps)
        return pull


def _is_closed(sets: np.ndarray, chances: np.ndarray) -> bool:
    """Whether the outer wall is seen around most of its inside, and not only forced there."""
    inside = sets[1:].max(axis=0, initial=False)
    lining = sets[0] & dilated(inside) & ~inside
    return not lining.any() or bool((chances[1][lining] > _SEEN).mean() > _CLOSED)


def _expected_dice(chances: np.ndarray, labels: np.ndarray, before: np.ndarray) -> float:
    """Of the inner layers. Where none is left, the chance that they have ended."""
    if not labels.any():
        return float(chances[0][before > 0].mean()) if before.any() else 1.0
    shared = np.take_along_axis(chances, labels[None], 0)[0][labels > 0].sum()
    near = dilated((labels > 0) | (before > 0), 3)
    return float(2 * shared / (np.count_nonzero(labels) + chances[1:, near].sum()))
