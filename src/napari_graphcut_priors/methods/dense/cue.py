"""The maps from which fragments are made, for a window that holds no marks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel
from ...cues.membranes import (
    PIXEL,
    Appearance,
    Membranes,
    appearance_of,
    estimate,
    membranes_and_fields,
)
from ...cues.objects.choice import with_boundary_throughout
from ...cues.scale import membrane_width
from ...cues.sections import is_volume
from ...image.picture import Picture
from ...models.mlp import sigmoid
from ...partition import separate
from ...partition.agglomeration import shipped_classifier
from ...partition.crowding import uncrowded
from ...partition.fragments import FIRST_OWNER, Fragments, fragments
from ...partition.watershed import FREE, WALL

_OUTLINE_WIDTHS = 3
"""A separate object's outline may move this many widths between the slices of a volume."""

_FARTHEST_SLICES = 3.5
"""In working pixels. Beyond it, a volume of separate objects would be mostly interpolated, and
sections are as good in a fraction of the time."""

_FINEST, _LEEWAY = 1.4, 1.2
"""Small objects get this many times the width that suits them best, and at least the first."""

_FAINT = 0.3
"""A section with less than this share of the image's contrast is not stretched to match."""

_SPOTS, _SURVEY = (0.5, 0.25, 0.75), 256
"""Where along a region's diagonal tissue is looked for, and within how many pixels."""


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

    picture: Picture
    """With its kind of boundary decided."""
    look: Appearance
    given: tuple[float | None, ...]
    is_volume: bool

    @property
    def separate(self) -> bool:
        """Whether the objects lie on a background, and do not tile the image."""
        return not self.picture.has_lines

    @property
    def step(self) -> float:
        """A pixel of the working grid, in pixels of the finest axis."""
        return PIXEL * self.look.width

    def fragments(
        self, maps: Maps, owners: np.ndarray, given: np.ndarray | None = None, cancel: Cancel = None
    ) -> Fragments:
        """As `partition.fragments`. Background that has no owner and no label is a wall."""
        membranes, foreground, _ = maps
        if foreground is None:
            classifier = shipped_classifier(self.picture.boundary, owners.ndim)
            return fragments(membranes, owners, classifier, given, cancel=cancel)
        empty = (foreground < separate.BACKGROUND_ODDS) & (owners == FREE)
        if given is not None:
            empty &= given == FIRST_OWNER
        height = separate.object_height(membranes.boundary, sigmoid(foreground))
        owners = np.where(empty, WALL, owners)
        return fragments(membranes, owners, separate.border_odds, given, height, cancel)

    def maps(self, picture: Picture) -> Maps:
        """Of a whole plane or volume, which is part of this cue's picture."""
        corners = np.array([boxes.starts(picture.box), boxes.stops(picture.box) - 1])
        look: Appearance | None = self.look
        window, levels = picture.survey(picture.box, corners)
        if not self.separate:  # a plane's greys are measured anew, since stains vary
            look, (_, contrast, noise) = None, self.given
            if len(picture.shape) == 2:
                width, centre = self.look.width, boxes.centre(picture.box)
                look = appearance_of(
                    window, levels, picture.spacing, False, width, contrast, noise, centre
                )
            if look is None or _contrast(look) < _FAINT * _contrast(self.look):
                look, window = self.look, picture.read(picture.box, self.look.levels, corners)
        assert look is not None
        membranes, fields = membranes_and_fields(picture, window, look)
        return Maps(membranes, fields.foreground, window.void)


def _contrast(look: Appearance) -> float:
    return look.in_image_units(1)["contrast"]


def find_cue(picture: Picture, region: Box, given: tuple[float | None, ...]) -> Cue | None:
    """None if the image shows nothing but noise."""
    if (chosen := with_boundary_throughout(picture, region)) is None:
        if picture.boundary != "auto":
            return None
        chosen = replace(picture, boundary="dark")  # cells may be too large for any probe
    if not chosen.has_lines:
        chosen = replace(chosen, boundary="texture")
    for share in _SPOTS:
        spot = (boxes.starts(region) + share * np.array(boxes.shape_of(region))).astype(int)[None]
        plane = chosen.slice(spot[0, 0]) if len(region) == 3 else chosen
        if (look := estimate(plane, spot[:, -2:], *given)) is None:
            continue
        if chosen.has_lines:
            box = boxes.grown(boxes.around(spot[:, -2:]), _SURVEY, plane.box)
            window = plane.read(box, look.levels, spot[:, -2:])
            if not any(membrane_width(window, plane.spacing, edges) for edges in (False, True)):
                continue
        span = look.width * (1 if chosen.has_lines else _OUTLINE_WIDTHS)
        volume = len(region) == 3 and is_volume(chosen, spot, span)
        if chosen.has_lines and given[0] is None:
            look = uncrowded(plane, look, spot[0, -2:])
        elif given[0] is None and chosen.network is None and chosen.width:
            # Small objects are magnified, which `estimate` never does.
            look = replace(look, width=min(look.width, max(_LEEWAY * chosen.width, _FINEST)))
        if not chosen.has_lines:
            volume &= picture.spacing[0] < _FARTHEST_SLICES * PIXEL * look.width
        return Cue(chosen, look, given, volume)
    return None
