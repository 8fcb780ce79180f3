"""Each layer lies within the one around it, and may be asked not to skip it."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...mincut import Offset
from ...mincut.links import Link


def inclusion(parents: Sequence[int], ndim: int) -> list[Link]:
    """Set k lies within that of label `parents[k]`."""
    return [Link("inclusion", k, p - 1, (0,) * ndim) for k, p in enumerate(parents) if p]


def adjacency(
    parents: Sequence[int], neighbours: Iterable[Offset], price: float = np.inf
) -> list[Link]:
    """Each pair of neighbours pays `price` for each layer that is missing between them.

    At the default, this is the label adjacency constraint of Vu (2008), eq. 5.2. A finite
    price is the soft nesting of section 7.1.3.
    """
    offsets = [tuple(sign * step for step in offset) for offset in neighbours for sign in (1, -1)]
    return [
        Link("skips", k, p - 1, offset, price)
        for k, p in enumerate(parents)
        if p
        for offset in offsets
    ]


def stacking(count: int, ndim: int) -> list[Link]:
    """Labels never descend along axis 0."""
    return [Link("stacking", k, k, (1,) + (0,) * (ndim - 1)) for k in range(count)]
