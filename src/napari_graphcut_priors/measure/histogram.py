"""One column of a table of objects as bars to plot, and the way from a bar to its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base import boxes
from .chart import Line
from .inputs import Table

_MOST_BARS = 30
_NO_MEASURES = ("id", "pixels", "first", "last", "centroid")


def measures(table: Table) -> list[str]:
    """The columns that are worth a histogram."""
    return [name for name in table.select_dtypes("number") if not name.startswith(_NO_MEASURES)]


@dataclass
class ValueHistogram:
    table: Table
    """As from `objects`, with units."""
    column: str

    @cached_property
    def x(self) -> np.ndarray:
        """For each row of the table."""
        return self.table[self.column].to_numpy(float)

    @cached_property
    def edges(self) -> np.ndarray:
        values = self.x[np.isfinite(self.x)]
        return np.histogram_bin_edges(values, min(2 * int(np.sqrt(len(values))) + 1, _MOST_BARS))

    @property
    def lines(self) -> list[Line]:
        """The bars' outline."""
        counts = np.histogram(self.x, self.edges)[0]
        heights = np.outer(counts, [0, 1, 1, 0]).ravel()
        return [Line(np.repeat(self.edges, 4)[2:-2], heights, "")]

    @property
    def unit(self) -> str:
        length, size = self.table[["length unit", "unit"]].iloc[0]
        units = {"size": size, "diameter": length, "perimeter": length, "surface": f"{length}²"}
        return units.get(self.column, "")

    def titles(self) -> tuple[str, str]:
        """Of the x and the y axis."""
        return self.column.capitalize() + (f" ({self.unit})" if self.unit else ""), "Objects"

    def summary(self) -> str:
        median = f"{self.table[self.column].median():.4g} {self.unit}".strip()
        count = f"{len(self.table):,} object{'s' * (len(self.table) > 1)}"
        return f"{count}, with a median {self.column} of {median}."

    def rows_at(self, x: float) -> list[int]:
        """Those in the bar at `x` or, if that is empty, in the nearest one, by their value."""
        bars = np.digitize(self.x, self.edges[1:-1])
        rows = np.flatnonzero(np.isfinite(self.x))
        away = np.abs((self.edges[:-1] + self.edges[1:])[bars[rows]] / 2 - x)
        rows = rows[bars[rows] == bars[rows[away.argmin()]]] if len(rows) else rows
        return rows[np.argsort(self.x[rows], kind="stable")].tolist()

    def object_at(self, row: int) -> tuple[int, boxes.Box]:
        """Its id and its bounding box."""
        first, last = (self.table.filter(like=end).iloc[row] for end in ("first ", "last "))
        return int(self.table["id"].iat[row]), boxes.between(first, last + 1)
