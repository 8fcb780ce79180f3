"""The kernels of a click, in parts that take about equally long to compile, and share none."""

import numpy as np

from ...cues.membranes import Membranes
from ...cues.scale import membrane_width
from ...image.picture import Window
from ...mincut import Sites
from ...models.network import UNet
from ...partition.agglomeration import merge, shipped_classifier
from ...partition.watershed import SUMS, RegionGraph, basins


def ring() -> np.ndarray:
    return np.where(abs(np.hypot(*np.indices((48, 48)) - 24) - 14) < 2, 40, 200)


def filters() -> None:
    membrane_width(Window((), ring()[None].astype(np.float32), None), (1, 1), False)


def network() -> None:
    UNet.random(1, (16, 16), 1)(ring()[None, None])


def watershed() -> None:
    grey = ring().astype(np.float32)
    basins(Membranes._make([grey] * len(Membranes._fields)), np.zeros(grey.shape, np.uint8), grey)
    Sites(grey.shape, grey < 100).pairs((0, 1))


def merging() -> None:
    sums, ends = np.ones((2, SUMS), np.float32), np.array([(0, 1)], np.int32)
    graph = RegionGraph(ends, sums[:1], sums, np.zeros(2, np.uint8))
    merge(graph, 2, shipped_classifier("dark", 2), -np.inf)


PARTS = network, filters, watershed, merging
