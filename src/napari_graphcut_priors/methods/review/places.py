"""Where to look at a suggestion."""

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import dilated, eroded
from ..dense.mosaic import Mosaic
from ..dense.tile import Tile
from .graph import ObjectGraph

_VIEW = 16  # working pixels on either side of a place, in which planes are compared
_DEPTH = 3  # working pixels from its outline, at which a point is well inside a fragment


def point_in(mosaic: Mosaic, fragment: int) -> tuple[int, ...]:
    """A pixel well inside a fragment."""
    tile, span, box = _located(mosaic, fragment)
    mask = tile.labels[box] == fragment - span.start
    for _ in range(_DEPTH):
        deeper = (
            np.array([eroded(plane) for plane in mask]) if mosaic.tiling.by_plane else eroded(mask)
        )
        mask = deeper if deeper.any() else mask
    return _pixel(mosaic, tile, boxes.starts(box) + _most_central(mask))


def meeting_place(
    graph: ObjectGraph, first: np.ndarray, second: np.ndarray
) -> tuple[tuple[int, ...], int | None]:
    """Where two sets of fragments most likely join, and the axis across the clearest plane."""
    mosaic, sides = graph.mosaic, np.zeros(len(graph.ids), np.uint8)
    sides[first], sides[second] = 1, 2
    edges = graph.edges.where(graph.edges_at(first))
    edges = edges.where(sides[edges.ends].sum(axis=1) == 3)
    if not len(edges.odds):
        largest = first[mosaic.nodes.sizes[first].argmax()]
        return point_in(mosaic, largest), 0 if len(mosaic.tiling.region) == 3 else None
    ends = edges.ends[np.argmax(edges.odds + np.log(edges.weights))]
    fragment = ends[mosaic.nodes.sizes[ends].argmin()]
    tile, span, box = _located(mosaic, fragment)
    own = tile.labels[box] == fragment - span.start
    contact = own & dilated(sides[span][tile.labels[box]] == 3 - sides[fragment])
    cell = boxes.starts(box) + _most_central(contact if contact.any() else own)
    if len(cell) == 2:
        return _pixel(mosaic, tile, cell), None
    view = boxes.grown(boxes.around(cell[None]), _VIEW, boxes.whole(tile.labels.shape))
    shown = sides[span][tile.labels[view]]
    planes = [shown.take(at, axis) for axis, at in enumerate(cell - boxes.starts(view))]
    clarity = [np.bincount(plane.ravel(), minlength=3)[1:].min() for plane in planes]
    in_section = mosaic.tiling.by_plane and clarity[0] > 0  # other planes are far coarser
    return _pixel(mosaic, tile, cell), 0 if in_section else int(np.argmax(clarity))


def extent_of(mosaic: Mosaic, fragments: np.ndarray) -> list[Box]:
    """Disjoint boxes of the image that hold the fragments."""
    chosen, found = np.zeros(len(mosaic.nodes.sizes), bool), []
    chosen[fragments] = True
    for block in mosaic.blocks_of(fragments):
        tile = mosaic.tiles[block]
        cells = boxes.around_mask(chosen[mosaic.spans[block]][tile.labels])
        ends = tile.in_image(boxes.starts(cells) - 2), tile.in_image(boxes.stops(cells) + 1) + 1
        found.append(boxes.overlap(boxes.between(*ends), mosaic.tiling.core(block)))
    return [box for box in found if boxes.size_of(box)]


def _located(mosaic: Mosaic, fragment: int) -> tuple[Tile, slice, Box]:
    """Its tile, that tile's fragments, and a box of the working grid around it."""
    (block,) = mosaic.blocks_of(np.array([fragment]))
    tile, span = mosaic.tiles[block], mosaic.spans[block]
    box = boxes.around_mask(tile.labels == fragment - span.start)
    return tile, span, boxes.grown(box, 1, boxes.whole(tile.labels.shape))


def _most_central(mask: np.ndarray) -> np.ndarray:
    flat = np.flatnonzero(mask)
    cells = np.column_stack(np.unravel_index(flat[:: 1 + len(flat) // 2000], mask.shape))
    return cells[np.square(cells - cells.mean(axis=0)).sum(axis=1).argmin()]


def _pixel(mosaic: Mosaic, tile: Tile, cell: np.ndarray) -> tuple[int, ...]:
    region = mosaic.tiling.region
    return tuple(tile.in_image(cell).clip(boxes.starts(region), boxes.stops(region) - 1).tolist())
