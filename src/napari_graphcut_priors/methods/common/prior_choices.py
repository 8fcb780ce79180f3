"""Priors as ticks and numbers, for the panel and the commands."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from ...base import boxes
from ...priors import BinCounts, Histogram, Moments, Prior, Volume
from ...priors.nonlinear.bins import counted
from .settings import Positive, Settings


class Target(NamedTuple):
    """What the priors need to know of an example object."""

    mask: np.ndarray
    spacing: np.ndarray
    counts: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, image: Any, mask: np.ndarray, spacing: Sequence[float] | None) -> Self:
        """`image` has any channels last."""
        counts, limits = counted(image, mask, None, spacing)
        sizes = np.ones(mask.ndim) if spacing is None else np.array(spacing, float)
        return cls(mask[boxes.around_mask(mask != 0)] != 0, sizes, counts, limits)


class PriorChoices(Settings):
    match_volume: bool = Field(
        default=False, title="Size", description="Keep the object's area or volume near a target."
    )
    volume: Positive | None = Field(
        default=None,
        title="Target size",
        description="The area or volume, in the units of the spacing. Default: the target's.",
    )
    volume_tolerance: float = Field(
        default=10.0,
        ge=0,
        le=100,
        title="Give or take, %",
        description="By how many percent the size may differ at no cost.",
    )
    match_histogram: Literal["off", "bhattacharyya", "kl", "l2"] = Field(
        default="off",
        title="Histogram",
        description="Match the target's mix of colours, by this distance.",
    )
    match_bin_counts: bool = Field(
        default=False, title="Bin counts", description="Match the target's amount of each colour."
    )
    match_moments: Literal["off", "geometric", "tchebyshev"] = Field(
        default="off",
        title="Moments",
        description="Match the target's size, elongation and direction, wherever the object lies.",
    )
    moment_order: int = Field(
        default=2, ge=1, le=6, description="Higher moments describe more of the shape."
    )
    prior_weight: float = Field(
        default=1.0,
        ge=0,
        le=1000,
        title="Strength of priors",
        description="Raise it to meet the targets more closely.",
    )

    def unused(self) -> dict[str, str]:
        matches = self.match_histogram, self.match_moments
        needs = {
            "volume": ("match_volume", self.match_volume),
            "volume_tolerance": ("match_volume", self.match_volume),
            "moment_order": ("match_moments", self.match_moments != "off"),
            "prior_weight": (
                "a prior",
                self.match_volume or self.match_bin_counts or set(matches) != {"off"},
            ),
        }
        return {name: needed for name, (needed, present) in needs.items() if not present}

    def priors(self, target: Target | None, ndim: int) -> list[Prior]:
        def example(prior: str) -> Target:
            if target is None:
                raise ValueError(f"The {prior} prior needs a target. Take one from an object.")
            if target.mask.ndim != ndim:
                raise ValueError(f"The target is not {ndim}D like this cut. Take it again.")
            return target

        chosen, weight = list[Prior](), self.prior_weight
        if self.match_volume:
            size = self.volume or (t := example("size")).mask.sum() * t.spacing.prod()
            slack = size * self.volume_tolerance / 100
            chosen.append(Volume(size - slack, size + slack, weight=weight))
        if self.match_histogram != "off":
            t = example("histogram")
            chosen.append(Histogram(t.counts, t.limits, self.match_histogram, weight=weight))
        if self.match_bin_counts:
            t = example("bin counts")
            chosen.append(BinCounts(t.counts, t.limits, weight=weight))
        if self.match_moments != "off":
            t = example("moments")
            options = {"order": self.moment_order, "basis": self.match_moments, "weight": weight}
            chosen.append(Moments.of(t.mask, spacing=t.spacing.tolist(), **options))
        return chosen
