"""The tables of layers and of fibres, as a panel plots them."""

from dataclasses import dataclass

import numpy as np

from ...base import boxes
from ..chart import Line
from ..histogram import ValueHistogram
from ..inputs import Table

FIBRE_MEASURES = ("g_ratio", "inner_diameter", "outer_diameter", "thickness")


@dataclass
class LayerTotals:
    """Each layer's mean thickness, by zone."""

    table: Table

    @property
    def x(self) -> np.ndarray:
        """For each row, the number of its zone. The whole image is 0."""
        return self.table.groupby("layer").cumcount().to_numpy()

    @property
    def lines(self) -> list[Line]:
        """A level step for each zone."""
        return [
            Line(
                np.repeat(np.arange(len(rows) + 1), 2)[1:-1] - 0.5,
                np.repeat(rows["thickness"].to_numpy(), 2),
                str(label),
            )
            for label, rows in self.table.groupby("layer")
        ]

    def titles(self) -> tuple[str, str]:
        zones = ", ".join(dict.fromkeys(self.table["zone"]))
        return f"Zone: {zones}", f"Thickness ({self.table['unit'].iat[0]})"


@dataclass
class FibreHistogram(ValueHistogram):
    inner: int
    sizes: np.ndarray
    shape: tuple[int, ...]

    @property
    def unit(self) -> str:
        return "" if self.column == "g_ratio" else self.table["unit"].iat[0]

    def object_at(self, row: int) -> tuple[int, boxes.Box]:
        fibre = self.table.iloc[row]
        centre = np.rint(fibre[list("zyx"[-len(self.shape) :])].to_numpy(float) / self.sizes)
        reach = fibre["outer_diameter"] / 2 / self.sizes
        return self.inner, boxes.grown(boxes.around(centre[None]), reach, boxes.whole(self.shape))
