"""Single rings, such as the wall of a heart or a vessel, where looks alone leave doubt."""

import numpy as np
from scipy import ndimage as ndi

from ....base import boxes
from ....base.boxes import Box
from ....base.masks import eroded
from ....cues.layers import rings
from ....cues.layers.rings import Ring
from ....image.filters import blur
from ....optimize.nested import membership
from ..scene import Scene

_LEAST_ARC = 0.33
"""The share of a turn that a stroke must cover to stand for a ring."""
_RADIAL_SCATTER = 0.25
"""How far such a stroke may stray from a circle, as a share of the radius."""
_OUTER_RADIUS = 1.2
"""A first guess, against the stroke's radius."""
_LINING = (0.08, 0.2), (-1.0, 0.4)
"""How far an inside darkens towards its wall's grey, and the nats against the wall for each."""
_NEAR = 1.5
"""How far around a ring its next slice is read, in radii."""
_SOLIDITY = 0.85
"""The share of its convex hull that a compact object fills."""


def ring_classes(scene: Scene, label: int) -> np.ndarray:
    """For each label: 0 if it lies around `label`, 1 if it is `label`, and 2 if it lies within."""
    classes = 2 * membership(scene.parents)[label - 1].astype(np.intp)
    classes[label] = 1
    return classes


def contrast_axis(samples: np.ndarray, bright: np.ndarray, dark: np.ndarray) -> np.ndarray:
    """The mix of channels that makes the samples `bright` brighter than the samples `dark`."""
    return samples[:, bright].mean(axis=1) - samples[:, dark].mean(axis=1) + np.float32(1e-6)


def stroked_walls(scene: Scene) -> np.ndarray | None:
    """Costs by label, for each layer whose strokes run around those of the layers within."""
    costs, samples = None, scene.colour[:, *scene.points.T]
    for label in sorted(set(scene.parents) - {0}):
        by_label = ring_classes(scene, label)
        classes = by_label[scene.classes]
        if (ring := _encircled(scene.points, classes, scene.steps)) is None:
            continue
        grey = np.tensordot(contrast_axis(samples, classes == 2, classes == 1), scene.colour, 1)
        box, found = rings.wall_costs(grey, scene.steps, ring, (scene.points, classes), rough=True)
        if (filled := found.argmin(axis=0) > 0).any():
            ring = Ring.of(filled, scene.steps, box)
            box, found = rings.wall_costs(grey, scene.steps, ring, (scene.points, classes))
        found[1] += _lining_cost(grey[box], found.argmin(axis=0))
        own = _together([(box, found)], scene.shape)[by_label]
        costs = own if costs is None else costs + own
    return costs


def _lining_cost(grey: np.ndarray, classes: np.ndarray) -> float:
    """People leave a ragged lining to the inside, as does the network. An even inside has none."""
    if not (inside := eroded(classes == 2)).any() or not (classes == 1).any():
        return _LINING[1][-1]
    low, usual = np.quantile(blur(grey, 0.7)[inside], [0.1, 0.5])
    contrast = max(usual - np.median(grey[classes == 1]), 1e-9)
    return float(np.interp((usual - low) / contrast, *_LINING))


def carried_walls(
    classes: np.ndarray, before: np.ndarray, grey: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Costs by ring class in the slice `grey`, from the `classes` of the slice `before`."""
    objects, parts = ndi.label(classes)[0], []
    for number, box in enumerate(ndi.find_objects(objects), 1):
        ring = Ring.of(objects[box] == number, steps, box)
        near = boxes.grown(box, _NEAR * max(ring.radius, 3) / steps, boxes.whole(grey.shape))
        own = objects[near] == number
        ring = ring._replace(centre=ring.centre - boxes.starts(near))
        found, costs = rings.next_wall_costs(
            grey[near], steps, ring, before[near], np.array([own, own & (classes[near] == 2)])
        )
        parts.append((boxes.out_of(found, near), costs))
    return _together(parts, grey.shape)


def are_compact(scene: Scene, labels: np.ndarray) -> bool:
    """Whether each layer is made of plump objects or rings, with one inside at most."""
    from skimage.measure import label, regionprops

    return scene.parents == list(range(scene.count - 1)) and all(
        part.solidity >= _SOLIDITY and label(labels[part.slice] * part.image > k).max() <= 1
        for k in range(1, max(scene.count - 1, 2))
        for part in regionprops(label(labels >= k))
    )


def _together(parts: list[tuple[Box, np.ndarray]], shape: tuple[int, ...]) -> np.ndarray:
    """At each pixel, the costs of the ring that most likely holds it."""
    costs = np.zeros((3, *shape), np.float32)
    costs[1:] = rings.FARTHEST_COST
    for box, own in parts:
        np.copyto(costs[:, *box], own, where=own[0] > costs[0][box])
    return costs


def _encircled(points: np.ndarray, classes: np.ndarray, steps: np.ndarray) -> Ring | None:
    """The ring along whose wall the strokes run, by a least-squares circle."""
    wall, within = (points[classes == k] * steps for k in (1, 2))
    if len(wall) < 8 or not len(within):
        return None
    terms = np.column_stack([2 * wall, np.ones(len(wall))])
    fitted = np.linalg.lstsq(terms, np.square(wall).sum(axis=1))[0][:2]
    for centre in (fitted, within.mean(axis=0)):  # a short arc fixes no centre
        radii = np.linalg.norm(wall - centre, axis=1)
        sectors = np.unique(np.floor(np.arctan2(*(wall - centre).T) * 12 / np.pi))
        inside = np.median(np.linalg.norm(within - centre, axis=1)) < radii.mean()
        even = radii.std() <= _RADIAL_SCATTER * radii.mean()
        if inside and even and len(sectors) >= 24 * _LEAST_ARC:
            return Ring(centre / steps, _OUTER_RADIUS * radii.mean())
    return None
