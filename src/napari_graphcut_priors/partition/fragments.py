"""Fragments: regions so surely of one object that no setting parts them, and their borders."""

from typing import NamedTuple

import numpy as np

from ..base.control import Cancel
from ..cues.membranes import Membranes
from .agglomeration import MergeClassifier, border_features, merge
from .linkage import Edges, grouped_pairs
from .watershed import SIZE, WALL, RegionGraph, basins, contracted

SURE = 3.0
"""The log odds from which two regions are one fragment."""

HOPELESS = -4.0
"""The log odds below which nothing is merged."""

FIRST_OWNER = WALL + 1
"""Owners from here on stand for ids."""

_LEVEL_STEP = 0.5
_UNLABELLED_VOTE = 0.6  # against 1 for a labelled pixel


class Fragments(NamedTuple):
    labels: np.ndarray
    """Per pixel of the working grid: its fragment."""
    owners: np.ndarray
    borders: Edges
    """With the odds at which agglomeration joins the two sides, and weighted by length."""
    profile_of: np.ndarray
    """Per fragment: its region once all likely borders are gone."""


def fragments(
    maps: Membranes,
    owners: np.ndarray,
    classifier: MergeClassifier,
    given: np.ndarray | None = None,
    height: np.ndarray | None = None,
    cancel: Cancel = None,
) -> Fragments:
    """No fragment holds the pixels of two `owners`.

    `given` is a segmentation under review, as owners. Each fragment then keeps within one of its
    objects, and has that for its owner, but the borders are judged without regard to it.
    """
    labels, graph = basins(maps, owners, height)
    if given is not None:
        votes = (1.05 - maps.boundary) * np.where(given == FIRST_OWNER, _UNLABELLED_VOTE, 1)
        chosen = majority(labels, given, votes)
        graph = graph._replace(owners=np.where(graph.owners == WALL, WALL, chosen))
    if (walls := graph.owners == WALL).any():  # as one region, since nothing is asked of them
        into = np.where(walls, 0, np.cumsum(~walls)).astype(np.int32)
        labels, graph = into.take(labels), contracted(graph, into, int(into.max()) + 1)
    region_of, graph = merge(graph, labels.ndim, classifier, SURE, cancel=cancel)
    judged = (
        graph if given is None else graph._replace(owners=graph.owners * (graph.owners == WALL))
    )
    odds, profile_of = _merge_levels(judged, labels.ndim, classifier, cancel)
    borders = Edges(graph.ends, odds, graph.borders[:, SIZE])
    return Fragments(region_of.take(labels), graph.owners, borders, profile_of)


def majority(regions: np.ndarray, values: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Per region: the one of the `values` for which its pixels have most votes."""
    count = int(regions.max()) + 1
    pairs, pair_of = grouped_pairs(np.column_stack([regions.ravel(), values.ravel() + count]))
    region, value = np.sort(pairs[np.argsort(np.bincount(pair_of, votes.ravel()))], axis=1).T
    chosen = np.empty(count, values.dtype)
    chosen[region] = value - count  # the last, which has most votes, stays
    return chosen


def _merge_levels(
    graph: RegionGraph, ndim: int, classifier: MergeClassifier, cancel: Cancel
) -> tuple[np.ndarray, np.ndarray]:
    """Agglomerate with a falling threshold, and note for each border when it goes."""
    ends, levels = graph.ends, np.full(len(graph.ends), HOPELESS - _LEVEL_STEP, np.float32)
    region_of = profile_of = np.arange(len(graph.regions), dtype=np.int32)
    left = border_of = np.arange(len(ends))
    for level in np.arange(SURE, HOPELESS - _LEVEL_STEP / 2, -_LEVEL_STEP):
        if not len(left):
            break
        odds = classifier(border_features(*graph, ndim), graph, region_of)[border_of]
        into, merged = merge(graph, ndim, classifier, level, cancel=cancel)
        pairs = np.concatenate([merged.ends, into[graph.ends]])  # numbered in this order
        border_of = grouped_pairs(pairs)[1][len(merged.ends) + border_of]
        gone = border_of < 0
        levels[left[gone]] = odds[gone].clip(level, level + 0.99 * _LEVEL_STEP)
        left, border_of, region_of, graph = left[~gone], border_of[~gone], into[region_of], merged
        if level >= 0:
            profile_of = region_of
    return levels, profile_of
