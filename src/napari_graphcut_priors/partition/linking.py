"""Whether two regions of consecutive sections are one object, once the sections are aligned."""

from typing import NamedTuple

import numpy as np

from ..base.jit import kernel
from ..cues.registration import Motion, motion, texture
from ..image.filters import blur, median, resize
from ..models.mlp import log_odds, shipped_mlp
from .linkage import Edges, grouped_pairs

_INTERIOR_SCALE = 2.0
"""The blur, in working pixels, that tells a region's middle from its margin."""


class Section(NamedTuple):
    """The regions of one section, on the working grid."""

    regions: np.ndarray
    profile_of: np.ndarray
    """Per region: the profile that this section alone would put it in."""
    dark: np.ndarray
    boundary: np.ndarray


class Overlaps(NamedTuple):
    ends: np.ndarray
    """Per pair: a region of the first section, and one of the second."""
    features: np.ndarray
    """A column per pair."""
    area: np.ndarray


def links(overlaps: Overlaps) -> Edges:
    return Edges(overlaps.ends, log_odds(overlaps.features, *shipped_mlp("linking")), overlaps.area)


def alignment(before: Section, after: Section) -> Motion:
    half = [max(1, n // 2) for n in before.dark.shape]
    earlier, later = (texture(resize(section.dark, half, 1.2)) for section in (before, after))
    return motion(earlier, later, np.ones(half, np.float32))


def overlaps(before: Section, after: Section, moved: Motion) -> Overlaps:
    """The pairs of regions that overlap. The features are the same with the sections swapped.

    `moved` was measured on a grid half as fine.
    """
    shifts = 2 * resize(moved.shifts, (2, *before.dark.shape))
    drift = np.stack([np.full_like(along, median(along[::4, ::4])) for along in shifts])
    warped, shifted = _sources(shifts), _sources(drift)

    counts = len(before.profile_of), len(after.profile_of)
    first, second = before.regions.ravel(), after.regions.ravel() + np.int32(counts[0])
    # Pairs are found under both alignments: bending follows the tissue, but also invents overlap.
    pairs = np.column_stack([np.append(first[warped], first[shifted]), np.tile(second, 2)])
    ends, pair_of = grouped_pairs(pairs)
    ends, (bent, rigid) = np.sort(ends, axis=1), np.split(pair_of, 2)
    maps = [
        np.stack([s.dark, s.boundary, np.exp(-4 * blur(s.boundary, _INTERIOR_SCALE))]).reshape(
            3, -1
        )
        for s in (before, after)
    ]
    area, inner, change, crossing, highest = _pair_sums(bent, warped, *maps, len(ends))
    rigid_area, rigid_inner = _pair_sums(rigid, shifted, *maps, len(ends))[:2]
    used = area + rigid_area >= 4
    profile_of = np.append(before.profile_of, after.profile_of + counts[0])
    profiles, profile_pair = grouped_pairs(profile_of[ends])

    regions = np.append(first, second)
    size = np.bincount(regions, minlength=sum(counts)) + 1e-3
    dark, boundary, interior = (np.bincount(regions, m, len(size)) / size for m in np.hstack(maps))
    swapped = size[ends[:, 0]] > size[ends[:, 1]]
    by_size = np.where(swapped[:, None], ends[:, ::-1], ends).T

    def shares(amount: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        """Of all that each end overlaps, and of its largest overlap."""
        twice, largest = np.tile(amount, 2), np.zeros(len(size))
        np.maximum.at(largest, nodes.ravel(), twice)
        total = np.bincount(nodes.ravel(), twice, len(size))
        return [*(amount / (total[nodes] + 0.5)), *(amount / (largest[nodes] + 0.5))]

    whole = np.bincount(profile_pair, inner + rigid_inner, len(profiles))
    whole_total = np.bincount(profiles.ravel(), whole.repeat(2), len(size))
    features = [
        *np.log1p([area, inner, rigid_inner, *size[by_size]]),
        *shares(area + rigid_area, by_size),
        *shares(inner, by_size),
        *shares(rigid_inner, by_size),
        *(whole[profile_pair] / (whole_total[profile_of[by_size]] + 0.5)),
        *np.log1p(np.bincount(profile_of, size)[profile_of[by_size]]),
        *(np.array([inner, change, crossing]) / (area + 0.5)),
        highest,
        *dark[by_size],
        np.abs(np.subtract(*dark[by_size])),
        *boundary[by_size],
        *interior[by_size],
        np.full(len(ends), moved.correlation),
        np.ones(len(ends)),
    ]
    table = np.ascontiguousarray(np.array(features, np.float32)[:, used])
    return Overlaps(ends[used] - (0, counts[0]), table, (area + rigid_area)[used] / 2)


@kernel
def _sources(shifts: np.ndarray) -> np.ndarray:
    """For each pixel of the second section, the number of its pixel in the first."""
    _, height, width = shifts.shape
    sources = np.empty(height * width, np.int32)
    for row in range(height):
        for column in range(width):
            y = min(max(round(row + shifts[0, row, column]), 0), height - 1)
            x = min(max(round(column + shifts[1, row, column]), 0), width - 1)
            sources[row * width + column] = y * width + x
    return sources


@kernel
def _pair_sums(
    pair_of: np.ndarray, sources: np.ndarray, before: np.ndarray, after: np.ndarray, count: int
) -> np.ndarray:
    """Area, shared interior, change of darkness, boundary, and the deepest shared interior."""
    sums = np.zeros((count, 5))
    for pixel in range(pair_of.size):
        row, source = sums[pair_of[pixel]], sources[pixel]
        inner = before[2, source] * after[2, pixel]
        row[0] += 1
        row[1] += inner
        row[2] += abs(before[0, source] - after[0, pixel])
        row[3] += max(before[1, source], after[1, pixel])
        row[4] = max(row[4], inner)
    return sums.T
