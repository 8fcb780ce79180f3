"""A layer is at least so thick (Delong and Boykov, ICCV 2009)."""

import math
from collections.abc import Sequence

import numpy as np

from ...mincut.links import Link

MAX_OFFSETS = 5_000
_MAX_REACH = 300


def min_thickness(
    inner: int,
    outer: int,
    thickness: float,
    spacing: Sequence[float],
    depth: int | None = None,
    stiffness: float = np.inf,
) -> list[Link]:
    """Set `outer` holds all that is within `thickness` of set `inner`.

    With a finite `stiffness` the two borders repel each other instead, by about that much per
    pixel of border and of shortfall. If they are stacked along an axis 0 of `depth` rows,
    the top of the ball implies the rest.
    """
    stacked = depth is not None
    reach = [math.ceil(thickness / size - 1e-6) for size in spacing]
    if math.prod(2 * r + 1 for r in reach[stacked:]) > MAX_OFFSETS or max(reach) > _MAX_REACH:
        raise ValueError(
            f"min_thickness {thickness:g} spans {max(reach)} pixels, which is too many. "
            "Check its units against the spacing, or downsample the image."
        )
    offsets = np.indices([2 * r + 1 for r in reach]).reshape(len(reach), -1).T - reach
    offsets = offsets[offsets.any(axis=1)]
    # Between two pixels n apart lie n − 1.
    between = np.linalg.norm(offsets * spacing, axis=1) * (1 - 1 / np.linalg.norm(offsets, axis=1))
    offsets = offsets[(between < thickness * (1 - 1e-6)) & (abs(offsets[:, 0]) < (depth or np.inf))]
    tops = offsets[np.unique(offsets[:, 1:], axis=0, return_index=True)[1]]
    return [
        Link("repulsion", inner, outer, tuple(offset), stiffness / len(tops))
        for offset in (tops if stacked else offsets).tolist()
    ]
