"""A finer working grid for tissue whose cells are small against its membranes."""

import math
from dataclasses import replace

import numpy as np

from ..base import boxes
from ..cues.membranes import PIXEL, Appearance, membranes
from ..cues.scale import THINNEST
from ..image.picture import Picture
from .agglomeration import merge, shipped_classifier
from .watershed import SIZE, basins

_ROOMY_AREA = 560
"""Profiles with this mean area, in working pixels, need no finer grid."""

_FINEST_SHARE = 0.63  # of the measured width
_SAMPLE_REACH, _SCRAP_AREA, _FEWEST = 80, 20, 12


def uncrowded(picture: Picture, look: Appearance, spot: np.ndarray) -> Appearance:
    """`look`, with a smaller width if the profiles around `spot` in a plane are crowded."""
    look = look.quantized()
    if look.width <= THINNEST or not picture.has_lines or picture.network is not None:
        return look
    reach = _SAMPLE_REACH * PIXEL * look.width / np.array(picture.spacing)
    box = boxes.grown(boxes.around(spot[None]), reach, picture.box)
    maps = membranes(picture, picture.read(box, look.levels, spot[None]), look)
    graph = basins(maps, np.zeros(maps.dark.shape, np.uint8))[1]
    areas = merge(graph, 2, shipped_classifier(picture.boundary, 2))[1].regions[:, SIZE]
    if len(areas := areas[areas > _SCRAP_AREA]) < _FEWEST:
        return look
    share = min(max(math.sqrt(areas.mean() / _ROOMY_AREA), _FINEST_SHARE), 1)
    return replace(look, width=max(share * look.width, THINNEST)).quantized()
