"""The cuts that find a scene's layers, given their costs, with every rule of the settings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...base.control import Cancel, stop_if
from ...base.masks import dilated
from ...mincut import Offset, Sites
from ...mincut.links import Link
from ...optimize import nested_bands
from ...optimize.expansion import PottsEnergy, expand
from ...optimize.nested import Bounds, NestedEnergy, labels_of, link_score, membership
from ...priors.layered import nesting
from ..common.result import Optimum
from .scene import LayerCut, Scene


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
        self.max_thicknesses, self.cliques = scene.max_thicknesses(), scene.cliques()
        self.holds = membership(scene.parents)
        gains = np.zeros((scene.count - 1, *scene.shape), np.float32)
        for cost in self.costs.values():
            for k, parent in enumerate(scene.parents):
                gains[k] += cost[k + 1] - cost[parent]
        self.energy = NestedEnergy(gains, self.links, scene.mask)
        inside, outside = np.zeros((2, *gains.shape), bool)
        for points, classes in [*self.pinned, (scene.points, scene.classes)]:
            inside[:, *points.T], outside[:, *points.T] = (
                self.holds[:, classes],
                ~self.holds[:, classes],
            )
        self.bounds = self._implied(inside, outside)
        self.optimum: Optimum = "exact"

    def cut(self, smooth_costs: bool = False) -> np.ndarray:
        """The sets under all terms and rules.

        With `smooth_costs`, as a network gives, each pixel's cheapest label is a good first guess.
        """
        scene, bounds = self.scene, self.bounds
        exact = scene.settings.exact or self.energy.gains.size <= nested_bands.SMALL
        self.optimum = "exact" if exact else "band"
        energy = replace(self.energy, extras=[*self.cliques, *self.max_thicknesses])
        if exact:
            sets = energy.solve(bounds, self.cancel)
        else:
            if smooth_costs:
                guess = self.holds[:, np.sum(list(self.costs.values()), axis=0).argmin(axis=0)]
                sets = nested_bands.solve_near(self.energy, bounds, guess, 2, self.cancel)
            else:
                sets = nested_bands.solve_in_bands(self.energy, bounds, self.cancel)
            if self.cliques:
                reach = scene.settings.clique_size // 2
                sets = energy.solve(self._near(bounds, sets, reach), self.cancel)
        while True:
            stop_if(self.cancel)
            if (losers := self._losers(sets)) is not None:
                bounds, reach = self._implied(bounds[0], bounds[1] | losers), 4
                for limit in self.max_thicknesses:
                    limit.tighten(sets, self._allowed(bounds))
            elif tied := [
                t for t in self.max_thicknesses if t.tighten(sets, self._allowed(bounds))
            ]:
                reach = math.ceil(max(t.thickness for t in tied) / min(scene.spacing))
            else:
                return sets
            self.optimum = "local"
            try:
                near = bounds if exact else self._near(bounds, sets, reach, losers)
                sets = energy.solve(near, self.cancel)
            except ValueError:  # the band is too narrow for the ties
                sets = energy.solve(bounds, self.cancel)

    def solution(self, sets: np.ndarray) -> LayerCut:
        labels, mask = labels_of(sets), self.scene.mask
        terms = link_score(self.links, sets, mask)
        for name, cost in self.costs.items():
            paid = np.take_along_axis(cost, labels[None], 0)[0]
            terms[name] = float((paid if mask is None else paid[mask]).sum(dtype=float))
        for cliques in self.cliques:
            terms["cliques"] = cliques.score(sets)
        if self.max_thicknesses and (stiffness := self.scene.settings.stiffness):
            terms["attraction"] = stiffness * sum(
                int(t.too_far(sets).sum()) for t in self.max_thicknesses
            )
        return LayerCut(labels, terms, self.optimum)

    def _allowed(self, bounds: Bounds) -> np.ndarray:
        return ~bounds[1] if self.scene.mask is None else self.scene.mask > bounds[1]

    def _implied(self, inside: np.ndarray, outside: np.ndarray) -> Bounds:
        """Also bars a layer from where its inside can never come near, so all ties can hold."""
        while True:
            bounds = self.energy.implied((inside, outside))
            hard = [limit for limit in self.max_thicknesses if limit.stiffness == np.inf]
            far = {limit.outer: limit.too_far(self._allowed(bounds)) for limit in hard}
            if not any(pixels.any() for pixels in far.values()):
                return bounds
            outside = bounds[1]
            for k, pixels in far.items():
                outside[k] |= pixels

    def _near(
        self, bounds: Bounds, sets: np.ndarray, reach: int, wrong: np.ndarray | None = None
    ) -> Bounds:
        """Open near the borders, and near what breaks a rule."""
        broken = np.zeros(self.scene.shape, bool) if wrong is None else wrong.any(axis=0)
        for limit in self.max_thicknesses:
            broken |= limit.too_far(sets)
        grown = [[dilated(s | broken, reach) for s in side] for side in (~sets, sets)]
        return self.energy.narrowed(bounds, (~np.array(grown[0]), ~np.array(grown[1])))

    def _losers(self, sets: np.ndarray) -> np.ndarray | None:
        """Where siblings overlap, all but one. Expansion moves among them choose it."""
        parents, losers = np.array(self.scene.parents), np.zeros_like(sets)
        for parent in np.flatnonzero(np.bincount(parents) > 1):
            siblings = np.flatnonzero(parents == parent)
            claims = sets[siblings].sum(axis=0)
            if claims.max() < 2:
                continue
            area = dilated(claims > 1) & (claims > 0)
            sites, held = Sites(self.scene.shape, area), sets[:, area]
            worth = self.holds[siblings, 1:] @ (self.energy.gains[:, area] * held)
            forced = self.bounds[0][siblings][:, area]
            costs = np.where(held[siblings] & (forced >= forced.any(axis=0)), worth, np.inf)
            weights = {  # a border between siblings is a border of both
                link.offset: 2 * sites.read(np.asarray(link.cost))[sites.pairs(link.offset)[0]]
                for link in self.links
                if link.name == "contrast" and link.tail == 0
            }
            winner = expand(
                PottsEnergy(sites, list(costs), weights), costs.argmin(axis=0), self.cancel
            )
            for i, k in enumerate(siblings):
                losers[k][area] = held[k] & (winner != i)
        return losers if losers.any() else None
