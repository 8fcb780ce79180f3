"""Whether a click on each region that a model has found would outline the same region.

A few examples teach a model where its objects end, but little about all else in the tissue. A click
on such a thing gives another outline, or one of which the model expects little.
"""

from functools import partial

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, stop_if
from ...base.masks import depth_in
from ...base.parallel import on_two_threads
from ...cues.objects.prompted import Prompter
from ...image.grids import pixels_under, sampled
from ...image.picture import Picture
from ...models.views import BEST_EXTENT, Prompts

LEAST_SUPPORT = 0.35
"""Of the IoU that the click's outline has with the region, times the IoU expected of it."""
_LEAST_AREA = 20
"""In working pixels. A smaller region is no object by itself, and is not asked about."""


def unsupported(picture: Picture, regions: np.ndarray, step: float, cancel: Cancel) -> np.ndarray:
    """Per id of `regions`, which cover a plane on the working grid of `step`. Id 0 is no region."""

    def fails(label: int, cells: Box | None) -> bool:
        stop_if(cancel)
        if cells is None or (mask := regions[cells] == label).sum() < _LEAST_AREA:
            return False
        box = pixels_under(cells, regions.shape, picture.shape)
        return bool(boxes.size_of(box)) and _support(picture, box, mask, step) < LEAST_SUPPORT

    calls = (partial(fails, *region) for region in enumerate(ndi.find_objects(regions), 1))
    return np.array([False, *on_two_threads(*calls)])


def _support(picture: Picture, box: Box, mask: np.ndarray, step: float) -> float:
    depth = depth_in(mask)
    zoom = np.divide(boxes.shape_of(box), mask.shape)
    click = np.add(np.unravel_index(depth.argmax(), mask.shape), 0.5) * zoom + boxes.starts(box)
    prompter = Prompter(picture, Prompts(click.astype(np.intp)[None]), picture.network)
    (found,) = prompter.centred([max(step, prompter.length_of(box) / BEST_EXTENT)])
    shared = np.count_nonzero(sampled(found.evidence(box) > 0, mask.shape) & mask)
    return float(found.merit * shared / (mask.sum() + found.area / zoom.prod() - shared))
