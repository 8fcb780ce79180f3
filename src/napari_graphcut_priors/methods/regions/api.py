"""Any image, by what its classes look like."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, Progress
from ...cues.appearance import Model, squared_distances
from ...cues.nearness import frame_of
from ..common.extent import stroke_numbers
from ..common.given_priors import ObjectPriors, Priors, read_priors
from ..common.inputs import read_picture
from ..common.marks import Marks, read_marks, seeds_with_background
from ..common.result import Optimum, Patch, Result
from .energy import RegionsCut, Task
from .objects import obey_priors, separated
from .search import solve
from .settings import RegionsSettings

MAX_CLASSES = 255


@dataclass
class RegionsResult(Result):
    parts: list[Patch] = field(default_factory=list)
    """With `sub_models`: the parts that the classes consist of, numbered from 1."""
    classes: dict[int, int] = field(default_factory=dict)
    """With `separate_objects`: each object's class, by its id."""

    @cached_property
    def sub_labels(self) -> np.ndarray:
        """The image of `parts`."""
        return Result(self.shape, np.dtype(np.uint16), self.optimum, self.parts).labels


def segment_regions(
    image: Any,
    seeds: Any = None,
    *,
    priors: Priors = (),
    background: Any = None,
    model: str | Model = "histogram",
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> RegionsResult:
    """Give every pixel to one of the scribbled classes.

    Parameters
    ----------
    image
        2D or 3D, with any number of channels. Three 8-bit channels are taken for RGB.
    seeds
        Integers of the image's shape, where 0 is unmarked; or `Marks`. A single class is cut out
        of a background that is learned from what lies around it. With None, the image is divided
        into as few one-coloured regions as describe it well.
    priors
        Terms from `gc.priors`. A list applies to the lowest id; a dict gives a list per id.
    background
        Where this array is not zero, it marks a class that gets the label 0.
    model
        A name from `RegionsSettings`, or a function that takes a class's `Samples` and returns a
        function from `Samples` to −ln p.
    spacing, channel_axis, progress, cancel
        As in `segment_em`.
    **settings
        Any field of `RegionsSettings`.

    Returns
    -------
    RegionsResult
        For a large image, its energy is that of the band of pixels around the borders.
    """
    options = RegionsSettings.of(**settings, model="histogram" if callable(model) else model)
    options.refusing(options.unused(seeded=seeds is not None))
    picture, pixel_size = read_picture(image, "edge", spacing, channel_axis)
    if seeds is None:  # with one class, the borders between parts are the only ones
        options = options.model_copy(update={"inner_borders": 1.0})
    marks = _read_marks(seeds, background, picture.shape)
    ids = np.unique(marks.ids)
    if len(ids) < 2:
        ids = np.insert(ids, 0, 0)
    if len(ids) > MAX_CLASSES:
        raise ValueError(f"seeds has {len(ids)} classes, over {MAX_CLASSES}. Merge some of them.")
    classes, objects = ids.searchsorted(marks.ids), ids[ids > 0].tolist()
    if seeds is None and priors:
        raise ValueError("priors need seeds, to say which class they are for.")
    by_id = read_priors(priors, np.unique(marks.ids).tolist(), objects[:1], picture.shape)
    by_class = {ids.tolist().index(label): own for label, own in by_id.items()}
    each = options.separate_objects  # then size, colours and moments are those of each object
    task = Task(
        marks.coordinates,
        classes,
        len(ids),
        first=int(ids[0] == 0 and len(ids) > 1),
        surround=_surround(marks.coordinates, classes, ids),
        priors={k: own._replace(nonlinear=()) if each else own for k, own in by_class.items()},
        model=model,
        settings=options,
        picture=picture,
        pixel_size=pixel_size,
        cancel=cancel,
    )
    report = progress or (lambda done, total: None)
    cut, (labels, groups, energy, dropped) = solve(task)
    report(1, 2)
    pyramid = cut.pyramid

    optimum: Optimum = "exact" if pyramid.box == picture.box else "window"
    if len(ids) != 2 or options.sub_models or any(own.nonlinear for own in by_id.values()):
        optimum = "local"
    elif pyramid.is_reduced:
        optimum = "band"
    result = RegionsResult(picture.shape, marks.ids.dtype, optimum, energy=energy)
    result.cleanup["dropped"] = dropped
    if seeds is None or options.sub_models:
        result.parts = _numbered(_patches(labels + 1, pyramid.box))
    classes = groups.astype(np.uint8)[labels]
    if seeds is None:
        result.patches = result.parts
    elif options.separate_objects:
        numbers, class_of = _objects(cut, classes, by_class, result)
        result.patches = _numbered(found := _patches(numbers, pyramid.box))
        result.classes = {n: int(ids[class_of[p.label]]) for n, p in enumerate(found, 1)}
        result.dtype, result.optimum = np.dtype(np.uint32), "local"
    else:
        if pyramid.box != picture.box:
            assert task.surround is not None
            everywhere = np.broadcast_to(True, picture.shape)
            result.patches.append(Patch(picture.box, everywhere, int(ids[task.surround])))
        for patch in _patches(classes + 1, pyramid.box):
            result.patches.append(patch._replace(label=int(ids[patch.label - 1])))
        result.patches = [patch for patch in result.patches if patch.label]
    report(2, 2)
    return result


def _read_marks(seeds: Any, background: Any, shape: tuple[int, ...]) -> Marks:
    if seeds is None and background is None:
        return Marks(np.empty((0, len(shape)), int), np.empty(0, np.uint16))
    marks = None if seeds is None else read_marks(seeds, shape, "seeds")
    if marks is None or not marks.ids.any():
        raise ValueError(
            "seeds marks no class. Scribble ids from 1 up, or pass neither seeds nor background "
            "to segment without marks."
        )
    return seeds_with_background(marks, background, shape)


def _surround(points: np.ndarray, classes: np.ndarray, ids: np.ndarray) -> int | None:
    """The background, or else the class whose marks lie around those of the others."""
    if ids[0] == 0:
        return 0 if len(ids) > 1 else None
    own = [points[classes == k][:, -2:] for k in range(len(ids))]
    widest = int(np.argmax([marks.var(axis=0).sum() for marks in own]))
    offsets = own[widest] - points[classes != widest][:, -2:].mean(axis=0)
    angles = np.sort(np.arctan2(*offsets.T))
    widest_gap = np.diff(angles, append=angles[0] + 2 * np.pi).max()
    return widest if widest_gap < 1.2 * np.pi else None


def _objects(
    cut: RegionsCut, classes: np.ndarray, priors: dict[int, ObjectPriors], result: Result
) -> tuple[np.ndarray, list[int]]:
    """Ids for the objects of each class but the background, over the window; and their classes.

    The background is the class with id 0, or else the one that holds most of the frame.
    """
    task, spacing = cut.task, cut.pyramid.spacing
    background = 0
    if not task.first:  # no class has the id 0
        background = int(np.bincount(classes[frame_of(classes.shape)]).argmax())
    at = tuple((task.points - boxes.starts(cut.pyramid.box)).T)
    strokes, marked = np.zeros(classes.shape, np.int32), np.full(classes.shape, -1, np.int16)
    strokes[at], marked[at] = stroke_numbers(Marks(task.points, task.classes)) + 1, task.classes
    features = cut.pyramid.features
    plain = features[:, around := classes == background].sum(axis=1) / max(around.sum(), 1)
    salience = np.sqrt(squared_distances(features, plain.reshape(-1, *[1] * classes.ndim)))
    objects, class_of, ids = np.zeros(classes.shape, np.int32), [background], {}
    for k in (k for k in range(task.count) if k != background):
        size = priors.get(k, ObjectPriors()).size / (task.pixel_size * spacing).prod()
        found = separated(classes == k, salience, strokes, spacing, size)
        np.add(found, len(class_of) - 1, out=objects, where=found > 0)
        ids[k] = range(len(class_of), len(class_of) + int(found.max()))
        class_of += [k] * len(ids[k])
    for k, own in priors.items():
        if own.nonlinear and k == background:
            raise ValueError(
                "priors are given for the background, which has no separate objects. "
                "Give them by id, or leave separate_objects off."
            )
        if own.nonlinear:
            result.add_energy(obey_priors(cut, k, own, objects, ids[k], marked))
    return objects, class_of


def _patches(numbers: np.ndarray, window: Box) -> list[Patch]:
    """One for each number from 1 up that is there, with that number as its label."""
    return [
        Patch(boxes.out_of(box, window), numbers[box] == number, number)
        for number, box in enumerate(ndi.find_objects(numbers), 1)
        if box is not None
    ]


def _numbered(patches: list[Patch]) -> list[Patch]:
    return [patch._replace(label=number) for number, patch in enumerate(patches, 1)]
