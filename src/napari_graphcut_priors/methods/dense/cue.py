"""The maps from which fragments are made, for a window that holds no marks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...cues.membranes import PIXEL, Appearance, Membranes, appearance_of, estimate, membranes
from ...cues.scale import membrane_width
from ...cues.sections import is_volume
from ...image.picture import Picture
from ...partition.agglomeration import MergeClassifier, shipped_classifier

_FAINT = 0.3
"""A section with less than this share of the image's contrast is not stretched to match."""


class Maps(NamedTuple):
    """On the working grid."""

    membranes: Membranes
    foreground: np.ndarray | None
    """For separate objects: the log odds of lying in one."""
    void: np.ndarray | None
    """On the image's own pixels: where there is no data."""


@dataclass(frozen=True)
class Cue:
    """What was measured once for the whole image, so that all blocks agree."""

    boundary: str
    look: Appearance
    given: tuple[float | None, ...]
    is_volume: bool
    separate: bool = False

    @property
    def step(self) -> float:
        """A pixel of the working grid, in pixels of the finest axis."""
        return PIXEL * self.look.width

    def classifier(self, ndim: int) -> MergeClassifier:
        return shipped_classifier(self.boundary, ndim)  # type: ignore[arg-type]

    def maps(self, picture: Picture) -> Maps:
        """Of a whole plane or volume. Each plane's greys are measured anew, since stains vary."""
        corners = np.array([boxes.starts(picture.box), boxes.stops(picture.box) - 1])
        look, window = self.look, None
        if len(picture.shape) == 2:
            window, levels = picture.survey(picture.box, corners)
            edges, centre = self.boundary == "edge", boxes.centre(picture.box)
            own = appearance_of(
                window,
                levels,
                picture.spacing,
                edges,
                look.width,
                self.given[1],
                self.given[2],
                centre,
            )
            contrast = own.in_image_units(1)["contrast"] if own else 0
            if own and contrast > _FAINT * look.in_image_units(1)["contrast"]:
                look = own
        if window is None or look is self.look:
            window = picture.read(picture.box, look.levels, corners)
        return Maps(membranes(picture, window, look), None, window.void)


def find_cue(picture: Picture, region: Box, given: tuple[float | None, ...]) -> Cue | None:
    """None if the image shows nothing but noise."""
    for share in (0.5, 0.25, 0.75):
        spot = (boxes.starts(region) + share * np.array(boxes.shape_of(region))).astype(int)[None]
        plane = picture.slice(spot[0, 0]) if len(region) == 3 else picture
        if look := estimate(plane, spot[:, -2:], *given):
            box = boxes.grown(boxes.around(spot[:, -2:]), 256, plane.box)
            window = plane.read(box, look.levels, spot[:, -2:])
            if any(membrane_width(window, plane.spacing, edges) for edges in (False, True)):
                volume = len(region) == 3 and is_volume(picture, spot, look.width)
                return Cue(picture.boundary, look.quantized(), given, volume)
    return None
