"""The clean-up after an edit's cut."""

import numpy as np
from scipy import ndimage as ndi

from ...base.masks import among, dilated, eroded, parts_touching, rim

_THICK_FRAGMENT, _THIN_FRAGMENT = 0.03, 0.5
"""A leftover piece goes with a change if it is smaller than this share of it."""


def clean_up(
    numbers: np.ndarray,
    original: np.ndarray,
    labelled: np.ndarray,
    stroke_count: int,
    marked: np.ndarray,
    walls: np.ndarray,
    width: float,
) -> dict[str, int]:
    """Undo changes that do not join their stroke, and take the slivers that a change leaves.

    `numbers` is changed in place. Returns how many pixels were filled and dropped.
    """
    counts = {"filled": 0, "dropped": 0}
    keep = marked | walls | rim(marked.shape)
    for number in range(stroke_count):
        own = numbers == number
        stray = own & (original != number) & ~parts_touching(own, marked | (original == number))
        numbers[stray] = original[stray]
        counts["dropped"] += int(stray.sum())
        taken = own & ~stray & (original != number)
        losers, half = np.unique(original[taken]), max(1, round(width / 2))
        left = among(original, losers) & (numbers == original)
        rest = left & labelled
        sliver = rest & ~dilated(eroded(rest, half), half) & dilated(taken, 2 * half) & ~keep
        sliver &= parts_touching(sliver | taken, taken)
        numbers[sliver] = number
        counts["filled"] += int(sliver.sum())
        pieces, count = ndi.label(left & ~sliver)
        thick = np.zeros(count + 1, bool)
        thick[pieces[eroded(pieces > 0, half)]] = True
        fragment = (
            np.bincount(pieces.ravel())
            < np.where(thick, _THICK_FRAGMENT, _THIN_FRAGMENT) * taken.sum()
        )
        beside = np.zeros(count + 1, bool)
        beside[pieces[dilated(taken, 1)]] = True
        fragment &= beside
        fragment[pieces[keep]] = fragment[0] = False
        if fragment.any():
            numbers[fragment[pieces]] = number
            counts["filled"] += int(fragment[pieces].sum())
    return counts
