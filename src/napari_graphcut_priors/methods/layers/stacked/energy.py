"""One round of fitting stacked surfaces: an energy around the last round's result."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ....cues.density import Density
from ....cues.layers import strata
from ....image.filters import blur
from ....mincut.links import Link
from ....optimize.surfaces import Heights, SurfaceEnergy
from ....priors.layered.parallel import parallel
from ..feature_choice import spread
from .problem import StackedProblem, flat

ROUNDS = 3

# Lengths, for an image 750 wide with layers 12 apart. `wide` and `tall` scale them.
_ALONG = 5.0
"""The smoothing of the image along the layers."""
_GUIDE = 12.0
"""The smoothing of a surface into the next round's guide."""
_TREND = 60.0
"""Detail finer than this is shared between surfaces."""
_SHADE = 80.0
"""Shading varies no faster than this."""

_COUPLING = 10.0

# Weights, against an edge as strong as the tissue's grain.
_STRAY = 0.15
_CENTRE = 0.2
_MIRROR = 2.0


class _Plan(NamedTuple):
    look: float
    bend: float
    steep: float
    squeeze: float
    reach: float
    """How far a surface may move from its guide."""
    near: float
    """How many columns away a stroke still counts."""


_FIRST = _Plan(look=0.3, bend=9.0, steep=1.3, squeeze=0.3, reach=10, near=200)
_LATER = _Plan(look=0.3, bend=9.0, steep=1.3, squeeze=0.6, reach=10, near=60)
_LAST = _Plan(look=0.1, bend=1.0, steep=0.0, squeeze=0.1, reach=3, near=60)


class SurfaceFit:
    """One energy over every few columns, around the `guides`."""

    def __init__(
        self, problem: StackedProblem, guides: np.ndarray, strides: np.ndarray, number: int
    ) -> None:
        self.problem, self.strides, self.number = problem, strides, number
        scene, self.first, self.last = problem.scene, number == 0, number == ROUNDS
        self.final = self.last and (strides == 1).all()
        self.kept = (slice(None), *(slice(None, None, stride) for stride in strides))
        self.shape = (problem.depth, *guides[self.kept].shape[1:])
        self.guides = flat(guides[self.kept])
        self.columns = np.arange(self.guides.shape[1])
        self.mask = None if scene.mask is None else scene.mask[self.kept].ravel()
        self.plan = plan = _FIRST if self.first else _LAST if self.last else _LATER
        self.reach = plan.reach * problem.tall

        weights = scene.settings.smoothness * plan.bend * problem.wide / (problem.tall * strides)
        links = parallel(guides[self.kept], weights.tolist(), plan.steep)
        links += [rule for rule in problem.rules if self.final or not any(rule.offset[1:])]
        if scene.given is None:
            self.image = strata.along(problem.features, guides, _ALONG * problem.wide, strides)
            self.middles = flat(problem.middles(guides, self.first)[self.kept])
            look, edges = self._appearance()
            borders = {"edges": edges, "position": self._position}
            links += self._squeeze()
        else:
            given, borders = np.ascontiguousarray(flat(scene.given[:, *self.kept])), {}

            def look(labels: Any, pixels: np.ndarray) -> np.ndarray:
                return given[labels, pixels]

        self.cliques = scene.cliques() if self.final else []
        regional = {"appearance": self._masked(look)}
        self.energy = SurfaceEnergy(self.shape, regional, borders, links, self.cliques)

    def cut(self, exact: bool = False) -> np.ndarray:
        low, high = (flat(bound[self.kept]) for bound in self.problem.bounds)
        bounds: Heights = low, high
        if not exact and not (self.first and self.problem.scene.given is not None):
            ends, reach = (self.guides, self.guides), self.reach
            if self.first:
                inner = self.middles[1:-1] if len(self.middles) > 3 else self.middles
                ends = self.middles[:-1], self.middles[1:]
                reach += (inner[-1] - inner[0]).mean() / 2
            likely = np.rint(ends[0] - reach).astype(int), np.rint(ends[1] + reach).astype(int)
            bounds = self.energy.narrowed(bounds, likely)
        return self.energy.solve(bounds, self.problem.cancel)

    def next_guides(self, heights: np.ndarray) -> np.ndarray:
        """Smooth surfaces on all columns. Faint ones take their detail from clear neighbours."""
        problem = self.problem
        level = heights.reshape(-1, *self.shape[1:]) - problem.course[self.kept[1:]]
        level = strata.smoothed(
            strata.filled(level, self.strides, problem.lateral), _GUIDE * problem.wide
        )
        if problem.scene.given is None:
            trend = strata.smoothed(level, _TREND * problem.wide)
            slopes = self.slopes[:, heights * len(self.columns) + self.columns]
            trust = np.median(np.linalg.norm(slopes, axis=0), axis=1) ** 2 + 0.01
            ties = np.diff(np.eye(len(level)), axis=0)
            stiffness = _COUPLING * problem.tall / np.diff(flat(level).mean(axis=1)).clip(1)
            system = np.diag(trust) + ties.T * stiffness @ ties
            detail = np.linalg.solve(system, trust[:, None] * flat(level - trend))
            level = trend + detail.reshape(level.shape)
        return np.sort(level + problem.course, axis=0)

    def _masked(self, cost: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
        mask = self.mask
        return cost if mask is None else lambda k, pixels: cost(k, pixels) * mask[pixels]

    def _samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Flat indexes and labels: the strokes at first, then rows across each layer found."""
        problem, width = self.problem, len(self.columns)
        points, classes = problem.hints
        nearest = np.minimum(
            np.rint(points[:, 1:] / self.strides), np.subtract(self.image.shape[2:], 1)
        )
        nearest = nearest.astype(int)
        rows = (
            points[:, 0]
            + problem.course[*(nearest * self.strides).T]
            - problem.course[*points[:, 1:].T]
        )
        marked = self._at(
            np.rint(rows), np.ravel_multi_index(tuple(nearest.T), self.image.shape[2:])
        )
        if self.first:
            return marked, classes
        rim = 8 * problem.tall
        top = np.minimum(self.middles[:1], self.guides[:1] - rim)
        ends = np.vstack([top, self.guides, np.maximum(self.middles[-1:], self.guides[-1:] + rim)])
        some = self.columns[:: width // 400 | 1]
        ends = ends[:, None, some].clip(0, problem.depth)
        heights = np.diff(ends, axis=0)
        pixels = self._at(ends[:-1] + heights * np.linspace(0.1, 0.9, 5)[:, None], some)
        usable = np.broadcast_to(heights >= 2, pixels.shape)
        usable = usable if self.mask is None else usable & self.mask[pixels]
        lost = usable.sum(axis=(1, 2))[classes] == 0
        return np.append(pixels[usable], marked[lost]), np.append(
            np.nonzero(usable)[0], classes[lost]
        )

    def _at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return rows.astype(int).clip(0, self.problem.depth - 1) * len(self.columns) + columns

    def _even_out(self, pixels: np.ndarray, classes: np.ndarray) -> None:
        """Undo shading: the gain and offset of brightness that all layers of a column share."""
        image, width = self.image[0], len(self.columns)
        seen = image.take(pixels)
        usual = (np.bincount(classes, seen) / np.bincount(classes))[classes]
        sums = [
            np.bincount(pixels % width, x, width)
            for x in (None, usual, seen, usual**2, usual * seen)
        ]
        sigma = 0, *(_SHADE * self.problem.wide / self.strides)
        count, *rest = blur(np.reshape(sums, (5, *image.shape[1:])), sigma)
        x, y, xx, xy = rest / (count + 1e-6)
        prior = 0.1 * usual.var() + 1e-6
        gain = ((xy - x * y + prior) / (xx - x * x + prior)).clip(0.3, 3)
        image[...] = (image - y) / gain + x

    def _appearance(self) -> tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]:
        """The costs of each layer's look, and of the step expected at each border."""
        problem, count, width = self.problem, self.problem.scene.count, len(self.columns)
        pixels, classes = self._samples()
        if not self.first and problem.scene.count > 3:
            self._even_out(pixels, classes)
        samples = flat(self.image)[:, pixels]
        density = Density.fit(samples, classes, count, spread(samples) / 4)
        table = density.table * (self.plan.look / problem.tall)
        bins = density.bins(self.image).ravel()

        smooth = blur(self.image.reshape(-1, problem.depth, width), (0, problem.tall, 0))
        slopes = np.zeros((len(smooth), problem.depth + 1, width), np.float32)
        np.subtract(smooth[:, 1:], smooth[:, :-1], out=slopes[:, 1:-1])
        self.slopes = slopes = flat(slopes)
        if self.mask is not None:
            slopes[:, width:-width] *= self.mask[width:] & self.mask[:-width]
        if problem.grain is None:
            across = np.linspace(self.guides[0] - 3, self.guides[-1] + 3, 40)
            typical = np.median(np.abs(slopes[:, self._at(across, self.columns)]), axis=(1, 2))
            problem.grain = np.maximum(1.48 * typical, 0.01 * spread(samples) / problem.tall)[
                :, None
            ]
        slopes /= problem.grain

        groups = [samples[:, classes == k] for k in range(count)]
        steps = np.diff([group.mean(axis=1) for group in groups], axis=0)
        spreads = np.array([spread(group) for group in groups])
        # Between layers that look alike, a step in either direction may be the border.
        doubt = 1 - np.tanh(np.linalg.norm(steps, axis=1) / (spreads[1:] + spreads[:-1]) * 4)
        steps /= problem.grain.T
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
        problem, guides, last = self.problem, self.guides, len(self.guides) - 1
        rows, at = np.divmod(pixels, len(self.columns))
        middles = self.middles[k : k + 2].take(at, axis=1) + 0.5
        near = self._nearness[k : k + 2].take(at, axis=1)
        strays = near[0] * (middles[0] + 0.5 - rows).clip(0) + near[1] * (
            rows + 0.5 - middles[1]
        ).clip(0)
        cost = _STRAY / problem.tall * strays
        if 0 < k < last:
            gap = max((self.middles[k + 1] - self.middles[k]).mean(), 2)
            cost += _CENTRE / gap * np.abs(rows - middles.mean(axis=0))
        if not self.first:
            for side, other in enumerate((k - 1, k + 1)):
                if 0 <= other <= last:
                    mirrored = 2 * middles[side] - guides[other][at]
                    thickness = max(np.abs(guides[other] - guides[k]).mean(), 1)
                    cost += _MIRROR / thickness * near[side] * np.abs(rows - mirrored)
            cost += (np.abs(rows - guides[k][at]) - self.reach + 1).clip(0) / problem.tall
        return cost

    @cached_property
    def _nearness(self) -> np.ndarray:
        away = np.array([joints.distance for joints in self.problem.joints])
        weight = self.problem.scene.settings.nearness
        return (1 if weight is None else weight) / (1 + flat(away[self.kept] / self.plan.near) ** 2)

    def _squeeze(self) -> list[Link]:
        """A layer resists losing more than half its thickness, or borders would share an edge."""
        gaps = np.diff(self.middles if self.first else self.guides, axis=0)
        halves = np.rint(
            (np.minimum(gaps[1:], gaps[:-1]) if self.first else gaps) / 2 + 0.2
        ).astype(int)
        price = self.plan.squeeze / self.problem.tall
        shape = self.image.shape[2:]
        return [
            Link("squeeze", k + 1, k, (0, *[0] * len(shape)), price, drift=-half.reshape(shape))
            for k, half in enumerate(halves)
        ]
