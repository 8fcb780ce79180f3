"""Join basins into cells, the likeliest borders first, until only membranes are left.

A border is judged as a whole, so a gap in a membrane does not open it, and in the light of the
two regions, so an organelle goes to the cell around it.
"""

from collections.abc import Callable

import numpy as np

from ..base.control import Cancel, stop_if
from ..base.jit import kernel
from ..image.picture import Boundary, kind_of
from ..models.mlp import log_odds, shipped_mlp
from .watershed import FREE, OBJECT, SUMS, WALL, RegionGraph, add_rows, contracted

MergeClassifier = Callable[[np.ndarray, RegionGraph, np.ndarray], np.ndarray]
"""From the borders' features, the graph and each basin's region: the log odds of one cell."""

_THRESHOLDS = (3.0, 3.0, 2.5, 2.5, 2.0, 2.0, 1.5, 1.5, 1.0, 1.0, 0.5, 0.5)
_REGION_FEATURES = 15
FEATURES = SUMS - 1 + 2 * (_REGION_FEATURES + 1) + 4


def shipped_classifier(boundary: Boundary, ndim: int) -> MergeClassifier:
    kind = kind_of(boundary)
    weights = shipped_mlp("merging_volumes" if (kind, ndim) == ("lines", 3) else f"merging_{kind}")
    return lambda features, graph, region_of: log_odds(features, *weights)


def merge(
    graph: RegionGraph,
    ndim: int,
    classifier: MergeClassifier,
    least_odds: float = 0.0,
    sides: np.ndarray | None = None,
    cancel: Cancel = None,
) -> tuple[np.ndarray, RegionGraph]:
    """Each basin's region, and their graph, once no border has log odds of `least_odds`.

    `sides` says whose marks each basin is nearest to. Plain cytoplasm is first joined within
    each side, so that rivals with no membrane between them meet halfway.
    """
    region_of = np.arange(len(graph.regions), dtype=np.int32)
    thresholds = [t for t in _THRESHOLDS[::-1] if t > least_odds]
    while len(graph.ends):
        stop_if(cancel)
        odds = classifier(_features(*graph, ndim), graph, region_of)
        count = before = len(graph.regions)
        if sides is not None:
            side_of = np.empty(count, sides.dtype)
            side_of[region_of] = sides
            same_side = np.equal(*side_of[graph.ends].T)
            into, count = _joined(graph, np.where(same_side, odds, -np.inf), _THRESHOLDS[0])
            sides = sides if count < before else None
        while count == before:
            threshold = thresholds.pop() if thresholds else least_odds
            into, count = _joined(graph, odds, threshold)
            if threshold == least_odds and count == before:
                return region_of, graph
        region_of, graph = into[region_of], contracted(graph, into, count)
    return region_of, graph


def _joined(graph: RegionGraph, odds: np.ndarray, threshold: float) -> tuple[np.ndarray, int]:
    likely = np.flatnonzero(odds >= threshold)
    return _absorb(graph.ends[likely[np.argsort(-odds[likely])]], graph.regions, graph.owners)


@kernel
def _absorb(ends: np.ndarray, regions: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, int]:
    """In order, put each border's smaller region into the larger, while its odds still hold."""
    into = np.arange(len(regions)).astype(np.int32)
    settled, owners = np.zeros(len(regions), np.bool_), owners.copy()
    for i in range(len(ends)):
        small, large = ends[i, 0], ends[i, 1]
        if regions[small, 0] > regions[large, 0]:
            small, large = large, small
        one, other = owners[small], owners[large]
        if settled[small] or (
            one != other and (min(one, other) != FREE or max(one, other) == WALL)
        ):
            continue
        settled[small] = True
        if into[large] == large:
            into[small], settled[large] = large, True
            owners[large] |= owners[small]
    numbers, count = np.empty_like(into), 0
    for region in range(into.size):
        numbers[region] = count
        count += into[region] == region
    for region in range(into.size):
        into[region] = numbers[into[region]]
    return into, count


@kernel
def _features(
    ends: np.ndarray, borders: np.ndarray, regions: np.ndarray, owners: np.ndarray, ndim: int
) -> np.ndarray:
    """A column per border: its mean maps, the smaller region, the larger, and how they meet."""
    f = np.float32
    outlines = add_rows(ends[:, 0].copy(), borders, len(regions))
    seconds = add_rows(ends[:, 1].copy(), borders, len(regions))
    own = np.empty((len(regions), _REGION_FEATURES), np.float32)
    per_length = np.empty(len(regions), np.float32)
    for r in range(len(regions)):
        per_area, rim = f(1) / regions[r, 0], regions[r, -1]
        length = max(outlines[r, 0] + seconds[r, 0], f(1))
        per_length[r] = f(1) / length
        dark = regions[r, 1] * per_area
        radius = min(np.log(regions[r, 0]) / f(ndim), f(5))
        own[r, 0] = dark
        own[r, 1] = np.sqrt(abs(regions[r, 11] * per_area - dark * dark))
        own[r, 2] = regions[r, 3] * per_area
        own[r, 3] = regions[r, 5] * per_area
        own[r, 4] = regions[r, 8] * per_area
        own[r, 5] = radius
        own[r, 6] = min(np.log(length + rim) / f(ndim - 1) - radius, f(4))
        own[r, 7] = rim / (length + rim)
        own[r, 8] = (outlines[r, 1] + seconds[r, 1]) * per_length[r]
        own[r, 9] = (outlines[r, 5] + seconds[r, 5]) * per_length[r]
        own[r, 10] = (outlines[r, 13] + seconds[r, 13]) * per_length[r]
        own[r, 11] = owners[r] == OBJECT
        own[r, 12] = own[r, 11] * radius
        own[r, 13] = regions[r, 9] * per_area
        own[r, 14] = (outlines[r, 9] + seconds[r, 9]) * per_length[r]
    features = np.empty((FEATURES, len(ends)), np.float32)
    for i in range(len(ends)):
        small, large = np.uintp(ends[i, 0]), np.uintp(ends[i, 1])
        if regions[small, 0] > regions[large, 0]:
            small, large = large, small
        length = borders[i, 0]
        for column in range(1, SUMS):
            features[column - 1, i] = borders[i, column] * (f(1) / length)
        row = SUMS - 1
        for region in (small, large):
            for column in range(_REGION_FEATURES):
                features[row + column, i] = own[region, column]
            features[row + _REGION_FEATURES, i] = length * per_length[region]
            row += _REGION_FEATURES + 1
        features[row, i] = min(np.log(length) / f(ndim - 1), f(6))
        features[row + 1, i] = abs(own[small, 0] - own[large, 0])
        features[row + 2, i] = ndim - 2
        features[row + 3, i] = 1
    return features
