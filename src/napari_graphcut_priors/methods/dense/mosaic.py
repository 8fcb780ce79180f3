"""All blocks' fragments as one graph, joined across the seams."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...base import boxes
from ...base.blocks import Block
from ...base.boxes import Box
from ...base.control import Cancel, Progress, stop_if
from ...base.memory import available
from ...base.parallel import spread, thread_count
from ...image.picture import Picture
from ...partition.linkage import Edges, all_edges, grouped_pairs
from .cue import Cue
from .divider import Divider
from .settings import BlockSettings
from .store import TileStore
from .tile import Nodes, Tile
from .tiling import Extent, Tiling

CERTAIN = 8.0
"""The log odds of a fragment that two blocks both show. No other edge has as much."""

_LINK_LIMIT = 5.0
_BORDER_BIAS = -0.5
"""Among sections, a doubtful border is left for the links to decide."""

_LINK_WEIGHT = 0.7
"""A working pixel of overlap between sections, against one of border within a section."""

_CLEAR_OVERLAP = 24  # working pixels
_CLUSTER_ROUND = 256  # blocks that a cluster holds at a time
_BLOCK_BYTES = 1.5 * 2**30


@dataclass(frozen=True)
class Mosaic:
    tiling: Tiling
    tiles: TileStore
    spans: dict[Block, slice]
    """The numbers of each block's fragments."""
    nodes: Nodes
    borders: Edges
    links: Edges
    seams: Edges
    largest_kept: int
    separate: bool
    """Whether the objects lie on a background, and do not tile the image."""

    @property
    def edges(self) -> Edges:
        """All of them, weighted alike."""
        ends, odds, area = self.links
        links = Edges(ends, odds.clip(-_LINK_LIMIT, _LINK_LIMIT), _LINK_WEIGHT * area)
        if self.tiling.extent != "sections":
            return all_edges([self.borders, links, self.seams])
        borders = self.borders._replace(odds=self.borders.odds + _BORDER_BIAS)
        edges = all_edges([borders, links, self.seams])
        return edges._replace(weights=np.sqrt(edges.weights))  # so that thin necks have a say

    def drawn(self, box: Box, values: np.ndarray) -> np.ndarray:
        """Each fragment's value over `box`, and zero beyond the region."""
        result = np.zeros(boxes.shape_of(box), values.dtype)
        for block in self.tiling.touching(box):
            part = boxes.overlap(self.tiling.core(block), box)
            result[boxes.within(part, box)] = self.tiles[block].drawn(
                part, values[self.spans[block]]
            )
        return result

    def interior(self, box: Box) -> np.ndarray:
        """Where the cut put the inside of objects."""
        result = np.zeros(boxes.shape_of(box), bool)
        for block in self.tiling.touching(box):
            core = self.tiling.core(block)
            *rows, columns = boxes.within(part := boxes.overlap(core, box), core)
            bits = np.unpackbits(self.tiles[block].interior[tuple(rows)], axis=-1)
            result[boxes.within(part, box)] = bits[..., columns]
        return result

    def blocks_of(self, fragments: np.ndarray) -> list[Block]:
        blocks, stops = list(self.spans), [span.stop for span in self.spans.values()]
        return [blocks[n] for n in np.unique(np.searchsorted(stops, fragments, "right"))]

    def fragment_at(self, point: np.ndarray) -> int | None:
        for block in self.tiling.touching(box := boxes.around(point[None])):
            return self.spans[block].start + self.tiles[block].nearest(box).item()
        return None


def layout_for(picture: Picture, cue: Cue, region: Box, settings: BlockSettings) -> Tiling:
    extent: Extent = "slice"
    if len(region) == 3:
        deep = cue.is_volume and region[0].stop - region[0].start > 1
        extent = settings.extent if settings.extent != "auto" else "volume" if deep else "sections"
    spacing = np.array(picture.spacing)
    finest = spacing.min() if extent == "volume" else spacing[-2:].min()
    return Tiling.of(extent, region, picture.box, cue.step * finest / spacing, settings.block_size)


def read_region(region: Any, shape: tuple[int, ...]) -> Box:
    if region is None:
        return boxes.whole(shape)
    try:
        index = region if isinstance(region, tuple) else (region,)
        box = boxes.as_box(index + (slice(None),) * (len(shape) - len(index)), shape)
    except (IndexError, TypeError, ValueError):
        box = ()
    if not box or not boxes.size_of(box):
        raise ValueError(
            f"region must pick some pixels of an image of shape {shape}, with an integer or a "
            f"slice per axis, such as numpy.s_[0:100, 50:200]; not {region}."
        )
    return box


def mosaic_of(
    divider: Divider, tiles: TileStore, scheduler: str | None, progress: Progress, cancel: Cancel
) -> Mosaic:
    """Divide every block, and join them. `progress` counts blocks."""
    tiling = divider.tiling
    blocks = list(tiling.blocks.touching())
    spans: dict[Block, slice] = {}
    nodes, borders, links, seams, count, largest = [], [], [], [], 0, 0
    divide = partial(divider.divide, cancel=None if scheduler else cancel)
    at_once = _CLUSTER_ROUND if scheduler else _local_round(len(blocks))
    with spread(divide, scheduler) as divided:
        for start in range(0, len(blocks), at_once):
            jobs = [(block, tiles.digests(block)) for block in blocks[start : start + at_once]]
            for (block, _), made in zip(jobs, divided(jobs), strict=True):
                tiles.put(block, *made)
                tile = tiles[block]
                spans[block] = slice(count, count + len(tile.nodes.sizes))
                nodes.append(tile.nodes)
                borders.append(tile.borders.offset(count))
                links.append(tile.links.offset(count))
                for other in tiling.earlier_neighbours(block):
                    both = boxes.overlap(tiling.shared(other), tiling.shared(block))
                    seam = _seam(tiles[other], tile, both)
                    seams.append(seam.offset((spans[other].start, count)))
                count, largest = spans[block].stop, max(largest, int(tile.largest_kept))
                if progress is not None:
                    progress(len(spans), len(blocks))
                stop_if(cancel)
    joined = Nodes._make(map(np.concatenate, zip(*nodes, strict=True)))
    edges = all_edges(borders), all_edges(links), all_edges(seams)
    return Mosaic(tiling, tiles, spans, joined, *edges, largest, divider.cue.separate)


def _local_round(blocks: int) -> int:
    """As many blocks at a time as there are threads and memory for."""
    return 1 if blocks == 1 else max(1, min(thread_count(), int(available() / _BLOCK_BYTES)))


def _seam(first: Tile, second: Tile, both: Box) -> Edges:
    """The pairs of fragments that show the same thing, in the pixels that two tiles share."""
    if not boxes.size_of(both):
        return all_edges([])
    count, strides = len(first.nodes.sizes), np.maximum(first.steps, 1)
    one, other = (tile.nearest(both, strides).ravel() for tile in (first, second))
    ends, pair_of = grouped_pairs(np.column_stack([one, other + count]))
    ends, shared = np.sort(ends, axis=1), np.bincount(pair_of)
    sizes = np.bincount(np.append(one, other + count))[ends]
    alike = 3 * shared > sizes.sum(axis=1)  # an IoU over a half
    within = (shared > 0.7 * sizes.min(axis=1)) & (shared >= _CLEAR_OVERLAP)
    walls = np.append(first.nodes.walls, second.nodes.walls)[ends].any(axis=1)
    edges = Edges(
        ends - np.array([0, count], np.int32), np.full(len(ends), CERTAIN, np.float32), shared
    )
    return edges.where((alike | within) & ~walls)
