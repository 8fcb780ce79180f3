"""Layers carried from one slice of a stack to the next."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....base import boxes
from ....base.control import Cancel, Progress, stop_if
from ....base.planes import Plane, position_of
from ...common.inputs import as_array
from ...common.marks import Marks, as_ids, check_shape, on_plane
from ...common.result import Result, Stop
from ..scene import LayerCut, Scene
from ..settings import LayersSettings
from ..source import LayerInputs, checked_ids, record
from .nested import NestedCarrier
from .stacked import StackedCarrier


def carry_layers(
    stack: Any,
    labels: Any,
    *,
    axis: int = 0,
    slices: range | None = None,
    mask: Any = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> Result:
    """Fill each empty slice of `labels` along `axis` from the nearest one that has layers.

    Slices with layers are kept, and must be labelled throughout, or throughout `mask`. Only the
    range `slices` is filled, from the slices in it and next to it. `settings` are those of
    `segment_layers`, with `stacked_along` an axis of the stack.

    Returns
    -------
    Result
        With `confidence` by id and slice, and `stops` where unstacked layers have ended. From
        there on, all is the outermost layer.
    """
    options = LayersSettings.of(**settings)
    options.refusing(options.unused_in_carrying())
    source = LayerInputs.of(stack, spacing, channel_axis, options, mask)
    shape, labels = source.picture.shape, as_array(labels)
    check_shape(labels, shape, "labels")
    if len(shape) != 3 or not -3 <= axis < 3:
        raise ValueError("Layers are carried through a 3D stack, along one of its axes.")
    axis %= 3
    slices = range(shape[axis]) if slices is None else slices
    if (
        not isinstance(slices, range)
        or slices.step != 1
        or not 0 <= slices.start < slices.stop <= shape[axis]
    ):
        raise ValueError(f"slices must be a part of range({shape[axis]}), not {slices}.")

    def plane(array: Any, z: int) -> np.ndarray:
        view = Plane(array, position_of(axis, z))
        return np.asarray(view[boxes.whole(view.shape)])

    def known(z: int) -> np.ndarray:
        values = as_ids(plane(labels, z), "labels")
        return values if mask is None else values[plane(source.mask, z) != 0]

    near = range(max(slices.start - 1, 0), min(slices.stop + 1, shape[axis]))
    found = {z: np.unique(known(z)) for z in near}
    starts = [z for z, ids in found.items() if ids.any()]
    if partial := [z for z in starts if not found[z].all()]:
        raise ValueError(f"labels has gaps in slice {partial[0]}. Fill them, or empty the slice.")
    if not starts:
        raise ValueError("labels has no layers in or next to those slices. Divide one first.")
    ids = checked_ids(sorted({i for z in starts for i in found[z].tolist()}), "labels")

    def start(z: int) -> tuple[Scene, np.ndarray]:
        values = as_ids(plane(labels, z), "labels")
        classes = np.searchsorted(np.array(ids, values.dtype), values).astype(np.uint8)
        scene = source.plane(axis, z).scene(Marks(np.empty((0, 2))), ids, like=classes, whole=True)
        classes = scene.orientation.turned(classes)
        return scene, classes if scene.mask is None else classes * scene.mask

    dtype = np.result_type(*(found[z].dtype for z in starts))
    result = Result(shape, dtype, "band", base=labels)
    carry(source, axis, starts, start, Marks(np.empty((0, 3))), result, progress, cancel, slices)
    return result


def carry(
    source: LayerInputs,
    axis: int,
    starts: Sequence[int],
    start: Callable[[int], tuple[Scene, np.ndarray]],
    marks: Marks,
    result: Result,
    progress: Progress,
    cancel: Cancel,
    slices: range,
) -> None:
    """From each of the slices `starts`, whose labels `start` gives, to the nearest `slices`."""
    done, confidences = sum(z in slices for z in starts), {}
    ends = [slices.start, *((a + b) // 2 + 1 for a, b in itertools.pairwise(starts)), slices.stop]
    for z, (low, high) in zip(starts, itertools.pairwise(ends), strict=True):
        key, labels = start(z)
        confidences[z] = 1.0
        for way in (range(z + 1, high), range(z - 1, low - 1, -1)):
            carrier = (
                (StackedCarrier if key.stacked else NestedCarrier)(key, labels) if way else None
            )
            for next_z in way:
                stop_if(cancel)
                here = on_plane(marks, axis, next_z)
                scene = source.plane(axis, next_z).scene(here, key.ids, key.orientation)
                solution = LayerCut(np.zeros(scene.shape, np.uint8), {}, "band")
                confidences[next_z] = confidences[next_z - way.step]
                if carrier is not None and (len(here) or not carrier.ended):
                    with scene.explained():
                        solution, confidences[next_z] = carrier.step(scene, cancel)
                    if carrier.ended:
                        result.stops += [Stop(k, next_z, way.step, "ended") for k in key.ids[1:]]
                record(result, scene, solution, position_of(axis, next_z))
                done += 1
                if progress is not None:
                    progress(done, len(slices))
    result.confidence = {label: dict(sorted(confidences.items())) for label in key.ids}
