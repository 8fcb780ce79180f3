"""A model's opinion of one plane, on the network's grid, and how far it can be trusted."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ....base.control import Cancel
from ....base.masks import dilated
from ....cues.layers import strata
from ....optimize.surfaces import cheapest_heights, heights_of, labels_below
from .model import LayersModel, network_inputs

_RIM = 8
"""How many of the network's pixels of the outer layers belong to the profile."""
_SURE = 0.7
"""With less confidence, other magnifications are tried."""
_MAGNIFICATIONS = 2 ** np.array([0.5, -0.5, 1, -1, 1.5, -1.5])
_USUAL_SIZE = 1.3
"""They are also tried if the tissue is larger or smaller than the examples by this factor."""
_ODD_SIZE = 3.0
"""By this factor, it is unlike them."""
_UNLIKE, _ALIKE = 0.75, 0.95
"""The correlations with the examples' profile at which the confidence is 0 and 1."""
_DOUBTFUL_ROWS = 2.5
"""A border that the network expects to be off by this much has a confidence of a half."""
_OVERCONFIDENCE = 4
"""A network loses about this many times the IoU that it expects to lose."""
_GROWTH = 0.25
"""The share by which an offset may thicken a layer, so that a thinned one stays thin."""
_LARGEST_GRID = 2**24


class Prediction(NamedTuple):
    costs: np.ndarray
    heights: np.ndarray | None
    """Of the borders, if they are stacked."""
    confidence: np.ndarray
    """By label, in its outer border. For the outermost, that the image is like the examples."""
    zoom: np.ndarray
    size: float
    """Of the tissue, against the examples."""


def predict(
    model: LayersModel, channels: np.ndarray, zoom: np.ndarray, cancel: Cancel, search: bool = True
) -> Prediction:
    """At `zoom`, or at another if the image is far more like the examples there."""
    best = _at(model, channels, zoom, cancel)
    for factor in _MAGNIFICATIONS if search else ():
        if best.confidence.min() >= _SURE and 1 / _USUAL_SIZE < best.size < _USUAL_SIZE:
            break
        if channels[0].size * (zoom * factor).prod() <= _LARGEST_GRID:
            best = max(best, _at(model, channels, zoom * factor, cancel), key=_merit)
    return best


def _merit(prediction: Prediction) -> float:
    return float(prediction.confidence.min() - 0.2 * abs(np.log(prediction.size)))


def _at(model: LayersModel, channels: np.ndarray, zoom: np.ndarray, cancel: Cancel) -> Prediction:
    summary, stacked = model.summary, model.summary.stacked_along is not None
    costs = model.costs(inputs := network_inputs(channels, zoom, stacked), cancel)
    count = len(costs)
    if stacked:
        heights, borders = expected_heights(costs)
        room = _GROWTH * np.diff(heights, axis=0, prepend=0, append=costs.shape[1])
        heights = heights + np.clip(np.c_[summary.offsets], -room[1:], room[:-1])
        heights = np.sort(heights.clip(0, costs.shape[1]), axis=0)
        labels = labels_below(np.rint(heights).astype(int), costs.shape[1])
    else:
        labels, heights = costs.argmin(axis=0).astype(np.uint8), None
        if summary.single and labels.any():
            objects = ndi.label(labels)[0]
            stray = (objects > 0) & (
                objects
                != np.bincount(objects.ravel(), costs[0].ravel() * (labels > 0).ravel()).argmax()
            )
            costs[0][stray], costs[1:, stray], labels[stray] = 0, costs.max(), 0
        borders = np.minimum(expected_ious(costs, labels) / summary.usual_iou, 1) ** _OVERCONFIDENCE
    profile = grey_profile(inputs, labels, count, stacked)
    likeness = strata.likeness(profile, np.array(summary.profile, float))
    size = (
        max(size_of(labels, count, stacked), 0.01) / summary.size
        if count > 2 or not stacked
        else 1.0
    )
    alike = np.clip((likeness - _UNLIKE) / (_ALIKE - _UNLIKE), 0, 1)
    alike *= np.clip(2 * (1.25 - abs(np.log(size)) / np.log(_ODD_SIZE)), 0, 1)
    return Prediction(costs, heights, np.append(alike, borders), zoom, size)


def size_of(labels: np.ndarray, count: int, stacked: bool) -> float:
    """The mean thickness of all inner layers together, or else the objects' radius."""
    if stacked:
        return np.count_nonzero((labels > 0) & (labels < count - 1)) / labels.shape[1]
    areas = np.bincount(ndi.label(labels)[0].ravel())[1:].astype(float)
    return float(np.sqrt(areas @ areas / max(areas.sum(), 1) / np.pi))


def grey_profile(inputs: np.ndarray, labels: np.ndarray, count: int, stacked: bool) -> np.ndarray:
    """Each channel's values across the layers, by sample and column. Rings have one column."""
    if stacked:
        heights = heights_of(labels, count)
        return np.vstack([strata.profiles(plane, heights, _RIM) for plane in inputs])
    near = dilated(labels > 0, _RIM)
    classes, sizes = labels[near], np.bincount(labels[near], minlength=count)
    sums = [np.bincount(classes, plane[near], count) for plane in inputs]
    return (sums / np.where(sizes, sizes, np.nan)).reshape(-1, 1)


def expected_heights(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each border's mean near its likeliest height, and the confidence in it.

    The likeliest borders would squeeze out a thin layer whose place is in doubt.
    """
    likeliest = strata.despiked(cheapest_heights(costs))
    depth, offsets = costs.shape[1], np.arange(-_RIM, _RIM)[:, None]
    heights, errors = np.empty(likeliest.shape, np.float32), np.empty(len(likeliest))
    for k, height in enumerate(likeliest):
        rows = height + offsets
        chances = np.exp(-costs[:, rows.clip(0, depth - 1), np.arange(len(height))])
        before = chances[: k + 1].sum(axis=0) / chances.sum(axis=0)
        before = np.where(rows < 0, 1, before * (rows < depth))
        heights[k] = height - _RIM + before.sum(axis=0)
        jumps = np.abs(np.diff(height, 2, prepend=height[0], append=height[-1])).clip(2) - 2
        errors[k] = np.abs(before - (rows + 0.5 < heights[k])).sum(axis=0).mean() + jumps.mean()
    return np.sort(heights.clip(0, depth), axis=0), 0.5 ** np.square(errors / _DOUBTFUL_ROWS)


def expected_ious(costs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The expected IoU of each layer, with all that lies within it."""
    near = dilated(labels > 0, _RIM)
    within = np.exp(-costs[:0:-1, near]).cumsum(axis=0)[::-1].clip(0, 1)
    sets = labels[near] > np.arange(len(within))[:, None]
    return np.minimum(within, sets).sum(axis=1) / np.maximum(within, sets).sum(axis=1).clip(1)
