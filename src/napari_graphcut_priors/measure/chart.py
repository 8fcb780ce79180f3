"""A survey's table as lines to plot, and the way between the plot and the image."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..base import boxes
from .inputs import Table
from .survey import Survey

_MOST_POINTS = 3000


class Line(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    name: str
    spread: np.ndarray | None = None


@dataclass
class Chart:
    """Along a curve, `x` runs on through its pieces. A surface is plotted slice by slice."""

    survey: Survey
    table: Table
    x: np.ndarray
    """For each row of the table."""
    lines: list[Line]
    places: KDTree | None = None
    factor: int = 1
    """Densities are plotted per this many units of area, so that they are of a readable size."""

    @classmethod
    def of(cls, survey: Survey) -> "Chart":
        table, quantity = survey.table(), survey.quantity
        if quantity == "depth":
            lines = [
                Line(rows["depth"].values, rows["mean"].values, f"channel {n}", rows["std"].values)
                for n, rows in table.groupby("channel")
            ]
            return cls(survey, table, table["depth"].values, lines)
        x, lines, factor = np.zeros(len(table)), [], 1
        if quantity == "density" and 0 < (top := table["density"].max()) < 1:
            factor = 1000 ** math.ceil(-math.log(top, 1000))
        for name, rows in table.groupby("layer", sort=False):
            median = survey.layers[name].median
            if median.curves:
                starts = np.array([curve.rows.start for curve in median.curves]) * median.step
                x[rows.index] = along = starts[rows["piece"] - 1] + rows["position"].values
                breaks = (np.diff(along) > 1.5 * median.step) | (np.diff(rows["piece"]) > 0)
                at = np.flatnonzero(breaks) + 1
                y = np.insert(factor * rows[quantity].values, at, np.nan)
                every = len(y) // _MOST_POINTS + 1
                lines.append(Line(np.insert(along, at, along[at])[::every], y[::every], name))
            else:
                x[rows.index] = z = (rows["z"] / median.spacing[0]).round() * median.spacing[0]
                slices = (factor * rows[quantity]).groupby(z)
                mean = slices.mean()
                lines.append(Line(mean.index.values, mean.values, name, slices.std().values))
        places = table[[axis for axis in "zyx" if axis in table]].values
        return cls(survey, table, x, lines, KDTree(places, balanced_tree=False), factor)

    def titles(self, unit: str) -> tuple[str, str]:
        """Of the x and the y axis."""
        if self.survey.quantity == "depth":
            return "Depth (layers)", "Mean and deviation"
        along = "Slice position" if "z" in self.table else "Along the layer"
        return f"{along} ({unit})", f"{self.survey.quantity.title()} ({self._unit(unit)})"

    def summary(self, unit: str) -> str:
        if (quantity := self.survey.quantity) == "depth":
            return f"The depth runs through the layers {', '.join(map(str, self.survey.ids))}."
        means = self.factor * self.table.groupby("layer", sort=False)[quantity].mean()
        if len(means) == 1:
            return f"Layer {means.index[0]} averages {means.iloc[0]:.4g} {self._unit(unit)}."
        listed = ", ".join(f"{name}\xa0=\xa0{mean:.3g}" for name, mean in means.items())
        return f"Means by layer ({self._unit(unit)}): {listed}."

    def _unit(self, unit: str) -> str:
        if self.survey.quantity == "thickness":
            return unit
        amount = f"{self.factor:,} " if self.factor > 1 else ""
        return f"per {amount}{unit}{'³' if 'z' in self.table else '²'}"

    def row_at(self, x: float) -> int:
        return int(np.abs(self.x - x).argmin())

    def row_near(self, pixel: np.ndarray) -> int | None:
        """The row that was measured at or next to a pixel."""
        if self.places is not None:
            spacing = next(iter(self.survey.layers.values())).spacing
            return int(self.places.query(pixel * spacing)[1])
        sliced, cell = self.survey.map(), np.rint(pixel).astype(int)
        inside = boxes.holds(boxes.whole(sliced.shape), cell[None])[0]
        return int(sliced[tuple(cell)]) - 1 if inside and sliced[tuple(cell)] else None

    def crossings(self, row: int) -> np.ndarray:
        """Both ends, in pixels, of the line across each layer at about the `x` of a row."""
        assert self.places is not None
        ends = []
        for name, layer in self.survey.layers.items():
            if not len(rows := np.flatnonzero(self.table["layer"] == name)):
                continue
            own = row if row in rows else rows[np.abs(self.x[rows] - self.x[row]).argmin()]
            median = layer.median
            point = self.places.data[own] - boxes.starts(layer.box) * layer.spacing
            at = np.square(median.points - point).sum(axis=1).argmin()
            reach = np.nan_to_num(median.reach[:, at] * (-1, 1))
            ends.append(layer.pixels(median.points[at] + reach[:, None] * median.normals[at]))
        return np.array(ends)
