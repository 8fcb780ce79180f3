"""A row per named layer: its mean thickness and its size, in all and by zones."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from scipy import ndimage as ndi

from ...cues.layers import strata
from ...cues.layers.layout import stacking_of
from ...image.filters import blur
from ...image.geometry import Geometry
from ..inputs import Spacing, Table, calibration, read_ids, read_labels, table
from ..layer import Layer

Stacking = int | Literal["auto"] | None
Centre = Sequence[float] | Literal["pit"] | None
WHOLE = "all"
"""The zone that is the whole image."""

_MOST_LAYERS = 255
_SLOPE_COLUMNS = 4.0
"""σ of the smoothing before a layer's slope is taken."""
_PIT_WIDTHS = 0.015, 0.12
"""A pit is sought between these scales, as shares of the image's width."""


def layers(
    labels: Any,
    spacing: Spacing | Geometry = None,
    *,
    names: Mapping[int, str] | None = None,
    unit: str | None = None,
    stacked_along: Stacking = "auto",
    zones: Sequence[float] = (),
    centre: Centre = None,
) -> Table:
    """A row per layer, and per zone. What lies outside the tissue has none.

    Parameters
    ----------
    labels
        2D or 3D ids, which ascend from the outside in.
    spacing
        The pixel size, or the `geometry` of an opened file.
    names
        By id, such as a model's `names`. A named layer that has vanished is measured as 0.
    unit
        To convert a geometry to, or else that of `spacing`.
    stacked_along
        The axis that the layers follow each other along, or None. By default the labels decide.
    zones
        Ascending distances from `centre`, in `unit`. (500, 1500) gives the zones 0–500 and
        500–1500. In stacked layers they are measured sideways.
    centre
        A pixel's coordinates, or "pit" for the deepest dip of stacked layers, such as the fovea.

    Returns
    -------
    pandas.DataFrame
        `layer`, `name`, `zone`, the mean `thickness` across the layer, `area` or `volume`, and
        `unit`. With zones, `covered` is the share of each that lies in the image.
    """
    labels, names = read_labels(labels), names or {}
    sizes, unit = calibration(spacing, unit, labels.ndim)
    ids = sorted({*np.unique(labels).tolist(), *names})
    if len(ids) > _MOST_LAYERS:
        raise ValueError(f"labels holds {len(ids):,} ids, so they are no layers. Use objects.")
    axis = _axis(labels, stacked_along)
    edges = _edges(zones, centre)
    if axis is None:
        if isinstance(centre, str):
            raise ValueError("Only stacked layers have a pit. Give centre as coordinates.")
        steps, measured = sizes, _nested(labels, ids, sizes)
        point = _point(centre, labels.shape, None)
    else:
        steps, heights = np.delete(sizes, axis), _heights(labels, ids, axis)
        measured = _stacked(heights * sizes[axis], ids, steps)
        point = (
            _pit(heights)
            if isinstance(centre, str) and centre == "pit"
            else _point(centre, labels.shape, axis)
        )
    shape = labels.shape if axis is None else heights.shape[1:]
    grid = np.indices(shape, sparse=True) if edges else ()
    away = np.sqrt(
        sum(np.square((g - at) * s) for g, at, s in zip(grid, point, steps, strict=False))
    )
    parts: dict[str, tuple[Any, float]] = {WHOLE: (..., 1.0)}
    for low, high in pairwise(edges):
        ball = (2, np.pi, 4 / 3 * np.pi)[len(shape) - 1] * (high ** len(shape) - low ** len(shape))
        zone = (low <= away) & (away < high)
        parts[f"{low:g}–{high:g}"] = zone, min(round(zone.sum() * steps.prod() / ball, 2), 1.0)
    rows = []
    for label, thickness, size in measured:
        for name, (zone, covered) in parts.items():
            known = thickness[zone][np.isfinite(thickness[zone])]
            mean, total = float(known.mean()) if known.size else np.nan, size[zone].sum(dtype=float)
            rows.append(
                (
                    label,
                    names.get(label) or f"Layer {label}",
                    name,
                    mean,
                    total * steps.prod(),
                    covered,
                )
            )
    columns = (
        "layer",
        "name",
        "zone",
        "thickness",
        "area" if labels.ndim == 2 else "volume",
        "covered",
    )
    found = table({name: [row[at] for row in rows] for at, name in enumerate(columns)})
    return (found if edges else found.drop(columns="covered")).assign(unit=unit)


def thickness_from_above(
    labels: Any,
    layer: Any,
    spacing: Spacing | Geometry = None,
    *,
    unit: str | None = None,
    stacked_along: Stacking = "auto",
) -> np.ndarray:
    """A stacked `layer`'s thickness at each place, with the labels' axes but the stacking one.

    Several adjacent ids count as one layer. The other arguments are those of `layers`.
    """
    labels, own = read_labels(labels), read_ids(layer, "layer")
    sizes, _ = calibration(spacing, unit, labels.ndim)
    if (axis := _axis(labels, stacked_along)) is None:
        raise ValueError("labels are not stacked along an axis. Use thickness_map for rings.")
    ids = np.unique(labels).tolist()
    if missing := set(own) - set(ids[1:-1]):
        raise ValueError(f"layer {min(missing)} does not lie between two layers of labels.")
    found = _stacked(_heights(labels, ids, axis) * sizes[axis], ids, np.delete(sizes, axis))
    return np.sum([thickness for label, thickness, _ in found if label in own], axis=0)


def _axis(labels: np.ndarray, stacked_along: Stacking) -> int | None:
    if stacked_along == "auto":
        return stacking_of(labels)
    if stacked_along is not None and stacked_along not in range(-labels.ndim, labels.ndim):
        raise ValueError(f"stacked_along {stacked_along} is not an axis of labels.")
    return stacked_along


def _edges(zones: Sequence[float], centre: Centre) -> list[float]:
    if bool(len(zones)) != (centre is not None):
        raise ValueError("Give zones and centre together.")
    edges = [0.0, *(float(edge) for at, edge in enumerate(zones) if at or edge)]
    if not all(low < high < np.inf for low, high in pairwise(edges)):
        raise ValueError(f"zones must be ascending distances, not {zones}.")
    return edges if len(edges) > 1 else []


def _point(centre: Any, shape: tuple[int, ...], axis: int | None) -> np.ndarray:
    """Without the stacking axis, whose coordinate may be left out."""
    if centre is None:
        return np.zeros(0)
    point = np.atleast_1d(np.zeros(0) if isinstance(centre, str) else np.asarray(centre, float))
    lateral = np.array(shape) if axis is None else np.delete(shape, axis)
    point = np.delete(point, axis) if axis is not None and len(point) == len(shape) else point
    if point.shape != lateral.shape or not ((point >= -0.5) & (point < lateral)).all():
        raise ValueError(f"centre must be 'pit' or a pixel of an image of {shape}, not {centre}.")
    return point


def _heights(labels: np.ndarray, ids: list[int], axis: int) -> np.ndarray:
    """Of each border, counted from the side of the lowest id."""
    return np.array([np.count_nonzero(labels <= label, axis) for label in ids[:-1]], np.float32)


def _stacked(
    heights: np.ndarray, ids: list[int], steps: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each inner layer and place: its thickness at right angles, and along the axis."""
    for label, (top, bottom) in zip(ids[1:-1], pairwise(heights), strict=False):
        middle = strata.smoothed((top + bottom)[None] / 2, _SLOPE_COLUMNS * steps.min() / steps)[0]
        slopes = [np.gradient(middle, step, axis=axis) for axis, step in enumerate(steps)]
        yield label, (bottom - top) / np.sqrt(1 + np.square(slopes).sum(axis=0)), bottom - top


def _nested(
    labels: np.ndarray, ids: list[int], sizes: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each inner layer: its thickness on its median, else NaN, and its mask."""
    for label in ids[1:]:
        thickness = np.full(labels.shape, np.nan, np.float32)
        with suppress(ValueError):  # the innermost has only one border
            layer = Layer(labels, label, spacing=sizes)
            at = (
                np.rint(layer.pixels(layer.median.points))
                .astype(int)
                .clip(0, np.subtract(labels.shape, 1))
            )
            thickness[*at.T] = layer.median.thickness
        yield label, thickness, labels == label


def _pit(heights: np.ndarray) -> np.ndarray:
    total = heights[-1] - heights[0]
    narrow, wide = (blur(total, share * np.array(total.shape)) for share in _PIT_WIDTHS)
    depth = wide - narrow
    parts = ndi.label(depth >= depth.max() / 2)[0]
    return np.argwhere(parts == parts.flat[depth.argmax()]).mean(axis=0)
