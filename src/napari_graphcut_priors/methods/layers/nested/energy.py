"""Layers of any shape: rings, shells and trees of regions."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi

from ....base.control import Cancel, stop_if
from ....cues.density import Density
from ....cues.layers import layout
from ....cues.nearness import log_distances
from ....image.filters import blur
from ....image.noise import noise_level
from ....mincut import Offset, Sites
from ....priors import Contrast
from ..cutter import Cutter
from ..feature_choice import confusion, feature_sets, spread, with_texture
from ..scene import LayerCut, Scene
from .sheaths import sheath_costs
from .walls import stroked_walls

# Weights are in nats per pixel. Those named "many" hold when all objects are wanted.
_TAILS, _MANY_TAILS = 0.15, 0.6
"""The share of a layer's looks that may be unlike any of its strokes."""
_BORDER, _MANY_BORDER = 1.0, 0.5
_SURROUND = 5.0
"""The radius, in pixels, against which local contrast is taken."""
_HALFWAY = 1.5
"""Draws a border to the middle of a slope."""
_NEARNESS = 1.6
_NO_DOUBT, _CLEAR, _FULL_DOUBT = 0.01, 0.07, 0.2
"""The confusion of the looks from which place counts, shape counts, and shape counts in full."""
_MANY_OBJECTS = 3
WALLS, _SHEATHS = 3.0, 2.0
"""Of the networks for one ring and for many."""
LOOKS_YIELD = 0.9
"""The share of its weight that appearance gives up to a ring's network."""


def segment_nested(scene: Scene, cancel: Cancel) -> LayerCut:
    settings, points, classes = scene.settings, scene.points, scene.classes
    if settings.energy == "thesis":
        cutter = _thesis_cutter(scene, cancel)
        return cutter.solution(cutter.cut())
    learnt = scene.given is None
    many = settings.objects == "all"
    many |= settings.objects == "auto" and (not learnt or layout.interleaved(points, classes))
    smooth, unit = smoothed(scene, points)
    costs = _many_costs(scene, smooth) if many else _single_costs(scene, smooth, unit)
    stop_if(cancel)
    cutter = Cutter(scene, costs, border_weights(scene, smooth, unit, many), cancel)
    del smooth
    sets = cutter.cut(smooth_costs="rings" in costs and "nearness" not in costs)
    if many:
        return cutter.solution(sets)
    unmarked, marked_count = _unmarked(scene, sets)
    if settings.objects == "auto" and (marked_count >= _MANY_OBJECTS or _many_insides(scene, sets)):
        del cutter, costs
        every = settings.model_copy(update={"objects": "all"})
        return segment_nested(replace(scene, settings=every), cancel)
    return cutter.solution(sets & ~unmarked)._replace(dropped=int(unmarked.sum()))


def _many_insides(scene: Scene, sets: np.ndarray) -> bool:
    """Whether the strokes lie in several rings that touch, and so were cut as one object."""
    if scene.count < 3:
        return False
    marked = np.unique(ndi.label(sets[-1])[0][*scene.points[scene.classes == scene.count - 1].T])
    if len(marked) in range(2, _MANY_OBJECTS + 1) and scene.given is None:
        return sheath_costs(scene, smoothed(scene, scene.points)[0]) is not None
    return len(marked) > _MANY_OBJECTS


def _single_costs(scene: Scene, smooth: np.ndarray, unit: float) -> dict[str, np.ndarray]:
    points, classes = scene.points, scene.classes
    looks = _appearance(scene, smooth, many=False)
    costs, doubt = {"appearance": looks}, scene.settings.nearness
    if doubt is None:
        doubt = confusion(looks[:, *points.T], classes) if scene.given is None else 0.0
    if doubt <= _NO_DOUBT or len(np.unique(classes)) < scene.count:
        return costs
    # Shape is presumed only as far as appearance leaves doubt.
    trust = 0.0
    if len(scene.shape) == 2 and doubt > _CLEAR and (walls := stroked_walls(scene)) is not None:
        trust = shape_trust(doubt)
        costs = {"appearance": looks * (1 - LOOKS_YIELD * trust), "rings": walls * WALLS * trust}
    if trust < 1:
        costs["nearness"] = _nearness_costs(scene, smooth / unit) * (doubt * (1 - trust))
    return costs


def _many_costs(scene: Scene, smooth: np.ndarray) -> dict[str, np.ndarray]:
    costs, learnt = {}, scene.given is None
    if (
        learnt
        and scene.settings.features == "auto"
        and (found := sheath_costs(scene, smooth)) is not None
    ):
        costs["rings"] = _SHEATHS * found
    else:
        costs["appearance"] = looks = _appearance(scene, smooth, many=True)
        if learnt and (holes := _hole_shapes(scene, looks)) is not None:
            costs["holes"] = holes
    if scene.settings.nearness and len(np.unique(scene.classes)) == scene.count:
        unit = spread(smooth[:, *scene.points.T])
        costs["nearness"] = _nearness_costs(scene, smooth / unit) * scene.settings.nearness
    return costs


def _nearness_costs(scene: Scene, image: np.ndarray) -> np.ndarray:
    far = log_distances(image, scene.points, scene.classes, scene.count, scene.steps)
    return far * _NEARNESS


def shape_trust(doubt: float) -> float:
    """How much a ring's expected shape counts, given the `confusion` of its looks."""
    return float(np.interp(doubt, (_CLEAR, _FULL_DOUBT), (0, 1)))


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
    looks = costs[0] if len(costs) == 1 else with_texture(costs[0], costs[1], points, classes)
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


def _hole_shapes(scene: Scene, looks: np.ndarray) -> np.ndarray | None:
    """Where rings look the same inside and out, as myelin does, the holes' shapes tell."""
    if scene.parents != [0, 1] or len(scene.shape) != 2:
        return None
    ends = scene.classes != 1
    points, classes = scene.points[ends], scene.classes[ends] // 2
    if confusion(looks[::2, *points.T], classes) < 0.25:
        return None
    ring = blur(looks[1] - np.minimum(looks[0], looks[2]), 0.5) < 1
    shapes = layout.hole_sprawl(ring)[None]
    outside, inside = Density.fit(shapes[:, *points.T], classes, 2, 0.25).costs(shapes)
    lean = 2 * (inside - outside).clip(-2, 2) * ~ring
    return np.array([(-lean).clip(0), 0 * lean, lean.clip(0)])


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
