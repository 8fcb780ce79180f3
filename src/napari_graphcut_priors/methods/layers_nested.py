"""Layers of any shape: rings, shells and trees of regions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..base.control import Cancel, stop_if
from ..cues import features, layout
from ..cues.density import Density
from ..cues.filters import blur
from ..mincut import Offset, Sites
from ..mincut.links import Link
from ..optimize import nested_bands
from ..optimize.nested import Bounds, NestedEnergy, labels_of, link_score, membership
from ..priors import Contrast, nesting
from .layers_look import feature_sets, spread
from .layers_scene import Scene, Solution
from .result import Optimum

_BLUR = 0.6
_NOISE = 0.25
_BORDER = 2.0
_BORDER_3D = 0.6
_BORDER_MANY = 1.0
_FLOOR = 0.4
_EDGE = 0.5
_NEARNESS = 3.2
_CONFUSED = 0.25
_EVEN = 2.0
_BANDWIDTH = 0.0


@dataclass
class Cutter:
    """A scene's rules, with costs per label and pixel and weights per pair."""

    scene: Scene
    costs: dict[str, np.ndarray]
    contrast: Mapping[Offset, np.ndarray]
    cancel: Cancel
    pinned: Sequence[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    """Points and their labels that are held, besides the marks."""

    def __post_init__(self) -> None:
        scene, sites = self.scene, Sites(self.scene.shape)
        self.links = scene.rules()
        if scene.stacked:
            self.links += nesting.stacking(scene.count - 1, len(scene.shape))
        for offset, weights in self.contrast.items():
            cost = np.zeros(scene.shape, np.float32)
            cost[sites.pairs(offset)[0]] = weights
            self.links += [
                Link("contrast", k, k, offset, cost, True) for k in range(scene.count - 1)
            ]
        self.contrast = {}
        self.tethers, self.cliques = scene.tethers(), scene.cliques()
        self.holds = membership(scene.parents)
        gains = np.zeros((scene.count - 1, *scene.shape), np.float32)
        self.energy = NestedEnergy(gains, self.links, scene.mask)
        for name, cost in self.costs.items():
            self.add(name, cost)
        inside, outside = np.zeros((2, *gains.shape), bool)
        for points, classes in [*self.pinned, (scene.points, scene.classes)]:
            inside[:, *points.T], outside[:, *points.T] = (
                self.holds[:, classes],
                ~self.holds[:, classes],
            )
        self.bounds = self.energy.implied((inside, outside))
        self.optimum: Optimum = "exact"

    def add(self, name: str, cost: np.ndarray) -> None:
        self.costs[name] = cost
        for k, parent in enumerate(self.scene.parents):
            self.energy.gains[k] += cost[k + 1] - cost[parent]

    def draft(self) -> np.ndarray:
        """The sets under the links alone, found in bands."""
        return nested_bands.solve_in_bands(self.energy, self.bounds, self.cancel)

    def cut(self, draft: np.ndarray | None = None) -> np.ndarray:
        """The sets under all terms and rules."""
        scene, bounds = self.scene, self.bounds
        exact = scene.settings.exact or self.energy.gains.size <= nested_bands.SMALL
        self.optimum = "exact" if exact else "band"
        energy = replace(self.energy, extras=[*self.cliques, *self.tethers])
        if exact:
            sets = energy.solve(bounds, self.cancel)
        else:
            sets = self.draft() if draft is None else draft
            if self.cliques:
                reach = scene.settings.clique_size // 2
                sets = energy.solve(self._near(bounds, sets, reach), self.cancel)
        while True:
            stop_if(self.cancel)
            allowed = ~bounds[1] if scene.mask is None else scene.mask > bounds[1]
            if (losers := self._losers(sets)) is not None:
                bounds, reach = energy.implied((bounds[0], bounds[1] | losers)), 4
            elif tied := [t for t in self.tethers if t.tighten(sets, bounds[0], allowed)]:
                reach = math.ceil(max(t.thickness for t in tied) / min(scene.spacing))
            else:
                return sets
            self.optimum = "local"
            try:
                near = bounds if exact else self._near(bounds, sets, reach, losers)
                sets = energy.solve(near, self.cancel)
            except ValueError:  # the band is too narrow for the ties
                sets = energy.solve(bounds, self.cancel)

    def solution(self, sets: np.ndarray) -> Solution:
        labels, mask = labels_of(sets), self.scene.mask
        terms = link_score(self.links, sets, mask)
        for name, cost in self.costs.items():
            paid = np.take_along_axis(cost, labels[None], 0)[0]
            terms[name] = float((paid if mask is None else paid[mask]).sum(dtype=float))
        for cliques in self.cliques:
            terms["cliques"] = cliques.score(sets)
        if self.tethers and (stiffness := self.scene.settings.stiffness):
            terms["attraction"] = stiffness * sum(int(t.too_far(sets).sum()) for t in self.tethers)
        return labels, terms, self.optimum

    def _near(
        self, bounds: Bounds, sets: np.ndarray, reach: int, wrong: np.ndarray | None = None
    ) -> Bounds:
        """Open near the borders, and near what breaks a rule."""
        broken = np.zeros(self.scene.shape, bool) if wrong is None else wrong.any(axis=0)
        for tether in self.tethers:
            broken |= tether.too_far(sets)
        grown = [[nested_bands.dilated(s | broken, reach) for s in side] for side in (~sets, sets)]
        return self.energy.narrowed(bounds, (~np.array(grown[0]), ~np.array(grown[1])))

    def _losers(self, sets: np.ndarray) -> np.ndarray | None:
        """Where siblings overlap, all but the one that is forced there or gains most."""
        parents, losers = np.array(self.scene.parents), None
        for parent in np.flatnonzero(np.bincount(parents) > 1):
            siblings = np.flatnonzero(parents == parent)
            at = np.nonzero(sets[siblings].sum(axis=0) > 1)
            if not len(at[0]):
                continue
            paid = self.energy.gains[:, *at] * sets[:, *at]
            worth = np.where(sets[:, *at][siblings], self.holds[siblings, 1:] @ paid, np.inf)
            winner = np.where(self.bounds[0][:, *at][siblings], -np.inf, worth).argmin(axis=0)
            losers = np.zeros_like(sets) if losers is None else losers
            for i, k in enumerate(siblings):
                losers[k][at] = winner != i
        return losers


def segment_nested(scene: Scene, cancel: Cancel) -> tuple[Solution, int]:
    """Also returns how many pixels were dropped after the cut."""
    if scene.settings.energy == "thesis":
        cutter = _thesis_cutter(scene, cancel)
        return cutter.solution(cutter.cut()), 0
    settings, points, classes = scene.settings, scene.points, scene.classes
    smooth, unit = smoothed(scene, points)
    many = settings.objects == "all" or (
        settings.objects == "auto"
        and (scene.given is not None or layout.interleaved(points, classes))
    )
    costs = {"appearance": appearance(scene, smooth, points, classes)}
    weight = settings.nearness
    if weight is None:
        weight = (
            0
            if many or scene.given is not None
            else _confusion(costs["appearance"], points, classes)
        )
    if weight and len(np.unique(classes)) == scene.count:
        costs["nearness"] = layout.remoteness(
            smooth / unit, points, classes, scene.count, scene.steps
        )
        costs["nearness"] *= weight * _NEARNESS
    stop_if(cancel)
    cutter = Cutter(scene, costs, border_weights(scene, smooth, unit, many), cancel)
    del smooth
    if many:
        return cutter.solution(cutter.cut()), 0

    draft: np.ndarray | None = cutter.draft()
    assert draft is not None
    if (even := _even_widths(scene, draft & ~_unmarked(scene, draft))) is not None:
        cutter.add("width", even)
        draft = None
    sets = cutter.cut(draft)
    unmarked = _unmarked(scene, sets)
    return cutter.solution(sets & ~unmarked), int(unmarked.sum())


def smoothed(scene: Scene, points: np.ndarray) -> tuple[np.ndarray, float]:
    """The colour, smoothed until its noise is well below its spread at `points`; that spread."""
    colour = scene.colour
    samples = colour[:, *points.T] if len(points) else colour.reshape(len(colour), -1)
    ratio = features.noise_level(colour[0]) / (_NOISE * spread(samples))
    smooth = blur(colour, (0, *(np.clip(ratio, _BLUR, 3) / scene.steps).round(1)))
    return smooth, spread(smooth[:, *points.T] if len(points) else samples)


def appearance(
    scene: Scene,
    smooth: np.ndarray,
    points: np.ndarray,
    classes: np.ndarray,
) -> np.ndarray:
    if scene.given is not None:
        return scene.given
    sets = [smooth if s is scene.colour else s for s in feature_sets(scene, points, classes)]
    costs = [
        Density.fit(
            s[:, *points.T], classes, scene.count, _BANDWIDTH * spread(s[:, *points.T]) or None
        ).costs(s)
        for s in sets
    ]
    return costs[0] if len(costs) == 1 else 0.5 * costs[0] + costs[1]


def border_weights(
    scene: Scene, smooth: np.ndarray, unit: float, many: bool = False
) -> dict[Offset, np.ndarray]:
    weight = _BORDER_3D if len(scene.shape) == 3 else _BORDER_MANY if many else _BORDER
    contrast = Contrast(
        list(smooth),
        _EDGE * unit,
        scene.neighbours,
        weight * scene.settings.smoothness,
        _FLOOR,
        True,
    )
    return contrast.weights(Sites(scene.shape))


def _confusion(costs: np.ndarray, points: np.ndarray, classes: np.ndarray) -> float:
    """From 0 if appearance tells the marks apart, to 1 if it gets a quarter of them wrong."""
    odds = np.exp(-costs[:, *points.T])
    own = odds[classes, np.arange(len(classes))] / odds.sum(axis=0)
    return min(float(1 - np.mean(np.bincount(classes, own) / np.bincount(classes))) / _CONFUSED, 1)


def _unmarked(scene: Scene, sets: np.ndarray) -> np.ndarray:
    """The objects that are not wanted, since they hold no mark."""
    pieces, count = ndi.label(sets.any(axis=0), np.ones((3,) * len(scene.shape)))
    marked = np.zeros(count + 1, bool)
    marked[pieces[*scene.points.T]] = marked[0] = True
    if scene.settings.objects == "auto" and marked[1:].sum() != 1:
        marked[:] = True
    return ~marked[pieces]


def _even_widths(scene: Scene, sets: np.ndarray) -> np.ndarray | None:
    """A ring whose stroke keeps its distance from the inside is about twice that wide."""
    costs = None
    box = boxes.grown(boxes.around_mask(sets.any(axis=0)), 8, boxes.whole(scene.shape))
    for label in set(scene.parents) - {0}:
        inner = sets[np.equal(scene.parents, label)][:, *box].any(axis=0)
        own = scene.points[scene.classes == label] - boxes.starts(box)
        if not inner.any() or not len(own):
            continue
        if (beyond := layout.beyond_even_width(inner, own, scene.steps.tolist())) is not None:
            costs = np.zeros((scene.count, *scene.shape), np.float32) if costs is None else costs
            costs[label] = _EVEN * max(beyond.max(), 0)
            costs[label][box] = _EVEN * beyond
    return costs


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
