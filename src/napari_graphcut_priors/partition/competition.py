"""How strongly an object, and each of its neighbours, claims the regions of the next section."""

from typing import NamedTuple

import numpy as np

from ..base.control import Cancel
from ..cues.membranes import Membranes
from ..cues.registration import Motion
from ..models.mlp import sigmoid
from .agglomeration import MergeClassifier, border_features, merge
from .fragments import FIRST_OWNER
from .linkage import Edges
from .linking import Section, links, overlaps
from .watershed import SIZE, basins

FEATURES = (
    *("object's link odds", "log object's claim", "share of the object's claims"),
    *("log neighbours' claim", "object's share of the claims on it"),
    *("rival's link odds", "share of the rival's claims", "log rival / object", "rival's kinship"),
)
"""A claim is an overlap times the chance of its link. The rival is the neighbour with most."""

_PROFILE_ODDS = 1.0
_LIMIT = 5.0  # of log odds
_FORK_ODDS, _FORK_SHARE, _FORK_AREA = 1.0, 0.7, 20
"""A neighbour runs into the object if it links to it with these odds, this share of its claims
and this many working pixels."""


class Neighbours(NamedTuple):
    """The profiles of the section in which the object is known. Profile 0 is the object."""

    section: Section
    kinship: np.ndarray
    """Per profile: the log odds that it is, within this section, one cell with the object."""
    motion: Motion


def neighbours_of(
    mask: np.ndarray, maps: Membranes, motion: Motion, classifier: MergeClassifier, cancel: Cancel
) -> Neighbours:
    """`mask` is the object on the grid of `maps`, from 0 to 1."""
    labels, graph = basins(maps, np.zeros(mask.shape, np.uint8))
    inside = np.bincount(labels.ravel(), mask.ravel()) > graph.regions[:, SIZE] / 2
    inside[labels.flat[mask.argmax()]] = True
    graph = graph._replace(owners=np.uint8(FIRST_OWNER) + inside)
    region_of, graph = merge(graph, 2, classifier, _PROFILE_ODDS, cancel=cancel)
    own = graph.owners > FIRST_OWNER
    profile_of = np.where(own, 0, np.cumsum(~own)).astype(np.int32)
    odds = classifier(border_features(*graph, 2), graph, region_of)
    ends, odds, _ = Edges(graph.ends, odds, graph.borders[:, SIZE]).between(profile_of)
    kinship, touching = np.full(profile_of.max() + 1, -_LIMIT), ends.min(axis=1) == 0
    kinship[ends.max(axis=1)[touching]] = odds[touching].clip(-_LIMIT, _LIMIT)
    regions = profile_of[region_of].take(labels)
    section = Section(regions, np.arange(len(kinship), dtype=np.int32), maps.dark, maps.boundary)
    return Neighbours(section, kinship, motion)


class Claims(NamedTuple):
    """Links from the profiles of one section to the fragments of the next."""

    neighbours: Neighbours
    edges: Edges

    @classmethod
    def on(cls, section: Section, neighbours: Neighbours) -> "Claims":
        ends, odds, area = links(overlaps(neighbours.section, section, neighbours.motion))
        return cls(neighbours, Edges(ends, odds.clip(-_LIMIT, _LIMIT), area))

    def features(self, region_of: np.ndarray) -> np.ndarray:
        """The `FEATURES`, in a column for each region that the fragments are grouped into."""
        claims, odds, _ = self._tables(region_of)
        sizes = np.bincount(self.neighbours.section.regions.ravel())
        shares = claims / (claims.sum(axis=1, keepdims=True) + 0.5)
        columns, others = np.arange(claims.shape[1]), claims[1:].sum(axis=0)
        rival = np.vstack([np.zeros(len(columns)), claims[1:]]).argmax(axis=0)
        of_rival = [
            odds[rival, columns],
            shares[rival, columns],
            np.log(sizes[rival] / sizes[0]).clip(-3, 3),
            self.neighbours.kinship[rival],
        ]
        return np.array(
            [
                *(odds[0], np.log1p(claims[0]), shares[0]),
                *(np.log1p(others), claims[0] / (claims[0] + others + 0.5)),
                *np.where(rival > 0, of_rival, [[-_LIMIT], [0.0], [-3.0], [-_LIMIT]]),
            ]
        )

    def fork(self, members: np.ndarray) -> bool:
        """Whether a neighbour too runs into the fragments `members`, and so may be a branch."""
        if not members.any():
            return False
        claims, odds, area = (table[1:] for table in self._tables(members.astype(np.intp)))
        mostly = claims[:, 1] > _FORK_SHARE * claims.sum(axis=1)
        return bool((mostly & (odds[:, 1] > _FORK_ODDS) & (area[:, 1] > _FORK_AREA)).any())

    def _tables(self, region_of: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By profile and region: the claim, the mean odds, and the overlap."""
        ends, odds, area = self.edges
        shape = len(self.neighbours.kinship), int(region_of.max()) + 1
        cells = ends[:, 0] * shape[1] + region_of[ends[:, 1]]
        claims, total, overlap = (
            np.bincount(cells, area * values, shape[0] * shape[1]).reshape(shape)
            for values in (sigmoid(odds), odds + _LIMIT, 1)
        )
        return claims, total / (overlap + 1e-6) - _LIMIT, overlap
