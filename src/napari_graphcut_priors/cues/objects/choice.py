"""What bounds the objects in an image, judged from the image itself."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.parallel import unlocked_property
from ...base.planes import Position, lift, position_of
from ...image.picture import Boundary, Picture
from ...models.network import shipped_unet
from ...models.views import KINDS, Prompts
from ..membranes import WIDTHS_PER_OBJECT
from .prompted import Prompter, Proposal, Rivals

_EDGE, _ORGANELLE = KINDS.index("edge"), KINDS.index("organelle")
_PLAIN = 0.92
"""An object of this merit that a step bounds needs no other view's vote."""
_TISSUE_WITH_LINES = 0.4
"""Between cells the votes for lines and organelles add up to more, and elsewhere to far less."""
_NO_LINES = 0.7
_DARK_LINES_PRIOR = 0.05
_SURE_ORGANELLE = 0.7

CONVINCING = 0.6
"""The least merit of a proposal that sets a scale."""
_DOUBTFUL, _UNSEEN = 0.5, 0.4
_PLAIN_LINES, _NO_ORGANELLE = 0.6, 0.25
_VOTE_POWER = 3
_CLEAR = 0.85
"""Below this merit an outline's box may be wrong, and a click is asked too."""
_OUTLINE_REACH = 256
_PROBES, _AGREEING = 12, 4
_PROBE_STEPS = (1.4, 4.0)
_STRIDES = (0.8192, 0.6710, 0.5497)
"""Multiples of these spread evenly over the unit cube (Roberts's R-sequence)."""


class Glance:
    """What the object network makes of the prompted object in a 2D picture. It looks on demand."""

    def __init__(self, picture: Picture, prompts: Prompts, rivals: Rivals = None) -> None:
        learnt = picture.network if picture.boundary == "texture" else None
        self.picture = picture
        self.prompter = Prompter(picture, prompts, learnt or shipped_unet("objects"), rivals)

    @unlocked_property
    def plain_lines(self) -> Boundary | None:
        """Their polarity, if two views leave no doubt of lines and show no organelle."""
        if self.prompter.is_framed or len(views := self.prompter.middle_views()) < 2:
            return None
        votes = np.mean([view.kinds for view in views], axis=0)
        plain = votes[:_EDGE].max() > _PLAIN_LINES and votes[_ORGANELLE] < _NO_ORGANELLE
        return _winner(votes) if plain and votes[_EDGE] < _TISSUE_WITH_LINES else None

    @unlocked_property
    def survey(self) -> list[Proposal]:
        known = self.picture.boundary == "texture" and self.picture.width
        return self.prompter.survey(known * WIDTHS_PER_OBJECT if known else None)

    @unlocked_property
    def best(self) -> Proposal:
        return self.prompter.refined(max(self.survey, key=lambda proposal: proposal.merit))

    @unlocked_property
    def votes(self) -> np.ndarray:
        """For each of `KINDS`. All views count, since they show the tissue around the object."""
        if self.best.merit > _PLAIN and self.best.kinds[_EDGE] > _NO_LINES:
            return self.best.kinds
        return np.average([p.kinds for p in self.survey], 0, [p.merit + 0.05 for p in self.survey])

    @property
    def boundary(self) -> Boundary:
        """An organelle counts as a sign of the lines that bound its cell."""
        return _winner(self.votes)

    @property
    def organelle_vote(self) -> float:
        seen = [*self.survey, self.best, self.best]
        weights = [proposal.merit**_VOTE_POWER + 1e-4 for proposal in seen]
        return float(np.average([proposal.kinds[_ORGANELLE] for proposal in seen], 0, weights))

    @property
    def is_organelle(self) -> bool:
        return self.organelle_vote > 0.5

    @property
    def is_whole_organelle(self) -> bool:
        """Whether one fills the box that was the prompt, and is not just in a cell that does."""
        return self.organelle_vote > _SURE_ORGANELLE

    @property
    def is_doubtful(self) -> bool:
        """Any outline looks better once it is centred, so the first views must have seen it too."""
        first = max(proposal.merit for proposal in self.survey)
        return self.best.merit < _DOUBTFUL or first < _UNSEEN

    @property
    def width(self) -> float | None:
        """The width that brings objects like this one to the object network's scale."""
        if self.best.merit < CONVINCING:
            return None
        return self.prompter.length_of(self.best.box) / WIDTHS_PER_OBJECT


class Sighting:
    """The object at some marks, in the plane that they were drawn on.

    `outlined` says which pixels of a box are known to be that object's.
    """

    def __init__(
        self, picture: Picture, marks: np.ndarray, outlined: Callable[[Box], np.ndarray] | None
    ) -> None:
        self._picture = self.plane = picture
        self._axis: int | None = None
        position: Position = (None, None)
        if len(picture.shape) == 3:
            axis, z = drawn_plane(marks)
            self._axis, self.plane, position = axis, picture.slice(z, axis), position_of(axis, z)
            marks = np.delete(marks[marks[:, axis] == z], axis, 1)
        self.spot = marks[[np.square(marks - marks.mean(axis=0)).sum(axis=1).argmin()]]
        self.box = boxes.grown(boxes.around(self.spot), _OUTLINE_REACH, self.plane.box)
        self.mask = np.zeros(boxes.shape_of(self.box), bool)
        """Over `box`: what is outlined."""
        if outlined is not None:
            self.mask = outlined(lift(self.box, position)).reshape(self.mask.shape)
        self._glances = []
        if self.mask.any():
            frame = boxes.out_of(boxes.around_mask(self.mask), self.box)
            self._glances.append(Glance(self.plane, Prompts(box=frame)))
        if not self._glances or self._glances[0].best.merit < _CLEAR:
            self._glances.append(Glance(self.plane, Prompts(self.spot)))

    @property
    def votes(self) -> np.ndarray:
        weights = [glance.best.merit**_VOTE_POWER + 1e-4 for glance in self._glances]
        return np.average([glance.votes for glance in self._glances], 0, weights)

    @property
    def has_plain_lines(self) -> bool:
        return bool(self.votes[:_EDGE].max() >= _PLAIN_LINES)

    @property
    def boundary(self) -> Boundary:
        if self._picture.boundary != "auto":
            return self._picture.boundary
        is_organelle = self.mask.any() and self._glances[0].is_whole_organelle
        return "texture" if is_organelle else _winner(self.votes)

    def decided(self, boundary: Boundary) -> Picture:
        """Steps around an object that the network knows count as "texture"."""
        width = max(self._glances, key=lambda glance: glance.best.merit).width
        if boundary == "texture" or (boundary == "edge" and width):
            width = _in_picture(width, self._picture, self._axis)
            return replace(self._picture, boundary="texture", width=width)
        return replace(self._picture, boundary=boundary)


def is_decided(picture: Picture) -> bool:
    return picture.boundary != "auto" and (picture.boundary != "texture" or bool(picture.width))


def with_boundary_near(
    picture: Picture, marks: np.ndarray, outlined: Callable[[Box], np.ndarray] | None = None
) -> Picture:
    """The picture with "auto" decided, and a scale for "texture", by a `Sighting`."""
    if is_decided(picture):
        return picture
    sighting = Sighting(picture, marks, outlined)
    return sighting.decided(sighting.boundary)


def drawn_plane(marks: np.ndarray) -> tuple[int, int]:
    """The axis along which 3D marks spread least, and the slice that holds most of them."""
    axis = int(np.argmin(np.ptp(marks, axis=0)))
    return axis, int(np.bincount(marks[:, axis]).argmax())


def with_boundary_throughout(picture: Picture, region: Box) -> Picture | None:
    """The same with no marks, from objects all over `region`. None if none is found.

    Steps count as "texture" here, since only that cue tells objects from their background.
    """
    if picture.boundary not in ("auto", "edge", "texture") or picture.width:
        return picture
    found: list[Glance] = []
    shares = (0.5 + np.outer(np.arange(_PROBES), _STRIDES[: len(region)])) % 1
    spots = (boxes.starts(region) + shares * boxes.shape_of(region)).astype(int)
    axis = 0 if len(region) == 3 else None
    for number, spot in enumerate(spots):
        plane = picture if axis is None else picture.slice(spot[0])
        step = _PROBE_STEPS[number % len(_PROBE_STEPS)]
        inside = Glance(plane, Prompts(spot[None, -2:])).prompter.innermost(step)
        if (glance := Glance(plane, Prompts(inside[None]))).best.merit >= CONVINCING:
            found.append(glance)
        kinds = [glance.boundary for glance in found]
        if picture.boundary == "auto" and kinds in (["dark"] * _AGREEING, ["bright"] * _AGREEING):
            break
    if not found:
        return None
    boundary = _winner(np.mean([glance.votes for glance in found], axis=0))
    if picture.boundary == "auto" and boundary in ("dark", "bright"):
        return replace(picture, boundary=boundary)
    width = float(np.median([glance.width or 0 for glance in found]))
    return replace(picture, boundary="texture", width=_in_picture(width, picture, axis))


def _winner(votes: np.ndarray) -> Boundary:
    dark, bright, edge, texture, organelle = votes
    if dark + bright + organelle > _TISSUE_WITH_LINES and max(edge, texture) < _NO_LINES:
        return "dark" if dark + organelle * _DARK_LINES_PRIOR > bright else "bright"
    return "edge" if edge > texture else "texture"


def _in_picture(width: float | None, picture: Picture, axis: int | None) -> float | None:
    """The pixels of a plane across `axis` may be coarser than the stack's finest."""
    if width is None or axis is None:
        return width
    return width * float(np.delete(picture.spacing, axis).min())
