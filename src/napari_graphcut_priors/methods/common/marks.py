"""The user's marks, kept as coordinates so that their cost does not depend on the image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...base import boxes
from ...base.blocks import Blocks
from ...base.boxes import Box
from ...base.masks import points_of
from ...base.memory import SMALLER, require
from ...base.stored import filled_blocks


def as_ids(values: ArrayLike, name: str) -> np.ndarray:
    """Whole, non-negative numbers. Floats that were meant as such are rounded."""
    ids = np.asarray(values)
    if ids.dtype.kind not in "buif":
        raise ValueError(f"{name} must hold whole numbers, not {ids.dtype}.")
    if ids.dtype.kind != "u" and ids.min(initial=0) < 0:
        raise ValueError(f"{name} holds negative values. Use ids from 1 up, and 0 for none.")
    if ids.dtype.kind != "f":
        return ids.astype(np.uint8) if ids.dtype == bool else ids
    whole = np.rint(ids)
    with np.errstate(invalid="ignore"):
        wrong = ~(np.abs(ids - whole) < 0.01) | (whole.astype(float) >= 2.0**64)
    if wrong.any():
        raise ValueError(f"{name} holds {ids[wrong][0]:g}, which is no id. Use whole numbers.")
    return whole.astype(np.min_scalar_type(int(whole.max(initial=0))))


@dataclass(frozen=True, init=False)
class Marks:
    """Marked pixels: a row of `coordinates` each, with its entry in `ids`. Id 0 is background.

    A single id applies to all. For example, ``Marks([(120, 85)], 1)`` is one click.
    """

    coordinates: np.ndarray
    ids: np.ndarray

    def __init__(self, coordinates: ArrayLike, ids: ArrayLike = 1) -> None:
        points, labels = np.asarray(coordinates), as_ids(ids, "ids")
        if points.ndim != 2 or labels.shape not in [(), points.shape[:1]]:
            raise ValueError("Marks need one row of coordinates per pixel, and one id or one each.")
        if points.dtype.kind not in "iu":
            if not np.isfinite(points).all():
                raise ValueError("The marks' coordinates must be finite numbers.")
            points = np.rint(points)
        object.__setattr__(self, "coordinates", points.astype(np.intp))
        object.__setattr__(self, "ids", np.broadcast_to(labels, points.shape[:1]))

    def __len__(self) -> int:
        return len(self.ids)

    def where(self, chosen: np.ndarray) -> "Marks":
        return Marks(self.coordinates[chosen], self.ids[chosen])

    def mask(self, box: Box) -> np.ndarray:
        require(8 * boxes.size_of(box), "The area that these marks span", SMALLER)
        mask = np.zeros(boxes.shape_of(box), bool)
        mask[
            tuple((self.coordinates[boxes.holds(box, self.coordinates)] - boxes.starts(box)).T)
        ] = 1
        return mask


def read_marks(given: Any, shape: tuple[int, ...], name: str) -> Marks:
    """Checked marks in row-major order, each pixel once, from a label array or from `Marks`."""
    if not isinstance(given, Marks):
        points, values = _nonzero(given, shape, name)
        marks = Marks(points, as_ids(values, name))
        return marks.where(marks.ids > 0)
    points = given.coordinates
    if points.shape[1] != len(shape) or not boxes.holds(boxes.whole(shape), points).all():
        raise ValueError(f"{name} has coordinates that do not lie in an image of shape {shape}.")
    flat = np.ravel_multi_index(tuple(points.T), shape)
    _, first, inverse = np.unique(flat, return_index=True, return_inverse=True)
    if (clash := given.ids != given.ids[first][inverse]).any():
        raise ValueError(f"{name} gives {tuple(points[clash][0].tolist())} two ids. Remove one.")
    return given.where(first)


def _nonzero(given: Any, shape: tuple[int, ...], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in row-major order, and their values. A large array is read block by block."""
    array = given if hasattr(given, "shape") else np.asarray(given)
    check_shape(array, shape, name)
    places, blocks = [boxes.whole(shape)], Blocks.of(shape)
    if boxes.size_of(places[0]) > 2**26:
        places = [blocks.box(block) for block in filled_blocks(array, blocks)] or [
            blocks.box((0,) * len(shape))
        ]
    points, values, count = [], [], 0
    for box in places:
        part = np.asarray(array[box])
        count += int(np.count_nonzero(marked := part != 0))
        require(40 * len(shape) * count, f"Reading {name}", "Mark each object with a stroke only.")
        where = points_of(marked)
        points.append(where + boxes.starts(box))
        values.append(part[*where.T])
    found = np.concatenate(points)
    order = np.lexsort(found.T[::-1]) if len(places) > 1 else slice(None)
    return found[order], np.concatenate(values)[order]


def check_shape(array: Any, shape: tuple[int, ...], name: str) -> None:
    if tuple(array.shape) != shape:
        raise ValueError(
            f"{name} has shape {tuple(array.shape)}, but the image has {shape}. "
            "Give both on one grid, and set channel_axis if the image has channels."
        )


def holding(dtype: Any, label: int) -> np.dtype:
    """The labels' own type if it can hold `label`. Floats become integers."""
    dtype = np.dtype(dtype).newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.uint64 if dtype.itemsize > 4 else np.uint32)
    if dtype.kind == "b":
        dtype = np.dtype(np.uint8)
    if dtype.kind not in "iu":
        raise ValueError(f"labels must hold whole numbers, not {dtype}.")
    return dtype if label <= np.iinfo(dtype).max else np.min_scalar_type(label)


def on_plane(marks: Marks, axis: int, z: int) -> Marks:
    here = marks.coordinates[:, axis] == z
    return Marks(np.delete(marks.coordinates[here], axis, 1), marks.ids[here])


def with_background(marks: Marks, background: Any, shape: tuple[int, ...]) -> Marks:
    """The strokes, and after them the marks of a dense `background` mask with id 0."""
    if background is None:
        return marks
    joined = _joined(marks, background, shape)
    own, other = np.split(np.ravel_multi_index(tuple(joined.coordinates.T), shape), [len(marks)])
    if (clashes := np.isin(own, other, kind="sort") & (marks.ids > 0)).any():
        at = tuple(marks.coordinates[clashes.argmax()].tolist())
        raise ValueError(f"strokes and background both mark {at}. Remove one of the marks.")
    return joined


def seeds_with_background(marks: Marks, background: Any, shape: tuple[int, ...]) -> Marks:
    """The same for seeds, in row-major order and each pixel once."""
    if background is None:
        return marks
    return read_marks(_joined(marks, background, shape), shape, "seeds with background")


def _joined(marks: Marks, background: Any, shape: tuple[int, ...]) -> Marks:
    points = _nonzero(background, shape, "background")[0]
    ids = np.append(marks.ids, np.zeros(len(points), marks.ids.dtype))
    return Marks(np.vstack([marks.coordinates, points]), ids)
