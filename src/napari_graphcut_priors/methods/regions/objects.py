"""The separate objects of a class, each under the class's priors."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.control import stop_if
from ...base.masks import parts_touching
from ...image.filters import blur
from ...priors import Prior, Regional
from ..cells.priors import ROOM, CellPriors
from ..common.given_priors import ObjectPriors, Place
from ..common.outline import Outline, Problem
from .energy import RegionsCut

_NECK, _NECK_BETWEEN_STROKES = 0.85, 0.95
"""Two lobes are two objects if the neck between them is thinner than this share of the smaller."""
_SALIENCE_SIGMA = 0.1
"""The smoothing of the salience, as a share of a piece's radius."""
_LEAST_DIP = 0.6
"""In pixels: by how much a neck must be thinner, so that a ragged outline makes none."""


def separated(
    mask: np.ndarray, salience: np.ndarray, strokes: np.ndarray, spacing: np.ndarray, size: float
) -> np.ndarray:
    """Ids from 1 for the objects under `mask`: a watershed of its distance transform.

    That is scaled by `salience`, how unlike the background a pixel looks, so a dim seam is a neck.
    Basins are merged unless a neck parts them. `strokes` numbers the marks, and a stroke is never
    divided. `size` is the pixels that a prior expects, or 0: a fainter neck parts a clump of more.
    """
    pieces, _ = ndi.label(mask)
    objects, count = np.zeros(mask.shape, np.int32), 0
    for number, box in enumerate(ndi.find_objects(pieces), 1):
        own = pieces[box] == number
        lobes = _lobes(own, salience[box], strokes[box] * own, spacing, size)
        objects[box][own] = count + lobes[own]
        count += int(lobes.max())
    return objects


def _lobes(
    mask: np.ndarray, salience: np.ndarray, strokes: np.ndarray, spacing: np.ndarray, size: float
) -> np.ndarray:
    from skimage.segmentation import watershed  # slow to import

    filled = np.pad(ndi.binary_fill_holes(mask), 1)  # a dark nucleolus makes no neck
    depth = blur(ndi.distance_transform_edt(filled, spacing), 0.7 / spacing)
    depth = depth[(slice(1, -1),) * mask.ndim]
    smooth = blur(salience, _SALIENCE_SIGMA * depth.max() / spacing) + 1e-6
    depth *= smooth / smooth[mask].mean()
    basins = watershed(
        -depth, ndi.label(mask & (depth == ndi.maximum_filter(depth * mask, 3)))[0], mask=mask
    )
    if (count := int(basins.max()) + 1) <= 2:
        return mask.astype(np.int32)
    peaks, areas = np.zeros(count), np.bincount(basins.ravel())
    np.maximum.at(peaks, basins, depth)
    marked, into = np.zeros(count, bool), np.arange(count)

    def merge(one: int, other: int) -> None:
        into[into == other] = one
        peaks[one], marked[one] = max(peaks[one], peaks[other]), marked[one] | marked[other]
        areas[one] += areas[other]

    for stroke in np.unique(strokes[strokes > 0]):
        first, *rest = np.unique(into[basins[strokes == stroke]])
        marked[first] = True
        for other in rest:
            merge(first, other)
    for neck, *ends in _saddles(basins, depth):
        one, other = into[ends]
        thickness, both = min(peaks[one], peaks[other]), areas[one] + areas[other]
        is_clump = size and both > 1.5 * size and min(areas[one], areas[other]) > size / 3
        share = _NECK_BETWEEN_STROKES if is_clump or (marked[one] and marked[other]) else _NECK
        if one != other and neck > min(share * thickness, thickness - _LEAST_DIP):
            merge(one, other)
    return np.unique(into, return_inverse=True)[1][basins]


def _saddles(basins: np.ndarray, depth: np.ndarray) -> Iterator[tuple[float, int, int]]:
    """The deepest place on each border between basins, and those basins; the deepest first."""
    rows = []
    for axis in range(basins.ndim):
        lines, depths = basins.swapaxes(axis, 0), depth.swapaxes(axis, 0)
        meet = (lines[1:] != lines[:-1]) & (lines[1:] > 0) & (lines[:-1] > 0)
        rows.append([np.minimum(depths[1:], depths[:-1])[meet], lines[1:][meet], lines[:-1][meet]])
    necks, ones, others = map(np.concatenate, zip(*rows, strict=True))
    order = np.argsort(-necks, kind="stable")
    pairs = np.sort([ones[order], others[order]], axis=0)
    kept = order[np.sort(np.unique(pairs, axis=1, return_index=True)[1])]
    return zip(necks[kept].tolist(), ones[kept].tolist(), others[kept].tolist(), strict=True)


def obey_priors(
    cut: RegionsCut,
    k: int,
    priors: ObjectPriors,
    objects: np.ndarray,
    ids: range,
    marked: np.ndarray,
) -> dict[str, float]:
    """Outline each of the `ids` in `objects` again under the `priors` of its class `k`, in place.

    `marked` holds each mark's class, and −1 elsewhere. An object without marks is dropped if it
    costs more than it gains. Returns the priors' values.
    """
    task, window, totals = cut.task, cut.pyramid.box, dict[str, float]()
    expected = priors.size / (task.pixel_size**objects.ndim * cut.pyramid.spacing.prod())
    names = {prior.name for prior in priors.nonlinear}
    for label, hull in zip(
        ids, ndi.find_objects(objects, ids.stop - 1)[ids.start - 1 :], strict=True
    ):
        stop_if(task.cancel)
        side = (max(expected, boxes.size_of(hull)) * cut.pyramid.spacing.prod()) ** (1 / len(hull))
        box = boxes.grown(hull, ROOM * side / cut.pyramid.spacing, boxes.whole(objects.shape))
        own = objects[box] == label
        pinned = own & (marked[box] == k)
        barred = ~own & ((objects[box] > 0) | (marked[box] >= 0))
        gain, contrast = cut.preferences(k, box)
        terms: list[Prior] = [Regional("appearance", -gain), contrast]
        problem = Problem(boxes.out_of(box, window), terms, pinned, barred)
        centre = np.argwhere(own).mean(axis=0) + boxes.starts(problem.box)
        given = CellPriors(priors, Place(task.picture, task.pixel_size, centre))
        found = given.applied(problem, Outline(own, {}, {}), False, task.cancel)
        objects[box][own] = 0
        if pinned.any() or sum(found.energy.values()) < 0:
            objects[box][parts_touching(found.mask, own)] = label
            for name in names:
                totals[name] = totals.get(name, 0.0) + found.energy[name]
    return totals
