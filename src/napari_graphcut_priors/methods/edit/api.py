"""Corrections to any segmentation, from a stroke."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, Progress, stop_if
from ...base.masks import dilated
from ...base.memory import require
from ...base.planes import Plane
from ...cues.membranes import Appearance, estimate
from ...image.picture import Boundary, Picture
from ...mincut import Sites, neighbourhood
from ...models.memo import remembering
from ...models.object_model import ObjectModel
from ...optimize.expansion import PottsEnergy, expand
from ...optimize.trust_region import descend_labels
from ...partition.cell import window_around
from ...partition.watershed import RIVAL, WALL
from ...priors import Contrast
from ..common.extent import Part, clusters, parts
from ..common.given_priors import (
    ObjectPriors,
    Place,
    Priors,
    apply_priors,
    check_planar,
    read_priors,
)
from ..common.inputs import as_array, index_labels, read_picture
from ..common.marks import Marks, check_shape, holding, read_marks, with_background
from ..common.result import Patch, Result
from ..common.settings import EditSettings
from . import thesis
from .boundary import with_boundary_of_edited
from .cleanup import clean_up
from .compartment import find_compartment
from .energy import StrokeCost, compartment_cost, contrast_term
from .nested import edit_nested
from .split import split_large


@remembering()
def edit(
    image: Any,
    labels: Any,
    strokes: Any,
    *,
    background: Any = None,
    locked: Any = None,
    boundary: Boundary | Any = "auto",
    model: ObjectModel | None = None,
    priors: Priors = (),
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
    priors
        Terms from `gc.priors`, on the whole corrected object. A list applies to each stroke's id;
        a dict gives a list per id.
    nested
        The labels are layers whose ids ascend in nesting order, and must stay so. The settings
        are then those of `LayersSettings`, such as `stacked_along`.
    boundary, model, spacing, channel_axis, progress, cancel
        As for `segment_em`.
    **settings
        Any field of `EditSettings`.

    Returns
    -------
    Result
        Its patches hold only the pixels that change.
    """
    if nested:
        plain = isinstance(boundary, str) and boundary in ("auto", "edge")
        if locked is not None or priors or model or not plain:
            raise ValueError("With nested=True, leave out locked, priors, model and boundary.")
        shape = tuple(as_array(labels).shape)
        marks = with_background(read_marks(strokes, shape, "strokes"), background, shape)
        settings |= {"spacing": spacing, "channel_axis": channel_axis, "cancel": cancel}
        result = edit_nested(image, labels, marks, **settings)
        if progress is not None:
            progress(1, 1)
        return result
    options = EditSettings.with_boundary(boundary, **settings)
    picture, pixel_size = read_picture(image, boundary, spacing, channel_axis, model)
    picture = options.applied_to(picture)
    check_shape(labels := as_array(labels), picture.shape, "labels")
    if locked is not None:
        check_shape(locked := as_array(locked), picture.shape, "locked")
    marks = with_background(
        read_marks(strokes, picture.shape, "strokes"), background, picture.shape
    )

    dtype = holding(labels.dtype, int(marks.ids.max(initial=0)))
    result = Result(picture.shape, dtype, "window", base=labels)
    ids = np.unique(marks.ids[marks.ids > 0]).tolist()
    if (by_id := read_priors(priors, ids, ids, picture.shape)) and len(picture.shape) == 3:
        if options.extent == "slice":
            check_planar(by_id, 0)
        else:
            options = options.model_copy(update={"extent": "volume"})
    given = options.given(pixel_size)
    jobs = [
        (part, group)
        for part in parts(picture, marks, options.extent, given)
        for group in ([part.marks] if by_id else clusters(part.marks))
    ]
    for done, (part, group) in enumerate(jobs, 1):
        stop_if(cancel)
        chosen = with_boundary_of_edited(part.picture, Plane(result, part.position), group)
        part = part._replace(picture=chosen)
        result.boundary |= dict.fromkeys(np.unique(group.ids).tolist(), part.picture.boundary)
        walls = None if locked is None else Plane(locked, part.position)
        _Edit(part, Plane(result, part.position), walls, options, by_id, pixel_size, cancel).run(
            group, result
        )
        if progress is not None:
            progress(done, len(jobs))
    return result


@dataclass
class _Edit:
    part: Part
    labels: Plane
    locked: Plane | None
    settings: EditSettings
    priors: dict[int, ObjectPriors]
    pixel_size: float
    cancel: Cancel

    @property
    def picture(self) -> Picture:
        return self.part.picture

    def walls(self, box: Box) -> np.ndarray:
        return np.zeros(boxes.shape_of(box), bool) if self.locked is None else self.locked[box] != 0

    def with_objects(self, box: Box) -> Box:
        """`box`, widened to hold the whole of each object that has priors."""
        if not self.priors:
            return box
        index = index_labels(self.labels)
        return reduce(boxes.union, (b for label in self.priors for b in index.find(label)), box)

    def run(self, marks: Marks, result: Result) -> None:
        core, ndim = boxes.around(marks.coordinates), len(self.picture.shape)
        require(60 * boxes.size_of(core), "The area that these strokes span", "Edit less at once.")
        under = tuple((marks.coordinates - boxes.starts(core)).T)
        wrong = self.labels[core][under] != marks.ids
        if (clashes := self.walls(core)[under] & wrong).any():
            at = self.part.lifted(marks.coordinates[clashes.argmax()])
            raise ValueError(f"strokes would change {at}, which is locked. Remove that mark.")
        strokes = [marks.where(marks.ids == stroke_id) for stroke_id in np.unique(marks.ids)]
        neighbours = neighbourhood(None, self.picture.spacing)

        if self.settings.energy == "thesis":
            box = self.with_objects(boxes.grown(core, thesis.REACH[ndim], self.picture.box))
            stroke_costs, contrast = thesis.thesis_terms(
                self.picture, box, strokes, neighbours, self.settings
            )
            self.cut(box, strokes, stroke_costs, contrast, 0.0, result)
        elif look := estimate(
            self.picture, marks.coordinates, *self.settings.given(self.pixel_size)
        ):
            if self.split(marks, self.labels[core][under], look, result):
                return
            stroke_costs, box = [], core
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
                bounded = int(stroke.ids[0]) not in self.priors
                stroke_costs.append(compartment_cost(self.picture, found, stroke, bounded))
                box = boxes.union(box, stroke_costs[-1].box)
            box = self.with_objects(boxes.grown(box, 1, self.picture.box))
            contrast = contrast_term(self.picture, look, box, neighbours)
            self.cut(box, strokes, stroke_costs, contrast, look.width, result)
        else:  # a blank image has nothing to snap to
            for stroke in strokes:
                patch = Patch(core, stroke.mask(core), int(stroke.ids[0]))
                result.patches.append(patch.lifted(self.part.position))

    def split(self, marks: Marks, under: np.ndarray, look: Appearance, result: Result) -> bool:
        """Whether `marks` split a large object in a volume, which is then done."""
        label, new = under[0], int(marks.ids[0])
        is_plain = len(self.picture.shape) == 3 and not self.priors and (marks.ids == new).all()
        if not (is_plain and new and label and label != new and (under == label).all()):
            return False
        near = window_around(self.picture, boxes.around(marks.coordinates), look.width).box
        if (self.labels[near] == new).any():  # then the stroke grows that object
            return False

        def object_in(box: Box) -> np.ndarray:
            return (self.labels[box] == label) & ~self.walls(box)

        reach, look = self.settings.reach, look.quantized()
        found = split_large(self.picture, look, marks.coordinates, object_in, reach, self.cancel)
        if found is None:
            return False
        result.patches += [patch._replace(label=new) for patch in found[0]]
        result.add_energy({"contrast": found[1]})
        result.optimum = "band"
        return True

    def cut(
        self,
        box: Box,
        strokes: list[Marks],
        stroke_costs: list[StrokeCost],
        contrast: Contrast,
        sliver_width: float,
        result: Result,
    ) -> None:
        require((30 + 8 * len(strokes)) * boxes.size_of(box), "This edit", "Edit less at once.")
        before, walls = self.labels[box], self.walls(box)
        stroke_ids = [int(stroke.ids[0]) for stroke in strokes]
        original = _numbered(before, stroke_ids)
        numbers = original.copy()
        costs = np.full((len(stroke_ids), *before.shape), np.inf, np.float32)
        for number, (own_cost, cost) in enumerate(zip(stroke_costs, costs, strict=True)):
            cost[boxes.within(own_cost.box, box)] = own_cost.cost
            cost[walls] = np.inf
            cost[numbers == number] = 0

        # Marks, and what only one stroke is sure of, are settled before the cut.
        settled = np.zeros(before.shape, bool)
        possible = np.isfinite(costs) & (
            numbers != np.arange(len(stroke_ids)).reshape(-1, *[1] * before.ndim)
        )
        alone = possible.sum(axis=0, dtype=np.uint16) == 1
        for number, own_cost in enumerate(stroke_costs):
            if own_cost.sure is not None:
                part = boxes.within(own_cost.box, box)
                sure = own_cost.sure & alone[part] & possible[number][part]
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
        # An object's priors see all of it: the pixels beside the band too.
        applied = {}
        for number, stroke in enumerate(strokes):
            if own := self.priors.get(stroke_ids[number]):
                centre, held = stroke.coordinates.mean(axis=0), numbers == number
                place = Place(self.picture, self.pixel_size, centre, self.part.position)
                size = int((costs[number] <= 0).sum())
                applied[number] = apply_priors(own, place, box, sites, size, held)
        energy = replace(energy, priors={number: own.linear for number, own in applied.items()})
        start, terms = sites.read(numbers), {number: own.terms for number, own in applied.items()}
        cut = expand(energy, start, self.cancel)
        cut = descend_labels(energy, terms, cut, self.picture.spacing, self.cancel, start)
        sites.write(numbers, cut)
        if sliver_width and not applied:
            result.cleanup.update(
                clean_up(
                    numbers, original, before != 0, len(stroke_ids), marked, walls, sliver_width
                )
            )
        paid = [np.nan_to_num(cost, posinf=0) for cost in energy.costs]  # the clean-up is free
        scores = replace(energy, costs=paid, priors={}).score(sites.read(numbers))
        result.add_energy({"distance": scores["unary"], "contrast": scores["contrast"]})
        for number, given in applied.items():
            result.add_energy(given.scores(cut == number))
        if any(terms.values()) or (
            len(stroke_ids) > 1 and (len(stroke_ids) > 2 or numbers.max() > 1)
        ):
            result.optimum = "local"
        for number, stroke_id in enumerate(stroke_ids):
            patch = Patch(box, (numbers == number) & (before != stroke_id), stroke_id).tight()
            if patch.mask.size:
                result.patches.append(patch.lifted(self.part.position))


def _numbered(labels: np.ndarray, stroke_ids: list[int]) -> np.ndarray:
    """Small numbers in place of ids: the strokes' ids first, then the others."""
    flat = labels.ravel()
    firsts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    ids, of_run = np.unique(flat[firsts], return_inverse=True)
    numbers = [
        stroke_ids.index(i) if i in stroke_ids else len(stroke_ids) + n
        for n, i in enumerate(ids.tolist())
    ]
    runs = np.array(numbers, np.int32)[of_run]
    return np.repeat(runs, np.diff(firsts, append=flat.size)).reshape(labels.shape)
