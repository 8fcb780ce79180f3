"""A table of the objects in a label image."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..methods.common.inputs import index_labels

if TYPE_CHECKING:
    import pandas as pd


def objects(labels: Any, *, spacing: Sequence[float] | None = None) -> "pd.DataFrame":
    """A row per id: its `pixels`, its `size` in the units of `spacing`, and its bounding box.

    The labels are read block by block, so they may be lazy.
    """
    import pandas as pd

    ids, pixels, starts, stops = index_labels(labels).table()
    table = {"id": ids, "pixels": pixels, "size": pixels * math.prod(spacing or [1.0])}
    for axis, first, stop in reversed(
        list(zip("xyztuvw", starts.T[::-1], stops.T[::-1], strict=False))
    ):
        table |= {f"first {axis}": first, f"last {axis}": stop - 1}
    return pd.DataFrame(table)
