"""What each class looks like: kernel density estimates from marked samples, kept as tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.jit import kernel
from ..image.filters import blur

_BINS = {1: 128, 2: 48, 3: 24}
_WIDE = 0.5
_FLOOR = 0.02
"""The share of each class that may look like anything, which bounds the costs."""


@dataclass(frozen=True)
class Density:
    """−log p(features | class), as in Vu (2008), eqs. 5.28 and 5.29.

    Samples are binned and blurred, so a pixel costs one look-up whatever their number. More than
    three features are first projected on the three directions that best part the classes.
    """

    projection: np.ndarray
    """From features, and a last column for the constant, to bin coordinates."""
    table: np.ndarray
    """The costs by class and bin."""

    @classmethod
    def fit(
        cls,
        samples: np.ndarray,
        classes: np.ndarray,
        count: int,
        bandwidth: float | None = None,
        tails: float = 0.0,
    ) -> "Density":
        """From `samples`, one to a column, of `classes` in ``range(count)``.

        Without a `bandwidth` in the features' units, each class gets its own by Scott's rule.
        The share `tails` gets one wide kernel instead, so that a value which no class has shown
        goes to the nearest class, and not to the most varied.
        """
        axes = np.eye(len(samples)) if len(samples) <= 3 else _directions(samples, classes, count)
        values, side = axes @ samples, _BINS[len(axes)]
        low, high = values.min(axis=1), values.max(axis=1)
        margin = 0.15 * np.maximum(high - low, 0.02) + 2 * (bandwidth or 0)
        per_unit = side / (high - low + 2 * margin)
        projection = np.column_stack([axes * per_unit[:, None], (margin - low) * per_unit])
        shape = (side,) * len(axes)
        density = cls(projection.astype(np.float32), np.empty((count, side ** len(axes)), "f4"))
        bins = density.bins(samples)
        wide = np.round(_WIDE * np.sqrt(values.var(axis=1).sum()) * per_unit).clip(1, side)
        order = np.argsort(classes, kind="stable")
        members = np.split(order, np.bincount(classes, minlength=count).cumsum()[:-1])
        for own, row in zip(members, density.table, strict=True):
            seen = np.bincount(bins[own], minlength=row.size) / max(own.size, 1)
            if bandwidth is not None:
                width = bandwidth * per_unit
            else:
                # Neighbouring samples are far from independent, so their number counts for less.
                spread = values[:, own].std(axis=1) * per_unit if own.size else 0
                width = np.maximum(spread * (own.size / 8 + 1) ** (-1 / (len(axes) + 4)), 0.8)
            smooth = blur(seen.reshape(shape), np.round(width, 1)).ravel()
            if tails:
                smooth += tails * (blur(seen.reshape(shape), wide).ravel() - smooth)
            row[:] = -np.log(smooth * (row.size / (smooth.sum() or 1)) + _FLOOR)
        return density

    def bins(self, features: np.ndarray) -> np.ndarray:
        """Each pixel's column of `table`."""
        flat = np.ascontiguousarray(features, np.float32).reshape(len(features), -1)
        return _bins(flat, self.projection, _BINS[len(self.projection)]).reshape(features.shape[1:])

    def costs(self, features: np.ndarray) -> np.ndarray:
        """Classes first, then the pixels' axes."""
        return self.table.take(self.bins(features), axis=1)


@kernel
def _bins(features: np.ndarray, projection: np.ndarray, side: int) -> np.ndarray:
    bins = np.zeros(features.shape[1], np.intp)
    for row in projection:
        for i in range(bins.size):
            position = row[-1]
            for f in range(features.shape[0]):
                position += row[f] * features[f, i]
            bins[i] = bins[i] * side + int(min(max(position, 0), side - 1))
    return bins


def _directions(samples: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """Fisher's discriminants, as unit rows."""
    from scipy.linalg import eigh

    groups = [samples[:, classes == k] for k in range(count) if (classes == k).any()]
    within = sum(np.cov(group, bias=True) for group in groups) / len(groups)
    between = np.cov([group.mean(axis=1) for group in groups], rowvar=False, bias=True)
    ridge = (0.01 * np.trace(within) / len(samples) + 1e-9) * np.eye(len(samples))
    best = eigh(between + 0.01 * within, within + ridge)[1][:, :-4:-1].T
    return best / np.linalg.norm(best, axis=1, keepdims=True)


def feature_weights(
    sets: Sequence[np.ndarray],
    classes: np.ndarray,
    count: int,
    points: np.ndarray,
    needed: float = 0.8,
) -> np.ndarray:
    """A weight in 0..1 for the costs from each set of samples, which were taken at `points`.

    Each half of every class's marks is predicted from the other half. A set after the first gets
    weight only if it brings the loss below the share `needed` of that without it.
    """
    half = np.zeros(len(classes), bool)
    for k in np.unique(classes):
        own = points[classes == k]
        along = own[:, np.ptp(own, axis=0).argmax()]
        half[np.flatnonzero(classes == k)[along.argsort(kind="stable")[: len(own) // 2]]] = True
    weights = np.eye(len(sets))[0]
    if not half.any():
        return weights
    share = 1 / np.bincount(classes)[classes]

    def loss(costs: np.ndarray) -> float:
        own = costs[classes, np.arange(len(classes))]
        return float(np.average(np.log(np.exp(own - costs).sum(axis=0)), weights=share))

    total, least = np.zeros((count, len(classes)), np.float32), math.inf
    for i, samples in enumerate(sets):
        costs = np.empty_like(total)
        for seen in (half, ~half):
            density = Density.fit(samples[:, seen], classes[seen], count)
            costs[:, ~seen] = density.costs(samples[:, ~seen])
        found, weight = min((loss(total + w * costs), w) for w in (0.25, 0.5, 1.0))
        if found < needed * least - 0.02:
            total, least, weights[i] = total + weight * costs, found, weight
    return weights
