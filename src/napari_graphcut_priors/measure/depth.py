"""Sublayers from Laplace's equation, and the image's values in each (Vu 2008, section 6.3.1)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import ndimage as ndi
from scipy import sparse
from scipy.sparse.linalg import cg

from ..base import boxes
from ..base.control import Cancel, stop_if
from ..methods.common.inputs import as_array
from .inputs import Spacing, Table, joined, read_ids, read_labels, table
from .layer import Layer
from .settings import MeasureSettings
from .sides import FIRST, SECOND, WALL

MAX_UNKNOWNS = 4_000_000
_THIN = 20
"""In pixels."""

Counts = int | Sequence[int]
_DEFAULT = MeasureSettings().sublayers


def sublayers(
    labels: Any,
    layers: Any,
    *,
    sublayers: Counts = _DEFAULT,
    spacing: Spacing = None,
    between: Any = None,
    cancel: Cancel = None,
) -> np.ndarray:
    """A label image of the sublayers of `depth_profile`, numbered on from 1 through all layers."""
    labels, ids = read_labels(labels), read_ids(layers, "layers")
    counts = _counts(sublayers, ids)
    sliced, before = np.zeros(labels.shape, np.min_scalar_type(sum(counts))), 0
    for layer, count in zip(_layers(labels, ids, spacing, between), counts, strict=True):
        stop_if(cancel)
        depth = _potential(layer)
        if _runs_backwards(layer, ids):
            depth = 1 - depth
        solved = np.isfinite(depth) & (labels[layer.box] == layer.ids[0])
        # Rounding keeps the solver's error from splitting a row that lies just on a threshold.
        index = np.floor((depth[solved] * count).round(3)).clip(0, count - 1)
        sliced[layer.box][solved] = before + 1 + index
        before += count
    return sliced


_sliced = sublayers


def depth_profile(
    image: Any,
    labels: Any,
    layers: Any,
    *,
    sublayers: Counts = _DEFAULT,
    spacing: Spacing = None,
    channel_axis: int | None = None,
    between: Any = None,
) -> Table:
    """The mean and deviation of each channel in each sublayer.

    Parameters
    ----------
    image, channel_axis
        On the grid of `labels`. NaNs are left out.
    labels, spacing, between
        As for `Layer`. `between` names what lies before the first layer and after the last.
    layers
        An id, or several in the order of depth.
    sublayers
        How many each layer is sliced into: one number, or one for each layer.

    Returns
    -------
    pandas.DataFrame
        `channel`, `layer`, `sublayer`, `depth`, `pixels`, `mean` and `std`. The first layer spans
        the depths from 0 to 1, the second from 1 to 2, and so on, however thick they are.
    """
    labels = read_labels(labels)
    channels = read_channels(image, channel_axis, labels.shape)
    sliced = _sliced(labels, layers, sublayers=sublayers, spacing=spacing, between=between)
    return profile_of(channels, sliced, layers, sublayers)


def read_channels(image: Any, channel_axis: int | None, shape: tuple[int, ...]) -> np.ndarray:
    """The image with its channels first."""
    sizes = list((image := as_array(image)).shape)
    if channel_axis is not None:
        if not -len(sizes) <= channel_axis < len(sizes):
            raise ValueError(f"channel_axis {channel_axis} is not an axis of the image.")
        del sizes[channel_axis]
    if tuple(sizes) != shape:
        raise ValueError(
            f"image has shape {tuple(image.shape)}, but labels has {shape}. Give both on one "
            "grid, and set channel_axis if the image has channels."
        )
    image = np.asarray(image)
    return image[None] if channel_axis is None else np.moveaxis(image, channel_axis, 0)


def profile_of(channels: np.ndarray, sliced: np.ndarray, layers: Any, sublayers: Counts) -> Table:
    """`depth_profile`, given the result of `sublayers`."""
    ids = read_ids(layers, "layers")
    counts = _counts(sublayers, ids)
    places = {
        "layer": np.repeat(ids, counts),
        "sublayer": np.concatenate([np.arange(n) + 1 for n in counts]),
        "depth": np.concatenate([at + (np.arange(n) + 0.5) / n for at, n in enumerate(counts)]),
    }
    tables = {}
    for number, channel in enumerate(channels):
        used = (sliced > 0) & np.isfinite(channel)
        rows, values = sliced[used].astype(np.intp) - 1, channel[used].astype(float)
        pixels = np.bincount(rows, minlength=sum(counts))
        with np.errstate(invalid="ignore"):  # a thin layer leaves some sublayers empty
            mean = np.bincount(rows, values, len(pixels)) / pixels
            std = np.sqrt(np.bincount(rows, (values - mean[rows]) ** 2, len(pixels)) / pixels)
        tables[number] = table(places | {"pixels": pixels, "mean": mean, "std": std})
    return joined(tables, "channel")


def _counts(sublayers: Counts, ids: list[int]) -> list[int]:
    counts = np.ravel(sublayers).tolist()
    if len(counts) not in (1, len(ids)):
        raise ValueError(f"sublayers must be one number, or one for each of {len(ids)} layers.")
    return [MeasureSettings.of(sublayers=n).sublayers for n in counts] * (len(ids) // len(counts))


def _layers(labels: np.ndarray, ids: list[int], spacing: Spacing, between: Any) -> Iterator[Layer]:
    for at, layer in enumerate(ids):
        yield Layer(labels, layer, spacing=spacing, between=sides_of(at, ids, between))


def sides_of(at: int, ids: list[int], between: Any) -> Any:
    """`between` for one of several layers in a row, given that of them all."""
    if between is None or len(ids) == 1:
        return between
    before, after = (read_ids(side, "between") for side in between)
    return before + ids[:at], ids[at + 1 :] + after


def _runs_backwards(layer: Layer, ids: list[int]) -> bool:
    """Whether the layers listed before this one touch its second side, or later ones its first."""
    at, rim = ids.index(layer.ids[0]), ndi.binary_dilation(layer.mask)
    labels, sides, votes = layer.labels[layer.box][rim], layer.sides[rim], 0
    for others, expected in ((ids[:at], FIRST), (ids[at + 1 :], SECOND)):
        touched = sides[np.isin(labels, others) & (sides != WALL)]
        votes += int((touched != expected).sum()) - int((touched == expected).sum())
    return votes > 0 if votes else ids[0] > ids[-1]


def _potential(layer: Layer) -> np.ndarray:
    """Δu = 0 in the layer, with u = 0 on its first border, 1 on its second, and no other flow.

    It is NaN outside the layer, and in pieces that do not touch both borders.
    """
    pieces = ndi.label(layer.mask)[0]
    touching = [pieces[ndi.binary_dilation(layer.sides == side)] for side in (FIRST, SECOND)]
    solved = np.isin(pieces, np.intersect1d(*touching)) & layer.mask
    if not (count := int(solved.sum())):
        raise ValueError(
            f"No piece of layer {layer.name} has both of its borders in the image. Use a larger "
            "field, or name the sides' ids in between."
        )
    if count > MAX_UNKNOWNS:
        raise ValueError(
            f"Layer {layer.name} has {count:,} pixels, and up to {MAX_UNKNOWNS:,} are sliced into "
            "sublayers. Crop labels, or take every second pixel."
        )
    index = np.full(np.add(solved.shape, 2), -1, np.int32)
    sides = np.pad(layer.sides, 1, constant_values=WALL)
    core = boxes.between([1] * solved.ndim, np.add(solved.shape, 1))
    index[core][solved] = rows = np.arange(count, dtype=np.int32)
    diagonal, pull, links = np.zeros(count), np.zeros(count), []
    for step, size in zip(np.eye(solved.ndim, dtype=int), layer.spacing, strict=True):
        weight = (layer.spacing.min() / size) ** 2
        for shift in (-step, step):
            beside = boxes.between(boxes.starts(core) + shift, boxes.stops(core) + shift)
            other, side = index[beside][solved], sides[beside][solved]
            linked = other >= 0
            # A border lies on the face between two pixels, half as far away as a neighbour.
            diagonal += weight * (linked + 2 * ((side == FIRST) | (side == SECOND)))
            pull += 2 * weight * (side == SECOND)
            links.append((np.full(linked.sum(), -weight), rows[linked], other[linked]))
    values, *at = map(np.concatenate, zip(*links, (diagonal, rows, rows), strict=True))
    matrix = sparse.csr_array((values, tuple(at)))
    depth = np.full(solved.shape, np.nan)
    depth[solved] = _solve(matrix, pull)
    return depth


def _solve(matrix: sparse.csr_array, pull: np.ndarray) -> np.ndarray:
    """Plain iterations grow with the thickness, but in a thin layer beat setting up multigrid."""
    if len(pull) < _THIN * np.count_nonzero(pull):
        return cg(matrix, pull, rtol=1e-8, M=sparse.diags_array(1 / matrix.diagonal()))[0]
    import pyamg  # slow to import

    solver = pyamg.ruge_stuben_solver(matrix, coarse_solver="splu", max_levels=25)
    return solver.solve(pull, tol=1e-8, accel="cg")
