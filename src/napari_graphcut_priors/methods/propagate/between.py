"""What two key slices, a few slices apart, agree on for the slices between them.

A run loses thin or dark parts that the user has taken care to include. Both keys are moved along
with the tissue, and their signed distances are blended (Raya and Udupa 1990).
"""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.control import stop_if
from ...base.masks import depth_in
from ..common.result import Patch
from .sweep import Found, Sweeper, pieces, united

FARTHEST = 10
"""Keys that are more slices apart say little about the shape between them."""
_CONFIDENCE = 0.3
"""Of a slice that no run has reached."""


def fill_between(sweeper: Sweeper) -> None:
    """Add to what a finished sweep has found."""
    follower = sweeper.follower
    for label, keys in sweeper.keys.items():
        for first, last in itertools.pairwise(sorted(keys)):
            gap = range(first + 1, last)
            if not 0 < len(gap) < FARTHEST or gap[0] not in sweeper.slices:
                continue
            down = list(_carried(sweeper, keys[first], range(first, last)))
            up = list(_carried(sweeper, keys[last], range(last, first, -1)))[::-1]
            for z, above, below in zip(gap, down, up, strict=True):
                share = (z - first) / (last - first)
                here = sweeper.found[z]
                rivals = [found.patch for other, found in here.items() if other != label]
                parts = [
                    Patch(box, free, label)
                    for box, mask, _ in _blends(above, below, share)
                    if (free := mask & ~follower.barred(z, box, label, rivals)).any()
                ]
                if parts:
                    direction = 1 if share <= 0.5 else -1
                    found = here.get(label) or Found(parts[0], _CONFIDENCE, 0, direction, Counter())
                    here[label] = found._replace(patch=united([found.patch, *parts]))
                    sweeper.changed(z, {label: here[label]})


def _carried(sweeper: Sweeper, key: Patch, slices: range) -> Iterator[list[Patch]]:
    """The pieces of the key on the first of `slices`, as they lie on each of the others."""
    parts = pieces(key)
    for source, target in itertools.pairwise(slices):
        stop_if(sweeper.cancel)
        moved = (sweeper.follower.carried(part, source, target) for part in parts)
        yield (parts := [part for part in moved if part.mask.size])


def _blends(above: list[Patch], below: list[Patch], share: float) -> Iterator[Patch]:
    """Of each two pieces that overlap. `share` is that of the one below."""
    for one, other in itertools.product(above, below):
        if (one.mask & other.within(one.box)).any():
            box = boxes.union(one.box, other.box)
            depth = (1 - share) * _depth(one.within(box)) + share * _depth(other.within(box))
            yield Patch(box, depth > 0, one.label)


def _depth(mask: np.ndarray) -> np.ndarray:
    """Negative outside."""
    return depth_in(mask) - ndi.distance_transform_edt(~mask)
