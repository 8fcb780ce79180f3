"""A table of the objects in a label image: their size, shape, place and brightness."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..base import boxes
from ..base.blocks import Blocks
from ..base.boxes import Box
from ..base.control import Cancel, stop_if
from ..base.spacing import read_spacing
from ..base.stored import filled_blocks
from ..image.geometry import SPACE, Geometry
from ..image.units import ARBITRARY, PIXEL, power
from ..methods.common.inputs import as_array
from ..methods.common.marks import as_ids
from .crofton import Crofton
from .inputs import Spacing, Table, table

_AXES = "RCTZYX"
_BLOCK_SIDES = {2: (2048, 2048), 3: (32, 512, 512)}
_LARGEST_PLAIN_ID = 2**16
"""regionprops makes a list as long as the largest id, so larger ones are renumbered first."""


@runtime_checkable
class Annotation(Protocol):
    """What `load` returns."""

    labels: Any
    image: Any

    def record(self, label: int) -> Any: ...


def objects(
    labels: Any,
    image: Any = None,
    spacing: Spacing | Geometry = None,
    *,
    channel_axis: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    cancel: Cancel = None,
) -> Table:
    """A row per object, with lengths in the units of `spacing`.

    `size` is the area or the volume, and `diameter` that of a disc or a ball of this size.
    `elongation` is the longest axis over the shortest, of the ellipse with the same second moments.
    With an `image`, `mean` is its mean over the object, or `mean 0`, `mean 1`, ... by channel.

    `labels` may be lazy, or an annotation from `load`, which adds names, classes and its pixel
    size. `spacing` may be the `geometry` of an opened file, which adds the units and the origin.
    Along axes that are not of space, such as time, an object has a row at each index.
    """
    if isinstance(labels, Annotation):
        spacing = labels.image.geometry if spacing is None else spacing
        given: Any = {"channel_axis": channel_axis, "progress": progress, "cancel": cancel}
        return with_records(objects(labels.labels, image, spacing, **given), labels.record)
    shape = tuple((labels := as_array(labels)).shape)
    geometry = _read_geometry(spacing, shape)
    space = [at for at in geometry.spatial if shape[at] > 1 or geometry.axes[at] != "Z"]
    sizes, unit = geometry.part(space).for_measuring()
    read, channels = _intensities(image, channel_axis, shape)

    sides = dict(zip(space, _BLOCK_SIDES[len(space)], strict=True))
    blocks = Blocks(shape, tuple(sides.get(at, 1) for at in range(len(shape))))
    crofton, filled = Crofton.of(sizes), sorted(filled_blocks(labels, blocks))
    parts: list[tuple[Any, ...]] = []
    for done, block in enumerate(filled, 1):
        stop_if(cancel)
        parts += _parts(labels, blocks.box(block), space, crofton, read)
        if progress:
            progress(done, len(filled))

    others = [at for at in range(len(shape)) if at not in space]
    ids, pixels, first, last, centroid, covariance, border, means = _joined(
        parts, others, len(shape), len(space), channels
    )
    size = pixels * math.prod(sizes)
    # A pixel is a box, not a point, so that a line of pixels has a width.
    spreads = np.linalg.eigvalsh((covariance + np.eye(len(space)) / 12) * np.outer(sizes, sizes))
    flat, names = len(space) == 2, geometry.axes.lower()
    columns: dict[str, Any] = {"id": ids}
    columns |= {names[at]: first[:, at] for at in others if shape[at] > 1}
    columns |= {"pixels": pixels, "size": size}
    if isinstance(spacing, Geometry):
        symbol = "px" if unit == PIXEL else unit
        columns |= {"unit": [power(symbol, len(space))] * len(ids)}
        columns |= {"length unit": [symbol] * len(ids)}
    columns["diameter"] = np.sqrt(4 * size / np.pi) if flat else np.cbrt(6 * size / np.pi)
    columns["perimeter" if flat else "surface"] = border
    columns["elongation"] = np.sqrt(spreads[:, -1] / spreads[:, 0])
    if unit != PIXEL:
        indices = np.column_stack([first, np.ones(len(ids))])
        indices[:, space] = centroid
        centroid = (indices @ geometry.converted(unit).matrix.T)[:, space]
    columns |= {f"centroid {names[at]}": x for at, x in zip(space, centroid.T, strict=True)}
    columns |= {f"mean {n}" if channels > 1 else "mean": x for n, x in enumerate(means.T)}
    for at in space:
        columns |= {f"first {names[at]}": first[:, at], f"last {names[at]}": last[:, at]}
    return table(columns)


def with_records(found: Table, record: Callable[[int], Any]) -> Table:
    """With each object's name, status and class."""
    records = [record(label) for label in found["id"].tolist()]
    found.insert(1, "name", [one.name for one in records])
    found.insert(2, "status", [one.status for one in records])
    return found.assign(**{"class": [one.class_name for one in records]})


def _read_geometry(spacing: Spacing | Geometry, shape: tuple[int, ...]) -> Geometry:
    if not 2 <= len(shape) <= len(_AXES):
        raise ValueError(f"labels must have 2 to {len(_AXES)} axes, not the shape {shape}.")
    if not isinstance(spacing, Geometry):
        steps = tuple(read_spacing(spacing, len(shape)).tolist())
        plain = Geometry.plain(_AXES[-len(shape) :])
        units = tuple(ARBITRARY if axis in SPACE else None for axis in plain.axes)
        return replace(plain, scale=steps, units=units)
    if len(spacing.axes) != len(shape):
        raise ValueError(f"spacing has the axes {spacing.axes}, but labels has shape {shape}.")
    return spacing


def _intensities(
    image: Any, channel_axis: int | None, shape: tuple[int, ...]
) -> tuple[Callable[[Box], np.ndarray] | None, int]:
    """What reads a box of the image with channels last, and their number."""
    if image is None:
        if channel_axis is not None:
            raise ValueError("channel_axis belongs to an image. Give that too.")
        return None, 0
    own = tuple((image := as_array(image)).shape)
    if own == shape and channel_axis is None:
        return lambda box: np.asarray(image[box])[..., None], 1
    fitting = [at for at in range(len(own)) if own[:at] + own[at + 1 :] == shape]
    fitting = [at for at in fitting if channel_axis in (None, at, at - len(own))]
    if len(fitting) != 1:
        raise ValueError(
            f"image has shape {own}, but labels has {shape}. Give the image that they belong to, "
            "and set channel_axis if it has channels."
        )
    (at,) = fitting
    return lambda box: np.moveaxis(
        np.asarray(image[(*box[:at], slice(None), *box[at:])]), at, -1
    ), own[at]


def _parts(
    labels: Any,
    box: Box,
    space: Sequence[int],
    crofton: Crofton,
    read: Callable[[Box], np.ndarray] | None,
) -> Iterator[tuple[Any, ...]]:
    """For the part of each object that lies in `box`, what `_joined` needs."""
    from skimage.measure import regionprops  # slow to import

    reach = [crofton.reach * (at in space) for at in range(len(box))]
    sides = [box[at].stop - box[at].start for at in space]
    padded = as_ids(boxes.read_padded(labels, box, reach), "labels")
    padded = padded.reshape([side + 2 * crofton.reach for side in sides])
    if not (largest := int(padded.max())):
        return
    ids = np.arange(min(largest, _LARGEST_PLAIN_ID) + 1, dtype=np.uint64)
    if largest > _LARGEST_PLAIN_ID:
        ids = np.union1d(ids[:1], np.unique(padded).astype(np.uint64))
        padded = np.searchsorted(ids, padded.astype(np.uint64))
    padded = padded.astype(np.min_scalar_type(len(ids)), copy=False)
    borders = crofton.borders(padded, len(ids))
    values = read(box).reshape(*sides, -1) if read else np.empty((*sides, 0))
    corner = boxes.starts(box)
    for region in regionprops(padded[(slice(crofton.reach, -crofton.reach),) * len(space)]):
        points, ends = region.coords, np.tile(corner, (2, 1))
        ends[:, space] += np.reshape(region.bbox, (2, -1))
        ends[1, space] -= 1
        offsets = points - (centroid := points.mean(axis=0))
        yield (
            ids[region.label],
            len(points),
            *ends,
            centroid + corner[space],
            offsets.T @ offsets,
            borders[region.label],
            values[region.slice][region.image].sum(axis=0, dtype=float),
        )


def _joined(
    parts: list[tuple[Any, ...]], others: list[int], ndim: int, nspace: int, channels: int
) -> tuple[np.ndarray, ...]:
    """Per object: id, pixels, first and last index, centroid, covariance, border and means."""
    forms = [(np.uint64, ()), (int, ()), (int, (ndim,)), (int, (ndim,)), (float, (nspace,))]
    forms += [(float, (nspace, nspace)), (float, ()), (float, (channels,))]
    fields: list[np.ndarray] = [
        np.array([part[n] for part in parts], kind).reshape(len(parts), *shape)
        for n, (kind, shape) in enumerate(forms)
    ]
    keys = np.column_stack([fields[0], fields[2][:, others].astype(np.uint64)])
    order = np.lexsort(keys.T[::-1])
    ids, pixels, first, last, centroids, scatters, borders, sums = (x[order] for x in fields)
    _, starts, owner = np.unique(keys[order], axis=0, return_index=True, return_inverse=True)

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts)

    count = total(pixels)
    centroid = total(centroids * pixels[:, None]) / count[:, None]
    apart = centroids - centroid[owner.ravel()]
    scatter = total(scatters + np.einsum("n,ni,nj->nij", pixels, apart, apart))
    return (
        ids[starts],
        count,
        np.minimum.reduceat(first, starts),
        np.maximum.reduceat(last, starts),
        centroid,
        scatter / count[:, None, None],
        total(borders),
        total(sums) / count[:, None],
    )
