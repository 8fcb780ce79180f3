"""Boxes as prompts: each gives its object a first mark, and a limit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.planes import Position, lift_points, position_of
from ...cues.objects.choice import Glance
from ...image.picture import Picture
from ...models.views import Prompts
from ..common.marks import Marks, as_ids

_SLACK, _LEAST_SLACK = 0.1, 2
"""How far an object may stick out of its box: a share of each side, and in pixels."""


def read_frames(given: Mapping[int, Any] | None, shape: tuple[int, ...]) -> dict[int, Box]:
    """Each id's box, cut to the image."""
    frames = {}
    for label, index in dict(given or {}).items():
        try:
            spans = [span if isinstance(span, slice) else slice(span, span + 1) for span in index]
            clipped = (slice(max(span.start or 0, 0), span.stop, span.step) for span in spans)
            frame = boxes.as_box(tuple(clipped), shape)
        except (TypeError, ValueError, IndexError):
            frame = boxes.whole((0,))
        if not as_ids(label, "boxes") or not boxes.size_of(frame):
            raise ValueError(
                f"boxes gives id {label} no part of an image of shape {shape}. Give each id, from "
                "1 up, a slice per axis, such as {1: np.s_[40:90, 120:200]}."
            )
        frames[int(label)] = frame
    return frames


def limit_of(frame: Box, picture: Picture) -> Box:
    """What the object may fill. A box on one slice of a stack does not limit its depth."""
    sides = np.array(boxes.shape_of(frame))
    slack = np.where(sides > 1, _SLACK * sides + _LEAST_SLACK, picture.shape)
    return boxes.grown(frame, slack, picture.box)


def with_first_marks(
    marks: Marks, frames: dict[int, Box], picture: Picture, masks: list[Any]
) -> Marks:
    """`marks`, and a pixel deep in the object of each box that has none, clear of `masks`."""
    for label, frame in frames.items():
        if (own := marks.ids == label).any():
            frames[label] = boxes.union(frame, boxes.around(marks.coordinates[own]))
            continue
        taken = marks.mask(frame)
        for mask in masks:
            taken |= np.asarray(mask[frame]) != 0
        position: Position = (None, None)
        plane, flat = picture, frame
        if len(frame) == 3:
            axis = int(np.argmin(np.multiply(boxes.shape_of(frame), picture.spacing)))
            axis = boxes.shape_of(frame).index(1) if 1 in boxes.shape_of(frame) else axis
            z = int(boxes.centre(frame)[axis])
            plane, position = picture.slice(z, axis), position_of(axis, z)
            flat, taken = frame[:axis] + frame[axis + 1 :], taken.take(z - frame[axis].start, axis)
        if taken.all():
            raise ValueError(f"The box of id {label} holds only what is locked or marked. Move it.")
        depth = Glance(plane, Prompts(box=flat)).best.depth(flat)
        spot = np.unravel_index(np.where(taken, -np.inf, depth).argmax(), taken.shape)
        point = lift_points(boxes.starts(flat)[None] + spot, position)
        ids = np.append(marks.ids, np.array([label], np.min_scalar_type(label)))
        marks = Marks(np.vstack([marks.coordinates, point]), ids)
    return marks
