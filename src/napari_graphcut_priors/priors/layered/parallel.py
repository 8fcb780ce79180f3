"""A surface runs parallel to a guide."""

from collections.abc import Sequence

import numpy as np

from ...mincut.links import Link

_SLACK = 2


def parallel(guides: np.ndarray, weights: Sequence[float], steep: float = 0.0) -> list[Link]:
    """Between neighbouring columns, a surface pays for each pixel by which it rises more or less
    than its guide: that axis's weight, and `steep` times as much again beyond two pixels.
    """
    links = []
    for k, guide in enumerate(np.rint(guides).astype(np.intp)):
        for axis, weight in enumerate(weights):
            step = tuple(int(other == axis) for other in range(guide.ndim))
            rise = np.roll(guide, -1, axis) - guide
            links.append(Link("bends", k, k, (0, *step), weight, True, rise))
            if steep:
                back, fall = tuple(-s for s in step), -np.roll(rise, 1, axis)
                links.append(Link("bends", k, k, (_SLACK, *step), steep * weight, False, rise))
                links.append(Link("bends", k, k, (_SLACK, *back), steep * weight, False, fall))
    return links
