"""Agglomeration: merge basins into cells, the likeliest borders first, by a learnt classifier.

A border is classified as a whole, so a gap in a membrane does not open it, and with features of
its two regions, so an organelle goes to the cell around it.
"""

from collections.abc import Callable

import numpy as np

from ..base.control import Cancel, stop_if
from ..base.jit import kernel
from ..image.picture import Boundary, kind_of
from ..models.mlp import log_odds, shipped_mlp
from .watershed import (
    BOUNDARY,
    COLUMNS,
    DARK,
    DARK_COARSE,
    DARK_SQUARED,
    FAINT,
    FREE,
    OBJECT,
    RIDGE,
    RIM,
    SIZE,
    SLOPE,
    SUMS,
    WALL,
    RegionGraph,
    add_rows,
    contracted,
)

MergeClassifier = Callable[[np.ndarray, RegionGraph, np.ndarray], np.ndarray]
"""From the borders' features, the graph and each basin's region: the log odds of one cell."""

_THRESHOLDS = (3.0, 3.0, 2.5, 2.5, 2.0, 2.0, 1.5, 1.5, 1.0, 1.0, 0.5, 0.5)
"""In log odds. Borders are merged in rounds, and classified again after each."""

_REGION_FEATURES = (
    *("mean dark", "deviation of dark", "mean dark_coarse", "mean ridge", "mean slope"),
    *("log radius", "log raggedness", "share on rim"),
    *("outline's dark", "outline's ridge", "outline's faint ridge"),
    *("marked", "marked × log radius", "mean boundary", "outline's boundary"),
)
_PER_REGION = len(_REGION_FEATURES)
FEATURES = (
    *(f"border: mean {name}" for name in COLUMNS[1:]),
    *(
        f"{region}: {name}"
        for region in ("smaller", "larger")
        for name in (*_REGION_FEATURES, "border's share of outline")
    ),
    *("log length", "difference in dark", "is a volume", "bias"),
)
"""The classifier's inputs, in order."""
_FEATURE_COUNT = len(FEATURES)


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
        odds = classifier(border_features(*graph, ndim), graph, region_of)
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
        if regions[small, SIZE] > regions[large, SIZE]:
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
def border_features(
    ends: np.ndarray, borders: np.ndarray, regions: np.ndarray, owners: np.ndarray, ndim: int
) -> np.ndarray:
    """The `FEATURES`, in a column per border."""
    f = np.float32
    outlines = add_rows(ends[:, 0].copy(), borders, len(regions))
    seconds = add_rows(ends[:, 1].copy(), borders, len(regions))
    own = np.empty((len(regions), _PER_REGION), np.float32)
    per_length, darks = np.empty(len(regions), np.float32), np.empty(len(regions), np.float32)
    for r in range(len(regions)):
        per_area, rim = f(1) / regions[r, SIZE], regions[r, RIM]
        length = max(outlines[r, SIZE] + seconds[r, SIZE], f(1))
        per_length[r] = f(1) / length
        darks[r] = dark = regions[r, DARK] * per_area
        radius = min(np.log(regions[r, SIZE]) / f(ndim), f(5))
        marked = f(owners[r] == OBJECT)
        values = (
            dark,
            np.sqrt(abs(regions[r, DARK_SQUARED] * per_area - dark * dark)),
            regions[r, DARK_COARSE] * per_area,
            regions[r, RIDGE] * per_area,
            regions[r, SLOPE] * per_area,
            radius,
            min(np.log(length + rim) / f(ndim - 1) - radius, f(4)),
            rim / (length + rim),
            (outlines[r, DARK] + seconds[r, DARK]) * per_length[r],
            (outlines[r, RIDGE] + seconds[r, RIDGE]) * per_length[r],
            (outlines[r, FAINT] + seconds[r, FAINT]) * per_length[r],
            marked,
            marked * radius,
            regions[r, BOUNDARY] * per_area,
            (outlines[r, BOUNDARY] + seconds[r, BOUNDARY]) * per_length[r],
        )
        for column in range(_PER_REGION):
            own[r, column] = values[column]
    features = np.empty((_FEATURE_COUNT, len(ends)), np.float32)
    for i in range(len(ends)):
        small, large = np.uintp(ends[i, 0]), np.uintp(ends[i, 1])
        if regions[small, SIZE] > regions[large, SIZE]:
            small, large = large, small
        length = borders[i, SIZE]
        for column in range(1, SUMS):
            features[column - 1, i] = borders[i, column] * (f(1) / length)
        row = SUMS - 1
        for region in (small, large):
            for column in range(_PER_REGION):
                features[row + column, i] = own[region, column]
            features[row + _PER_REGION, i] = length * per_length[region]
            row += _PER_REGION + 1
        features[row, i] = min(np.log(length) / f(ndim - 1), f(6))
        features[row + 1, i] = abs(darks[small] - darks[large])
        features[row + 2, i] = ndim - 2
        features[row + 3, i] = 1
    return features
