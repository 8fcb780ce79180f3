"""Layers carried from one slice of a stack to the next."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ....base import boxes
from ....base.control import Cancel, Progress, stop_if
from ....base.planes import Plane, position_of
from ....cues import strata
from ....cues.density import Density
from ...common.inputs import as_array
from ...common.marks import Marks, as_ids, check_shape, on_plane
from ...common.result import Result
from ..cutter import Cutter
from ..nested.energy import border_weights, smoothed
from ..scene import LayerCut, Scene
from ..settings import LayersSettings
from ..source import LayerInputs, checked_ids, record
from ..stacked.problem import StackedProblem
from ..stacked.rounds import fit

_PULL = 0.25
"""The price per pixel of distance from where a layer was."""


def carry_layers(
    stack: Any,
    labels: Any,
    *,
    axis: int = 0,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> Result:
    """Fill each empty slice of `labels` along `axis` from the nearest one that has layers.

    Slices with layers are kept, and must be labelled throughout. `settings` are those of
    `segment_layers`, with `stacked_along` an axis of the stack.
    """
    source = LayerInputs.of(stack, spacing, channel_axis, LayersSettings.of(**settings))
    shape, labels = source.picture.shape, as_array(labels)
    check_shape(labels, shape, "labels")
    if len(shape) != 3 or not -3 <= axis < 3:
        raise ValueError("Layers are carried through a 3D stack, along one of its axes.")
    axis %= 3

    def plane(z: int) -> np.ndarray:
        view = Plane(labels, position_of(axis, z))
        return as_ids(view[boxes.whole(view.shape)], "labels")

    found = {z: np.unique(plane(z)) for z in range(shape[axis])}
    starts = [z for z, ids in found.items() if ids.any()]
    if partial := [z for z in starts if not found[z].all()]:
        raise ValueError(f"labels has gaps in slice {partial[0]}. Fill them, or empty the slice.")
    ids = checked_ids(sorted({i for z in starts for i in found[z].tolist()}), "labels")

    def start(z: int) -> tuple[Scene, np.ndarray]:
        known = plane(z)
        classes = np.searchsorted(np.array(ids, known.dtype), known).astype(np.uint8)
        scene = source.plane(axis, z).scene(Marks(np.empty((0, 2))), ids, like=classes)
        return scene, scene.orientation.turned(classes)

    dtype = np.result_type(*(found[z].dtype for z in starts))
    result = Result(shape, dtype, "band", base=labels)
    carry(source, axis, starts, start, Marks(np.empty((0, 3))), result, progress, cancel)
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
) -> None:
    """From each of the slices `starts`, whose labels `start` gives, to those nearest to it."""
    total, done = source.picture.shape[axis], 0
    ends = [0, *((a + b) // 2 + 1 for a, b in itertools.pairwise(starts)), total]
    for z, (low, high) in zip(starts, itertools.pairwise(ends), strict=True):
        origin, done = start(z), done + 1
        for way in (range(z + 1, high), range(z - 1, low - 1, -1)):
            before, labels = origin
            for next_z in way:
                stop_if(cancel)
                here = on_plane(marks, axis, next_z)
                scene = source.plane(axis, next_z).scene(here, before.ids, before.orientation)
                with scene.explained():
                    solution = _carried(scene, before, labels, cancel)
                record(result, scene, solution, position_of(axis, next_z))
                before, labels, done = scene, solution[0], done + 1
                if progress is not None:
                    progress(done, total)


def _carried(scene: Scene, before: Scene, labels: np.ndarray, cancel: Cancel) -> LayerCut:
    """The layers of `scene`, given the `labels` of the neighbouring slice `before`."""
    if scene.stacked:
        return _carried_surfaces(scene, before, labels, cancel)
    known = np.ones(labels.shape, bool) if before.mask is None else before.mask
    points = np.argwhere(known)[:: labels.size // 20_000 | 1]
    smooth, unit = smoothed(scene, points)
    costs = {"appearance": scene.given}
    if scene.given is None:
        samples = smoothed(before, points)[0][:, *points.T]
        costs["appearance"] = Density.fit(samples, labels[*points.T], scene.count).costs(smooth)
    pull = np.full((scene.count, *labels.shape), _PULL * max(labels.shape), np.float32)
    for k in np.unique(labels[known]):
        pull[k] = _PULL * ndi.distance_transform_edt((labels != k) | ~known, scene.steps)
    cutter = Cutter(scene, {**costs, "pull": pull}, border_weights(scene, smooth, unit), cancel)  # type: ignore[dict-item]
    return cutter.solution(cutter.cut())


def _carried_surfaces(scene: Scene, before: Scene, labels: np.ndarray, cancel: Cancel) -> LayerCut:
    labels = np.maximum.accumulate(labels if before.mask is None else labels * before.mask, axis=0)
    depth, width = labels.shape
    heights = np.array([(labels <= k).sum(axis=0) for k in range(scene.count - 1)])
    rim = 10 + (heights[-1] - heights[0]).mean() / 10
    span = np.array([heights[0] - rim, heights[-1] + rim]).clip(0, depth)
    moves = strata.moves(before.colour[0], scene.colour[0], span)
    guides = strata.smoothed(heights + moves, [max(width / 150, 1)])

    # Where the layers' middles went stands in for strokes, though it binds nothing.
    ends = np.vstack([guides[:1] - rim, guides, guides[-1:] + rim])
    columns = np.arange(0, width, math.ceil(width / 120))
    rows = ((ends[1:] + ends[:-1] - 1) / 2)[:, columns].round().clip(0, depth - 1).astype(int)
    points = np.column_stack([rows.ravel(), np.tile(columns, scene.count)])
    hints = points, np.arange(scene.count).repeat(len(columns))
    settings = scene.settings.model_copy(update={"nearness": 0.0})
    problem = StackedProblem(replace(scene, settings=settings), hints, cancel)
    problem.follow(guides)
    return fit(problem, guides, first_round=2)
