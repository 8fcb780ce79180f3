"""Cells bounded by membranes, from one click each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...base.boxes import Box, around, moved, shape_of
from ...base.control import Cancel, Progress, stop_if
from ...base.planes import Plane, free_axes
from ...image.picture import Boundary
from ...mincut import neighbourhood
from ...models.memo import remembering
from ...models.object_model import ObjectModel
from ...partition.watershed import RIVAL, WALL
from ..common.extent import Part, clusters, parts
from ..common.given_priors import ObjectPriors, Place, Priors, check_planar, read_priors
from ..common.inputs import as_array, read_picture
from ..common.marks import Marks, check_shape, read_marks
from ..common.outline import outline
from ..common.result import Patch, Result
from ..common.settings import EMSettings
from .claims import Claims
from .frames import limit_of, read_frames, with_first_marks
from .priors import CellPriors
from .search import Search
from .thesis import thesis_problem


@remembering()
def segment_em(
    image: Any,
    seeds: Any = None,
    *,
    boxes: Mapping[int, Any] | None = None,
    background: Any = None,
    locked: Any = None,
    boundary: Boundary | Any = "auto",
    model: ObjectModel | None = None,
    priors: Priors = (),
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> Result:
    """Outline the cell around each id's marks.

    Parameters
    ----------
    image
        2D or 3D; NumPy, dask, zarr or the like. Only windows around the marks are read.
    seeds
        Integers of the image's shape, where 0 is unmarked; or `Marks`.
    boxes
        By id, a box around its object, such as ``{1: np.s_[40:90, 120:200]}``. It stands in for
        seeds, or adds to them.
    background
        An array of the image's shape. Where it is not zero, it marks what is no object, and
        competes for the pixels around it as a seed does.
    locked
        An array of the image's shape, such as the labels of finished objects. Where it is not
        zero no object may go, but the pixels around it stay free.
    boundary
        "dark" or "bright" lines, "edge" for steps, "texture", or a map of boundary probabilities.
        "auto" chooses for each object, and `Result.boundary` says what it chose.
    model
        From `learn`. It brings its own boundary.
    priors
        Terms from `gc.priors`. A list applies to every object; a dict gives a list per id. A stack
        is then cut in 3D, unless ``extent="slice"`` makes their targets those of each slice.
    spacing, channel_axis
        As in scikit-image.
    progress, cancel
        ``progress(done, total)`` is called after each object. Once ``cancel()`` is true, the
        call raises `Cancelled`.
    **settings
        Any field of `EMSettings`.

    Returns
    -------
    Result
        Objects that hold their marks and do not overlap.
    """
    options = EMSettings.with_boundary(boundary, **settings)
    picture, pixel_size = read_picture(image, boundary, spacing, channel_axis, model)
    picture = options.applied_to(picture)
    unmarked = Marks(np.empty((0, len(picture.shape))), np.empty(0, np.uint8))
    marks = read_marks(unmarked if seeds is None else seeds, picture.shape, "seeds")
    frames = read_frames(boxes, picture.shape)
    if not marks.ids.any() and not frames:
        raise ValueError("seeds marks no object. Set a pixel inside a cell to an id of 1 or more.")
    masks = {}
    for name, mask in (("background", background), ("locked", locked)):
        if mask is not None:
            masks[name] = as_array(mask)
            check_shape(masks[name], picture.shape, name)
    marks = with_first_marks(marks, frames, picture, list(masks.values()))

    ids = np.unique(marks.ids[marks.ids > 0]).tolist()
    by_id = read_priors(priors, ids, ids, picture.shape)
    if by_id and options.extent == "auto":
        options = options.model_copy(update={"extent": "volume"})
    if len(picture.shape) == 3 and options.extent == "slice":
        check_planar(by_id, 0)

    result = Result(
        picture.shape, marks.ids.dtype, "band" if options.energy == "regions" else "exact"
    )
    found = parts(picture, marks, options.extent, options.given(pixel_size))
    scenes = [_Scene(part, masks, frames, options) for part in found if part.marks.ids.any()]
    jobs = [(scene, group) for scene in scenes for group in scene.groups(by_id)]
    for done, (scene, group) in enumerate(jobs, 1):
        stop_if(cancel)
        scene.segment(group, by_id.get(int(group.ids[0])), result, pixel_size, cancel)
        if progress is not None:
            progress(done, len(jobs))
    nonlinear = any(own.nonlinear for own in by_id.values())
    if nonlinear or (result.optimum == "exact" and len(jobs) > len(scenes)):
        result.optimum = "local"
    return result


class _Scene:
    """An image or one of its slices, in which objects are cut one after another."""

    def __init__(
        self, part: Part, masks: dict[str, Any], frames: dict[int, Box], settings: EMSettings
    ) -> None:
        free = free_axes(part.position)
        self.frames = {label: tuple(box[axis] for axis in free) for label, box in frames.items()}
        self.part, self.picture, self.marks = part, part.picture, part.marks
        self.masks = {name: Plane(mask, part.position) for name, mask in masks.items()}
        self.settings = settings
        self.neighbours = neighbourhood(settings.neighbours, self.picture.spacing)
        self.claims = Claims(self.marks, self.picture.shape)

    def groups(self, priors: dict[int, ObjectPriors]) -> list[Marks]:
        """Each id's marks, split where they lie so far apart that one window would be wasteful."""
        groups, order = [], np.argsort(self.marks.ids, kind="stable")
        labels, firsts = np.unique(self.marks.ids[order], return_index=True)
        for label, rows in zip(labels, np.split(order, firsts[1:]), strict=True):
            if not label:
                continue
            own = self.marks.where(rows)
            whole = self.settings.energy == "thesis" or label in priors  # they span the object
            groups += [own] if whole else clusters(own)
        return groups

    def segment(
        self,
        own: Marks,
        priors: ObjectPriors | None,
        result: Result,
        pixel_size: float,
        cancel: Cancel,
    ) -> None:
        label, settings = int(own.ids[0]), self.settings
        frame = self.frames.get(label)
        limit = frame and limit_of(frame, self.picture)

        def others(box: Box) -> np.ndarray:
            owners = self.claims.rivals(label, box)
            for name, mask in self.masks.items():
                marked = np.asarray(mask[box]).astype(bool, copy=False)
                np.copyto(owners, WALL if name == "locked" else RIVAL, where=marked)
            np.copyto(owners, WALL, where=self.claims.walls(label, box))
            if limit:
                owners[~moved(np.ones(shape_of(limit), bool), limit, box)] = WALL
            return owners

        box = around(own.coordinates)
        mask = own.mask(box)
        if (clashes := others(box)[mask]).any():
            at = self.part.lifted(own.coordinates[clashes.argmax()])
            name = "locked" if clashes.max() == WALL else "background"
            raise ValueError(f"seeds and {name} both mark {at}. Remove one of the marks.")

        place = Place(self.picture, pixel_size, own.coordinates.mean(axis=0), self.part.position)
        extra, solution = priors and CellPriors(priors, place), None
        if settings.energy == "thesis":
            problem = thesis_problem(self.picture, own, others, self.neighbours, settings)
            reach = int(np.abs(list(self.neighbours)).max())
            solution = problem, outline(problem, reach, settings.clean_up, cancel)
            result.boundary[label] = self.picture.boundary
        else:
            given = self.neighbours, settings, pixel_size, extra, cancel
            if answer := Search(self.picture, own, others, frame, *given).answer():
                solution = answer.problem, answer.outline
                result.estimates[label] = answer.look.in_image_units(pixel_size)
                result.boundary[label] = answer.boundary
            if not answer or answer.doubtful:
                result.doubtful.add(label)
        if solution is not None:  # otherwise the image is blank here, and the marks are the object
            problem, found = solution
            if extra:
                found = extra.applied(problem, found, settings.clean_up, cancel)
            box, mask, _ = Patch(problem.box, found.mask, label).tight()
            result.add_energy(found.energy)
            result.cleanup.update(found.cleanup)
        self.claims.take(patch := Patch(box, mask, label))
        result.patches.append(patch.lifted(self.part.position))
