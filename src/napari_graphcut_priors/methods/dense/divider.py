"""The work on one block: from its pixels to its fragments and their graph."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...base import boxes
from ...base.blocks import Block
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import dilated
from ...image.grids import on_grid, sampled
from ...image.picture import Picture
from ...models.mlp import sigmoid
from ...partition.fragments import FIRST_OWNER, Fragments
from ...partition.linkage import Edges, all_edges
from ...partition.linking import Section, alignment, links, overlaps
from ...partition.watershed import WALL
from ..common.marks import Marks, as_ids
from .checking import unsupported
from .cue import Cue
from .energy import interior_odds, interiors
from .tile import Nodes, Tile
from .tiling import Tiling

_FRINGE, _FRINGE_SHARE = 2, 0.6
"""A fragment is a kept object's fringe, and no object, if it lies mostly within so many working
pixels of it."""


class _Inputs(NamedTuple):
    """A block's window, in memory and in coordinates of its own."""

    picture: Picture
    marks: Marks
    labels: np.ndarray | None

    def slice(self, z: int) -> "_Inputs":
        marks = self.marks.where(self.marks.coordinates[:, 0] == z)
        labels = None if self.labels is None else self.labels[z]
        return _Inputs(self.picture.slice(z), Marks(marks.coordinates[:, 1:], marks.ids), labels)


class _Divided(NamedTuple):
    """A plane or a volume."""

    fragments: Fragments
    ids: np.ndarray
    """Per fragment."""
    substance: np.ndarray
    interior: np.ndarray | None
    section: Section


@dataclass(frozen=True)
class Divider:
    """It holds no state, so blocks can be divided in any order and place."""

    cue: Cue
    tiling: Tiling
    marks: Marks
    labels: Any
    """None, or an array of the image's shape."""
    reviewing: bool
    """Whether fragments keep within the objects of `labels`. Otherwise they keep out of them."""
    inner: bool
    """Whether outlines are to run along the membranes' inner flank."""

    def divide(
        self, job: tuple[Block, set[str] | None], cancel: Cancel = None
    ) -> tuple[str, bytes]:
        """A block's tile, and a digest of all that it depends on.

        With the block come the digests of its stored tiles, or None if tiles are not stored.
        If one of them is the right one, the tile is left empty.
        """
        block, stored = job
        inputs = self._read(self.tiling.window(block))
        digest = "" if stored is None else self._digest(inputs)
        return digest, b"" if digest in (stored or ()) else self._tile(
            block, inputs, cancel
        ).packed()

    def _read(self, window: Box) -> _Inputs:
        picture = replace(self.cue.picture, array=self.cue.picture.raw(window), channel_axis=0)
        marks = self.marks.where(boxes.holds(window, self.marks.coordinates))
        labels = None if self.labels is None else as_ids(self.labels[window], "labels")
        return _Inputs(picture, Marks(marks.coordinates - boxes.starts(window), marks.ids), labels)

    def _digest(self, inputs: _Inputs) -> str:
        from importlib.metadata import version

        network, bare = (
            self.cue.picture.network,
            replace(self.cue.picture, array=None, network=None),
        )
        job = version("napari-graphcut-priors"), replace(self.cue, picture=bare), self.tiling
        digest = hashlib.sha256(repr((job, self.inner)).encode())
        for weights in network.halved() if network else ():
            digest.update(weights.tobytes())
        for array in (inputs.picture.array, inputs.marks.coordinates, inputs.marks.ids):
            digest.update(np.ascontiguousarray(array).data)
        if inputs.labels is not None:
            digest.update(np.ascontiguousarray(inputs.labels).data)
        return digest.hexdigest()[:16]

    def _tile(self, block: Block, inputs: _Inputs, cancel: Cancel) -> Tile:
        tiling, window = self.tiling, self.tiling.window(block)
        planes = map(inputs.slice, range(inputs.picture.shape[0])) if tiling.by_plane else [inputs]
        parts: list[_Divided] = []
        labels, borders, between, count, before = [], [], [], 0, None
        for plane in planes:
            stop_if(cancel)
            part = self._divided(plane, cancel)
            labels.append(part.fragments.labels + np.int32(count))
            borders.append(part.fragments.borders.offset(count))
            if before is not None and tiling.extent == "sections":
                first = count - len(before.profile_of)
                found = overlaps(before, part.section, alignment(before, part.section))
                between.append(links(found).offset((first, count)))
            count, before = count + len(part.ids), part.section
            parts.append(part._replace(section=None))  # type: ignore[arg-type]

        def stacked(arrays: list[Any]) -> np.ndarray:
            return np.stack(arrays) if tiling.by_plane else arrays[0]

        grid = stacked(labels)
        steps = np.divide(boxes.shape_of(window), grid.shape)
        core, shared = (boxes.within(b, window) for b in (tiling.core(block), tiling.shared(block)))
        kept = boxes.between(boxes.starts(shared) // steps, np.ceil(boxes.stops(shared) / steps))
        counted = boxes.between(
            *(np.rint(end(core) / steps) for end in (boxes.starts, boxes.stops))
        )
        used = np.bincount(grid[kept].ravel(), minlength=count) > 0
        owners = np.concatenate([part.fragments.owners for part in parts])
        nodes = Nodes(
            np.bincount(grid[counted].ravel(), minlength=count) * steps.prod(),
            owners >= FIRST_OWNER,
            np.concatenate([part.ids for part in parts]),
            owners == WALL,
            np.concatenate([part.substance for part in parts]),
        )
        numbers = np.cumsum(used, dtype=np.int32) - 1
        open_numbers = np.where(used & ~nodes.walls, numbers, -1)
        cuts = [part.interior for part in parts]
        return Tile(
            numbers[grid[kept]],
            boxes.starts(window) + boxes.starts(kept) * steps,
            steps,
            np.empty(0, np.uint8) if cuts[0] is None else np.packbits(stacked(cuts)[core], axis=-1),
            np.array(0 if inputs.labels is None else inputs.labels.max(), np.uint64),
            Nodes._make(column[used] for column in nodes),
            *(_compact(all_edges(edges).renumbered(open_numbers)) for edges in (borders, between)),
        )

    def _divided(self, inputs: _Inputs, cancel: Cancel) -> _Divided:
        picture, marks, labels = inputs
        maps = self.cue.maps(picture)
        grid, given = maps.membranes.dark.shape, None
        # Bytes where they do, as for a click, so that the same compiled kernels serve.
        few = not self.reviewing and len(np.unique(marks.ids)) < 2**8 - FIRST_OWNER
        owners = np.zeros(grid, np.uint8 if few else np.int32)
        if maps.void is not None:
            owners[sampled(maps.void, grid)] = WALL
        if labels is not None and self.reviewing:
            coarse = sampled(labels, grid).astype(np.uint64)
            ids = np.union1d(np.uint64(0), coarse[..., np.diff(coarse, prepend=np.uint64(0)) != 0])
            given = np.searchsorted(ids, coarse).astype(np.int32) + FIRST_OWNER
        else:
            if labels is not None:
                owners[sampled(labels, grid) != 0] = WALL
            ids, numbers = np.unique(marks.ids.astype(np.uint64), return_inverse=True)
            owners[on_grid(picture.box, marks.coordinates, grid)] = numbers + FIRST_OWNER
        found = self.cue.fragments(maps, owners, given, cancel)
        by_owner = np.concatenate([np.zeros(FIRST_OWNER, np.uint64), ids])
        flat = found.labels.ravel()
        substance = np.bincount(flat, sigmoid(interior_odds(maps)).ravel()) / np.bincount(flat)
        if maps.foreground is not None and labels is not None and not self.reviewing:
            beside = dilated(sampled(labels, grid) != 0, _FRINGE).ravel()
            substance[np.bincount(flat, beside) > _FRINGE_SHARE * np.bincount(flat)] = 0
        taught = picture.network is not None and len(grid) == 2 and not self.reviewing
        if maps.foreground is not None and taught:
            profiles = (found.profile_of + 1) * (found.owners != WALL)
            regions = profiles.take(found.labels) * (maps.foreground > 0)
            failed = np.flatnonzero(unsupported(picture, regions, self.cue.step, cancel))
            substance[np.isin(profiles, failed)] = 0
        to_cut = maps.foreground is not None or self.inner
        inside = interiors(picture, maps, self.cue.step, cancel) if to_cut else None
        section = Section(
            found.labels, found.profile_of, maps.membranes.dark, maps.membranes.boundary
        )
        return _Divided(
            found, by_owner[found.owners], substance.astype(np.float32), inside, section
        )


def _compact(edges: Edges) -> Edges:
    ends, odds, weights = edges
    return Edges(ends.astype(np.int32), odds.astype(np.float32), weights.astype(np.float32))
