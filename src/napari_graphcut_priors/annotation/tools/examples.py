"""What an annotation teaches: crops around accepted objects, with what was marked as no object."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from skimage import measure

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import among
from ...base.planes import Plane, Position, crosses, extent, free_axes
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ..document.document import Document
from ..document.records import Record
from ..document.state import REJECTED
from ..document.strokes import BACKGROUND_INK
from .correction import flat

_MOST_OBJECTS, _PLANES_PER_OBJECT = 400, 4
_MOST_PIXELS = 2**23
"""Of all crops. The newest objects come first."""
_NEIGHBOURHOOD, _CONTEXT = 1024, 192
"""In pixels: the side of the squares whose objects share a crop, and the margin around them."""
_LARGEST_REJECTED = 1.5
"""Times the largest accepted outline. A larger one was a flood, which covers true objects too."""


def accepted(doc: Document) -> dict[int, Record]:
    return {label: record for label, record in doc.records.items() if record.status == "done"}


class Examples:
    """Made on the main thread, and `read` on another."""

    def __init__(self, doc: Document) -> None:
        self._records = dict(sorted(accepted(doc).items(), reverse=True)[:_MOST_OBJECTS])
        self._image, self._labels, self._index = doc.image, doc.committed(), doc.label_index
        self._rejected = doc.get(REJECTED)
        painted = [s.position for record in self._records.values() for s in record.strokes]
        ndim = len(doc.shape)
        self._axes = free_axes(painted[0]) if painted else [ndim - 2, ndim - 1]
        """Those that were on the screen."""

    def read(self, cancel: Cancel) -> dict[str, Any]:
        """As arguments of `learn`."""
        rejected = [Patch.unpacked(*packed, 0) for packed in self._rejected]
        crops, pixels, given = [], 0, dict[str, Any]()
        for (position, _), own in self._groups(rejected, cancel).items():
            stop_if(cancel)
            plane = Plane(self._labels, position)
            box = reduce(boxes.union, (place for _, place in own))
            box = boxes.grown(box, _CONTEXT, boxes.whole(plane.shape))
            values, ids = plane[box], [label for label, _ in own if label]
            labels = values * among(values.astype(np.uint64), np.array(ids, np.uint64))
            given = self._image.arguments(position)
            image = given["image"][box + (slice(None),) * self._image.colour]
            marked = self._marked(ids, position, box)
            for patch in rejected:
                if (part := _on_plane(patch, position, self._image.shape)) is not None:
                    marked |= part.within(box)
            crops.append((image, labels, marked & (values == 0)))
            if (pixels := pixels + values.size) > _MOST_PIXELS:
                break
        if not any(labels.any() for _, labels, _ in crops):
            raise ValueError("No accepted object has an outline.")
        largest = max(_areas(labels)[1][1:].max(initial=0) for _, labels, _ in crops)
        return {
            "images": [image for image, _, _ in crops],
            "labels": [labels for _, labels, _ in crops],
            "complete": [_up_to(marked, _LARGEST_REJECTED * largest) for *_, marked in crops],
            "spacing": given["spacing"],
            "channel_axis": given["channel_axis"],
        }

    def _groups(
        self, rejected: list[Patch], cancel: Cancel
    ) -> dict[tuple[Position, tuple[int, ...]], list[tuple[int, Box]]]:
        """Ids and their boxes, by plane and square. Id 0 stands for a rejected outline."""
        ids, _, starts, stops = self._index.table(cancel)
        rows = np.flatnonzero(among(ids, np.array(list(self._records), np.uint64)))[::-1]
        found = [(int(ids[row]), boxes.between(starts[row], stops[row])) for row in rows]
        groups = defaultdict(list)
        for label, box in found + [(0, patch.box) for patch in reversed(rejected)]:
            place = tuple(box[axis] for axis in self._axes)
            square = tuple((boxes.starts(place) // _NEIGHBOURHOOD).tolist())
            for position in self._planes(label, box):
                groups[position, square].append((label, place))
        return groups

    def _planes(self, label: int, box: Box) -> Iterator[Position]:
        """Those that the user painted on, and then others, evenly spread."""
        strokes = self._records[label].strokes if label else ()
        planes = [s.position for s in strokes if s.boxes and free_axes(s.position) == self._axes]
        for share in (np.arange(_PLANES_PER_OBJECT) + 0.5) / _PLANES_PER_OBJECT:
            held = [int(span.start + share * (span.stop - span.start)) for span in box]
            planes.append(tuple(None if a in self._axes else at for a, at in enumerate(held)))
        yield from list(dict.fromkeys(planes))[:_PLANES_PER_OBJECT]

    def _marked(self, ids: list[int], position: Position, box: Box) -> np.ndarray:
        """Under these objects' background strokes."""
        marked = np.zeros(boxes.shape_of(box), bool)
        for drawn in (s for label in ids for s in self._records[label].strokes):
            if drawn.position == position and (rows := drawn.inks == BACKGROUND_INK).any():
                marked |= Marks(drawn.points[rows]).mask(box)
        return marked


def _on_plane(patch: Patch, position: Position, shape: tuple[int, ...]) -> Patch | None:
    if not crosses(position, patch.box):
        return None
    box = boxes.overlap(patch.box, extent(position, shape))
    return flat(Patch(box, patch.within(box), 0), position)


def _areas(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The connected pieces, and the area of each."""
    pieces = measure.label(labels, connectivity=1)
    return pieces, np.bincount(pieces.ravel())


def _up_to(mask: np.ndarray, area: float) -> np.ndarray:
    pieces, areas = _areas(mask)
    return mask & (areas <= area)[pieces]
