"""Which regions of a section continue an object from the section before."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.jit import kernel
from ..cues.membranes import Membranes
from ..models.mlp import log_odds, shipped_mlp
from . import competition
from .watershed import BOUNDARY, DARK, RIM, SIZE, RegionGraph

FEATURES = (
    *("log area", "log overlap", "log clear overlap", "log clear rest"),
    *("log pale overlap", "log pale rest", "log faint border with the object"),
    *("overlap share", "overlap / area", "overlap / object", "clear overlap / the largest"),
    *("clear overlap share", "pale overlap share", "clear rest share", "faint share of outline"),
    *("overlap's dark", "overlap's previous dark", "overlap's change", "overlap's boundary"),
    *("mean dark", "clear share", "share on rim", "difference from the object's dark"),
    *("log object", "largest overlap / object", "object's dark", "correlation"),
    *competition.FEATURES,
    "bias",
)
"""The classifier's inputs, in order. "Overlap" is with the previous outline, and "rest" without.
"Clear" pixels lie on no boundary in either section, and "pale" ones are bright in both too."""

ContinuationClassifier = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a column of features per region and the map of regions: log odds of being the object."""


class PreviousSection(NamedTuple):
    """The section before, moved to where its tissue lies in this one."""

    mask: np.ndarray
    """The object, smoothed: from 0 to 1."""
    dark: np.ndarray
    correlation: float
    """Of the two sections."""
    neighbours: competition.Neighbours
    """Not moved."""


def shipped_continuation(features: np.ndarray, _: np.ndarray) -> np.ndarray:
    return log_odds(features, *shipped_mlp("continuation"))


def continuation_features(
    regions: np.ndarray,
    graph: RegionGraph,
    maps: Membranes,
    previous: PreviousSection,
    claims: np.ndarray,
) -> np.ndarray:
    """The `FEATURES`, in a column per region. `claims` are those from `competition`."""
    area = graph.regions[:, SIZE]
    sums = _overlaps(regions, maps.dark, maps.boundary, *previous[:2], len(area))
    (
        overlap,
        clear,
        clear_overlap,
        clear_rest,
        pale_overlap,
        pale_rest,
        dark,
        was_dark,
        change,
        boundary,
    ) = sums
    total, per_overlap = overlap.sum() + 1, 1 / (overlap + 0.1)
    share = clear_overlap / (clear + 0.1)
    # A faint border with a region that is mostly the object speaks for this one too.
    faint = np.maximum(graph.borders[:, SIZE] - graph.borders[:, BOUNDARY], 0)
    beside = np.bincount(
        graph.ends.ravel(), (share[graph.ends[:, ::-1]].T * faint).T.ravel(), len(area)
    )
    outline = np.bincount(graph.ends.ravel(), graph.borders[:, SIZE].repeat(2), len(area)) + 1
    features = [
        *np.log1p([area, overlap, clear_overlap, clear_rest, pale_overlap, pale_rest, beside]),
        share,
        overlap / area,
        overlap / total,
        clear_overlap / (clear_overlap.max() + 0.1),
        clear_overlap / (clear_overlap + clear_rest + 0.1),
        pale_overlap / (pale_overlap + pale_rest + 0.1),
        clear_rest / (clear + 0.1),
        beside / outline,
        *(values * per_overlap for values in (dark, was_dark, change, boundary)),
        graph.regions[:, DARK] / area,
        clear / area,
        graph.regions[:, RIM] / (graph.regions[:, RIM] + outline),
        np.abs(graph.regions[:, DARK] / area - was_dark.sum() / total),
    ]
    shared = np.log(total), overlap.max() / total, was_dark.sum() / total, previous.correlation
    repeated = np.repeat(shared, len(area)).reshape(-1, len(area))
    return np.vstack([features, repeated, claims, np.ones(len(area))], dtype=np.float32)


@kernel
def _overlaps(
    regions: np.ndarray,
    dark: np.ndarray,
    boundary: np.ndarray,
    overlap: np.ndarray,
    was_dark: np.ndarray,
    count: int,
) -> np.ndarray:
    sums = np.zeros((count, 10))
    for y in range(regions.shape[0]):
        for x in range(regions.shape[1]):
            own, row = overlap[y, x], sums[regions[y, x]]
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
