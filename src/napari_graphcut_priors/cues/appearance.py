"""Models of what a region looks like. Each is a function from samples to a cost function."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .density import Density


class Samples(NamedTuple):
    """Pixels, one to a column."""

    features: np.ndarray
    """Scaled so that the image's total variance is 1."""
    positions: np.ndarray
    """Scaled so that the image's longest side is 1."""

    def at(self, columns: np.ndarray) -> "Samples":
        return Samples(self.features[:, columns], self.positions[:, columns])


Costs = Callable[[Samples], np.ndarray]
"""−ln p, for each pixel."""
Model = Callable[[Samples], Costs]

_LEAST_VARIANCE = 0.04**2
_MOST_SAMPLES = 2000


def squared_distances(features: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Each pixel's |x − μ|²: the data term of Chan and Vese (2001). Channels come first."""
    return np.square(features - colour).sum(axis=0)


def gaussian(samples: Samples) -> Costs:
    """One colour, with its covariance."""
    mean = samples.features.mean(axis=1, keepdims=True)
    cost = _normal(samples.features - mean)
    return lambda pixels: cost(pixels.features - mean)


def plane(samples: Samples) -> Costs:
    """A colour that changes linearly with position, as under shading."""
    mean, middle = (x.mean(axis=1, keepdims=True) for x in samples)
    offsets = samples.positions - middle
    spread = offsets @ offsets.T + 1e-4 * offsets.shape[1] * np.eye(len(offsets))
    slopes = np.linalg.solve(spread, offsets @ (samples.features - mean).T).T.astype(np.float32)

    def residuals(pixels: Samples) -> np.ndarray:
        return pixels.features - mean - slopes @ (pixels.positions - middle)

    cost = _normal(residuals(samples))
    return lambda pixels: cost(residuals(pixels))


def mixture(samples: Samples, parts: int = 5) -> Costs:
    """Gaussians, fitted by giving each sample to its likeliest in turn, as in GrabCut."""
    few = samples.at(np.arange(0, n := samples.features.shape[1], 1 + n // _MOST_SAMPLES))
    owners = clusters(few.features, parts)

    def costs_by_part(pixels: Samples) -> np.ndarray:
        return np.array([cost(pixels) - math.log(share) for cost, share in fitted])

    for _ in range(3):
        members = [owners == part for part in np.unique(owners)]
        fitted = [(gaussian(few.at(own)), own.mean()) for own in members]
        owners = costs_by_part(few).argmin(axis=0)

    def costs(pixels: Samples) -> np.ndarray:
        least = (by_part := costs_by_part(pixels)).min(axis=0)
        return least - np.log(np.exp(least - by_part).sum(axis=0))

    return costs


MODELS: dict[str, Model] = {"gaussian": gaussian, "plane": plane, "mixture": mixture}


def class_costs(model: str | Model, samples: Samples, classes: np.ndarray, count: int) -> Costs:
    """A cost function with a row per class. "histogram" and "mean" fit all classes together."""
    if model == "histogram":
        density = Density.fit(samples.features, classes, count, bandwidth=0.1)
        return lambda pixels: density.costs(pixels.features)
    own = [samples.at(classes == k) for k in range(count)]
    if model == "mean":  # Chan and Vese's, over the variance that the classes share
        means = [part.features.mean(axis=1, keepdims=True) for part in own]
        twice = 2 * np.mean([part.features.var(axis=1).mean() for part in own]) + _LEAST_VARIANCE
        return lambda x: np.array([squared_distances(x.features, m) / twice for m in means])
    fitted = [checked(MODELS[model] if isinstance(model, str) else model)(part) for part in own]
    return lambda pixels: np.array([costs(pixels) for costs in fitted])


def checked(model: Model) -> Model:
    def fit(samples: Samples) -> Costs:
        fitted = model(samples)

        def costs(pixels: Samples) -> np.ndarray:
            values = np.asarray(fitted(pixels), np.float32)
            if values.shape != pixels.features.shape[1:] or not np.isfinite(values).all():
                raise ValueError(
                    "model must return a function that gives each pixel a finite cost."
                )
            return values

        return costs

    return fit


def clusters(values: np.ndarray, count: int) -> np.ndarray:
    """k-means of the columns, always from the same start."""
    from scipy.cluster.vq import kmeans2, vq  # slow to import

    few = values[:, :: 1 + values.shape[1] // _MOST_SAMPLES].T.astype(float)
    with warnings.catch_warnings(action="ignore"):  # an empty cluster does no harm
        count = min(count, len(np.unique(few, axis=0)))
        centres = kmeans2(few, count, iter=6, minit="++", seed=0)[0]
    return vq(values.T.astype(float), centres)[0]


def _normal(residuals: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    covariance = residuals @ residuals.T / residuals.shape[1]
    root = np.linalg.cholesky(covariance + _LEAST_VARIANCE * np.eye(len(residuals)))
    whitening, constant = (
        np.linalg.inv(root).astype(np.float32),
        float(np.log(root.diagonal()).sum()),
    )
    return lambda values: 0.5 * np.square(whitening @ values).sum(axis=0) + constant
