"""Any image, by what its classes look like."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel, Progress
from ...base.masks import dilated
from ...cues.appearance import Model
from ...image.picture import Picture
from ...image.windows import GrowingWindow
from ..common.given_priors import Priors, read_priors
from ..common.inputs import read_picture
from ..common.marks import Marks, read_marks, seeds_with_background
from ..common.result import Optimum, Patch, Result
from .energy import RegionsCut, Task
from .grids import Pyramid
from .settings import RegionsSettings

MAX_CLASSES = 255

_WORKING_PIXELS = {2: 24_000, 3: 100_000}


@dataclass
class RegionsResult(Result):
    parts: list[Patch] = field(default_factory=list)
    """With `sub_models`: the parts that the classes consist of, numbered from 1."""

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
        of a background that is learned from the image's frame. With None, the image is divided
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
    task = Task(
        marks.coordinates,
        classes,
        len(ids),
        first=int(ids[0] == 0 and len(ids) > 1),
        surround=_surround(marks.coordinates, classes, ids),
        priors={ids.tolist().index(label): own for label, own in by_id.items()},
        model=model,
        settings=options,
        picture=picture,
        pixel_size=pixel_size,
        cancel=cancel,
    )
    report = progress or (lambda done, total: None)
    cut = _coarse_cut(picture, task)
    report(1, 2)
    labels, groups, energy, dropped = cut.finished()
    pyramid = cut.pyramid

    optimum: Optimum = "exact" if pyramid.box == picture.box else "window"
    if len(ids) != 2 or options.sub_models or any(own.nonlinear for own in by_id.values()):
        optimum = "local"
    elif pyramid.is_reduced:
        optimum = "band"
    result = RegionsResult(picture.shape, marks.ids.dtype, optimum, energy=energy)
    result.cleanup["dropped"] = dropped
    if seeds is None or options.sub_models:
        result.parts = _patches(labels, range(len(groups)), pyramid.box)
        result.parts = [part._replace(label=k) for k, part in enumerate(result.parts, 1)]
    if seeds is None:
        result.patches = result.parts
    else:
        if pyramid.box != picture.box:
            assert task.surround is not None
            everywhere = np.broadcast_to(True, picture.shape)
            result.patches.append(Patch(picture.box, everywhere, int(ids[task.surround])))
        result.patches += _patches(groups.astype(np.uint8)[labels], ids.tolist(), pyramid.box)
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


def _coarse_cut(picture: Picture, task: Task) -> RegionsCut:
    """In a window around the marks, which grows until the surround holds all of its open sides."""
    settings, spacing = task.settings, np.array(picture.spacing)
    unmarked = task.surround is not None and task.surround not in task.classes
    local = settings.connected and not settings.sub_models and task.surround is not None
    box = boxes.around(task.points) if local else picture.box
    # Pieces without marks can be small and many, and a coarse grid would lose them.
    usual = _WORKING_PIXELS[len(box)] * (1 if settings.connected or settings.sub_models else 12)
    budget = settings.working_pixels or usual
    extent = float((spacing * boxes.shape_of(box)).max())
    margin = max(4 * extent, 200) if unmarked else max(extent / 2, 32)
    growing = GrowingWindow(box, margin / spacing, picture.box)
    while True:
        box = growing.box
        box = picture.box if 3 * boxes.size_of(box) > boxes.size_of(picture.box) else box
        cut = RegionsCut(Pyramid(picture, box, settings.smoothness, budget), task)
        objects = dilated(cut.classes != task.surround, 12 if unmarked else 3)
        if box == picture.box or growing.holds(objects):
            return cut


def _patches(labels: np.ndarray, ids: Sequence[int], box: Box) -> list[Patch]:
    patches = (Patch(box, labels == k, label).tight() for k, label in enumerate(ids))
    return [patch for patch in patches if patch.mask.size]
