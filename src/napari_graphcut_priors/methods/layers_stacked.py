"""Layers that are stacked along an axis, as surfaces that are fitted in a few rounds.

Each round smooths the image along the last round's surfaces, learns the layers' looks from them,
and cuts on every few columns. The last cut takes all columns and all rules.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base.control import Cancel
from ..cues import strata
from ..cues.density import Density
from ..cues.filters import blur
from ..mincut.links import Link
from ..optimize.surfaces import Heights, SurfaceEnergy, labels_below
from ..priors.parallel import parallel
from .layers_look import feature_sets, spread
from .layers_scene import Scene, Solution

# Lengths are for layers 10 pixels apart in an image 750 wide, and grow with both.
_ROUNDS = 3
_STRIDE = 6
_ALONG, _GUIDE, _TREND = 5.0, 12.0, 60.0
_REACH, _LAST_REACH = 10, 3
_BANDWIDTH = 0.25
_LOOK, _LAST_LOOK = 0.3, 0.05
_BEND, _LAST_BEND, _STEEP = 1.5, 2.0, 1.3
_SQUEEZE, _FIRST_SQUEEZE = 0.6, 0.3
_STRAY, _CENTRE, _MIRROR = 0.15, 0.2, 2.0
_NEAR, _FIRST_NEAR = 60.0, 200.0
_SURE = 0.5
_COUPLING = 10.0
_EDGE_BLUR, _BLUR = 1.0, 0.4


@dataclass
class Stack:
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
        self.rules = scene.rules()
        low = np.zeros((scene.count - 1, *self.lateral), np.intp)
        high = low + self.depth
        for k in range(scene.count - 1):
            before, after = scene.points[scene.classes <= k], scene.points[scene.classes > k]
            np.maximum.at(low[k], tuple(before[:, 1:].T), before[:, 0] + 1)
            np.minimum.at(high[k], tuple(after[:, 1:].T), after[:, 0])
        bounds = SurfaceEnergy(scene.shape, {}, {}, self.rules).implied((_flat(low), _flat(high)))
        self.bounds = [bound.reshape(low.shape) for bound in bounds]
        self.features = blur(
            np.concatenate(feature_sets(scene, *self.hints)), (0, _BLUR, *0 * steps)
        )

    def first_guides(self) -> np.ndarray:
        points, _ = self.hints
        self.course = strata.course(self.scene.colour, points, max(self.wide[-1], 1.0))
        middles = np.sort(self._middles(np.array([self.course] * self.scene.count)), axis=0)
        levels = _flat(middles - self.course).mean(axis=1)
        self.tall = float(np.clip(np.median(np.diff(levels)) / 12, 1, 3))
        return np.add.outer((levels[1:] + levels[:-1]) / 2, self.course)

    def follow(self, guides: np.ndarray) -> None:
        """Start from the surfaces of a neighbouring slice instead."""
        self.course = guides.mean(axis=0)
        gaps = np.diff(_flat(guides).mean(axis=1))
        self.tall = float(np.clip(np.median(gaps) / 12, 1, 3)) if len(gaps) else 1.0

    def fit(self, guides: np.ndarray, first_round: int = 0) -> Solution:
        strides = np.maximum(np.rint(_STRIDE * self.wide), 1).astype(int)
        for number in range(first_round, _ROUNDS):
            round_ = _Round(self, guides, strides, number)
            guides = round_.next_guides(round_.cut())
        last, exact = (
            _Round(self, guides, np.ones_like(strides), _ROUNDS),
            self.scene.settings.exact,
        )
        heights = last.cut(exact)
        labels = labels_below(heights.reshape(guides.shape), self.depth)
        terms = last.energy.score(heights)
        for cliques in last.cliques:
            terms["cliques"] = cliques.score(labels > k for k in range(len(heights)))
        return labels, terms, "exact" if exact else "band"

    def middles(self, guides: np.ndarray, first: bool) -> np.ndarray:
        """Each layer's strokes, joined by a line that follows the course or its borders."""
        if first:
            return np.sort(self._middles(np.array([self.course] * self.scene.count)), axis=0)
        ends = np.concatenate([guides[:1], guides, guides[-1:]])
        return self._middles((ends[1:] + ends[:-1]) / 2)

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


class _Round:
    """One energy over every few columns, around the `guides`."""

    def __init__(self, stack: Stack, guides: np.ndarray, strides: np.ndarray, number: int) -> None:
        self.stack, self.strides, self.number = stack, strides, number
        scene, self.first, self.last = stack.scene, number == 0, number == _ROUNDS
        self.kept = (slice(None), *(slice(None, None, stride) for stride in strides))
        self.image = strata.along(stack.features, guides, _ALONG * stack.wide, strides)
        self.guides = _flat(guides[self.kept])
        self.middles = _flat(stack.middles(guides, self.first)[self.kept])
        self.columns = np.arange(self.guides.shape[1])
        self.mask = None if scene.mask is None else scene.mask[self.kept].ravel()
        self.reach = (_LAST_REACH if self.last else _REACH) * stack.tall

        weights = scene.settings.smoothness / stack.tall * stack.wide
        weights *= _LAST_BEND if self.last else _BEND * _STRIDE / strides
        links = parallel(guides[self.kept], weights.tolist(), 0 if self.last else _STEEP)
        links += [rule for rule in stack.rules if self.last or not any(rule.offset[1:])]
        self.strength = np.ones(len(guides))
        if scene.given is None:
            look, edges = self._appearance()
            borders = {"edges": edges, "position": self._position}
            links += self._squeeze()
        else:
            given, borders = np.ascontiguousarray(_flat(scene.given[:, *self.kept])), {}

            def look(labels: Any, pixels: np.ndarray) -> np.ndarray:
                return given[labels, pixels]

        self.cliques = scene.cliques() if self.last else []
        regional = {"appearance": self._masked(look)}
        self.energy = SurfaceEnergy(self.image.shape[1:], regional, borders, links, self.cliques)

    def cut(self, exact: bool = False) -> np.ndarray:
        low, high = (_flat(bound[self.kept]) for bound in self.stack.bounds)
        bounds: Heights = low, high
        if not exact and not (self.first and self.stack.scene.given is not None):
            ends, reach = (self.guides, self.guides), self.reach
            if self.first:
                inner = self.middles[1:-1] if len(self.middles) > 3 else self.middles
                ends = self.middles[:-1], self.middles[1:]
                reach += (inner[-1] - inner[0]).mean() / 2
            likely = np.rint(ends[0] - reach).astype(int), np.rint(ends[1] + reach).astype(int)
            bounds = self.energy.narrowed(bounds, likely)
        return self.energy.solve(bounds, self.stack.cancel)

    def next_guides(self, heights: np.ndarray) -> np.ndarray:
        """Smooth surfaces on all columns. Faint ones take their detail from clear neighbours."""
        stack = self.stack
        level = heights.reshape(-1, *self.image.shape[2:]) - stack.course[self.kept[1:]]
        level = strata.smoothed(
            strata.filled(level, self.strides, stack.lateral), _GUIDE * stack.wide
        )
        if stack.scene.given is None:
            trend = strata.smoothed(level, _TREND * stack.wide)
            slopes = self.slopes[:, heights * len(self.columns) + self.columns]
            trust = np.median(np.linalg.norm(slopes, axis=0), axis=1) ** 2 + 0.01
            ties = np.diff(np.eye(len(level)), axis=0)
            stiffness = _COUPLING * stack.tall / np.diff(_flat(level).mean(axis=1)).clip(1)
            system = np.diag(trust) + ties.T * stiffness @ ties
            detail = np.linalg.solve(system, trust[:, None] * _flat(level - trend))
            level = trend + detail.reshape(level.shape)
        return np.sort(level + stack.course, axis=0)

    def _masked(self, cost: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
        mask = self.mask
        return cost if mask is None else lambda k, pixels: cost(k, pixels) * mask[pixels]

    def _samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Flat indexes and labels: the strokes at first, then rows across each layer found."""
        stack, width = self.stack, len(self.columns)
        points, classes = stack.hints
        nearest = np.minimum(
            np.rint(points[:, 1:] / self.strides), np.subtract(self.image.shape[2:], 1)
        )
        nearest = nearest.astype(int)
        rows = (
            points[:, 0]
            + stack.course[*(nearest * self.strides).T]
            - stack.course[*points[:, 1:].T]
        )
        marked = self._at(
            np.rint(rows), np.ravel_multi_index(tuple(nearest.T), self.image.shape[2:])
        )
        if self.first:
            return marked, classes
        rim = 8 * stack.tall
        top = np.minimum(self.middles[:1], self.guides[:1] - rim)
        ends = np.vstack([top, self.guides, np.maximum(self.middles[-1:], self.guides[-1:] + rim)])
        some = self.columns[:: width // 400 + 1]
        ends = ends[:, None, some].clip(0, stack.depth)
        heights = np.diff(ends, axis=0)
        pixels = self._at(ends[:-1] + heights * np.linspace(0.1, 0.9, 5)[:, None], some)
        usable = np.broadcast_to(heights >= 2, pixels.shape)
        usable = usable if self.mask is None else usable & self.mask[pixels]
        lost = ~usable.any(axis=(1, 2))[classes]
        return np.append(pixels[usable], marked[lost]), np.append(
            np.nonzero(usable)[0], classes[lost]
        )

    def _at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return rows.astype(int).clip(0, self.stack.depth - 1) * len(self.columns) + columns

    def _appearance(self) -> tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]:
        """The costs of each layer's look, and of the step expected at each border."""
        stack, count, width = self.stack, self.stack.scene.count, len(self.columns)
        pixels, classes = self._samples()
        samples = _flat(self.image)[:, pixels]
        density = Density.fit(samples, classes, count, _BANDWIDTH * spread(samples))
        table = density.table * ((_LAST_LOOK if self.last else _LOOK) / stack.tall)
        bins = density.bins(self.image).ravel()

        smooth = blur(self.image.reshape(-1, stack.depth, width), (0, _EDGE_BLUR * stack.tall, 0))
        slopes = np.zeros((len(smooth), stack.depth + 1, width), np.float32)
        np.subtract(smooth[:, 1:], smooth[:, :-1], out=slopes[:, 1:-1])
        self.slopes = slopes = _flat(slopes)
        if self.mask is not None:
            slopes[:, width:-width] *= self.mask[width:] & self.mask[:-width]
        if self.first or not hasattr(stack, "grain"):
            across = np.linspace(self.guides[0] - 3, self.guides[-1] + 3, 40)
            typical = np.median(np.abs(slopes[:, self._at(across, self.columns)]), axis=(1, 2))
            stack.grain = np.maximum(1.48 * typical, 0.01 * spread(samples) / stack.tall)[:, None]
        slopes /= stack.grain

        groups = [samples[:, classes == k] for k in range(count)]
        steps = np.diff([group.mean(axis=1) for group in groups], axis=0)
        spreads = np.array([spread(group) for group in groups])
        # Between layers that look alike, a step in either direction may be the border.
        doubt = 1 - np.tanh(np.linalg.norm(steps, axis=1) / (spreads[1:] + spreads[:-1]) / _SURE)
        steps /= stack.grain.T
        if self.number >= 2:
            steps = np.median(slopes[:, self._at(np.rint(self.guides), self.columns)], axis=2).T
            doubt *= 0
        steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-12

        def edges(k: int, at: np.ndarray) -> np.ndarray:
            rise = steps[k] @ slopes.take(at, axis=1)
            return -np.arcsinh(np.maximum(rise, -doubt[k] * rise))

        return lambda labels, at: table[labels, bins[at]], edges

    def _position(self, k: int, pixels: np.ndarray) -> np.ndarray:
        """A border lies between its layers' strokes, which run along those layers' middles."""
        stack, guides, last = self.stack, self.guides, len(self.guides) - 1
        rows, at = np.divmod(pixels, len(self.columns))
        middles = self.middles[k : k + 2, at] + 0.5
        near = self._nearness[k : k + 2, at]
        strays = near[0] * (middles[0] + 0.5 - rows).clip(0) + near[1] * (
            rows + 0.5 - middles[1]
        ).clip(0)
        cost = _STRAY / stack.tall * strays
        if 0 < k < last:
            gap = max((self.middles[k + 1] - self.middles[k]).mean(), 2)
            cost += _CENTRE / gap * np.abs(rows - middles.mean(axis=0))
        if not self.first:
            for side, other in enumerate((k - 1, k + 1)):
                if 0 <= other <= last:
                    mirrored = 2 * middles[side] - guides[other][at]
                    thickness = max(np.abs(guides[other] - guides[k]).mean(), 1)
                    cost += _MIRROR / thickness * near[side] * np.abs(rows - mirrored)
            cost += (np.abs(rows - guides[k][at]) - self.reach + 1).clip(0) / stack.tall
        return cost

    @cached_property
    def _nearness(self) -> np.ndarray:
        away = np.array([joints.distance for joints in self.stack.joints])
        weight = self.stack.scene.settings.nearness
        scale = _FIRST_NEAR if self.first else _NEAR
        return (1 if weight is None else weight) / (1 + _flat(away[self.kept] / scale) ** 2)

    def _squeeze(self) -> list[Link]:
        """A layer resists losing more than half its thickness, or borders would share an edge."""
        gaps = np.diff(self.middles if self.first else self.guides, axis=0)
        halves = np.rint(
            (np.minimum(gaps[1:], gaps[:-1]) if self.first else gaps) / 2 + _HALF
        ).astype(int)
        price = (_FIRST_SQUEEZE if self.first else _SQUEEZE) / self.stack.tall
        shape = self.image.shape[2:]
        return [
            Link("squeeze", k + 1, k, (0, *[0] * len(shape)), price, drift=-half.reshape(shape))
            for k, half in enumerate(halves)
        ]


_HALF = 0.2


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), -1)


def segment_stacked(scene: Scene, cancel: Cancel) -> Solution:
    hints = scene.points, scene.classes
    if scene.given is not None:
        hints = likeliest(scene.given)
    stack = Stack(scene, hints, cancel)
    return stack.fit(stack.first_guides())


def likeliest(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label, its cheapest pixel along axis 0 in some columns."""
    count, _, *lateral = costs.shape
    columns = np.argwhere(np.ones(lateral, bool))[:: int(np.prod(lateral)) // 500 + 1]
    rows = costs[:, :, *columns.T].argmin(axis=1).ravel()
    return np.column_stack([rows, np.tile(columns, (count, 1))]), np.arange(count).repeat(
        len(columns)
    )
