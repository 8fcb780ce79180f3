"""What the object network sees and says: a small view of the image, with the user's prompts.

A view is resampled so that one network serves objects of any size.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..base import boxes
from ..base.boxes import Box
from ..image.filters import resize

SIDE = 64
"""Of a view, in its own pixels."""

BEST_EXTENT = 38
"""The length of an object's longer side, in a view's pixels, at which it is outlined best."""

FINEST_STEP = 0.35
"""Image pixels per pixel of a view."""

KINDS = ("dark", "bright", "edge", "texture", "organelle")
"""What bounds an object: lines, a step or a change of texture. An organelle lies in a cell."""

_CLIP = 5.0  # in standard deviations


class Input(IntEnum):
    MARKS = 0
    """+1 around the object's marks, and −1 around others'."""
    BOX = 1
    VOID = 2
    """1 beyond the image."""
    GREY = 3
    """A learnt network for several channels has each of them after this one."""


class Output(IntEnum):
    """Log odds, each per pixel."""

    OBJECT = 0
    """Of being the object that the prompts mean."""
    QUALITY = 1
    """Around the prompts: the IoU to expect of that outline."""
    BOUNDARY = 2
    """Of lying on any object's outline."""
    FOREGROUND = 3
    """Of lying in any separate object."""
    KIND = 4
    """From here on, one for each of `KINDS`."""


class View(NamedTuple):
    box: Box
    """The image's pixels that it shows."""
    place: Box
    """Where they lie in the view. The rest is beyond the image."""

    @classmethod
    def around(cls, centre: np.ndarray, steps: np.ndarray, limits: Box) -> "View":
        """`steps` are the image's pixels per pixel of the view, along each axis."""
        first = np.floor(centre + 0.5 - steps * SIDE / 2)
        box = boxes.overlap(boxes.between(first, first + np.ceil(steps * SIDE)), limits)
        start = np.minimum(np.rint((boxes.starts(box) - first) / steps), SIDE - 1)
        stop = np.clip(np.rint((boxes.stops(box) - first) / steps), start + 1, SIDE)
        return cls(box, boxes.between(start, stop))

    @property
    def steps(self) -> np.ndarray:
        return np.divide(boxes.shape_of(self.box), boxes.shape_of(self.place))

    def shown(self, values: np.ndarray) -> np.ndarray:
        """Maps over `box`, in their last two axes, as they appear in the view."""
        leading = values.shape[:-2]
        result = np.zeros((*leading, SIDE, SIDE), np.float32)
        result[..., self.place[0], self.place[1]] = resampled(values, boxes.shape_of(self.place))
        return result

    def dabbed(self, coordinates: np.ndarray) -> np.ndarray:
        """1 within a pixel of the view from each of the image's `coordinates`."""
        dabs = np.zeros((SIDE + 2, SIDE + 2), np.float32)
        if not len(coordinates):
            return dabs[1:-1, 1:-1]
        within = coordinates[boxes.holds(self.box, coordinates)] - boxes.starts(self.box)
        y, x = ((within + 0.5) / self.steps + boxes.starts(self.place)).astype(np.intp).T
        near = np.arange(3)
        dabs[y[:, None, None] + near[:, None], x[:, None, None] + near] = 1
        return dabs[1:-1, 1:-1]

    def peak_of(self, values: np.ndarray) -> np.ndarray:
        """The image's pixel at the highest of `values`, which cover `place`."""
        peak = np.array(np.unravel_index(values.argmax(), values.shape))
        return ((peak + 0.5) * self.steps).astype(np.intp) + boxes.starts(self.box)

    def framed(self, box: Box) -> np.ndarray:
        """1 within a `box` of the image."""
        ends = np.array([boxes.starts(box), boxes.stops(box)]) - boxes.starts(self.box)
        ends = np.rint(ends / self.steps + boxes.starts(self.place)).clip(0, SIDE)
        frame = np.zeros((SIDE, SIDE), np.float32)
        frame[boxes.between(*ends)] = 1
        return frame

    def inputs(self, shown: np.ndarray, prompts: "Prompts") -> np.ndarray:
        """The network's input, from the channels as they are `shown`."""
        inputs = np.zeros((Input.GREY + len(shown), SIDE, SIDE), np.float32)
        inputs[Input.MARKS] = self.dabbed(prompts.marks) - self.dabbed(prompts.rivals)
        if prompts.box is not None:
            inputs[Input.BOX] = self.framed(prompts.box)
        inputs[Input.VOID] = 1
        inputs[Input.VOID][self.place] = 0
        inputs[Input.GREY :][:, *self.place] = standardized(shown[:, *self.place])
        return inputs


class Prompts(NamedTuple):
    """In the image's coordinates."""

    marks: np.ndarray = np.empty((0, 2), np.intp)
    rivals: np.ndarray = np.empty((0, 2), np.intp)
    box: Box | None = None


def resampled(values: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """In the last two axes, smoothed enough that fine detail does not alias."""
    steps = np.divide(values.shape[-2:], shape)
    sigma = np.append(np.zeros(values.ndim - 2), 0.4 * steps * (steps > 1.1))
    return resize(values, (*values.shape[:-2], *shape), sigma)


def grey_first(channels: np.ndarray, inputs: int) -> np.ndarray:
    """What a network with that many `inputs` sees: a grey, then any channels it has learnt."""
    if len(channels) == 1:
        return channels
    if inputs > Input.GREY + 1:
        return np.concatenate([channels.mean(axis=0, keepdims=True), channels])
    # The first principal component keeps colours apart that are equally bright.
    weights = np.linalg.eigh(np.cov(channels.reshape(len(channels), -1), bias=True))[1][:, -1]
    return np.tensordot(weights * np.copysign(1, weights.sum()), channels, 1)[None].astype("f4")


def standardized(channels: np.ndarray) -> np.ndarray:
    centred = channels - channels.mean(axis=(-2, -1), keepdims=True)
    spread = np.sqrt(np.square(centred).mean(axis=(-2, -1), keepdims=True))
    return (centred / (spread + 1e-5)).clip(-_CLIP, _CLIP)
