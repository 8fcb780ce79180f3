"""The caller's finished objects, read as 2D tiles of bounded total size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from ...base import boxes
from ...base.blocks import Blocks
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.planes import Plane, position_of
from ...base.stored import filled_blocks
from ...image.picture import Picture
from ..common.inputs import as_array, read_picture
from ..common.marks import as_ids, check_shape

LARGEST_TILE = 1536
MOST_VALUES = 2**23
"""Pixels times channels, over all tiles. Beyond it, a seeded sample of the tiles is used."""
MOST_TILES = 200
SMALLEST_OBJECT = 9
"""In pixels. Smaller pieces are crumbs, which show no outline."""
_CONTEXT = 192
"""Pixels that are kept around the labels, so that a click on them sees what it usually does."""


class ExampleTile(NamedTuple):
    """A labelled part of one plane."""

    picture: Picture
    labels: np.ndarray
    """An id for each connected outline, from 1."""
    complete: np.ndarray
    """Where 0 means background."""
    given_ids: np.ndarray
    """By id: the caller's."""

    def with_boundary(self, boundary: Any) -> Picture:
        return replace(self.picture, boundary=boundary)


class Example(NamedTuple):
    """One outline."""

    tile: ExampleTile
    label: int
    box: Box

    @property
    def mask(self) -> np.ndarray:
        return self.tile.labels[self.box] == self.label

    @property
    def length(self) -> float:
        """Its longer side, in pixels of the finest axis."""
        return float(np.multiply(boxes.shape_of(self.box), self.tile.picture.spacing).max())

    @property
    def given_id(self) -> int:
        return int(self.tile.given_ids[self.label])


class _Source(NamedTuple):
    picture: Picture
    labels: Any
    complete: Any
    """An array, or one bool for all of it."""


def read_tiles(
    images: Any,
    labels: Any,
    complete: Any,
    spacing: Sequence[float] | None,
    channel_axis: int | None,
    cancel: Cancel,
) -> tuple[list[ExampleTile], float]:
    """The tiles that hold examples, and the size of their finest pixel."""
    images, labels = _listed(images), _listed(labels)
    masks = [complete] * len(images) if isinstance(complete, bool | np.bool_) else _listed(complete)
    for name, given in (("labels", labels), ("complete", masks)):
        if len(given) != len(images):
            raise ValueError(f"{name} has {len(given)} arrays, and images {len(images)}.")
    sources, pixel_size = [], 1.0
    for image, ids, mask in zip(images, labels, masks, strict=True):
        picture, pixel_size = read_picture(image, "edge", spacing, channel_axis)
        check_shape(ids := as_array(ids), picture.shape, "labels")
        if not isinstance(mask, bool | np.bool_):
            check_shape(mask := as_array(mask), picture.shape, "complete")
        sources.append(_Source(picture, ids, mask))
    if len(counts := {source.picture.channels for source in sources}) > 1:
        raise ValueError(f"images differ in their number of channels: {sorted(counts)}.")
    places = [place for source in sources for place in _places(source)]
    tiles: dict[int, ExampleTile] = {}
    values = empty = 0
    for number in np.random.default_rng(0).permutation(len(places)).tolist():
        stop_if(cancel)
        if values >= MOST_VALUES or len(tiles) >= MOST_TILES:
            break
        if (tile := _tile(*places[number])) is not None:
            size = tile.picture.array.size
            if not tile.labels.any() and (empty := empty + size) > MOST_VALUES / 4:
                continue
            tiles[number], values = tile, values + size
    if tiles and not any(
        np.nanmax(t.picture.array) > np.nanmin(t.picture.array) for t in tiles.values()
    ):
        raise ValueError("images are blank around the labels. Check that the two belong together.")
    if not any(tile.labels.any() for tile in tiles.values()):
        raise ValueError(
            f"labels holds no object of {SMALLEST_OBJECT} pixels or more. Outline a few first."
        )
    return [tiles[number] for number in sorted(tiles)], pixel_size


def examples_in(tiles: Sequence[ExampleTile]) -> list[Example]:
    return [
        Example(tile, label, box)
        for tile in tiles
        for label, box in enumerate(ndi.find_objects(tile.labels), 1)
    ]


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _places(source: _Source) -> Iterator[tuple[_Source, Box]]:
    """Each tile that may hold labels, with its plane. A stack is read across its coarsest axis."""
    picture, labels, complete = source
    shape, depth = picture.shape, len(picture.shape) == 3
    axis = int(np.argmax(picture.spacing)) if depth else -1
    sides = tuple(1 if a == axis else -(-n // -(-n // LARGEST_TILE)) for a, n in enumerate(shape))
    blocks = Blocks(shape, sides)
    for block in sorted(filled_blocks(labels, blocks)):
        box = blocks.box(block)
        if depth:
            position = position_of(axis, block[axis])
            mask = complete if isinstance(complete, bool | np.bool_) else Plane(complete, position)
            source = _Source(picture.slice(block[axis], axis), Plane(labels, position), mask)
            box = box[:axis] + box[axis + 1 :]
        yield source, box


def _tile(source: _Source, box: Box) -> ExampleTile | None:
    ids = as_ids(source.labels[box], "labels")
    given = source.complete
    complete = np.broadcast_to(
        given if np.isscalar(given) else np.asarray(given[box]) != 0, ids.shape
    )
    if not (known := complete | (ids != 0)).any():
        return None
    used = boxes.around_mask(known)
    used = boxes.grown(used, max(_CONTEXT, *boxes.shape_of(used)), boxes.whole(ids.shape))
    given_ids = ids[used]
    ids, count = measure.label(given_ids, connectivity=1, return_num=True)
    sound = np.bincount(ids.ravel(), minlength=count + 1) >= SMALLEST_OBJECT
    sound[0] = False
    complete = complete[used] & ((ids == 0) | sound[ids])
    ids = (np.cumsum(sound) * sound).astype(np.int32)[ids]
    originals = np.zeros(ids.max() + 1, given_ids.dtype)
    originals[ids] = given_ids
    values = np.array(source.picture.raw(boxes.out_of(used, box)))
    return ExampleTile(Picture(values, "edge", source.picture.spacing, 0), ids, complete, originals)
