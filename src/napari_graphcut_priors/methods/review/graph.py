"""The objects under review as sets of fragments, and the changes that might mend them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import entr, logit

from ...base import boxes
from ...partition.linkage import Dendrogram, Edges, average_linkage, grouped_pairs
from ..dense.mosaic import Mosaic
from ..dense.result import THRESHOLDS, smallest_object
from .evidence import Evidence, PairClassifier, shipped_pairs

_SPLIT_LEVELS = (-3.0, -1.5, -0.3, 1.0)
"""An object's parts are its clusters at each of these log odds."""

_PRESENCE_DOUBT, _TILED_DOUBT = 1.0, 3.0
"""In log odds: how much the labels' word counts on whether there is an object at all."""


class Kind(IntEnum):
    FALSE_SPLIT, FALSE_MERGE, LOOSE_END, MISSED, SPURIOUS = range(5)

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


CANDIDATE = np.dtype(
    [
        ("kind", np.int8),
        ("objects", np.int32, 2),  # the same one twice, unless two are to be joined
        ("anchors", np.int32, 2),  # each side's largest fragment, the smaller side's first
        ("level", np.float32),  # at which the part of a false merge is a cluster
        ("odds", np.float32),
        ("size", np.float32),  # what is at stake, in pixels
    ]
)


class Groups(NamedTuple):
    """Numbers sorted by a key."""

    order: np.ndarray
    starts: np.ndarray

    @classmethod
    def by(cls, keys: np.ndarray, count: int) -> "Groups":
        starts = np.append(0, np.cumsum(np.bincount(keys, minlength=count)))
        return cls(np.argsort(keys, kind="stable"), starts)

    def of(self, keys: np.ndarray) -> np.ndarray:
        first, lengths = self.starts[keys], self.starts[keys + 1] - self.starts[keys]
        ends = np.cumsum(lengths)
        return self.order[np.arange(lengths.sum()) + np.repeat(first - ends + lengths, lengths)]


class ObjectGraph:
    """An object is numbered by any one of its fragments. Unlabelled regions are objects of id 0."""

    def __init__(self, mosaic: Mosaic, classifier: PairClassifier = shipped_pairs) -> None:
        self.mosaic, self.classifier = mosaic, classifier
        self.edges, self.evidence = mosaic.edges, Evidence.of(mosaic)
        nodes, tiling = mosaic.nodes, mosaic.tiling
        count, self.ids = len(nodes.sizes), nodes.ids.copy()
        """Per fragment."""
        _, first, number = np.unique(self.ids, return_index=True, return_inverse=True)
        unlabelled = self.edges.where(~self.ids[self.edges.ends].any(axis=1))
        tree = average_linkage(unlabelled, np.zeros(count, int), THRESHOLDS[tiling.extent])
        regions = tree.cut(THRESHOLDS[tiling.extent])
        self.object_of = np.where(self.ids, first[number], regions).astype(np.int32)
        self._incident = Groups.by(self.edges.ends.ravel(), count)
        self._open = _on_open_sides(mosaic)
        self._by_size = np.argsort(np.argsort(nodes.sizes, kind="stable"))
        self._of_rank = np.argsort(self._by_size)
        self._shares = np.zeros(count)
        """Per fragment: how much of its object lies in its cluster."""
        self._measure(np.arange(count), np.zeros(count), np.zeros(count, int))

    def members(self, *objects: int) -> np.ndarray:
        return np.flatnonzero(np.any([self.object_of == number for number in objects], axis=0))

    def regroup(self, fragments: np.ndarray, objects: np.ndarray, ids: np.ndarray) -> None:
        """`fragments` must be all those of the objects that change."""
        self.object_of[fragments], self.ids[fragments] = objects, ids
        self.sizes[fragments] = self._largest[fragments] = 0
        self._measure(fragments, self.sizes, self._largest)

    def _measure(self, fragments: np.ndarray, sizes: np.ndarray, largest: np.ndarray) -> None:
        np.add.at(sizes, self.object_of[fragments], self.mosaic.nodes.sizes[fragments])
        np.maximum.at(largest, self.object_of[fragments], self._by_size[fragments])
        self.sizes, self._largest = sizes, largest
        objects = self.object_of[fragments]
        cells = objects * np.int64(len(sizes)) + self.evidence.clusters[fragments]
        cell_of = np.unique(cells, return_inverse=True)[1]
        held = np.bincount(cell_of, self.mosaic.nodes.sizes[fragments])[cell_of]
        self._shares[fragments] = held / (sizes[objects] + 1e-9)

    def edges_at(self, fragments: np.ndarray) -> np.ndarray:
        return np.unique(self._incident.of(fragments) // 2)

    def candidates(self, fragments: np.ndarray) -> np.ndarray:
        """All that involve the objects of which `fragments`, in ascending order, are the whole."""
        edges = self.edges_at(fragments)
        inner = np.equal(*self.object_of[self.edges.ends[edges]].T)
        labelled = fragments[self.ids[fragments] > 0]
        within = edges[inner & (self.ids[self.edges.ends[edges, 0]] > 0)]
        found = self._joins(edges[~inner]), *self._splits(labelled, within), self._whole(fragments)
        return np.concatenate(found)

    def part(self, candidate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fragments on the candidate's two sides."""
        first, second = candidate["objects"]
        own = self.members(first)
        if candidate["kind"] != Kind.FALSE_MERGE:
            return own, self.members(second) if first != second else own[:0]
        edges = self.edges_at(own)
        edges = edges[np.equal(*self.object_of[self.edges.ends[edges]].T)]
        roots = self._linkage(own, edges)[0].cut(float(candidate["level"]))
        leaving = roots == roots[np.searchsorted(own, candidate["anchors"][0])]
        return own[leaving], own[~leaving]

    def _joins(self, edges: np.ndarray) -> np.ndarray:
        edges = edges[self.ids[self.edges.ends[edges]].any(axis=1)]
        pairs, pair_of = grouped_pairs(self.object_of[self.edges.ends[edges]])
        # First the one that would change: the unlabelled one, or else the smaller.
        order = np.argsort(self.sizes[pairs] * (self.ids[pairs] > 0), axis=1, kind="stable")
        pairs = np.take_along_axis(pairs, order, axis=1)
        ends = self.edges.ends[edges]
        shares = self._shares[ends] * np.equal(*self.evidence.clusters[ends].T)[:, None]
        found = self._paired(edges, pair_of, self.sizes[pairs], shares)
        found["kind"] = np.where(self.ids[pairs[:, 0]], Kind.FALSE_SPLIT, Kind.LOOSE_END)
        found["objects"], found["anchors"] = pairs, self._of_rank[self._largest[pairs]]
        return found[self.sizes[pairs].min(axis=1) >= smallest_object(self.mosaic.tiling)]

    def _linkage(self, fragments: np.ndarray, edges: np.ndarray) -> tuple[Dendrogram, Edges]:
        """Of the `fragments` alone, which it numbers from 0."""
        own = self.edges.where(edges)
        own = own._replace(ends=np.searchsorted(fragments, own.ends))
        return average_linkage(own, np.zeros(len(fragments), int), min(_SPLIT_LEVELS)), own

    def _splits(self, fragments: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
        tree, own = self._linkage(fragments, edges)
        count, objects, found = len(fragments), self.object_of[fragments], []
        earlier: np.ndarray = np.zeros(count)
        for level in _SPLIT_LEVELS:
            roots = tree.cut(level)
            size = np.bincount(roots, self.mosaic.nodes.sizes[fragments], count)
            largest = np.zeros(count, int)
            np.maximum.at(largest, roots, self._by_size[fragments])
            ends = roots[own.ends]
            crossing = np.flatnonzero(ends[:, 0] != ends[:, 1])
            wanted = (size >= smallest_object(self.mosaic.tiling)) & (size != earlier)
            wanted &= 2 * size <= self.sizes[objects]
            wanted[roots[self._open[fragments]]] = False
            earlier, sides = size, ends[crossing].ravel()
            parts, part_of = np.unique(sides[wanted[sides]], return_inverse=True)
            sizes = np.column_stack([size[parts], self.sizes[objects[parts]] - size[parts]])
            rows = self._paired(edges[crossing].repeat(2)[wanted[sides]], part_of, sizes, None)
            # The rest's anchor is that of the part's largest neighbour.
            beside, others = np.zeros(count, int), ends[crossing, ::-1].ravel()
            order = np.argsort(size[others], kind="stable")
            beside[sides[order]] = others[order]
            rows["anchors"] = self._of_rank[largest[np.column_stack([parts, beside[parts]])]]
            rows["kind"], rows["level"], rows["odds"] = Kind.FALSE_MERGE, level, -rows["odds"]
            rows["objects"] = objects[parts, None]
            found.append(rows)
        return found

    def _paired(
        self, edges: np.ndarray, pair_of: np.ndarray, sizes: np.ndarray, shares: np.ndarray | None
    ) -> np.ndarray:
        """With the odds of one object, and with the variation of information at stake."""
        found, whole = np.zeros(len(sizes), CANDIDATE), sizes.sum(axis=1, keepdims=True) + 1e-9
        cells = sizes / np.prod(self.mosaic.tiling.steps)
        found["odds"] = self.classifier(self.evidence.features(edges, pair_of, cells, shares))
        found["size"] = (whole * entr(sizes / whole)).sum(axis=1)
        return found

    def _whole(self, fragments: np.ndarray) -> np.ndarray:
        """Missed and spurious objects."""
        nodes = self.mosaic.nodes
        objects, number = np.unique(self.object_of[fragments], return_inverse=True)
        size = self.sizes[objects]
        substance = np.bincount(number, (nodes.sizes * nodes.substance)[fragments]) / (size + 1e-9)
        present, labelled = logit(substance.clip(0.02, 0.98)), self.ids[objects] > 0
        found = np.zeros(len(objects), CANDIDATE)
        found["kind"] = np.where(labelled, Kind.SPURIOUS, Kind.MISSED)
        found["odds"] = np.where(labelled, -present, present) - _PRESENCE_DOUBT
        if not self.mosaic.separate:  # where cells tile the image, only a membrane is no object
            found["odds"] -= labelled * _TILED_DOUBT
        found["objects"], found["size"] = objects[:, None], size
        found["anchors"] = self._of_rank[self._largest[objects], None]
        unfit = np.bincount(number, (self._open | nodes.walls)[fragments]) > 0
        return found[(size >= smallest_object(self.mosaic.tiling)) & ~unfit]


def _on_open_sides(mosaic: Mosaic) -> np.ndarray:
    """Per fragment: whether it lies where the region ends, but the image goes on."""
    region, limits = mosaic.tiling.region, mosaic.tiling.limits
    numbers = np.arange(len(mosaic.nodes.sizes) + 1, dtype=np.int32)
    touched = np.zeros(len(numbers), bool)
    for axis in range(mosaic.tiling.extent == "slice" and len(region) == 3, len(region)):
        for end, inset in ((boxes.starts, 0), (boxes.stops, 1)):
            if (at := end(region)[axis]) != end(limits)[axis]:
                side = (*region[:axis], slice(at - inset, at - inset + 1), *region[axis + 1 :])
                touched[mosaic.drawn(side, numbers[1:])] = True
    return touched[1:]
