"""Which of a layer's surroundings lie on which of its two sides."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage as ndi
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from .inputs import read_ids

INSIDE, FIRST, SECOND, WALL = range(4)
"""What a pixel is to a layer: part of it, beyond one of its borders, or none of these."""

_UNKNOWN = 4
_SMALLEST_SHARE = 0.1
"""An inferred border that is shorter than this share of the other is a speck, not a border."""


class _Faces(NamedTuple):
    """The pixel faces on a layer's outline."""

    outside: np.ndarray
    """The coordinates of the pixel beyond each."""
    outward: np.ndarray
    """The step that leads there."""

    @classmethod
    def of(cls, own: np.ndarray) -> "_Faces":
        outside, outward = [], []
        for axis, step in enumerate(np.eye(own.ndim, dtype=np.int8)):
            near, far = neighbours(own, axis)
            at = np.argwhere(near != far)
            forward = own[tuple(at.T)][:, None]
            outside.append(at + forward * step)
            outward.append(np.where(forward, step, -step))
        return cls(np.concatenate(outside), np.concatenate(outward))

    def read(self, array: np.ndarray) -> np.ndarray:
        return array[tuple(self.outside.T)]

    def normals(self, rows: np.ndarray, groups: np.ndarray, spacing: np.ndarray) -> np.ndarray:
        """Averaged within a group only, or the two borders of a thin layer would cancel."""
        centres = self.outside - self.outward / 2
        places = np.column_stack([centres, 1e6 * groups])
        count = min(len(places), 7 if len(spacing) == 2 else 13)
        near = KDTree(places, balanced_tree=False).query(places[rows], range(1, count + 1))[1]
        same = (groups[near] == groups[rows, None])[..., None]
        normals = (self.outward[near] * same).sum(axis=1) / spacing
        return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)


def neighbours(array: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    before = (slice(None),) * axis
    return array[*before, :-1], array[*before, 1:]


def holds(labels: np.ndarray, ids: list[int]) -> np.ndarray:
    mask = np.zeros(labels.shape, bool)
    for one in ids:
        mask |= labels == one
    return mask


def given_sides(labels: np.ndarray, own: np.ndarray, between: Any) -> np.ndarray | None:
    if not hasattr(between, "__len__") or len(between) != 2:
        raise ValueError(f"between must be a pair of ids or of lists of ids, not {between}.")
    first, second = (read_ids(side, "between") for side in between)
    if set(first) & set(second):
        raise ValueError("between names an id on both sides. Leave it out to have it inferred.")
    sides = np.full(labels.shape, WALL, np.uint8)
    sides[holds(labels, first)] = FIRST
    sides[holds(labels, second)] = SECOND
    sides[own] = INSIDE
    return sides if {FIRST, SECOND} <= set(np.unique(_Faces.of(own).read(sides))) else None


def inferred_sides(
    labels: np.ndarray, own: np.ndarray, layer: int, spacing: np.ndarray
) -> np.ndarray | None:
    background = (labels == 0) & ~own
    parts, count = ndi.label(background)
    # A hole is a part of the background that touches neither the frame nor another label.
    is_hole = np.arange(count + 1) > 0
    if count:
        is_hole[_Faces.of(~background & ~own).read(parts)] = False
    for axis in range(labels.ndim):
        is_hole[parts.take([0, -1], axis)] = False
    # Holes narrower than the layer count as part of it, unless it needs one as its inner border.
    trials = [is_hole]
    if is_hole.any():
        sizes = np.bincount(parts.ravel()) * is_hole
        typical = 2 * own.sum() / len(_Faces.of(own).outside)
        limits = 0.5 * typical**labels.ndim, _SMALLEST_SHARE**labels.ndim * sizes.max()
        trials = [is_hole & (sizes < limit) for limit in limits]
    for filled in trials:
        inside = own | filled[parts] if filled.any() else own
        faces = _Faces.of(inside)
        for sides in _starting_points(labels, parts, faces, layer):
            sides[inside] = INSIDE
            if _complete(sides, faces, labels, parts, is_hole, spacing):
                return sides
    return None


def _starting_points(
    labels: np.ndarray, parts: np.ndarray, faces: _Faces, layer: int
) -> Iterator[np.ndarray]:
    """Partly known sides, the most trustworthy first."""
    beyond = faces.read(labels)
    if beyond.any():
        by_order = (labels > layer).view(np.uint8) + np.uint8(FIRST)
        yield np.where(labels == 0, np.uint8(_UNKNOWN), by_order)
        ids, counts = np.unique(beyond[beyond > 0], return_counts=True)
        if len(ids) > 1:  # the ids may be out of order
            yield np.where(labels == ids[counts.argmax()], by_order, np.uint8(_UNKNOWN))
    elif len(beyond):
        widest = np.bincount(touched := faces.read(parts)).argmax()
        facing = faces.outward[touched == widest].mean(axis=0)
        side = SECOND if facing[np.abs(facing).argmax()] > 0.25 else FIRST
        yield np.where(parts == widest, np.uint8(side), np.uint8(_UNKNOWN))


def _complete(
    sides: np.ndarray,
    faces: _Faces,
    labels: np.ndarray,
    parts: np.ndarray,
    is_hole: np.ndarray,
    spacing: np.ndarray,
) -> bool:
    """Fill in the unknown sides, and say whether that gives two borders.

    A face that looks the same way as the nearest known face is on its side, and one that looks
    the opposite way is on the other. The rest are the layer's cut ends, which are no borders.
    """
    side = faces.read(sides)
    unknown, known = np.flatnonzero(side == _UNKNOWN), np.flatnonzero(side != _UNKNOWN)
    certain = (side == FIRST).any() and (side == SECOND).any()
    settled = []
    if len(unknown):
        part = faces.read(parts)
        ranks = np.unique(faces.read(labels), return_inverse=True)[1]
        groups = np.where(side == _UNKNOWN, SECOND + part + ranks * (part.max() + 1), side)
        places = (faces.outside - faces.outward / 2) * spacing
        nearest = known[KDTree(places[known], balanced_tree=False).query(places[unknown])[1]]
        here, there = np.split(faces.normals(np.append(unknown, nearest), groups, spacing), 2)
        cosine = (here * there).sum(axis=1)
        same = side[nearest]
        side[unknown] = np.select(
            [cosine > 0.5, cosine < -0.5], [same, FIRST + SECOND - same], WALL
        )
        _overrule_strays(side, unknown, nearest, part, faces)
        # Background that is all on one side also shows where the layer has vanished.
        votes = _votes(part[unknown], side[unknown])
        pure = votes.max(axis=1) == votes.sum(axis=1)
        two_faced = votes[:, [FIRST, SECOND]].all(axis=1) & is_hole[: len(votes)]
        side[unknown[two_faced[part[unknown]]]] = WALL  # a large hole, such as a vessel
        settled = np.where(pure & votes.any(axis=1), votes.argmax(axis=1), WALL).tolist()[1:]
    counts = np.bincount(side, minlength=WALL)[[FIRST, SECOND]]
    if not certain and counts.min() <= _SMALLEST_SHARE ** (sides.ndim - 1) * counts.max():
        return False
    rest = sides == _UNKNOWN
    sides[rest] = np.array([WALL, *settled, WALL], np.uint8).take(parts[rest], mode="clip")
    sides[tuple(faces.outside.T)] = side
    return True


def _votes(part: np.ndarray, side: np.ndarray) -> np.ndarray:
    votes = np.zeros((part.max() + 1, WALL + 1), int)
    np.add.at(votes, (part, side), 1)
    return votes


def _overrule_strays(
    side: np.ndarray, unknown: np.ndarray, nearest: np.ndarray, part: np.ndarray, faces: _Faces
) -> None:
    """Bumps and crevices face any way. Only a run that starts at a known border is a cut end."""
    votes = _votes(part[unknown], side[unknown])
    votes[:, WALL] = 0
    usual = np.where(votes.any(axis=1), votes.argmax(axis=1), WALL)[part[unknown]]
    odd = votes[part[unknown], side[unknown]] <= 0.25 * votes.max(axis=1)[part[unknown]]
    centres = faces.outside - faces.outward / 2
    places = centres[unknown[odd]]
    pairs = KDTree(places).query_pairs(1.5, output_type="ndarray").T
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(places),) * 2)
    run = csgraph.connected_components(links, directed=False)[1]
    at_border = np.linalg.norm(places - centres[nearest[odd]], axis=1) < 2.5
    side[unknown[odd]] = np.where(np.isin(run, run[at_border]), WALL, usual[odd])
