"""A correction to layers that keeps their order (Vu 2008, section 6.1.3)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import dilated
from ...cues.density import Density
from ...cues.geodesic import geodesic
from ...cues.layers.layout import falls
from ...image.filters import blur, gradient_magnitude
from ...image.windows import GrowingWindow
from ...mincut.links import Contradiction
from ...optimize.nested import link_score, membership
from ...priors.layered import nesting
from ..common.inputs import as_array
from ..common.marks import Marks, as_ids, check_shape, holding, read_marks
from ..common.result import Result
from ..layers.cutter import Cutter
from ..layers.feature_choice import spread
from ..layers.nested.energy import border_weights
from ..layers.scene import Orientation, Scene
from ..layers.settings import LayersSettings
from ..layers.source import LayerInputs, checked_ids

_FIRST_MARGIN = 24
_GROWTHS_FOR_RULES = 3
"""How often the window grows to let the rules hold, before their contradiction is reported."""
_CHANGE, _DISTANCE = 0.01, 0.6
"""What a pixel pays for a new label: in any case, and per geodesic distance from its strokes."""
_FLAT = 0.1
"""Of a geodesic step where the image is flat."""
_APPEARANCE = 0.3
"""Of the log ratio of a pixel's likelihoods under its old and its new label."""
_MAKING_WAY = 0.25
"""What a layer without strokes pays on top of the cheapest with some."""


def edit_nested(
    image: Any,
    labels: Any,
    strokes: Any,
    *,
    stacked_along: int | None = None,
    mask: Any = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    cancel: Cancel = None,
    **settings: Any,
) -> Result:
    """Move the borders near `strokes` so that each stroke lies in the layer of its id.

    Ids ascend in nesting order, with 0 outermost. Layers that never skip each other around the
    strokes will not afterwards, and `stacked_along` keeps their order along that axis. Any rule
    of `LayersSettings` can be added. One cut gives the exact optimum within a window, which
    grows until the change is clear of its rim.
    """
    options = LayersSettings.of(**settings | {"exact": True}, stacked_along=stacked_along)
    source = LayerInputs.of(image, spacing, channel_axis, options, mask)
    shape, labels = source.picture.shape, as_array(labels)
    check_shape(labels, shape, "labels")
    marks = read_marks(strokes, shape, "strokes")
    if not len(marks):
        raise ValueError("strokes marks nothing. Paint a layer's id where that layer is missing.")
    whole, growths = boxes.whole(shape), 0
    growing = GrowingWindow(boxes.around(marks.coordinates), _FIRST_MARGIN, whole)
    while True:
        stop_if(cancel)
        box, growths = growing.box, growths + 1
        values = as_ids(labels[box], "labels")
        if mask is not None:
            values = _continued(values, np.asarray(mask[box]) != 0, options.stacked_along)
        result = Result(shape, holding(labels.dtype, int(marks.ids.max())), "window", base=labels)
        ids = sorted({*np.unique(values).tolist(), *np.unique(marks.ids).tolist()})
        if len(ids) == 1:
            return result
        scene, old = _scene(source, marks, values, checked_ids(ids, "labels"), box)
        rim = np.ones(values.shape, bool)
        rim[boxes.within(_interior(box, shape), box)] = False
        rim = scene.orientation.turned(rim)
        with scene.explained():
            try:
                cutter = _cutter(scene, old, rim, cancel)
            except Contradiction:
                if box == whole or growths > _GROWTHS_FOR_RULES:
                    raise
                growing.grow()
                continue
            new, result.energy, optimum, _ = cutter.solution(cutter.cut())
        changed = new != old if scene.mask is None else (new != old) & scene.mask
        if not (dilated(rim, 2) & changed).any():
            result.patches = scene.patches(new, changed)
            result.optimum = "local" if optimum == "local" else "window" if rim.any() else "exact"
            return result
        growing.grow()


def _continued(values: np.ndarray, known: np.ndarray, axis: int | None) -> np.ndarray:
    """Beyond the mask, labels go on as at its edge, which keeps their order along `axis`."""
    steps = (
        None
        if axis is None
        else np.where(np.arange(values.ndim) == axis % values.ndim, 1, values.size)
    )
    return (
        values[*ndi.distance_transform_edt(~known, steps, False, True)] if known.any() else values
    )


def _interior(box: Box, shape: tuple[int, ...]) -> Box:
    """Without the pixels that face the rest of the image."""
    starts, stops = boxes.starts(box), boxes.stops(box)
    return boxes.between(starts + (starts > 0), stops - (stops < shape))


def _scene(
    source: LayerInputs, marks: Marks, values: np.ndarray, ids: list[int], box: Box
) -> tuple[Scene, np.ndarray]:
    """The window, with the rules that its labels keep, and those labels counted from 0."""
    old = np.searchsorted(np.array(ids, np.uint64), values.astype(np.uint64)).astype(np.uint8)
    axis = source.settings.stacked_along
    orientation = Orientation(box, axis or 0, axis is not None and falls(old, axis))
    old = orientation.turned(old)
    scene = source.scene(marks, ids, orientation)
    scene = replace(scene, settings=scene.settings.among(ids))
    if scene.stacked and (wrong := np.argwhere(old[1:] < old[:-1])).size:
        raise ValueError(
            f"labels is not in order along axis {axis} at {orientation.restored_point(wrong[0])}. "
            "Leave out stacked_along, or segment the layers again with it."
        )
    if scene.settings.adjacency == "auto" and not scene.stacked:
        skips = nesting.adjacency(scene.parents, scene.neighbours, 1.0)
        if any(link_score(skips, membership(scene.parents)[:, old], None).values()):
            scene = replace(scene, settings=scene.settings.model_copy(update={"adjacency": "free"}))
    return scene, old


def _cutter(scene: Scene, old: np.ndarray, rim: np.ndarray, cancel: Cancel) -> Cutter:
    """A pixel pays for a new label by its geodesic distance from that label's strokes: eq. 6.6."""
    smooth = blur(scene.colour, (0, *(0.6 / scene.steps).round(1)))
    unit = spread(smooth.reshape(len(smooth), -1))
    slope = gradient_magnitude(smooth, (1,) * old.ndim) / unit
    # The grain of the tissue is no obstacle.
    step_cost = _FLAT + (slope - np.median(slope)).clip(0)
    costs = np.full((scene.count, *scene.shape), np.inf, np.float32)
    for k in np.unique(scene.classes):
        sources = np.zeros(scene.shape, bool)
        sources[*scene.points[scene.classes == k].T] = True
        costs[k] = _CHANGE + _DISTANCE * geodesic(step_cost, sources)[0]
    # A layer without strokes only moves to make way.
    costs = np.where(np.isinf(costs), costs.min(axis=0) + _MAKING_WAY, costs)
    some = np.argwhere(np.ones_like(rim))[:: old.size // 5000 | 1]
    points, classes = np.vstack([some, scene.points]), np.append(old[*some.T], scene.classes)
    unlikeliness = Density.fit(smooth[:, *points.T], classes, scene.count, tails=0.3).costs(smooth)
    costs += _APPEARANCE * (unlikeliness - np.take_along_axis(unlikeliness, old[None], 0)).clip(
        -2, 2
    )
    np.put_along_axis(costs, old[None], 0, 0)
    weights = border_weights(scene, smooth, unit / 4, floor=0.2)
    return Cutter(scene, {"change": costs}, weights, cancel, [(np.argwhere(rim), old[rim])])
