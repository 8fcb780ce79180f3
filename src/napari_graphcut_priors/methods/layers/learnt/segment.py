"""The ordered cut on a model's costs."""

from dataclasses import replace

import numpy as np

from ....base import boxes
from ....base.control import Cancel, Progress, stop_if
from ....base.planes import Position, position_of
from ....cues.layers import strata
from ....image.filters import blur, resize
from ...common.marks import Marks, on_plane
from ...common.result import Result
from ..nested.energy import segment_nested
from ..scene import LayerCut, Orientation, Scene
from ..source import LayerInputs, record
from ..stacked.problem import StackedProblem
from ..stacked.rounds import nearest_to
from .model import LayersModel
from .prediction import Prediction, predict

FLAGGED_BELOW = 0.5
"""An image with less confidence is unlike the examples, and is to be looked at."""
_WIDEST_RATIO = 8.0
"""Pixel sizes that differ by more are taken to be in different units, and say nothing."""
_SMOOTHING = 2.0
"""Of a border along its course, in the network's columns."""
_STROKE_REACH = 8.0
"""How far along a border a correction counts, in the network's columns."""


def segment_by_model(
    source: LayerInputs,
    marks: Marks,
    model: LayersModel,
    calibrated: bool,
    result: Result,
    progress: Progress,
    cancel: Cancel,
) -> None:
    """Fill `result`, plane by plane. `calibrated` says that the spacing was given."""
    summary, shape = model.summary, source.picture.shape
    planes: list[tuple[int, LayerInputs, Marks, Position]] = [(0, source, marks, (None, None))]
    if len(shape) == 3:
        axis = source.slice_axis
        outwards = sorted(range(shape[axis]), key=lambda z: abs(z - shape[axis] // 2))
        planes = [
            (z, source.plane(axis, z), on_plane(marks, axis, z), position_of(axis, z))
            for z in outwards
        ]
    zoom, confidences = None, {}
    for done, (z, plane, here, position) in enumerate(planes, 1):
        stop_if(cancel)
        whole = boxes.whole(plane.picture.shape)
        turn = Orientation(whole, plane.settings.stacked_along or 0, summary.flipped)
        scene = plane.scene(here, summary.ids, turn)
        if len(scene.channels) != model.network.inputs:
            raise ValueError(
                f"model was learnt from {model.network.inputs} channels, and image has "
                f"{len(scene.channels)}. Give the same ones, with channel_axis."
            )
        first = _expected_zoom(model, scene, calibrated) if zoom is None else zoom
        prediction = predict(model, scene.channels, first, cancel, search=zoom is None)
        if prediction.confidence.min() >= FLAGGED_BELOW:  # one magnification holds for a volume
            zoom = prediction.zoom
        with scene.explained():
            record(result, scene, _cut(scene, prediction, cancel), position)
        confidences[z] = prediction.confidence.tolist()
        if progress is not None:
            progress(done, len(planes))
    for k, label in enumerate(summary.ids):
        result.confidence[label] = {z: confidences[z][k] for z in sorted(confidences)}


def _expected_zoom(model: LayersModel, scene: Scene, calibrated: bool) -> np.ndarray:
    zoom, learnt = np.array(model.summary.zoom), model.summary.spacing
    ratio = np.divide(scene.spacing, learnt) if calibrated and learnt else np.ones(2)
    return zoom * ratio if np.abs(np.log(ratio)).max() <= np.log(_WIDEST_RATIO) else zoom


def _cut(scene: Scene, prediction: Prediction, cancel: Cancel) -> LayerCut:
    if prediction.heights is None:
        costs = resize(prediction.costs, (scene.count, *scene.shape))
        return segment_nested(replace(scene, given=costs), cancel)
    (depth, width), (_, rows, columns) = scene.shape, prediction.costs.shape
    problem = StackedProblem(scene, (scene.points, scene.classes), cancel)
    heights = strata.smoothed(prediction.heights, [_SMOOTHING * scene.settings.smoothness])
    guides = np.sort(resize(heights, (scene.count - 1, width)), axis=0) * depth / rows
    guides = _corrected(guides.clip(0, depth), problem.bounds, _STROKE_REACH * width / columns)
    return nearest_to(problem, guides)


def _corrected(guides: np.ndarray, bounds: list[np.ndarray], reach: float) -> np.ndarray:
    """Borders that strokes push aside move also beside those strokes."""
    pushes = guides.clip(*bounds) - guides
    if not (pushed := np.abs(pushes) > 0.5).any():
        return guides
    near = blur(pushed, (0, reach))
    weights = np.minimum(near / (0.5 * near.max(axis=1, keepdims=True) + 1e-9), 1)
    moves = weights * blur(pushes * pushed, (0, reach)) / (near + 1e-9)
    return np.sort((guides + moves).clip(*bounds), axis=0)
