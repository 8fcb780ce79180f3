"""Ordered layers, from a stroke or more in each."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.control import Cancel, Progress, stop_if
from ..common.inputs import as_array
from ..common.marks import Marks, on_plane, read_marks
from ..common.result import Result
from .carry.api import carry
from .learnt.model import LayersModel
from .learnt.segment import FLAGGED_BELOW, segment_by_model
from .nested.energy import segment_nested
from .scene import LayerCut, Scene
from .settings import LayersSettings
from .source import LayerInputs, checked_ids, record
from .stacked.rounds import segment_stacked


class UnlikeExamples(UserWarning):
    """A model's layers for this image are not to be trusted."""


def segment_layers(
    image: Any,
    seeds: Any,
    *,
    stacked_along: int | None = None,
    mask: Any = None,
    probabilities: Any = None,
    model: LayersModel | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> Result:
    """Divide an image into layers that keep their order.

    Parameters
    ----------
    image
        2D or 3D; grey, colour or any channels.
    seeds
        Integers of the image's shape, where 0 is unmarked; or `Marks`. Ids ascend from the
        outermost layer inwards, and may have gaps. None will do with `probabilities` or a `model`.
    stacked_along
        The axis, not counting channels, along which the layers follow each other. Each line
        along it then crosses them once and in order, in the direction that the strokes show.
    mask
        Only where it is not zero are there layers, as in one layer of an earlier result.
    probabilities
        One map per layer on the first axis, in place of the appearance learnt from the strokes.
    model
        From `learn_layers`. It brings the layers, their looks and their stacking, and divides a
        volume slice by slice. An image that is unlike its examples gives a warning.
    spacing, channel_axis
        As in scikit-image.
    progress, cancel
        ``progress(done, total)`` is called after each plane or volume. Once ``cancel()`` is
        true, the call raises `Cancelled`.
    **settings
        Any field of `LayersSettings`, such as ``min_thickness={2: 5.0}`` or ``exact=True``.

    Returns
    -------
    Result
        Its `optimum` is "exact", "band", or "local" if a limit or an overlap took more cuts.
        With a `model`, `confidence[id][slice]` is that in the layer's outer border. The outermost
        layer has that in the image being like the examples. A plane is slice 0.

    References
    ----------
    Vu (2008), chapter 5; Delong and Boykov, ICCV 2009; Schmidt and Boykov, ECCV 2012.
    """
    options = LayersSettings.of(**settings, stacked_along=stacked_along)
    if model is not None:
        ndim = len(as_array(image).shape) - (channel_axis is not None)
        options = _with_model(options, model, ndim, probabilities)
    options.refusing({} if probabilities is None else {"features": "no probabilities"})
    source = LayerInputs.of(image, spacing, channel_axis, options, mask, probabilities)
    shape = source.picture.shape
    marks = read_marks(Marks(np.empty((0, len(shape)))) if seeds is None else seeds, shape, "seeds")
    if not marks.ids.all():
        raise ValueError("seeds has marks with id 0. Number the layers from 1, outside in.")
    ids = _layer_ids(marks, source.probabilities) if model is None else model.summary.ids
    if unknown := set(marks.ids.tolist()) - set(ids):
        raise ValueError(f"seeds has id {min(unknown)}, but model has only the layers {ids}.")
    dtype = np.result_type(marks.ids.dtype, np.min_scalar_type(ids[-1]))
    result = Result(shape, dtype, "exact")
    if model is not None:
        segment_by_model(source, marks, model, spacing is not None, result, progress, cancel)
        if result.lowest_confidence < FLAGGED_BELOW:
            warnings.warn(
                f"image is unlike the examples (confidence {result.lowest_confidence:.2f}). "
                "Check its layers before measuring them.",
                UnlikeExamples,
                stacklevel=2,
            )
        return result
    if len(shape) == 2 or options.extent != "slice":
        scene = source.scene(marks, ids)
        record(result, scene, _solved(scene, cancel), (None,) * len(shape))
        if progress is not None:
            progress(1, 1)
        return result

    slices = [marks.coordinates[marks.ids == label, 0] for label in ids]
    starts = sorted(set.intersection(*(set(z.tolist()) for z in slices)))
    if not starts:
        raise ValueError("With extent='slice', seeds must mark every layer on some one slice.")

    def start(z: int) -> tuple[Scene, np.ndarray]:
        scene = source.plane(0, z).scene(on_plane(marks, 0, z), ids, whole=True)
        solution = _solved(scene, cancel)
        record(result, scene, solution, (z, None, None))
        return scene, solution[0]

    carry(source, 0, starts, start, marks, result, progress, cancel, range(shape[0]))
    return result


def _with_model(
    options: LayersSettings, model: Any, ndim: int, probabilities: Any
) -> LayersSettings:
    if not isinstance(model, LayersModel):
        raise ValueError("model must come from learn_layers, or from load_model of such a file.")
    if probabilities is not None:
        raise ValueError("Give probabilities or model, not both.")
    options.refusing(options.unused_by_model())
    if (axis := model.summary.stacked_along) is None:
        options.refusing({"stacked_along": "a model of stacked layers"})
    elif options.stacked_along is None:
        return options.model_copy(update={"stacked_along": max(axis, -ndim)})
    return options


def _layer_ids(marks: Marks, probabilities: Any) -> list[int]:
    ids = np.unique(marks.ids).tolist()
    if probabilities is not None and len(ids) != (count := probabilities.shape[0]):
        if ids and ids[-1] > count:
            raise ValueError(
                f"probabilities has {count} maps, but seeds has the ids {ids}. "
                f"Mark every layer, or use ids from 1 to {count}."
            )
        ids = list(range(1, count + 1))
    return checked_ids(ids, "seeds")


def _solved(scene: Scene, cancel: Cancel) -> LayerCut:
    stop_if(cancel)
    with scene.explained():
        if scene.stacked and scene.settings.energy == "fitted":
            return segment_stacked(scene, cancel)
        return segment_nested(scene, cancel)
