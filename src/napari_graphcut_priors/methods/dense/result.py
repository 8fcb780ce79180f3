"""The objects of a mosaic at one threshold, drawn on demand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import dilated
from ...models.mlp import sigmoid
from ...partition.fragments import HOPELESS
from ...partition.linkage import Dendrogram, Edges, average_linkage
from ..common.marks import Marks, as_ids
from ..common.result import Result
from .mosaic import Mosaic
from .settings import DenseSettings
from .tiling import Tiling

THRESHOLDS = {"slice": 0.0, "sections": 0.7, "volume": 0.3}
"""The log odds down to which fragments are merged, at a `reach` of zero."""

SMALLEST_SIDE = 3.0
"""An object is at least as large as a square, or cube, of this many working pixels a side."""

SPECK = {"slice": 6, "sections": 20, "volume": 15}
"""Separate objects are typically 38 working pixels long, so they must be this many times larger."""

LEAST_SUBSTANCE, LEAST_FOREGROUND = 0.25, 0.6
"""A region with less is a thick piece of membrane, or a blemish on the background."""

SLIVER = 2.0
"""A region is no cell if it holds less cytoplasm than this many of the smallest objects."""

_ABSORBING_ROUNDS = 2
_MEMBRANE_REACH = 2.0  # from an outline to the inner flank, at most, in working pixels


def smallest_object(tiling: Tiling) -> float:
    """In the image's pixels."""
    return SMALLEST_SIDE ** (3 if tiling.extent == "volume" else 2) * math.prod(tiling.steps)


class Objects(NamedTuple):
    ids: np.ndarray
    """Per fragment: its object's id, or 0."""
    confidence: dict[int, float]


@dataclass(frozen=True)
class Hierarchy:
    """The objects at every threshold."""

    mosaic: Mosaic
    marks: Marks
    kept: Any
    """None, or the labels that stay as they are."""
    inner: bool

    @cached_property
    def _edges(self) -> Edges:
        return self.mosaic.edges

    @cached_property
    def _dendrogram(self) -> Dendrogram:
        nodes = self.mosaic.nodes
        owners = (np.unique(nodes.ids, return_inverse=True)[1] + 1) * nodes.owned
        return average_linkage(self._edges, owners, HOPELESS)

    @property
    def first_new_id(self) -> int:
        return max(self.mosaic.largest_kept, int(self.marks.ids.max(initial=0))) + 1

    @property
    def dtype(self) -> np.dtype:
        largest = self.first_new_id + len(self.mosaic.nodes.sizes)
        if largest >= 2**64:
            raise ValueError("labels and seeds leave no room for new ids. Use smaller ids.")
        return np.dtype(np.uint32 if largest < 2**32 else np.uint64)

    def objects(self, reach: float) -> Objects:
        nodes, tiling = self.mosaic.nodes, self.mosaic.tiling
        threshold = THRESHOLDS[tiling.extent] - reach
        roots, count = self._dendrogram.cut(threshold), len(nodes.sizes)
        for _ in range(0 if self.mosaic.separate else _ABSORBING_ROUNDS):
            roots = self._without_slivers(roots)
        sizes, substance = self._measured(roots)
        least = LEAST_FOREGROUND if self.mosaic.separate else LEAST_SUBSTANCE
        smallest = smallest_object(tiling) * (SPECK[tiling.extent] if self.mosaic.separate else 1)
        new = (sizes >= smallest) & (substance >= least) & ~nodes.walls
        new[roots[nodes.owned]] = False
        ids = np.zeros(count, self.dtype)
        ids[new] = np.arange(np.count_nonzero(new), dtype=self.dtype) + self.first_new_id
        ids[roots[nodes.owned]] = nodes.ids[nodes.owned]
        sure = self._expected_iou(roots, sizes, threshold) * (
            substance if self.mosaic.separate else 1
        )
        named = np.flatnonzero(ids)
        return Objects(
            ids[roots], dict(zip(ids[named].tolist(), sure[named].tolist(), strict=True))
        )

    def _measured(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Per root: its cluster's size and mean substance."""
        nodes = self.mosaic.nodes
        sizes = np.bincount(roots, nodes.sizes, len(roots))
        return sizes, np.bincount(roots, nodes.sizes * nodes.substance, len(roots)) / (sizes + 1e-9)

    def _without_slivers(self, roots: np.ndarray) -> np.ndarray:
        """Where cells tile the image, a scrap of membrane goes to its likeliest neighbour."""
        sizes, substance = self._measured(roots)
        sliver = sizes * substance < SLIVER * smallest_object(self.mosaic.tiling)
        sliver |= substance < LEAST_SUBSTANCE
        sliver[roots[self.mosaic.nodes.owned]] = False
        edges = self._edges.where(sliver[roots[self._edges.ends]].any(axis=1)).between(roots)
        order = np.argsort(edges.odds + np.log(edges.weights), kind="stable")
        pairs = edges.ends[order][np.not_equal(*sliver[edges.ends[order]].T)]
        gone, kept = np.where(sliver[pairs[:, :1]], pairs, pairs[:, ::-1]).T
        into = np.arange(len(roots))
        into[gone] = kept  # the last, which is the likeliest, stays
        return into[roots]

    def _expected_iou(self, roots: np.ndarray, sizes: np.ndarray, threshold: float) -> np.ndarray:
        """Per root. Each doubtful merge may have added a part, and each border may hide one."""
        tree = self._dendrogram
        parts = np.minimum(*tree.masses(self.mosaic.nodes.sizes)) * (tree.odds >= threshold)
        doubt = np.bincount(
            roots, parts * sigmoid(-2 * tree.odds) / (sizes[roots] + 1e-9), len(roots)
        )
        ends, odds, _ = self._edges.between(roots)
        for own, other in (ends.T, ends.T[::-1]):
            share = sizes[other] / (sizes[own] + sizes[other] + 1e-9)
            doubt += np.bincount(own, share * sigmoid(odds), len(roots))
        return np.exp(-doubt)


@dataclass(frozen=True)
class Drawing:
    """The label image, as an array that draws only the boxes that are read."""

    hierarchy: Hierarchy
    ids: np.ndarray

    def __getitem__(self, box: Box) -> np.ndarray:
        mosaic, marks, kept = self.hierarchy.mosaic, self.hierarchy.marks, self.hierarchy.kept
        labels = (
            self._within_membranes(box) if self.hierarchy.inner else mosaic.drawn(box, self.ids)
        )
        if mosaic.separate:
            labels *= mosaic.interior(box)
        here = marks.where(boxes.holds(box, marks.coordinates))
        labels[tuple((here.coordinates - boxes.starts(box)).T)] = here.ids
        if kept is not None:
            given = as_ids(kept[box], "labels")
            np.copyto(labels, given, "unsafe", given != 0)
        return labels

    def _within_membranes(self, box: Box) -> np.ndarray:
        """Without the membranes between objects. Those of organelles stay."""
        mosaic = self.hierarchy.mosaic
        reach = int(np.ceil(_MEMBRANE_REACH * max(mosaic.tiling.steps[-2:])))
        margin = np.array([0, reach + 1, reach + 1])[-len(box) :]
        wider = boxes.grown(box, margin, boxes.union(box, mosaic.tiling.region))
        labels = mosaic.drawn(wider, self.ids)
        for plane, inside in _planes(labels, mosaic.interior(wider)):
            outlines = np.zeros(plane.shape, bool)
            outlines[1:] = plane[1:] != plane[:-1]
            outlines[:, 1:] |= plane[:, 1:] != plane[:, :-1]
            plane[dilated(outlines, reach) & ~inside] = 0
        return labels[boxes.within(box, wider)]


def _planes(*arrays: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    return zip(*(array.reshape(-1, *array.shape[-2:]) for array in arrays), strict=True)


@dataclass
class DenseResult(Result):
    """What `segment_all` returns. It has no patches: index it, or take its `labels`."""

    object_confidence: dict[int, float] = field(default_factory=dict)
    """By id, for all but the kept objects: from 0 to 1, roughly the IoU to expect."""
    hierarchy: Hierarchy | None = field(default=None, repr=False)

    def at(self, reach: float) -> "DenseResult":
        """The result for another `reach`, without looking at the image again."""
        reach = DenseSettings.of(reach=reach).reach
        if self.hierarchy is None:
            if self.object_confidence:
                raise ValueError("This result was written to out. Run again for another reach.")
            return self
        ids, confidence = self.hierarchy.objects(reach)
        return replace(self, base=Drawing(self.hierarchy, ids), object_confidence=confidence)
