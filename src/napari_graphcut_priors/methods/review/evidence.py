"""Whether two sets of fragments are one object, from all the edges between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...models.mlp import log_odds, shipped_mlp, sigmoid
from ...partition.fragments import HOPELESS
from ...partition.linkage import average_linkage
from ..dense.mosaic import Mosaic
from ..dense.result import THRESHOLDS

_AGREEMENT_LEVELS = (1.5, 0.0, -1.5)
_LIMIT = 5.0  # of an edge's log odds

FEATURES = (
    *(f"{kind}: {name}" for kind in ("borders", "links") for name in ("log size", "mean odds")),
    *(f"{kind}: {name}" for kind in ("borders", "links") for name in ("mean chance", "best odds")),
    *("borders: log likely size", "links: log likely size"),
    *(f"share that segment_all joins at {level}" for level in _AGREEMENT_LEVELS),
    *("product of the shares in one cluster", "larger share in one cluster"),
    *("log radius of the smaller", "log ratio of the radii", "log contact / smaller's surface"),
    *("are sections", "is a volume", "are one object now", "bias"),
)
"""The classifier's inputs, in order."""

PairClassifier = Callable[[np.ndarray], np.ndarray]


def shipped_pairs(features: np.ndarray) -> np.ndarray:
    return log_odds(features, *shipped_mlp("reviewing"))


class Evidence(NamedTuple):
    """An entry per edge of a mosaic, in the order of its `edges`."""

    is_link: np.ndarray
    odds: np.ndarray
    weights: np.ndarray
    agreement: np.ndarray
    """At how many of the levels agglomeration puts both ends into one object."""
    clusters: np.ndarray
    """Per fragment: its object as `segment_all` would have it."""
    extent: str

    @classmethod
    def of(cls, mosaic: Mosaic) -> "Evidence":
        edges = mosaic.edges
        tree = average_linkage(edges, np.zeros(len(mosaic.nodes.sizes), int), HOPELESS)
        agreement = sum(np.equal(*tree.cut(level)[edges.ends].T) for level in _AGREEMENT_LEVELS)
        counts = [len(part.odds) for part in (mosaic.borders, mosaic.links, mosaic.seams)]
        is_link, odds = np.repeat([0, 1, 0], counts), edges.odds.clip(-_LIMIT, _LIMIT)
        extent = mosaic.tiling.extent
        clusters = tree.cut(THRESHOLDS[extent])
        return cls(is_link, odds, edges.weights, np.asarray(agreement), clusters, extent)

    def features(
        self, edges: np.ndarray, pair_of: np.ndarray, sizes: np.ndarray, shares: np.ndarray | None
    ) -> np.ndarray:
        """A column per pair. `sizes` has a row for each, with both sides' working pixels.

        `shares` has a row per edge: how much of each side lies in a cluster that holds both its
        ends. It is None for the parts of one object.
        """
        joined, together = shares is None, np.zeros((2, len(sizes)))
        if shares is not None:
            np.maximum.at(together[0], pair_of, np.sqrt(shares.prod(axis=1)))
            np.maximum.at(together[1], pair_of, shares.max(axis=1))
        count, ndim = len(sizes), 2 if self.extent == "slice" else 3
        odds, weights = self.odds[edges], self.weights[edges]
        bins = self.is_link[edges] * count + pair_of
        size, total, likely = (
            np.bincount(bins, weights * values, 2 * count).reshape(2, count)
            for values in (1, odds, sigmoid(odds))
        )
        best = np.full(2 * count, -_LIMIT)
        np.maximum.at(best, bins, odds)
        contact, per_size = size.sum(axis=0), 1 / (size + 1e-3)
        agreeing = [
            np.bincount(pair_of, weights * (self.agreement[edges] >= levels), count) / contact
            for levels in range(len(_AGREEMENT_LEVELS), 0, -1)
        ]
        small, large = np.log1p(np.sort(sizes, axis=1).T) / ndim
        flags = self.extent == "sections", self.extent == "volume", joined, True
        rows = [
            *(
                row
                for kind in (0, 1)
                for row in (np.log1p(size[kind]), total[kind] * per_size[kind])
            ),
            *(row for k in (0, 1) for row in (likely[k] * per_size[k], best.reshape(2, -1)[k])),
            *np.log1p(likely),
            *agreeing,
            *together,
            np.minimum(small, 4),
            np.minimum(large - small, 2),
            np.log1p(contact) - (ndim - 1) * small,
            *(np.full(count, flag) for flag in flags),
        ]
        return np.array(rows, np.float32)
