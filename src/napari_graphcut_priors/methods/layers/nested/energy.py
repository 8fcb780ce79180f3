"""Layers of any shape: rings, shells and trees of regions."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi

from ....base import boxes
from ....base.control import Cancel, stop_if
from ....cues import layout
from ....cues.density import Density
from ....image.filters import blur
from ....image.noise import noise_level
from ....mincut import Offset, Sites
from ....optimize.nested import membership
from ....priors import Contrast
from ..cutter import Cutter
from ..feature_choice import feature_sets, spread
from ..scene import LayerCut, Scene

_TAILS = 0.15
_MANY_TAILS = 0.6
_BORDER = 1.0
_SURROUND = 5.0
_MANY_BORDER = 0.5
_HALFWAY = 1.5
_NEARNESS = 1.6
_WIDTH = 2.0
_ROUND = 2.0
_MIRROR = 3.0


def segment_nested(scene: Scene, cancel: Cancel) -> tuple[LayerCut, int]:
    """Also returns how many pixels were dropped after the cut."""
    settings, points, classes = scene.settings, scene.points, scene.classes
    if settings.energy == "thesis":
        cutter = _thesis_cutter(scene, cancel)
        return cutter.solution(cutter.cut()), 0
    learnt = scene.given is None
    many = settings.objects == "all"
    many |= settings.objects == "auto" and (not learnt or layout.interleaved(points, classes))
    smooth, unit = smoothed(scene, points)
    looks = _appearance(scene, smooth, many)
    costs, nearness = {"appearance": looks}, settings.nearness
    if nearness is None:
        nearness = _confusion(looks, points, classes) if learnt and not many else 0.0
    if nearness > 0.01 and len(np.unique(classes)) == scene.count:
        costs["nearness"] = layout.remoteness(
            smooth / unit, points, classes, scene.count, scene.steps
        )
        costs["nearness"] *= nearness * _NEARNESS
    if many and learnt and (holes := _hole_shapes(scene, looks)) is not None:
        costs["holes"] = holes
    stop_if(cancel)
    cutter, draft = Cutter(scene, costs, border_weights(scene, smooth, unit, many), cancel), None
    del smooth

    # Shape is presumed only as far as appearance leaves doubt.
    if not many and nearness > 0.05 and len(scene.shape) == 2 and any(scene.parents):
        draft = cutter.draft()
        if (rings := _even_rings(scene, draft & ~_unmarked(scene, draft)[0])) is not None:
            cutter.add("rings", rings * min(3 * nearness, 1))
            draft = None
    sets = cutter.cut(draft)
    if many:
        return cutter.solution(sets), 0
    unmarked, marked_count = _unmarked(scene, sets)
    if settings.objects == "auto" and marked_count >= 3:
        del cutter, costs, looks
        every = settings.model_copy(update={"objects": "all"})
        return segment_nested(replace(scene, settings=every), cancel)
    return cutter.solution(sets & ~unmarked), int(unmarked.sum())


def smoothed(scene: Scene, points: np.ndarray) -> tuple[np.ndarray, float]:
    """The colour, smoothed until its noise is well below its spread at `points`; that spread."""
    colour = scene.colour
    samples = colour[:, *points.T] if len(points) > 1 else colour.reshape(len(colour), -1)
    sigma = min(noise_level(colour[0]) / (0.5 * spread(samples)), 3) / scene.steps
    smooth = blur(colour, (0, *np.where(sigma > 0.35, sigma, 0).round(1)))
    return smooth, spread(smooth[:, *points.T] if len(points) > 1 else samples)


def border_weights(
    scene: Scene, smooth: np.ndarray, unit: float, many: bool = False, floor: float = 0.4
) -> dict[Offset, np.ndarray]:
    weight = scene.settings.smoothness * (_MANY_BORDER if many else _BORDER)
    contrast = Contrast(list(smooth), unit, scene.neighbours, weight, floor, per_length=True)
    return contrast.weights(Sites(scene.shape))


def _appearance(scene: Scene, smooth: np.ndarray, many: bool) -> np.ndarray:
    if scene.given is not None:
        return scene.given
    points, classes, tails = scene.points, scene.classes, _MANY_TAILS if many else _TAILS
    if local := many and len(smooth) == 1:
        # Objects differ in brightness, but each stands out from its own surroundings.
        around = blur(smooth, (0, *_SURROUND / scene.steps))
        smooth = np.concatenate([smooth, 2 * (smooth - around)])
    sets = [smooth if s is scene.colour else s for s in feature_sets(scene, points, classes)]
    costs = [Density.fit(s[:, *points.T], classes, scene.count, tails=tails).costs(s) for s in sets]
    looks = costs[0] if len(costs) == 1 else 0.5 * costs[0] + costs[1]
    if local:
        _lean_halfway(scene, looks, smooth[1])
    return looks


def _lean_halfway(scene: Scene, looks: np.ndarray, contrast: np.ndarray) -> None:
    """Strokes show no greys from between two layers, so move borders to the middle of the slope."""
    contrast = contrast / (
        np.sqrt(blur(contrast**2, 2 * _SURROUND / scene.steps)) + 0.3 * contrast.std() + 1e-9
    )
    marked = np.bincount(scene.classes, contrast[*scene.points.T]) / np.bincount(scene.classes)
    for cost, usual in zip(looks, marked, strict=True):
        cost -= np.float32(_HALFWAY * (usual - marked.min()) / (np.ptp(marked) or 1)) * contrast
    looks -= looks.min(axis=0)


def _confusion(costs: np.ndarray, points: np.ndarray, classes: np.ndarray) -> float:
    """From 0 if appearance tells the marks apart, to 1 if it gets half of them wrong."""
    odds = np.exp(-costs[:, *points.T])
    own = odds[classes, np.arange(len(classes))] / odds.sum(axis=0)
    return min(2 * float(1 - np.mean(np.bincount(classes, own) / np.bincount(classes))), 1)


def _hole_shapes(scene: Scene, looks: np.ndarray) -> np.ndarray | None:
    """Where rings look the same inside and out, as myelin does, the holes' shapes tell."""
    if scene.parents != [0, 1] or len(scene.shape) != 2:
        return None
    ends = scene.classes != 1
    points, classes = scene.points[ends], scene.classes[ends] // 2
    if _confusion(looks[::2], points, classes) < 0.25:
        return None
    ring = blur(looks[1] - np.minimum(looks[0], looks[2]), 0.5) < 1
    shapes = layout.hole_sprawl(ring)[None]
    outside, inside = Density.fit(shapes[:, *points.T], classes, 2, 0.25).costs(shapes)
    lean = 2 * (inside - outside).clip(-2, 2) * ~ring
    return np.array([(-lean).clip(0), 0 * lean, lean.clip(0)])


def _even_rings(scene: Scene, sets: np.ndarray) -> np.ndarray | None:
    """A stroke that keeps its distance from the inside runs along the middle of an even ring."""
    costs, steps, holds = None, scene.steps.tolist(), membership(scene.parents)
    box = boxes.grown(boxes.around_mask(sets.max(axis=0)), 8, boxes.whole(scene.shape))
    for label in set(scene.parents) - {0}:
        inner = sets[np.equal(scene.parents, label)][:, *box].max(axis=0)
        own = scene.points[scene.classes == label] - boxes.starts(box)
        if not inner.any() or not len(own) or not layout.encircles(inner, own, steps):
            continue
        if costs is None:
            costs = np.zeros((scene.count, *scene.shape), np.float32)
        rounded = layout.rounded(inner, own)
        beyond = layout.beyond_width(rounded, own, steps)
        too_far = np.full(scene.shape, max(beyond.max(), 0))
        too_far[box] = beyond
        costs[holds[label - 1]] += _WIDTH * too_far
        costs[label][box] += _ROUND * (rounded > inner)
        if (outside := ~sets[label - 1][box]).any():
            costs[label][box] += _MIRROR * layout.beyond_width(outside, own, steps).clip(0)
    return costs


def _unmarked(scene: Scene, sets: np.ndarray) -> tuple[np.ndarray, int]:
    """The objects that are not wanted, since they hold no mark; and how many do hold one."""
    pieces, count = ndi.label(sets.any(axis=0), np.ones((3,) * len(scene.shape)))
    marked = np.zeros(count + 1, bool)
    marked[pieces[*scene.points.T]] = marked[0] = True
    marked_count = int(marked[1:].sum())
    if scene.settings.objects == "auto" and marked_count != 1:
        marked[:] = True
    return ~marked[pieces], marked_count


def _thesis_cutter(scene: Scene, cancel: Cancel) -> Cutter:
    """Eqs. 5.28 to 5.34."""
    values = np.concatenate(feature_sets(scene, scene.points, scene.classes))
    sites, costs = Sites(scene.shape), scene.given
    if costs is None:
        bandwidth = math.sqrt(2 * len(values)) / 10
        density = Density.fit(values[:, *scene.points.T], scene.classes, scene.count, bandwidth)
        costs = density.costs(values)
    pairs = map(sites.pairs, scene.neighbours)
    squares = np.concatenate(
        [((values[:, *p] - values[:, *q]) ** 2).sum(0) for p, q in pairs], None
    )
    sigma = max(math.sqrt(squares.mean()), 1e-6)
    floor = float(np.exp(-squares / (2 * sigma**2)).mean())
    contrast = Contrast(list(values), sigma, scene.neighbours, scene.settings.smoothness, floor)
    return Cutter(scene, {"appearance": costs}, contrast.weights(sites), cancel)
