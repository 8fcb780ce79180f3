"""Thickness and density along a layer."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..base import boxes
from ..methods.common.inputs import as_array
from ..methods.common.marks import check_shape
from .inputs import Spacing, Table, table
from .layer import Layer
from .median import Median
from .nuclei import find_nuclei, read_nuclei
from .settings import MeasureSettings


def thickness(
    labels: Any,
    layer: Any = None,
    *,
    spacing: Spacing = None,
    between: Any = None,
    smoothing: float | None = None,
) -> Table:
    """The length of the line across the layer, at each point of its median curve or surface.

    Parameters
    ----------
    labels, layer, spacing, between
        As for `Layer`; or only a `Layer`.
    smoothing
        σ of an average along the layer, in the units of `spacing`. Default: two of the
        coarsest pixels.

    Returns
    -------
    pandas.DataFrame
        `piece` and `position` along it (2D only), the coordinates, and `thickness`, all in the
        units of `spacing`. It is 0 where the layer has vanished between its neighbours. Points
        whose line leaves the image have no row.
    """
    settings = MeasureSettings.of(smoothing=smoothing)
    found = Layer.of(labels, layer, spacing, between)
    values = found.median.smoothed(settings.smoothing)
    rows = np.flatnonzero(np.isfinite(values))
    return table(_places(found, rows) | {"thickness": values[rows]})


def thickness_map(
    labels: Any,
    layer: Any = None,
    *,
    spacing: Spacing = None,
    between: Any = None,
    smoothing: float | None = None,
) -> np.ndarray:
    """An image of the `thickness` nearest to each pixel of the layer, and NaN elsewhere."""
    settings = MeasureSettings.of(smoothing=smoothing)
    found = Layer.of(labels, layer, spacing, between)
    values = found.median.smoothed(settings.smoothing)
    image = np.full(found.labels.shape, np.nan, np.float32)
    image[found.box][found.mask] = values[found.median.owners[found.mask]]
    return image


def density(
    labels: Any,
    layer: Any = None,
    nuclei: Any = None,
    *,
    image: Any = None,
    diameter: float | None = None,
    window: float | None = None,
    spacing: Spacing = None,
    between: Any = None,
) -> Table:
    """Nuclei per area, or per volume, in a window that slides along the layer.

    Parameters
    ----------
    labels, layer, spacing, between
        As for `Layer`; or only a `Layer`.
    nuclei
        A row of pixel coordinates for each nucleus, or a label image with an id for each. A
        nucleus counts where its centre is.
    image, diameter
        In place of `nuclei`: one channel in which `find_nuclei` detects them.
    window
        Its length along the layer, in the units of `spacing`; in 3D, a disc's diameter. It spans
        the layer's whole thickness. Default: twice the median thickness.

    Returns
    -------
    pandas.DataFrame
        The window's centre as in `thickness`, then `count`, `area` or `volume`, and `density`.
        Windows stop at the ends of a curve, and a curve shorter than the window has one row.
    """
    settings = MeasureSettings.of(window=window, diameter=diameter)
    if (nuclei is None) == (image is None):
        raise ValueError("Give either nuclei, as points or labels, or an image to find them in.")
    found = Layer.of(labels, layer, spacing, between)
    median = found.median
    if image is not None:
        nuclei = nuclei_in(found, image, settings.diameter)
    cells = np.rint(read_nuclei(nuclei, found.labels.shape)).astype(np.intp)
    cells = cells[boxes.holds(found.box, cells)] - boxes.starts(found.box)
    cells = cells[found.mask[tuple(cells.T)]]
    owners = median.owners[tuple(cells.T)], median.owners[found.mask]
    shares = np.stack([np.bincount(rows, minlength=len(median.points)) for rows in owners])
    length = settings.window or 2 * float(np.median(median.thickness[median.thickness > 0]))
    rows, sums = (_slide if median.curves else _discs)(median, shares, length)
    rows, (count, pixels) = rows[sums[1] > 0], sums[:, sums[1] > 0]
    size = pixels * found.spacing.prod()
    measured = {"count": count, "area" if median.curves else "volume": size}
    return table(_places(found, rows) | measured | {"density": count / size})


def nuclei_in(layer: Layer, image: Any, diameter: float | None) -> np.ndarray:
    """The nuclei that `find_nuclei` detects in a layer, as pixel coordinates of the image."""
    check_shape(image := as_array(image), layer.labels.shape, "image")
    found = find_nuclei(image[layer.box], diameter=diameter, spacing=layer.spacing, mask=layer.mask)
    return found + boxes.starts(layer.box)


def _places(layer: Layer, rows: np.ndarray) -> dict[str, np.ndarray]:
    median, columns = layer.median, {}
    if median.curves:
        starts = np.array([curve.rows.start for curve in median.curves])
        piece = np.searchsorted(starts, rows, side="right")
        columns = {"piece": piece, "position": (rows - starts[piece - 1]) * median.step}
    coordinates = layer.pixels(median.points[rows]) * layer.spacing
    return columns | dict(zip("zyx"[-len(layer.spacing) :], coordinates.T, strict=True))


def _slide(median: Median, shares: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows at the centres of windows along each curve, and the sums of `shares` in them."""
    centres, sums = [], []
    for rows, closed in median.curves:
        values = shares[:, rows]
        count = values.shape[1]
        width = max(1, round(min(length / median.step, count)))
        if closed and width < count:
            values = np.hstack([values, values[:, : width - 1]])
        running = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
        here = (np.arange(values.shape[1] - width + 1) + width // 2) % count
        centres.append(rows.start + np.sort(here))
        sums.append((running[:, width:] - running[:, :-width])[:, np.argsort(here)])
    return np.concatenate(centres), np.hstack(sums)


def _discs(median: Median, shares: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The same on a surface. Points are pooled, so that the cost does not grow with the window."""
    tiles = (median.points.clip(0) / max(length / 8, median.step)).astype(np.intp)
    keys = np.ravel_multi_index(tiles.T, tiles.max(axis=0) + 1)
    _, rows, tile = np.unique(keys, return_index=True, return_inverse=True)
    pooled = np.stack([np.bincount(tile, values) for values in shares])
    tree = KDTree(median.points[rows])
    first, second = tree.query_pairs(length / 2, output_type="ndarray").T
    around = [
        np.bincount(first, values[second], len(rows))
        + np.bincount(second, values[first], len(rows))
        for values in pooled
    ]
    return rows, (pooled + around).astype(int)
