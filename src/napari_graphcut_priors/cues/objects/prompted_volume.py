"""A separate object in a volume: its outline on one slice prompts that on the next."""

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.planes import Position, lift, position_of
from ...image.picture import Picture
from ...models.views import Prompts
from .choice import Glance, drawn_plane
from .prompted import Proposal, Rivals

_LEAST_MERIT, _LEAST_OVERLAP = 0.45, 0.3
_WAIST, _REGROWTH = 0.7, 1.15
"""An object that has shrunk to the first share of its area, and grows again, has met another."""


def proposals_through(
    picture: Picture, marks: np.ndarray, rivals: Rivals, cancel: Cancel
) -> tuple[dict[Position, Proposal], bool]:
    """The outline on each plane, and whether that on the plane of the marks is doubtful."""
    axis, start = drawn_plane(marks)

    def glance(z: int, more: np.ndarray) -> Glance:
        position = position_of(axis, z)

        def in_plane(box: Box) -> np.ndarray:
            assert rivals is not None
            return rivals(lift(box, position)).squeeze(axis)

        own = np.vstack([np.delete(marks[marks[:, axis] == z], axis, 1), more])
        return Glance(picture.slice(z, axis), Prompts(own), rivals and in_plane)

    first = glance(start, np.empty((0, 2), np.intp))
    found = {start: first.best}
    for direction, end in ((1, picture.shape[axis]), (-1, -1)):
        last, largest, smallest = found[start], found[start].area, found[start].area
        for z in range(start + direction, end, direction):
            stop_if(cancel)
            marked_beyond = (direction * (marks[:, axis] - z) >= 0).any()
            if not last.mask.any():
                break
            box = last.box
            core = boxes.starts(box) + np.unravel_index(
                last.depth(box).argmax(), boxes.shape_of(box)
            )
            own = glance(z, core[None]).prompter.fitted(box)
            met_another = smallest < _WAIST * largest and own.area > _REGROWTH * smallest
            ends = own.merit < _LEAST_MERIT or _overlap(last, own) < _LEAST_OVERLAP or met_another
            if ends and not marked_beyond:
                break
            found[z] = last = own
            largest, smallest = (
                (own.area,) * 2 if own.area > largest else (largest, min(smallest, own.area))
            )
    return {position_of(axis, z): proposal for z, proposal in found.items()}, first.is_doubtful


def _overlap(first: Proposal, second: Proposal) -> float:
    box = boxes.union(first.box, second.box)
    one, other = first.evidence(box) > 0, second.evidence(box) > 0
    return int((one & other).sum()) / max(int((one | other).sum()), 1)
