"""Lines, circles, homographies and the like among points, however many there are."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ...base.control import Cancel, Progress, stop_if
from ...mincut import Sites
from ...optimize.expansion import Links, PottsEnergy
from ...optimize.model_selection import Candidate, energy_over, select, shortlist
from ..common.result import Optimum

MAX_COSTS = 200_000_000
"""Points × proposals."""

_KNOWN = {
    "line": ("LineModelND", 2),
    "circle": ("CircleModel", 3),
    "ellipse": ("EllipseModel", 5),
    "affine": ("AffineTransform", 3),
    "homography": ("ProjectiveTransform", 4),
}
_OUTLIER_COST = 4.5
"""What a point pays at three deviations from a model."""


@dataclass(frozen=True)
class Fit:
    labels: np.ndarray
    """Per point: k for `models[k - 1]`, and 0 for an outlier."""
    models: list[Any]
    """The one with most points first."""
    energy: dict[str, float]
    noise: float
    """As given, or as estimated."""
    optimum: Optimum = "local"


def fit_models(
    points: ArrayLike | tuple[ArrayLike, ArrayLike],
    model: str | type,
    *,
    noise: float | None = None,
    label_cost: float | None = None,
    smoothness: float = 0.1,
    neighbours: int | ArrayLike = 6,
    min_samples: int | None = None,
    proposals: int = 500,
    rng: Any = 0,
    progress: Progress = None,
    cancel: Cancel = None,
) -> Fit:
    """Explain points by as few models as will do (Delong et al., IJCV 2012).

    A point pays residual² / (2 noise²), or 4.5 as an outlier.

    Parameters
    ----------
    points
        One to a row. For a transform, a tuple of the source points and their matches.
    model
        "line", "circle", "ellipse", "affine", "homography", or any class with scikit-image's
        ``from_estimate`` and ``residuals``.
    noise
        The deviation of a residual. Estimated if not given.
    label_cost
        The price of a model. Raise it for fewer. By default it grows with the number of points.
    smoothness
        The price of two neighbours with different labels. Raise it if models occupy separate
        areas, as planes in a scene do; lower it if they cross.
    neighbours
        How many nearest points are neighbours; or the graph, as rows of two point numbers.
    min_samples
        The fewest points that fix a model. Needed for classes other than those above.
    proposals, rng
        How many random samples to fit, and the seed or generator that draws them.
    progress, cancel
        As in `segment_em`.
    """
    data = _read_points(points)
    kind, needed = _read_model(model, min_samples, len(data))
    count, random = len(data[0]), np.random.default_rng(rng)
    if count <= needed:
        raise ValueError(f"points must number more than {needed} for this model.")
    for name, value in {"noise": noise, "label_cost": label_cost, "proposals": proposals}.items():
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number, not {value}.")
    if not 0 <= smoothness < math.inf:
        raise ValueError(f"smoothness must be 0 or more, not {smoothness}.")
    if count * proposals > MAX_COSTS:
        raise ValueError(f"points × proposals is over {MAX_COSTS:,}. Use fewer of either.")
    tree = KDTree(data[0])
    borders = PottsEnergy(Sites((count,)), [], {}, _links(tree, neighbours, smoothness))
    price = label_cost or _OUTLIER_COST * (2 * needed + 0.6 * math.sqrt(count))

    def fitted(members: np.ndarray) -> tuple[Any, np.ndarray] | None:
        with warnings.catch_warnings(action="ignore"):  # degenerate samples are expected
            try:
                found = kind.from_estimate(*(part[members] for part in data))
                misses = np.abs(found.residuals(*data)) if found else None
            except np.linalg.LinAlgError:
                return None
        return None if misses is None else (found, np.nan_to_num(misses, nan=np.inf))

    fits = []
    for done in range(1, proposals + 1):
        stop_if(cancel)
        # Near points tend to share a model and far ones fix it better, so the reach varies.
        reach = round(math.exp(random.uniform(math.log(min(3 * needed, count)), math.log(count))))
        near = tree.query(data[0][random.integers(count)], reach)[1]
        if fit := fitted(random.choice(near, needed, replace=False)):
            fits.append(fit)
        if progress is not None:
            progress(done, proposals)
    if not fits:
        raise ValueError("No sample of points fixes a model. Check that they do not coincide.")
    if noise is None:  # few points seldom fix a model well enough to show how tight it is
        core = min(max(count // 8, 3 * needed), count)
        best = sorted(fits, key=lambda fit: np.sort(fit[1])[core - 1])[: 1 + proposals // 10]
        for _ in range(3):
            best = [fitted(np.argsort(fit[1])[:core]) or fit for fit in best]
        fits += best
    least = 1e-6 * float(np.ptp(data[-1], axis=0).max()) + 1e-30
    sigma = noise or max(_noise([misses for _, misses in fits], needed), least)

    def candidate(fit: tuple[Any, np.ndarray]) -> Candidate:
        costs = 0.5 * np.minimum(fit[1] / sigma, 30) ** 2
        return Candidate(fit[0], costs.astype(np.float32), price)

    def refit(old: Candidate, members: np.ndarray) -> Candidate | None:
        fit = fitted(members) if old.model is not None and members.sum() >= needed else None
        return fit and candidate(fit)

    outliers = Candidate(None, np.full(count, _OUTLIER_COST, np.float32), 0.0, group=1)
    offered = [candidate(fit) for fit in fits]
    for _ in range(2):  # a sample is too small to be accurate
        offered = [refit(c, c.costs < _OUTLIER_COST) or c for c in offered]
    pool = shortlist([outliers], offered)
    start = np.argmin([c.costs for c in pool], axis=0)
    pool, labels, _ = select(borders, pool, start, refit, rounds=8, cancel=cancel)
    order = [k for k in np.argsort(-np.bincount(labels), kind="stable") if pool[k].group == 0]
    ids = np.zeros(len(pool), np.intp)
    ids[order] = np.arange(1, len(order) + 1)
    energy = energy_over(borders, pool).score(labels)
    return Fit(ids[labels], [pool[k].model for k in order], energy, sigma)


def _noise(residuals: list[np.ndarray], needed: int) -> float:
    """The inliers' deviation about the tightest proposals (Bab-Hadiashar and Suter's MSSE)."""
    count = len(residuals[0])
    ranked = np.sort(np.minimum(residuals, 1e100), axis=1)[:, needed:]
    first = min(max(count // 12, 8), ranked.shape[1] - 1)
    tightest = ranked[np.argsort(ranked[:, first])[:5]]
    deviations = np.sqrt(np.cumsum(tightest**2, axis=1) / np.arange(1, tightest.shape[1] + 1))
    ends = np.column_stack([tightest[:, 1:] > 2.5 * deviations[:, :-1], [True] * len(tightest)])
    stops = first + ends[:, first:].argmax(axis=1)
    return float(np.median(deviations[np.arange(len(stops)), stops]))


def _read_points(points: Any) -> tuple[np.ndarray, ...]:
    matched = isinstance(points, tuple) and len(points) == 2 and np.ndim(points[0]) == 2
    data = tuple(np.array(part, float) for part in (points if matched else [points]))
    if any(x.ndim != 2 or len(x) != len(data[0]) or not np.isfinite(x).all() for x in data):
        raise ValueError("points must be finite, one to a row, or a tuple of two such arrays.")
    return data


def _read_model(model: Any, min_samples: int | None, arrays: int) -> tuple[Any, int]:
    from skimage import measure, transform  # slow to import

    from .ellipse import Ellipse

    if isinstance(model, str) and model in _KNOWN:
        name = _KNOWN[model][0]
        model = getattr(transform if name.endswith("Transform") else measure, name)
    if not (hasattr(model, "from_estimate") and hasattr(model, "residuals")):
        raise ValueError(
            f"model must be one of {list(_KNOWN)}, or a class with from_estimate and residuals."
        )
    known = dict(_KNOWN.values()).get(model.__name__)
    if known and model.__name__.endswith("Transform") != (arrays == 2):
        raise ValueError("points must be (source, matches) for a transform, and else one array.")
    if (needed := min_samples or known or 0) < 1:
        raise ValueError(f"Give min_samples: the fewest points that fix a {model.__name__}.")
    return Ellipse if model is measure.EllipseModel else model, needed


def _links(tree: KDTree, neighbours: Any, weight: float) -> Links:
    if np.ndim(neighbours) == 0:
        if not isinstance(neighbours, int | np.integer) or neighbours < 1:
            raise ValueError("neighbours must be a whole number from 1 up, or rows of two points.")
        near = tree.query(tree.data, min(neighbours + 1, tree.n))[1]
        pairs = np.column_stack([np.repeat(np.arange(tree.n), near.shape[1]), near.ravel()])
    else:
        pairs = np.asarray(neighbours)
        whole = pairs.dtype.kind in "iu" and pairs.shape[1:] == (2,)
        if not (whole and ((pairs >= 0) & (pairs < tree.n)).all()):
            raise ValueError("neighbours must be rows of two point numbers, or a count.")
    tails, heads = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0).T
    return Links(tails, heads, np.full(len(tails), weight, np.float32))
