"""Learning layers from finished images."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ....base import boxes
from ....base.control import Cancel, Progress, stop_if
from ....base.planes import Plane, position_of
from ....cues.layers import strata
from ....cues.layers.layout import falls, in_order, stacking_of
from ....image.filters import resize
from ....models.losses import class_entropy
from ....models.network import UNet
from ....models.trainer import Trainer, rates
from ....optimize.surfaces import heights_of
from ...common.inputs import as_array
from ...common.marks import as_ids, check_shape
from ..scene import Orientation
from ..settings import LayersSettings
from ..source import LayerInputs, checked_ids
from .examples import LayersExample, nested_crop, stacked_crop
from .model import LayersModel, LayersSummary, network_inputs
from .prediction import expected_heights, expected_ious, grey_profile, size_of

_WIDTHS, _STEPS, _CROPS, _RATE, _DECAY = (16, 16, 32, 32), 1000, 3, 0.01, 0.02
_THICKEST, _LARGEST_RADIUS = 10.0, 20.0
"""In the network's pixels: of the median stacked layer, and of an object."""
_COLUMNS_POOLED, _FEWEST_COLUMNS = 3, 64
"""Stacked layers change slowly along their course, so columns are averaged against noise."""
_SLIP, _LARGEST_OFFSET = 1.5, 4.0
"""In the network's rows."""
_MOST_PLANES = 16
"""Of one volume."""


class _Finished(NamedTuple):
    channels: np.ndarray
    labels: np.ndarray
    spacing: np.ndarray


def learn_layers(
    images: Any,
    labels: Any,
    *,
    stacked_along: int | Literal["auto"] | None = "auto",
    names: Mapping[int, str] | Sequence[str] | None = None,
    spacing: Sequence[float] | Sequence[Sequence[float]] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
) -> LayersModel:
    """Learn the order and the looks of layers, for `segment_layers(image, None, model=...)`.

    Parameters
    ----------
    images, labels
        One array each, or lists of arrays that may differ in size. Ids ascend from 1, outermost
        first, and fill the image. In a volume, slices without labels are passed over.
    stacked_along
        As for `segment_layers`, or None for rings. By default the labels decide.
    names
        Of the layers, by id or in order. Tables carry them.
    spacing
        One for all images, or one for each.
    channel_axis, progress, cancel
        As for `segment_layers`. Progress counts steps of training.
    """
    if not isinstance(images, list | tuple):
        images, labels = [images], [labels]
    if not isinstance(labels, list | tuple) or len(labels) != len(images) or not images:
        raise ValueError("images and labels must be one array each, or lists of the same length.")
    spacings: Any = (
        spacing if spacing is not None and np.ndim(spacing[0]) else [spacing] * len(images)
    )
    if len(spacings) != len(images):
        raise ValueError("spacing must be one for all images, or one for each.")
    labels = [as_array(one) for one in labels]
    axis = (
        stacking_of(np.asarray(labels[0][boxes.whole(labels[0].shape)]))
        if stacked_along == "auto"
        else stacked_along
    )
    if axis is not None and axis >= 0:
        if axis >= len(labels[0].shape):
            raise ValueError(f"stacked_along {axis} is not an axis of labels.")
        axis -= len(labels[0].shape)
    planes = [
        plane
        for image, own, sizes in zip(images, labels, spacings, strict=True)
        for plane in _planes(image, own, axis, sizes, channel_axis)
    ]
    ids = checked_ids(
        sorted({i for plane in planes for i in np.unique(plane.labels).tolist()}), "labels"
    )
    if len({len(plane.channels) for plane in planes}) > 1:
        raise ValueError("images differ in their number of channels. Give all the same ones.")
    planes = [
        p._replace(
            labels=np.searchsorted(np.array(ids, np.uint64), p.labels.astype(np.uint64)).astype(
                np.uint8
            )
        )
        for p in planes
    ]
    flipped = axis is not None and falls(planes[0].labels, 0)
    if flipped:
        planes = [p._replace(channels=p.channels[:, ::-1], labels=p.labels[::-1]) for p in planes]
    if axis is not None and not all(in_order(plane.labels) for plane in planes):
        raise ValueError("labels are not stacked in one order. For rings, set stacked_along=None.")

    zoom = _zoom(planes[0], len(ids), axis is not None)
    examples = [
        _example(p, zoom * p.spacing / planes[0].spacing, len(ids), axis is not None)
        for p in planes
    ]
    profile = np.column_stack(
        [grey_profile(e.inputs, e.labels, len(ids), axis is not None) for e in examples]
    )
    summary = LayersSummary(
        offsets=[],
        ids=ids,
        names=_named(names, ids),
        stacked_along=axis,
        flipped=flipped,
        spacing=None if spacing is None else planes[0].spacing.tolist(),
        zoom=zoom.tolist(),
        size=max(fmean(size_of(e.labels, len(ids), axis is not None) for e in examples), 1.0),
        single=all(ndi.label(e.labels)[1] <= 1 for e in examples),
        profile=[
            None if np.isnan(grey) else grey for grey in strata.mean_profile(profile).tolist()
        ],
    )
    model = LayersModel(summary, _trained(examples, len(ids), progress, cancel))
    found: dict[str, Any] = {}
    if axis is None:
        opinions = (model.costs(example.inputs, cancel) for example in examples)
        found["usual_iou"] = max(
            fmean(expected_ious(c, c.argmin(axis=0)).min() for c in opinions), 0.5
        )
    else:
        found["offsets"] = _offsets(model, examples, cancel).tolist()
    return LayersModel(summary.model_copy(update=found), model.network)


def _offsets(model: LayersModel, examples: list[LayersExample], cancel: Cancel) -> np.ndarray:
    """What moves the network's borders to the examples', on average.

    A tracing that runs just beside an edge is taken for a slip, until more examples agree with it.
    """
    misses, slips = [], []
    for inputs, _, heights in examples:
        assert heights is not None
        misses.append(heights - expected_heights(model.costs(inputs, cancel))[0])
        slips.append(strata.edge_offsets(inputs, heights, _SLIP))
    missed = np.hstack(misses).clip(-_LARGEST_OFFSET, _LARGEST_OFFSET).mean(axis=1)
    return missed + np.mean(slips, axis=0) / len(examples)


def _trained(examples: list[LayersExample], count: int, progress: Progress, cancel: Cancel) -> UNet:
    crop = nested_crop if examples[0].heights is None else stacked_crop
    trainer = Trainer(UNet.random(len(examples[0].inputs), _WIDTHS, count), _DECAY)
    rng = np.random.default_rng(0)
    for step, rate in enumerate(rates(_RATE, _STEPS), 1):
        stop_if(cancel)
        crops = [crop(examples[n], rng) for n in rng.integers(len(examples), size=_CROPS)]
        inputs, classes = map(np.array, zip(*crops, strict=True))
        trainer.step([(inputs, partial(class_entropy, classes=classes))], rate)
        if progress is not None:
            progress(step, _STEPS)
    return UNet.of(trainer.network.halved())  # as it will be after saving


def _planes(
    image: Any, labels: Any, axis: int | None, spacing: Any, channel_axis: int | None
) -> Iterator[_Finished]:
    """The labelled planes, with any stacking along their first axis."""
    ndim = len(labels.shape)
    along = None if axis is None else max(axis, -ndim)
    source = LayerInputs.of(image, spacing, channel_axis, LayersSettings(stacked_along=along))
    check_shape(labels, source.picture.shape, "labels")
    parts = [(source, labels)]
    if ndim == 3:
        across = source.slice_axis
        views = [Plane(labels, position_of(across, z)) for z in range(labels.shape[across])]
        filled = [z for z, view in enumerate(views) if np.any(view[boxes.whole(view.shape)])]
        parts = [
            (source.plane(across, z), views[z]) for z in filled[:: len(filled) // _MOST_PLANES + 1]
        ]
    for part, own in parts:
        box = boxes.whole(part.picture.shape)
        if not (values := as_ids(own[box], "labels")).all():
            raise ValueError(
                "labels has pixels of 0. Number the layers from 1, and count what lies outside "
                "the tissue as one."
            )
        turn = Orientation(box, part.settings.stacked_along or 0)
        yield _Finished(
            turn.turned(part.picture.raw(box)),
            turn.turned(values),
            np.take(part.spacing, turn.order),
        )


def _zoom(plane: _Finished, count: int, stacked: bool) -> np.ndarray:
    if not stacked:
        steps = plane.spacing / plane.spacing.min()
        radius = size_of(plane.labels, count, False) * np.sqrt(steps.prod())
        return steps * min(_LARGEST_RADIUS / max(radius, 1), 1)
    gaps = np.diff(heights_of(plane.labels, count).mean(axis=1))
    rows = min(_THICKEST / max(np.median(gaps), 1), 1) if len(gaps) else 1
    return np.array(
        [rows, min(max(rows / _COLUMNS_POOLED, _FEWEST_COLUMNS / plane.labels.shape[1]), 1)]
    )


def _example(plane: _Finished, zoom: np.ndarray, count: int, stacked: bool) -> LayersExample:
    inputs = network_inputs(plane.channels, zoom, stacked)
    _, rows, columns = inputs.shape
    if not stacked:
        shares = resize(plane.labels == np.arange(count)[:, None, None], (count, rows, columns))
        return LayersExample(inputs, shares.argmax(axis=0).astype(np.uint8), None)
    heights = (
        resize(heights_of(plane.labels, count), (count - 1, columns)) * rows / len(plane.labels)
    )
    labels = (np.arange(rows)[:, None] + 0.5 >= heights[:, None]).sum(axis=0, dtype=np.uint8)
    return LayersExample(inputs, labels, heights)


def _named(names: Mapping[int, str] | Sequence[str] | None, ids: list[int]) -> list[str]:
    if names is not None and not isinstance(names, Mapping):
        names = dict(zip(ids, names, strict=False)) if len(names) == len(ids) else {0: ""}
    if set(names or ()) - set(ids):
        raise ValueError(f"names must name the layers {ids}, by id or in that order.")
    return [str((names or {}).get(k) or f"Layer {k}") for k in ids]
