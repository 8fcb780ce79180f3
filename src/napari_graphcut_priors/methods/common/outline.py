"""One object's exact outline: the cut itself, and the clean-up after it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...base.boxes import Box
from ...base.control import Cancel
from ...base.masks import dilated, parts_touching, rim
from ...mincut import Sites, minimize
from ...mincut.substitution import best_score
from ...priors import Prior, energy_of


class Problem(NamedTuple):
    """A cut to be made within `box`. All arrays cover that box."""

    box: Box
    priors: Sequence[Prior]
    marked: np.ndarray
    barred: np.ndarray
    likely: np.ndarray | None = None
    """A rough mask of the object."""
    unsure: np.ndarray | None = None
    """The band in which the cut may depart from `likely`."""


class Outline(NamedTuple):
    mask: np.ndarray
    energy: dict[str, float]
    cleanup: dict[str, int]


def outline(problem: Problem, reach: int, clean_up: bool, cancel: Cancel) -> Outline:
    """`reach` is the longest step between neighbours."""
    _, priors, marked, barred, likely, unsure = problem
    inside, outside, band = marked, barred & ~marked, None
    if likely is not None and unsure is not None:
        inside = marked | (likely & ~unsure & ~barred)
        outside = ~inside & (barred | ~unsure)
        band = dilated(~inside, reach) & dilated(~outside, reach)
    sites = Sites(marked.shape, band)
    energy = energy_of(priors, sites)
    energy.fix(sites.read(inside), sites.read(outside))
    cut = inside.copy()
    sites.write(cut, minimize(energy, cancel=cancel).inside)

    mask, cleanup = cleaned(cut, marked, barred) if clean_up else (cut, {"filled": 0, "dropped": 0})
    return Outline(mask, best_score(energy, sites.read(mask)), cleanup)


def cleaned(
    cut: np.ndarray, marked: np.ndarray, barred: np.ndarray
) -> tuple[np.ndarray, dict[str, int]]:
    """Without holes and unmarked pieces, and how many pixels that changed."""
    mask = _without_holes(parts_touching(cut, marked), barred)
    counts = [int(np.count_nonzero(change)) for change in (mask > cut, mask < cut)]
    return mask, dict(zip(("filled", "dropped"), counts, strict=True))


def _without_holes(mask: np.ndarray, barred: np.ndarray) -> np.ndarray:
    """A hole that holds someone else's mark stays."""
    outside = rim(mask.shape) | barred
    return ~parts_touching(~mask, outside) if (outside > mask).any() else np.ones_like(mask)
