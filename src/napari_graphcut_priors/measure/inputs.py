"""Checks on what the measurements are given, and the tables that they return."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..base.memory import SMALLER, require
from ..base.spacing import read_spacing
from ..image.geometry import Geometry
from ..image.units import ARBITRARY, MICROMETRES, PIXEL, unit_of
from ..methods.common.inputs import as_array
from ..methods.common.marks import as_ids

if TYPE_CHECKING:
    from pandas import DataFrame

Table: TypeAlias = "DataFrame"
Spacing = Sequence[float] | np.ndarray | None

MAX_PIXELS = 100_000_000


def table(columns: dict[str, Any]) -> Table:
    import pandas as pd  # slow to import

    return pd.DataFrame(columns)


def joined(tables: dict[Any, Table], name: str) -> Table:
    """One table, with a first column `name` that holds each row's key."""
    import pandas as pd

    return pd.concat(tables, names=[name]).reset_index(name).reset_index(drop=True)


def check_size(shape: Sequence[int], name: str) -> None:
    if len(shape) not in (2, 3) or min(shape) < 2:
        raise ValueError(
            f"{name} must be 2D or 3D, with two pixels or more along each axis, not of shape "
            f"{tuple(shape)}. Pick one slice or time point."
        )
    if math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"{name} has {math.prod(shape):,} pixels, and up to {MAX_PIXELS:,} are measured at "
            "once. Crop it, or measure slice by slice."
        )
    require(40 * math.prod(shape), f"Measuring {name}", SMALLER)


def read_labels(labels: Any, name: str = "labels") -> np.ndarray:
    check_size((labels := as_array(labels)).shape, name)
    return as_ids(labels, name)


def read_ids(given: Any, name: str) -> list[int]:
    ids = [int(as_ids(one, name)) for one in (given if np.ndim(given) else [given])]
    if not ids or len(set(ids)) < len(ids):
        raise ValueError(f"{name} must be an id, or a list that holds each id once, not {given}.")
    return ids


def parse_ids(text: str) -> list[int]:
    """Ids as people type them: "2", "1-4, 6" or "8-1"."""
    ids: list[int] = []
    for part in text.replace("–", "-").replace(",", " ").split() or [""]:
        ends = part.split("-")
        if len(ends) > 2 or not all(map(str.isdecimal, ends)):
            raise ValueError(f"Give the layers as ids or ranges, such as 2 or 1-4, not {text!r}.")
        first, last = int(ends[0]), int(ends[-1])
        if abs(last - first) >= 1000:
            raise ValueError(f"{part} spans more than 1,000 layers. Give fewer.")
        ids += range(first, last + 1) if first <= last else range(first, last - 1, -1)
    return read_ids(ids, "layers")


def parse_lengths(text: str) -> tuple[float, ...]:
    """Ascending distances as people type them: "500 1500" or "0.5, 1.5"."""
    try:
        lengths = tuple(float(part.rstrip(",;")) for part in text.split())
    except ValueError:
        lengths = (math.nan,)
    if not all(0 <= length < math.inf for length in lengths) or sorted({*lengths}) != [*lengths]:
        raise ValueError(f"Give ascending distances, such as 0.5 1.5 3, not {text!r}.")
    return lengths


def calibration(spacing: Spacing | Geometry, unit: str | None, ndim: int) -> tuple[np.ndarray, str]:
    """The pixel size and its unit. A geometry is converted to `unit`; numbers are in it."""
    wanted = unit if unit is None or unit == PIXEL else unit_of(unit)
    if unit is not None and wanted not in (*MICROMETRES, PIXEL):
        raise ValueError(f"unit must be one of {', '.join(MICROMETRES)} or pixel, not {unit!r}.")
    if wanted == PIXEL:
        return np.ones(ndim), PIXEL
    own = PIXEL if spacing is None else wanted or ARBITRARY
    if isinstance(spacing, Geometry):
        spacing, own = (spacing.converted(wanted) if wanted else spacing).for_measuring()
    if wanted not in (None, own):
        raise ValueError(f"There is no pixel size to give lengths in {unit}. Set the spacing.")
    return read_spacing(spacing, ndim), own
