"""The energy of `segment_regions` in one window, and the order in which it is lowered."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import dilated, parts_touching
from ...base.memory import SMALLER, require
from ...cues.appearance import Costs, Model, Samples, class_costs
from ...cues.nearness import frame_of, relative_distances
from ...image.filters import resize
from ...image.grids import interpolated_at, on_grid, sampled
from ...image.picture import Picture
from ...optimize.expansion import MANY_LABELS, PottsEnergy, best_labels
from ...optimize.trust_region import descend_labels
from ...priors import Contrast
from ..common.given_priors import AppliedPriors, ObjectPriors, Place, apply_priors
from ..common.marks import Marks
from .grids import MAX_VALUES, Grid, Pyramid, borders_of
from .parts import Parts, find_parts
from .settings import RegionsSettings

_LARGEST_COST = 4.0
"""Of appearance, above the best class's. One odd pixel must not outweigh its surroundings."""
_NEARNESS_WEIGHT = 2.8
"""Of a pixel's relative distance to its class's marks."""
_FIRST_EXAMPLES = 0.35
"""At first a class is learnt from the cells within this relative distance of its marks."""
FRAME_SHARE = 0.4
"""What distances from the frame count for, if the surround has no marks: it begins well before."""
_RIVALS = 3
"""Among many classes, a cell may go to the nearest, to so many others, or to the surround."""
_SAMPLES = 6000
"""Per class, to learn its appearance from."""
_SETTLED = 5e-4
"""Refitting ends once a smaller share of the cells changes."""


@dataclass(frozen=True)
class Task:
    """What is to be segmented. Classes count from 0 here."""

    points: np.ndarray
    classes: np.ndarray
    """Of each marked point."""
    count: int
    first: int
    """The class that balloons."""
    surround: int | None
    priors: dict[int, ObjectPriors]
    model: str | Model
    settings: RegionsSettings
    picture: Picture
    pixel_size: float
    cancel: Cancel


class Labelling(NamedTuple):
    labels: np.ndarray
    groups: np.ndarray
    """Each label's class. They differ only where classes have parts."""
    energy: dict[str, float]
    dropped: int


class RegionsCut:
    """Alternates fitting and cutting on the coarse grid, as GrabCut does (Rother, Kolmogorov and
    Blake 2004). `finished` then cuts a band of pixels around the borders.
    """

    def __init__(
        self,
        pyramid: Pyramid,
        task: Task,
        reach: float | None = None,
        frame_share: float = FRAME_SHARE,
    ) -> None:
        """Beyond `reach` pixels from the marks, all counts as the image's frame does."""
        self.pyramid, self.task = pyramid, task
        self.parts: Parts | None = None
        settings, grid = task.settings, pyramid.coarse
        _check_size(grid, task.count)
        self._marked = np.zeros((task.count, *pyramid.cells), bool)
        self._marked[(task.classes, *on_grid(pyramid.box, task.points, pyramid.cells))] = True
        self._allowed = self._marked | ~self._marked.any(axis=0)
        self._distances = np.full(self._marked.shape, 0.5, np.float32)
        self._beyond = np.zeros(pyramid.cells, bool)
        if reach is not None:
            cells = np.maximum(reach / (pyramid.zoom * pyramid.spacing) - 1, 1).astype(int)
            self._beyond = ~ndi.maximum_filter(self._marked.any(axis=0), 2 * cells + 1)
        self._frame = frame_of(pyramid.cells) | self._beyond
        if task.count > 1:
            features = grid.samples.features.reshape(-1, *pyramid.cells)
            self._distances = relative_distances(
                features, self._marked, task.surround, grid.spacing, self._frame, frame_share
            )
        if task.count > MANY_LABELS and settings.connected:  # a class stays near its marks
            farthest = np.partition(self._distances, _RIVALS, axis=0)[_RIVALS]
            near = (self._distances <= farthest) | self._marked
            near[task.surround if task.surround is not None else []] = True
            self._allowed &= near
        self._other = self._other_costs(grid)
        self.labels = np.where(self._allowed, self._distances, np.inf).argmin(axis=0)
        self.groups, self.dropped = np.arange(task.count), 0
        self._sizes = np.zeros(task.count)
        self._given = self._priors_on(grid)
        self._nonlinear = any(own.nonlinear for own in task.priors.values())

        self._learn_in_turn()
        if settings.sub_models or task.count == 1:
            extra = np.where(self._allowed, sum(self._other.values()), np.inf)
            found = find_parts(grid, extra, self.labels, task.model, settings, task.cancel)
            self.parts, self.groups = found[0], found[0].groups
            self._appearance = self.parts.costs(grid.samples)
            self.labels = self._connected(found[1])
            self.labels = self._with_priors(grid, self._allowed, self.labels)

    def _learn_in_turn(self) -> None:
        """Learn each class's appearance from what it holds, cut, and start again."""
        task, grid = self.task, self.pyramid.coarse
        weights = np.clip(1 - self._distances / _FIRST_EXAMPLES, 0, 1) * (
            task.settings.nearness > 0
        )
        if task.surround is not None and not self._marked[task.surround].any():
            weights[task.surround] += self._frame
        for done in range(1 + task.settings.refits if task.count > 1 else 0):
            self._examples = _examples(weights, self._marked)
            before, self._appearance = self.labels, self._learned(grid.samples.at)(grid.samples)
            self.labels = self._connected(self._cut(grid, self._allowed, before))
            if not done:
                cells = np.bincount(self.labels.ravel(), minlength=task.count)
                self._sizes = cells * self.pyramid.zoom.prod()
                self._given = self._priors_on(grid)
            self.labels = self._with_priors(grid, self._allowed, self.labels)
            if np.count_nonzero(before != self.labels) < _SETTLED * before.size:
                break
            kept = self._connected(self.labels) if self._nonlinear else self.labels
            weights = np.equal.outer(self.groups, kept) * 1.0
            if task.surround is not None:  # near other marks, it is the likeliest to be wrong
                weights[task.surround] *= (1 - self._distances[task.surround]) ** 2

    @property
    def classes(self) -> np.ndarray:
        return self.groups[self.labels]

    @property
    def is_cut_short(self) -> bool:
        """Whether an object goes as far as the reach."""
        return bool((self._beyond & dilated(self.classes != self.task.surround)).any())

    def finished(self) -> Labelling:
        pyramid = self.pyramid
        if not pyramid.is_reduced:
            energy = self._scored(pyramid.coarse, self.labels)
            return Labelling(
                self.labels, self.groups, energy, 0 if self._nonlinear else self.dropped
            )
        labels = self.labels.astype(np.min_scalar_type(len(self.groups)))
        mixed = self._marked.sum(axis=0) > 1
        for shape in pyramid.finer_shapes():
            grid, labels, mixed = self._refined(labels, mixed, shape)
        energy = self._scored(grid, grid.sites.read(labels))
        return Labelling(labels, self.groups, energy, self.dropped)

    def _refined(
        self, coarser: np.ndarray, mixed: np.ndarray, shape: tuple[int, ...]
    ) -> tuple[Grid, np.ndarray, np.ndarray]:
        """Cut a band around the borders of `coarser` labels, on a finer grid of `shape`.

        `mixed` cells hold marks of several classes. Returns the band, the labels, and those cells.
        """
        pyramid, task = self.pyramid, self.task
        labels, unsure = (
            sampled(coarser, shape),
            sampled(dilated(borders_of(coarser) | mixed), shape),
        )
        grid = pyramid.band(unsure)
        _check_size(grid, len(self.groups))
        sites, start = grid.sites, grid.sites.read(labels)
        at, owner = on_grid(pyramid.box, task.points, shape), np.full(shape, -1, np.int16)
        owner[at], mixed = task.classes, np.zeros(shape, bool)
        mixed[tuple(axis[owner[at] != task.classes] for axis in at)] = True
        pinned = np.where(sites.read(mixed), -1, sites.read(owner))
        allowed = (pinned < 0) | (pinned == np.arange(task.count)[:, None])
        if task.count > MANY_LABELS:  # a class moves only near where it is
            cell_of = sites.read(sampled(np.arange(coarser.size).reshape(coarser.shape), shape))
            classes = self.groups[coarser]
            for k, own in enumerate(allowed):
                own &= dilated(classes == k, 2).take(cell_of) | (pinned == k)
        member = np.unique(self.groups, return_index=True)[1]
        wrong = (pinned >= 0) & (self.groups[start] != pinned)
        start[wrong] = member[pinned[wrong]]
        self._rim, self._other = ~sites.read(unsure), self._other_costs(grid)
        self._appearance = self._on_pixels(grid.samples)
        self._given = self._priors_on(grid, labels)
        cut = self._cut(grid, allowed, start)
        if self._nonlinear:
            start = min(start, cut, key=lambda x: sum(self._scored(grid, x).values()))
            cut, self.dropped = self._with_priors(grid, allowed, start), 0
        sites.write(labels, cut)
        if shape == pyramid.shape and not self._nonlinear:
            labels = self._connected(labels)
        return grid, labels, mixed

    def preferences(self, k: int, box: Box) -> tuple[np.ndarray, Contrast]:
        """For a `box` of the window: what a pixel gains as class `k`, and what an outline costs."""
        pyramid, settings = self.pyramid, self.task.settings
        pixels = np.ravel_multi_index(np.mgrid[box], pyramid.shape)
        distances = np.array([resize(d, pyramid.shape, 0, box) for d in self._distances])
        costs = self._on_pixels(pyramid.samples_at(pixels.ravel())).reshape(-1, *pixels.shape)
        costs += (_NEARNESS_WEIGHT * settings.nearness * distances)[self.groups]
        costs[self.groups == self.task.first] -= settings.balloon
        own, others = (costs[among].min(axis=0) for among in (self.groups == k, self.groups != k))
        contrast = pyramid.pixel_contrast
        return others - own, replace(contrast, channels=list(pyramid.features[:, *box]))

    @cached_property
    def _on_pixels(self) -> Costs:
        """Pixels are noisier than cells, so they have appearance models of their own."""
        samples = self.pyramid.samples_at(self.pyramid.coarse.pixels)
        if self.parts is None:
            return self._learned(samples.at)
        return self.parts.refitted(samples, self.labels.ravel()).costs

    def _learned(self, samples_at: Callable[[np.ndarray], Samples]) -> Costs:
        stop_if(self.task.cancel)
        cells, classes = self._examples
        model = class_costs(self.task.model, samples_at(cells), classes, self.task.count)

        def capped(samples: Samples) -> np.ndarray:
            costs = model(samples).astype(np.float32, copy=False)
            costs -= costs.min(axis=0)
            return np.minimum(costs, _LARGEST_COST, out=costs)

        return capped

    def _other_costs(self, grid: Grid) -> dict[str, np.ndarray]:
        """By name, per class and site."""
        task, sites = self.task, grid.sites
        shape = task.count, *sites.values_shape
        distances = self._distances
        if sites.index is not None:
            distances = interpolated_at(distances, sites.index, sites.shape)
        costs = {"nearness": np.float32(_NEARNESS_WEIGHT * task.settings.nearness) * distances}
        if task.settings.balloon:
            costs["balloon"] = np.zeros(shape, np.float32)
            costs["balloon"][task.first] = -task.settings.balloon
        return costs

    def _energy(self, grid: Grid, costs: np.ndarray) -> PottsEnergy:
        energy = PottsEnergy(grid.sites, list(costs), grid.borders)
        if self.parts is None:
            return energy
        prices = self.parts.prices if grid is self.pyramid.coarse else None
        share = self.task.settings.inner_borders
        return replace(energy, label_costs=prices, groups=self.groups, inner_share=share)

    def _constrained(self, grid: Grid, allowed: np.ndarray, start: np.ndarray) -> PottsEnergy:
        costs = np.where(allowed, sum(self._other.values()), np.inf)[self.groups]
        costs += self._appearance.reshape(costs.shape)
        if grid is not self.pyramid.coarse:
            costs[self._rim & (np.arange(len(costs))[:, None] != start)] = np.inf
        priors = {k: own.linear for k, own in self._given.items() if own.linear.largest_costs}
        return replace(self._energy(grid, costs), priors=priors)

    def _cut(self, grid: Grid, allowed: np.ndarray, start: np.ndarray) -> np.ndarray:
        return best_labels(self._constrained(grid, allowed, start), start, self.task.cancel, 2)

    def _with_priors(self, grid: Grid, allowed: np.ndarray, start: np.ndarray) -> np.ndarray:
        if not self._nonlinear:
            return start
        energy, terms = (
            self._constrained(grid, allowed, start),
            {k: own.terms for k, own in self._given.items()},
        )
        return descend_labels(energy, terms, start, grid.spacing, self.task.cancel)

    def _priors_on(self, grid: Grid, labels: np.ndarray | None = None) -> dict[int, AppliedPriors]:
        """`labels` gives those of the pixels that are no sites."""
        task, applied = self.task, {}
        for k, priors in task.priors.items():
            marks = task.points[task.classes == k]
            place = Place(task.picture, task.pixel_size, marks.mean(axis=0))
            settled = None if labels is None else (self.groups == k)[labels]
            box, size = self.pyramid.box, self._sizes[k]
            applied[k] = apply_priors(priors, place, box, grid.sites, size, settled)
        return applied

    def _scored(self, grid: Grid, labels: np.ndarray) -> dict[str, float]:
        classes = self.groups[labels]
        energy = self._energy(
            grid, self._appearance.reshape(len(self.groups), *labels.shape)
        ).score(labels)
        energy["appearance"] = energy.pop("unary")
        if self.parts is not None:
            energy["label costs"] = float(self.parts.prices[np.unique(self.labels)].sum())
        for name, costs in self._other.items():
            energy[name] = float(np.take_along_axis(costs, classes[None], 0).sum(dtype=float))
        for k, given in self._given.items():
            for name, value in given.scores(classes == k).items():
                energy[name] = energy.get(name, 0.0) + value
        return energy

    def _connected(self, labels: np.ndarray) -> np.ndarray:
        """Give each piece that holds no mark of its class to what is nearest."""
        self.dropped = 0
        if not self.task.settings.connected or self.task.count == 1:
            return labels
        classes, stray = self.groups.astype(np.uint8)[labels], np.zeros(labels.shape, bool)
        surround = self.task.surround
        spared = np.bincount(classes.ravel()).argmax() if surround is None else surround
        at = np.transpose(on_grid(self.pyramid.box, self.task.points, labels.shape))
        for k, box in enumerate(ndi.find_objects(classes + 1)):
            if box is not None and k != spared:
                own, marks = classes[box] == k, Marks(at[self.task.classes == k])
                stray[box] |= own & ~parts_touching(own, marks.mask(box))
        self.dropped = int(np.count_nonzero(stray))
        if not self.dropped:
            return labels
        if len(self.groups) == 2:
            return labels ^ stray
        nearest = ndi.distance_transform_edt(stray, return_distances=False, return_indices=True)
        return labels[tuple(nearest)]


def _examples(weights: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cells drawn evenly by `weights`, and their classes. Marks make up a third."""
    cells = []
    for row, own in zip(weights, marked, strict=True):
        shares = row / (row.sum() or 1) + 0.5 * own / (own.sum() or 1)
        ladder = np.cumsum(shares + 1e-12, dtype=float)
        cells.append(ladder.searchsorted((np.arange(_SAMPLES) + 0.5) * (ladder[-1] / _SAMPLES)))
    return np.concatenate(cells), np.repeat(np.arange(len(cells)), _SAMPLES)


def _check_size(grid: Grid, labels: int) -> None:
    if grid.sites.count * (labels + 8) * 3 > MAX_VALUES:
        raise ValueError(
            f"image needs a cut of {grid.sites.count:,} pixels with {labels} labels, which would "
            "take over 4 GB. Crop or bin it."
        )
    require(grid.sites.count * (labels + 8) * 40, "This cut", SMALLER)
