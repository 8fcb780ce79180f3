"""Which regions of a section continue an object from the section before."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.jit import kernel
from ..cues.membranes import Membranes
from ..models.mlp import log_odds, shipped_mlp
from .watershed import RegionGraph

FEATURES = 28

ContinuationClassifier = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a column of features per region and the map of regions: log odds of being the object."""


class Past(NamedTuple):
    """The section before, moved to where its tissue lies in this one."""

    held: np.ndarray
    """How far each pixel was the object."""
    dark: np.ndarray
    likeness: float
    """The correlation of the two sections."""


def shipped_continuation(features: np.ndarray, _: np.ndarray) -> np.ndarray:
    return log_odds(features, *shipped_mlp("continuation"))


def continuation_features(
    regions: np.ndarray, graph: RegionGraph, maps: Membranes, past: Past
) -> np.ndarray:
    """A column per region. Overlap counts most where neither section has a membrane."""
    area = graph.regions[:, 0]
    sums = _overlaps(regions, maps.dark, maps.boundary, *past[:2], len(area))
    held, clear, ours, theirs, pale_ours, pale_theirs, dark, was_dark, change, boundary = sums
    total, per_held = held.sum() + 1, 1 / (held + 0.1)
    share = ours / (clear + 0.1)
    # A faint border with a region that is mostly the object speaks for this one too.
    faint = np.maximum(graph.borders[:, 0] - graph.borders[:, 9], 0)
    beside = np.bincount(
        graph.ends.ravel(), (share[graph.ends[:, ::-1]].T * faint).T.ravel(), len(area)
    )
    outline = np.bincount(graph.ends.ravel(), graph.borders[:, 0].repeat(2), len(area)) + 1
    features = [
        *np.log1p([area, held, ours, theirs, pale_ours, pale_theirs, beside]),
        share,
        held / area,
        held / total,
        ours / (ours.max() + 0.1),
        ours / (ours + theirs + 0.1),
        pale_ours / (pale_ours + pale_theirs + 0.1),
        theirs / (clear + 0.1),
        beside / outline,
        *(values * per_held for values in (dark, was_dark, change, boundary)),
        graph.regions[:, 1] / area,
        clear / area,
        graph.regions[:, -1] / (graph.regions[:, -1] + outline),
        np.abs(graph.regions[:, 1] / area - was_dark.sum() / total),
    ]
    shared = np.log(total), held.max() / total, was_dark.sum() / total, past.likeness, 1
    return np.vstack(
        [features, np.repeat(shared, len(area)).reshape(-1, len(area))], dtype=np.float32
    )


@kernel
def _overlaps(
    regions: np.ndarray,
    dark: np.ndarray,
    boundary: np.ndarray,
    held: np.ndarray,
    was_dark: np.ndarray,
    count: int,
) -> np.ndarray:
    sums = np.zeros((count, 10))
    for y in range(regions.shape[0]):
        for x in range(regions.shape[1]):
            own, row = held[y, x], sums[regions[y, x]]
            now, then = dark[y, x], was_dark[y, x]
            clear = 1 - boundary[y, x]
            both = clear * min(max(1.2 - then, 0.1), 1)
            pale = both * min(max(1.3 - 2 * max(now, then), 0), 1)
            row[0] += own
            row[1] += clear
            row[2] += own * both
            row[3] += (1 - own) * both
            row[4] += own * pale
            row[5] += (1 - own) * pale
            row[6] += own * now
            row[7] += own * then
            row[8] += own * abs(now - then)
            row[9] += own * boundary[y, x]
    return sums.T
