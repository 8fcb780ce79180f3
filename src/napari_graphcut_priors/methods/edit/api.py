"""Corrections to any segmentation, from a stroke."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, Progress, stop_if
from ...base.masks import among, dilated, eroded, parts_touching, rim
from ...base.memory import require
from ...base.planes import Plane
from ...cues.membranes import estimate
from ...image.picture import Boundary, Picture
from ...mincut import Sites, neighbourhood
from ...optimize.expansion import PottsEnergy, expand
from ...partition.watershed import RIVAL, WALL
from ...priors import Contrast
from ..common.extent import Part, clusters, parts
from ..common.inputs import as_array, read_picture
from ..common.marks import Marks, check_shape, holding, read_marks, with_background
from ..common.result import Patch, Result
from ..common.settings import EditSettings
from .compartment import find_compartment
from .energy import Claim, compartment_claim, snapping, thesis_terms
from .nested import edit_nested

_THESIS_REACH = {2: 150, 3: 40}


def edit(
    image: Any,
    labels: Any,
    strokes: Any,
    *,
    background: Any = None,
    locked: Any = None,
    boundary: Boundary | Any = "edge",
    nested: bool = False,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> Result:
    """Correct `labels` near the strokes, snapping to the image's boundaries.

    Parameters
    ----------
    image, labels
        2D or 3D; NumPy, dask, zarr or the like. Only windows around the strokes are read.
    strokes
        Integers of the image's shape, where 0 is unmarked; or `Marks`. An existing id grows that
        object, and a new id splits a part off.
    background
        An array of the image's shape. Where it is not zero, a stroke trims.
    locked
        An array of the image's shape. Where it is not zero, nothing changes.
    nested
        The labels are layers whose ids ascend in nesting order, and must stay so. The settings
        are then those of `LayersSettings`, such as `stacked_along`.
    boundary, spacing, channel_axis, progress, cancel
        As for `segment_em`.
    **settings
        Any field of `EditSettings`.

    Returns
    -------
    Result
        Its patches hold only the pixels that change.
    """
    if nested:
        if locked is not None or not isinstance(boundary, str) or boundary != "edge":
            raise ValueError("With nested=True, leave out locked and boundary.")
        shape = tuple(as_array(labels).shape)
        marks = with_background(read_marks(strokes, shape, "strokes"), background, shape)
        settings |= {"spacing": spacing, "channel_axis": channel_axis, "cancel": cancel}
        return edit_nested(image, labels, marks, **settings)
    options = EditSettings.with_boundary(boundary, **settings)
    picture, pixel_size = read_picture(image, boundary, spacing, channel_axis)
    check_shape(labels := as_array(labels), picture.shape, "labels")
    if locked is not None:
        check_shape(locked := as_array(locked), picture.shape, "locked")
    marks = with_background(
        read_marks(strokes, picture.shape, "strokes"), background, picture.shape
    )

    dtype = holding(labels.dtype, int(marks.ids.max(initial=0)))
    result = Result(picture.shape, dtype, "window", base=labels)
    given = options.given(pixel_size)
    jobs = [
        (part, group)
        for part in parts(picture, marks, options.extent, given)
        for group in clusters(part.marks)
    ]
    for done, (part, group) in enumerate(jobs, 1):
        stop_if(cancel)
        walls = None if locked is None else Plane(locked, part.position)
        _Edit(part, Plane(result, part.position), walls, options, cancel).run(group, given, result)
        if progress is not None:
            progress(done, len(jobs))
    return result


@dataclass
class _Edit:
    part: Part
    labels: Plane
    locked: Plane | None
    settings: EditSettings
    cancel: Cancel

    @property
    def picture(self) -> Picture:
        return self.part.picture

    def walls(self, box: Box) -> np.ndarray:
        return np.zeros(boxes.shape_of(box), bool) if self.locked is None else self.locked[box] != 0

    def run(self, marks: Marks, given: tuple[float | None, ...], result: Result) -> None:
        core, ndim = boxes.around(marks.coordinates), len(self.picture.shape)
        require(60 * boxes.size_of(core), "The area that these strokes span", "Edit less at once.")
        under = tuple((marks.coordinates - boxes.starts(core)).T)
        wrong = self.labels[core][under] != marks.ids
        if (clashes := self.walls(core)[under] & wrong).any():
            at = self.part.lifted(marks.coordinates[clashes.argmax()])
            raise ValueError(f"strokes would change {at}, which is locked. Remove that mark.")
        strokes = [marks.where(marks.ids == ink) for ink in np.unique(marks.ids)]
        neighbours = neighbourhood(None, self.picture.spacing)

        if self.settings.energy == "thesis":
            box = boxes.grown(core, _THESIS_REACH[ndim], self.picture.box)
            claims, contrast = thesis_terms(self.picture, box, strokes, neighbours, self.settings)
            self.cut(box, strokes, claims, contrast, 0.0, result)
        elif look := estimate(self.picture, marks.coordinates, *given):
            claims, box = [], core
            for stroke in strokes:
                rivals = marks.where(marks.ids != stroke.ids[0])

                def others(box: Box, rivals: Marks = rivals) -> np.ndarray:
                    return np.where(
                        self.walls(box), np.uint8(WALL), rivals.mask(box) * np.uint8(RIVAL)
                    )

                read, odds = self.labels.__getitem__, -self.settings.reach
                found = find_compartment(
                    self.picture, look, stroke, read, others, odds, self.cancel
                )
                claims.append(compartment_claim(self.picture, found, stroke))
                box = boxes.union(box, claims[-1].box)
            box = boxes.grown(box, 1, self.picture.box)
            contrast = snapping(self.picture, look, box, neighbours)
            self.cut(box, strokes, claims, contrast, look.width, result)
        else:  # a blank image has nothing to snap to
            for stroke in strokes:
                patch = Patch(core, stroke.mask(core), int(stroke.ids[0]))
                result.patches.append(patch.lifted(self.part.position))

    def cut(
        self,
        box: Box,
        strokes: list[Marks],
        claims: list[Claim],
        contrast: Contrast,
        crumb_width: float,
        result: Result,
    ) -> None:
        require((30 + 8 * len(strokes)) * boxes.size_of(box), "This edit", "Edit less at once.")
        before, walls = self.labels[box], self.walls(box)
        inks = [int(stroke.ids[0]) for stroke in strokes]
        original = _numbered(before, inks)
        numbers = original.copy()
        costs = np.full((len(inks), *before.shape), np.inf, np.float32)
        for number, (claim, cost) in enumerate(zip(claims, costs, strict=True)):
            cost[boxes.within(claim.box, box)] = claim.cost
            cost[walls] = np.inf
            cost[numbers == number] = 0

        # Marks, and what only one stroke is sure of, are settled before the cut.
        settled = np.zeros(before.shape, bool)
        possible = np.isfinite(costs) & (
            numbers != np.arange(len(inks)).reshape(-1, *[1] * before.ndim)
        )
        alone = possible.sum(axis=0, dtype=np.uint16) == 1
        for number, claim in enumerate(claims):
            if claim.sure is not None:
                part = boxes.within(claim.box, box)
                sure = claim.sure & alone[part] & possible[number][part]
                numbers[part][sure], settled[part][sure] = number, True
        marked = np.zeros(before.shape, bool)
        for number, stroke in enumerate(strokes):
            marked |= (mask := stroke.mask(box))
            numbers[mask], costs[number][mask] = number, 0
        settled |= marked
        for number, cost in enumerate(costs):
            cost[settled & (numbers != number)] = np.inf

        sites = Sites(before.shape, dilated(possible.any(axis=0) & ~settled, 1))
        energy = PottsEnergy(sites, [sites.read(cost) for cost in costs], contrast.weights(sites))
        sites.write(numbers, expand(energy, sites.read(numbers), self.cancel))
        if crumb_width:
            result.cleanup.update(
                _tidy(numbers, original, before != 0, len(inks), marked, walls, crumb_width)
            )
        paid = [np.nan_to_num(cost, posinf=0) for cost in energy.costs]  # crumbs are free
        terms = replace(energy, costs=paid).score(sites.read(numbers))
        result.add_energy({"distance": terms["unary"], "contrast": terms["contrast"]})
        if len(inks) > 1 and (len(inks) > 2 or numbers.max() > 1):
            result.optimum = "local"
        for number, ink in enumerate(inks):
            patch = Patch(box, (numbers == number) & (before != ink), ink).tight()
            if patch.mask.size:
                result.patches.append(patch.lifted(self.part.position))


def _numbered(labels: np.ndarray, inks: list[int]) -> np.ndarray:
    """Small numbers in place of ids: the inks first, then the others."""
    flat = labels.ravel()
    firsts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    ids, of_run = np.unique(flat[firsts], return_inverse=True)
    numbers = [inks.index(i) if i in inks else len(inks) + n for n, i in enumerate(ids.tolist())]
    runs = np.array(numbers, np.int32)[of_run]
    return np.repeat(runs, np.diff(firsts, append=flat.size)).reshape(labels.shape)


def _tidy(
    numbers: np.ndarray,
    original: np.ndarray,
    labelled: np.ndarray,
    ink_count: int,
    marked: np.ndarray,
    walls: np.ndarray,
    width: float,
) -> dict[str, int]:
    """Undo changes that do not join their stroke, and take the crumbs that a change leaves."""
    counts = {"filled": 0, "dropped": 0}
    keep = marked | walls | rim(marked.shape)
    for number in range(ink_count):
        own = numbers == number
        stray = own & (original != number) & ~parts_touching(own, marked | (original == number))
        numbers[stray] = original[stray]
        counts["dropped"] += int(stray.sum())
        taken = own & ~stray & (original != number)
        victims, half = np.unique(original[taken]), max(1, round(width / 2))
        left = among(original, victims) & (numbers == original)
        rest = left & labelled
        shaving = rest & ~dilated(eroded(rest, half), half) & dilated(taken, 2 * half) & ~keep
        shaving &= parts_touching(shaving | taken, taken)
        numbers[shaving] = number
        counts["filled"] += int(shaving.sum())
        pieces, count = ndi.label(left & ~shaving)
        thick = np.zeros(count + 1, bool)
        thick[pieces[eroded(pieces > 0, half)]] = True
        crumb = np.bincount(pieces.ravel()) < np.where(thick, 0.03, 0.5) * taken.sum()
        beside = np.zeros(count + 1, bool)
        beside[pieces[dilated(taken, 1)]] = True
        crumb &= beside
        crumb[pieces[keep]] = crumb[0] = False
        if crumb.any():
            numbers[crumb[pieces]] = number
            counts["filled"] += int(crumb[pieces].sum())
    return counts
