"""Which sites of a grid are neighbours."""

import itertools
import math
from collections.abc import Sequence

Offset = tuple[int, ...]

# By dimensions and neighbour count: the largest squared length of an offset.
_REACH = {2: {4: 1, 8: 2, 16: 5}, 3: {6: 1, 18: 2, 26: 3}}
_USUAL = {2: 8, 3: 6}


def neighbourhood(count: int | None, spacing: Sequence[float]) -> dict[Offset, float]:
    """One offset of each opposite pair, with its physical length. None is the usual count."""
    ndim = len(spacing)
    count = count or _USUAL[ndim]
    known = _REACH.get(ndim, {})
    if count not in known:
        raise ValueError(f"neighbours must be one of {list(known)} in {ndim}D, not {count}.")
    return {
        offset: math.hypot(*(step * size for step, size in zip(offset, spacing, strict=True)))
        for offset in itertools.product(range(-2, 3), repeat=ndim)
        if offset > (0,) * ndim
        and math.gcd(*offset) == 1
        and sum(step * step for step in offset) <= known[count]
    }
