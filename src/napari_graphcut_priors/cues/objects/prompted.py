"""The object that marks or a box point to, as the object network sees it at several scales."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.masks import dilated, parts_touching, points_of
from ...base.parallel import on_two_threads
from ...image.filters import blur, resize
from ...image.picture import Picture, Window
from ...models.memo import outputs_of
from ...models.mlp import sigmoid
from ...models.network import UNet
from ...models.views import (
    BEST_EXTENT,
    FINEST_STEP,
    KINDS,
    SIDE,
    Input,
    Output,
    Prompts,
    View,
    grey_first,
)

LADDER = (0.7, 1.4, 2.8, 5.6)
"""The image's pixels per pixel of the first views. Coarser ones follow while they help."""

COARSEST_STEP = 48.0
"""A view then spans about 3,000 pixels."""

MOST_ODDS = 6.0

_CONVINCING = 0.7
"""The quality at which no coarser view is tried."""
_OPEN_PENALTY = 0.5
_REFINEMENTS = 2
_OBEDIENCE = 1.0
"""The power by which quality falls with the share of the marks that the network got wrong."""
_CORRECTION_REACH = 3.0
"""In pixels of the view: how far a mark counts where the network has overruled it."""

Rivals = Callable[[Box], np.ndarray] | None
"""Which pixels of a box are marked as something else."""


class Proposal(NamedTuple):
    view: View
    odds: np.ndarray
    """Of being the object, over `view.place`."""
    mask: np.ndarray
    """The pieces of it that the prompts touch."""
    quality: float
    """The IoU to expect."""
    kinds: np.ndarray
    """The chance of each of `KINDS`."""
    closed: bool
    """Whether it lies within the view, or ends only at the image's border."""

    @property
    def box(self) -> Box:
        """Around the object, in the image."""
        used, first = boxes.around_mask(self.mask), boxes.starts(self.view.box)
        ends = (np.rint(end(used) * self.view.steps) + first for end in (boxes.starts, boxes.stops))
        return boxes.between(*ends)

    @property
    def area(self) -> float:
        return np.count_nonzero(self.mask) * float(self.view.steps.prod())

    def evidence(self, box: Box) -> np.ndarray:
        """The log odds on the image's own pixels in `box`, within ± `MOST_ODDS`."""
        # What the prompts do not touch is another object.
        odds = np.where(dilated(self.mask, 2), self.odds, -abs(self.odds)).clip(
            -MOST_ODDS, MOST_ODDS
        )
        if not boxes.size_of(shown := boxes.overlap(self.view.box, box)):
            return np.full(boxes.shape_of(box), -MOST_ODDS, np.float32)
        part = resize(odds, boxes.shape_of(self.view.box), 0, boxes.within(shown, self.view.box))
        return boxes.moved(part + MOST_ODDS, shown, box) - MOST_ODDS

    def depth(self, box: Box) -> np.ndarray:
        """Over a box within the view: highest well inside the object."""
        smooth = blur(self.odds.clip(-3, 3), 2.0)
        return boxes.moved(resize(smooth + 3, boxes.shape_of(self.view.box)), self.view.box, box)

    @property
    def shows_lines(self) -> bool:
        return KINDS[self.kinds.argmax()] in ("dark", "bright")

    @property
    def merit(self) -> float:
        return self.quality * (1 if self.closed else _OPEN_PENALTY) * self.mask.any()


class Prompter:
    """Asks the network about one object in a 2D picture."""

    def __init__(
        self, picture: Picture, prompts: Prompts, network: UNet, rivals: Rivals = None
    ) -> None:
        self._rivals = rivals
        self._picture, self._prompts, self._network = (
            replace(picture, boundary="edge"),
            prompts,
            network,
        )
        self._spacing = np.array(picture.spacing)
        self._core = boxes.around(prompts.marks) if prompts.box is None else prompts.box
        if prompts.box is not None and len(prompts.marks):
            self._core = boxes.union(self._core, boxes.around(prompts.marks))
        self._asked: Box = boxes.whole((0, 0))
        self._window: Window
        self._limits = picture.box
        self._views: dict[float, Proposal] = {}

    @property
    def is_framed(self) -> bool:
        return self._prompts.box is not None

    def length_of(self, box: Box) -> float:
        """Its longer side, in pixels of the finest axis."""
        return float((self._spacing * boxes.shape_of(box)).max())

    def middle_views(self) -> list[Proposal]:
        """Two of those that `survey` starts with."""
        return self.centred(self._first_steps(None)[1:3][::-1])

    def survey(self, length: float | None = None) -> list[Proposal]:
        """Views around the prompts, finest first. `length` is that of the object to expect."""
        if self._prompts.box is not None:
            return self.centred([max(self.length_of(self._core) / BEST_EXTENT, FINEST_STEP)])
        steps = self._first_steps(length)
        found = self.centred(steps[::-1])[::-1]
        step = steps[-1]
        while (step := 2 * step) < self._coarsest and (
            max(p.merit for p in found) < _CONVINCING
            or (not found[-1].closed and found[-1].quality > 0.3)
        ):
            found += self.centred([step])
        return found

    @property
    def _coarsest(self) -> float:
        """The last view that shows something new holds the whole image."""
        return min(2 * self.length_of(self._picture.box) / SIDE, COARSEST_STEP)

    def _first_steps(self, length: float | None) -> np.ndarray:
        steps = np.array(LADDER) if length is None else length / BEST_EXTENT * np.array([0.7, 1.5])
        least = self.length_of(self._core) / BEST_EXTENT
        steps *= 2 ** max(np.ceil(np.log2(least / steps[0])), 0)
        return steps[: max(1, np.count_nonzero(steps < self._coarsest))]

    def centred(self, steps: Sequence[float] | np.ndarray) -> list[Proposal]:
        """From views around the prompts, with that many pixels of the image to one of theirs."""
        centre, new = boxes.centre(self._core), [s for s in steps if s not in self._views]
        shown = [self._shown(centre, step, self._prompts) for step in new]
        found = self._outputs(*(inputs for _, inputs in shown))
        for step, (view, inputs), outputs in zip(new, shown, found, strict=True):
            self._views[step] = self._proposal(view, inputs, outputs)
        return [self._views[step] for step in steps]

    def refined(self, proposal: Proposal) -> Proposal:
        """Seen again, in the middle of a view and at the best scale."""
        for _ in range(_REFINEMENTS):
            if not proposal.mask.any():
                break
            box = boxes.union(proposal.box, self._core)
            before, proposal = proposal, self.fitted(box, 1 if proposal.closed else 1.3)
            if not proposal.mask.any():
                return before
            if proposal.closed and 0.8 < proposal.area / before.area < 1.25:
                break
        return proposal

    def fitted(self, box: Box, room: float = 1.0) -> Proposal:
        """From a view that `box` fills well, and the same turned upside down."""
        step = room * self.length_of(box) / BEST_EXTENT
        step = min(max(step, FINEST_STEP), 2 * COARSEST_STEP)
        view, inputs = self._shown(boxes.centre(box), step, self._prompts)
        upright, turned = self._outputs(inputs, inputs[:, ::-1, ::-1])
        return self._proposal(view, inputs, (upright + turned[:, ::-1, ::-1]) / 2)

    def innermost(self, step: float) -> np.ndarray:
        """The pixel near the marks that seems deepest in some object."""
        view, inputs = self._shown(boxes.centre(self._core), step, Prompts())
        outputs = outputs_of(self._network, inputs)[:, *view.place]
        depth = sigmoid(outputs[Output.FOREGROUND]) - blur(sigmoid(outputs[Output.BOUNDARY]), 1.5)
        return view.peak_of(depth)

    def _shown(self, centre: np.ndarray, step: float, prompts: Prompts) -> tuple[View, np.ndarray]:
        """A view, and the network's inputs for it."""
        limits, view = self._limits, View.around(centre, step / self._spacing, self._limits)
        window = self._holding(view.box)
        if self._limits != limits:
            view = View.around(centre, step / self._spacing, self._limits)
        channels = window.channels[:, *boxes.within(view.box, window.box)]
        if self._rivals is not None and (rivals := self._rivals(view.box)).any():
            prompts = prompts._replace(rivals=points_of(rivals) + boxes.starts(view.box))
        return view, view.inputs(grey_first(view.shown(channels), self._network.inputs), prompts)

    def _outputs(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return on_two_threads(*(partial(outputs_of, self._network, own) for own in inputs))

    def _proposal(self, view: View, inputs: np.ndarray, outputs: np.ndarray) -> Proposal:
        prompts, outputs, dabs = (
            self._prompts,
            outputs[:, *view.place],
            inputs[Input.MARKS][view.place],
        )
        odds, missed = _obeying(outputs[Output.OBJECT], dabs)
        focus = dabs > 0 if prompts.box is None else view.framed(prompts.box)[view.place] > 0
        mask = parts_touching(odds > 0, focus)
        judged = focus if focus.any() else ~focus
        quality = (
            float(sigmoid(outputs[Output.QUALITY][judged].mean())) * (1 - missed) ** _OBEDIENCE
        )
        kinds = sigmoid(outputs[Output.KIND :, mask | judged]).mean(axis=1)
        cut_off = any(
            mask.take(end, axis).any()
            for end, corner in ((0, boxes.starts), (-1, boxes.stops))
            for axis in np.flatnonzero(corner(view.box) != corner(self._limits)).tolist()
        )
        return Proposal(view, odds, mask, quality, kinds, not cut_off)

    def _holding(self, box: Box) -> Window:
        """A window that holds all the data in `box`. The last one serves as long as it can."""
        if boxes.overlap(box, self._asked) != box:
            corners = np.array([boxes.starts(self._core), boxes.stops(self._core) - 1])
            self._asked = boxes.union(box, self._core)
            marks = self._prompts.marks if self._prompts.box is None else corners
            self._window = window = self._picture.survey(self._asked, marks)[0]
            ends = [  # where a window has shrunk, the data end
                np.where(end(window.box) == end(self._asked), end(self._limits), end(window.box))
                for end in (boxes.starts, boxes.stops)
            ]
            self._limits = boxes.between(*ends)
        return self._window


def _obeying(odds: np.ndarray, dabs: np.ndarray) -> tuple[np.ndarray, float]:
    """The log odds, bent to the marks that they contradict; and the share of such marks.

    If most marks lie in the object, those beyond it are joined to it, and those of other things
    take a bite out of it. A click that finds no object is left alone.
    """
    beyond, within = (dabs > 0) & (odds < 0), (dabs < 0) & (odds > 0)
    found = parts_touching(odds > 0, dabs > 0) if (beyond | within).any() else None
    if found is None or not found.any():
        return odds, 0.0
    within &= found
    missed = np.count_nonzero(beyond | within) / np.count_nonzero((dabs > 0) | within)
    if beyond.any():
        nearest = ndi.distance_transform_edt(~found, return_distances=False, return_indices=True)
        ends = np.argwhere(beyond), nearest[:, beyond].T
        beyond[tuple(np.linspace(*ends, SIDE).round().astype(np.intp).reshape(-1, 2).T)] = True
    for wrong, sign in ((beyond, 1), (within, -1)):
        if wrong.any():
            away = ndi.distance_transform_edt(~wrong) / _CORRECTION_REACH
            odds = odds + sign * MOST_ODDS * np.exp(-(away**2)).astype(np.float32)
    return odds, float(missed)
