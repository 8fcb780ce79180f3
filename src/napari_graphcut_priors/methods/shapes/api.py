"""Objects of known shape, which may overlap (Vu 2008, chapter 4)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...base import boxes
from ...base.control import Cancel, Progress
from ...base.parallel import on_two_threads
from ...cues.templates import Template
from ...optimize.multiphase import data_cost, depth_order, overlapping, unary_of, visible
from ..common.extent import stroke_numbers
from ..common.given_priors import ObjectPriors, Priors, read_priors
from ..common.inputs import read_picture
from ..common.marks import Marks, read_marks, seeds_with_background
from ..common.result import Patch, Result
from ..regions.settings import ShapesSettings
from .energy import ShapedObject
from .start import MAX_PIXELS

_SETTLED = 0.01
"""An object has settled once a round changes a smaller share of it."""


class FittedObject(NamedTuple):
    """One object."""

    whole: Patch
    """With the parts that others hide."""
    aligned: Patch
    """The template that is most like it, in its pose."""
    template: int
    """That template's place in the list."""
    shares: np.ndarray
    """Each template's weight."""


@dataclass
class ShapesResult(Result):
    """Its labels show the front object where several overlap."""

    objects: dict[int, FittedObject] = field(default_factory=dict)
    """By id, from front to back."""
    classes: dict[int, int] = field(default_factory=dict)
    """With `separate_objects`: the id of each object's stroke in the seeds, by its own id."""

    def mask(self, label: int) -> np.ndarray:
        """One object's own mask, with its hidden parts."""
        return self.objects[label].whole.within(boxes.whole(self.shape))


def segment_shapes(
    image: Any,
    seeds: Any,
    templates: Any,
    *,
    priors: Priors = (),
    background: Any = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> ShapesResult:
    """Outline objects that are affine copies of templates.

    Parameters
    ----------
    image
        2D or 3D, with any number of channels. Only windows around the marks are read.
    seeds
        Integers of the image's shape, with one short stroke per object; or `Marks`. A stroke
        should cross each of its object's colours.
    templates
        A mask of any size, or a list from which each object picks. A dict gives them per id.
    priors
        Terms from `gc.priors`. A list applies to every object; a dict gives a list per id.
    background
        Where this array is not zero, no object may go.
    spacing, channel_axis, progress, cancel
        As in `segment_em`.
    **settings
        Any field of `ShapesSettings`.
    """
    options = ShapesSettings.of(**settings)
    picture, pixel_size = read_picture(image, "edge", spacing, channel_axis)
    marks = seeds_with_background(
        read_marks(seeds, picture.shape, "seeds"), background, picture.shape
    )
    ids = np.unique(marks.ids[marks.ids > 0]).tolist()
    if not ids:
        raise ValueError("seeds marks no object. Draw a short stroke in each, with ids from 1 up.")
    shapes = _read_templates(templates, ids, len(picture.shape))
    by_id = read_priors(priors, ids, ids, picture.shape)
    classes = {label: label for label in ids}
    if options.separate_objects:
        numbers, is_object = np.zeros(len(marks), np.uint32), marks.ids > 0
        numbers[is_object] = stroke_numbers(marks.where(is_object)) + 1
        classes = dict(
            sorted(zip(numbers[is_object].tolist(), marks.ids[is_object].tolist(), strict=True))
        )
        marks = Marks(marks.coordinates, numbers)
    objects, pixels = list[ShapedObject](), 0
    for label, k in classes.items():
        own = by_id.get(k, ObjectPriors())
        objects.append(
            ShapedObject(picture, pixel_size, marks, label, shapes[k], own, options, cancel)
        )
        if (pixels := pixels + objects[-1].phase.mask.size) > 2 * MAX_PIXELS:
            raise ValueError("seeds marks more objects than fit in 4 GB. Take fewer at a time.")

    moving = set(classes)
    for done in range(1, options.iterations + 1):
        on_two_threads(*(one.align for one in objects if one.label in moving))
        # A hidden part is known only from the template, so the order is judged with it.
        expected = [replace(one.phase, mask=one.phase.mask | one.aligned) for one in objects]
        objects = [objects[place] for place in depth_order(expected)]
        phases = [one.phase for one in objects]
        near = {
            one.label: [phases[place] for place in places]
            for one, places in zip(objects, overlapping(phases), strict=True)
        }
        moved = {id(one.phase) for one in objects if one.label in moving}
        stirred = [one for one in objects if moved.intersection(map(id, near[one.label]))]
        changes = {one.label: one.cut(unary_of(one.phase, near[one.label])) for one in stirred}
        moving = {label for label, change in changes.items() if change >= _SETTLED}
        if progress is not None:
            progress(done if moving else options.iterations, options.iterations)
        if not moving:
            break
        for one in objects:
            if one.label in moving:
                one.refit(visible(one.phase, near[one.label]))

    result = ShapesResult(picture.shape, marks.ids.dtype, "local")
    result.classes = classes if options.separate_objects else {}
    for one in objects:
        box = one.phase.box
        one.phase.mask &= ~(one.rivals & visible(one.phase, near[one.label]))
        result.patches.append(Patch(box, visible(one.phase, near[one.label]), one.label).tight())
        whole, aligned = (
            Patch(box, mask, one.label).tight() for mask in (one.phase.mask, one.aligned)
        )
        result.objects[one.label] = FittedObject(whole, aligned, one.best, one.shares)
        result.estimates[one.label] = {"tolerance": one.tolerance * pixel_size}
        result.add_energy(one.energy())
    result.energy["data"] = data_cost(phases)
    return result


def _read_templates(given: Any, ids: list[int], ndim: int) -> dict[int, list[Template]]:
    if isinstance(given, Mapping):
        if missing := set(ids) - set(given):
            raise ValueError(f"templates has none for id {min(missing)}. Give each id a mask.")
        return {label: _read_templates(given[label], [label], ndim)[label] for label in ids}
    many = isinstance(given, Sequence) or np.ndim(given) == ndim + 1
    masks = [np.asarray(mask) for mask in (given if many else [given])]
    if not masks or any(
        m.ndim != ndim or m.dtype.kind not in "buif" or not (m > 0).any() for m in masks
    ):
        raise ValueError(f"templates must be one or more {ndim}D masks, none of them empty.")
    shared = [Template(mask > 0) for mask in masks]
    return dict.fromkeys(ids, shared)
