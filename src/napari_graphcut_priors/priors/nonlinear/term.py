"""Priors on an object as a whole: any function of sums over its pixels."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...base.spacing import read_spacing
from ...mincut import BinaryEnergy
from ..prior import Prior


class Pixels(NamedTuple):
    """Some pixels of an image, one to a column."""

    positions: np.ndarray
    """A row per axis, in the units of the spacing."""
    values: np.ndarray
    """A row per channel, as stored."""
    volume: float
    """Of one pixel."""
    centre: np.ndarray
    """Of the object's marks."""


@dataclass(frozen=True)
class NonlinearPrior(Prior):
    """R(S) = weight × size × penalty(⟨f_1, S⟩, …, ⟨f_k, S⟩), lowered by a trust region.

    The size is in pixels, so a penalty of 1 weighs as much as a cost of 1 on each of them.
    """

    weight: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        if not 0 <= self.weight < math.inf:
            raise ValueError(f"{type(self).__name__}: weight must be finite and 0 or more.")

    @abstractmethod
    def features(self, pixels: Pixels) -> Any:
        """The f_i, a row each, as a dense or sparse array with a column per pixel."""

    @abstractmethod
    def penalty(self, sums: np.ndarray) -> float:
        """Given each feature's integral over the object, in the units of the spacing."""

    def gradient(self, sums: np.ndarray, step: float) -> np.ndarray:
        """Of `penalty`. `step` is a change in a sum that is small, but not lost in rounding."""
        nudges = step * np.eye(len(sums))
        rises = [self.penalty(sums + nudge) - self.penalty(sums - nudge) for nudge in nudges]
        return np.array(rises) / (2 * step)

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def size(self) -> float | None:
        """The object's expected volume. If None, its volume without the prior stands in."""
        return None

    def add_to(self, energy: BinaryEnergy) -> None:
        raise ValueError(
            f"Term {self.name!r} is not linear in the pixels, so no single cut can express it. "
            "Pass it to a segmenter in `priors`."
        )

    def score(
        self, mask: np.ndarray, image: Any = None, spacing: Sequence[float] | None = None
    ) -> float:
        """`image` has the mask's shape, with any channels last."""
        pixels = pixels_of(mask, image, spacing)
        count = pixels.positions.shape[1]
        return Term(self, pixels, count * pixels.volume).value(np.ones(count, bool))


class Term:
    """A prior on the `free` pixels that a cut decides; `settled` ones are inside for good."""

    def __init__(
        self, prior: NonlinearPrior, free: Pixels, size: float, settled: Pixels | None = None
    ) -> None:
        self.prior, self._features, self._volume = prior, prior.features(free), free.volume
        self._scale = prior.weight * max((prior.size or size) / free.volume, 1)
        self._settled = 0 if settled is None else prior.features(settled).sum(axis=1, dtype=float)

    def value(self, inside: np.ndarray) -> float:
        value = self._scale * float(self.prior.penalty(self._sums(inside)))
        if not math.isfinite(value):
            raise ValueError(f"Term {self.prior.name!r} has a penalty that is not a finite number.")
        return value

    def slope(self, inside: np.ndarray) -> np.ndarray:
        gradient = self.prior.gradient(self._sums(inside), 0.01 * self._volume)
        slope = self._features.T @ (gradient * self._scale * self._volume)
        return slope.astype(np.float32).reshape(inside.shape)

    def _sums(self, inside: np.ndarray) -> np.ndarray:
        return (self._features @ inside.ravel().astype(float) + self._settled) * self._volume


def pixels_of(mask: Any, image: Any = None, spacing: Sequence[float] | None = None) -> Pixels:
    """The pixels under a mask. `image` has the mask's shape, with any channels last."""
    mask = np.asarray(mask) != 0
    sizes = read_spacing(spacing, mask.ndim)
    positions = np.array(np.nonzero(mask)) * sizes[:, None]
    values = np.empty((0, positions.shape[1]))
    if image is not None:
        if np.shape(image)[: mask.ndim] != mask.shape or np.ndim(image) > mask.ndim + 1:
            raise ValueError("image must have the mask's shape, with any channels last.")
        values = np.atleast_2d(np.asarray(image)[mask].T)
    centre = positions.mean(axis=1) if positions.size else np.zeros(mask.ndim)
    return Pixels(positions, values, float(sizes.prod()), centre)


def target_pixels(mask: Any, image: Any, spacing: Sequence[float] | None) -> Pixels:
    pixels = pixels_of(mask, image, spacing)
    if not pixels.positions.size:
        raise ValueError("mask is empty. Give an object or a scribble to take the target from.")
    return pixels
