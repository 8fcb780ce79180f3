"""Cells bounded by membranes, from one dab each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from ..base import boxes
from ..base.boxes import Box
from ..base.control import Cancel, Progress, stop_if
from ..base.planes import Plane, Position
from ..cues.basins import RIVAL, WALL
from ..cues.cell import find_cell
from ..cues.membranes import Appearance, estimate
from ..cues.picture import Boundary, Picture
from ..cues.sections import is_volume
from ..mincut import neighbourhood
from .em_energy import regions_problem, thesis_problem
from .em_priors import CellPriors
from .given_priors import ObjectPriors, Priors, read_priors
from .inputs import as_array, read_picture
from .marks import Marks, check_shape, read_marks
from .outline import Outline, Problem, outline
from .result import Patch, Result
from .settings import EMSettings

_GROUP_TILE = 256


def segment_em(
    image: Any,
    seeds: Any,
    *,
    background: Any = None,
    locked: Any = None,
    boundary: Boundary | Any = "dark",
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
    background
        An array of the image's shape. Where it is not zero, it marks what is no object, and
        claims its surroundings as a seed does.
    locked
        An array of the image's shape, such as the labels of finished objects. Where it is not
        zero no object may go, but it claims nothing more.
    boundary
        "dark" or "bright" lines, "edge" for steps, or a map of boundary probabilities.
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
    options = EMSettings.of(
        **settings, boundary=boundary if isinstance(boundary, str) else "bright"
    )
    picture, pixel_size = read_picture(image, boundary, spacing, channel_axis)
    if options.membrane_width is not None:
        options = options.model_copy(update={"membrane_width": options.membrane_width / pixel_size})
    marks = read_marks(seeds, picture.shape, "seeds")
    if not marks.ids.any():
        raise ValueError("seeds marks no object. Set a pixel inside a cell to an id of 1 or more.")
    masks = {}
    for name, mask in (("background", background), ("locked", locked)):
        if mask is not None:
            masks[name] = as_array(mask)
            check_shape(masks[name], picture.shape, name)

    ids = np.unique(marks.ids[marks.ids > 0]).tolist()
    by_id = read_priors(priors, ids, ids, picture.shape)
    if by_id and options.extent == "auto":
        options = options.model_copy(update={"extent": "volume"})

    result = Result(
        picture.shape, marks.ids.dtype, "band" if options.energy == "regions" else "exact"
    )
    scenes = _scenes(picture, marks, masks, options)
    jobs = [(scene, group) for scene in scenes for group in scene.groups(by_id)]
    for done, (scene, group) in enumerate(jobs, 1):
        stop_if(cancel)
        scene.segment(group, by_id.get(int(group.ids[0])), result, pixel_size, cancel)
        if progress is not None:
            progress(done, len(jobs))
    curved = any(own.nonlinear for own in by_id.values())
    if curved or (result.optimum == "exact" and len(jobs) > len(scenes)):
        result.optimum = "local"
    return result


class _Scene:
    """An image or one of its slices, in which objects are cut one after another."""

    def __init__(
        self,
        picture: Picture,
        marks: Marks,
        masks: dict[str, Any],
        settings: EMSettings,
        position: Position,
    ) -> None:
        self.picture, self.marks, self.masks = picture, marks, masks
        self.settings, self.position = settings, position
        count = settings.neighbours or {2: 8, 3: 6}[len(picture.shape)]
        self.neighbours = neighbourhood(count, picture.spacing)
        self.taken: list[Patch] = []

    def groups(self, priors: dict[int, ObjectPriors]) -> list[Marks]:
        """Each id's marks, split where they lie so far apart that one window would be wasteful."""
        groups = []
        for label in np.unique(self.marks.ids[self.marks.ids > 0]):
            own = self.marks.where(self.marks.ids == label)
            if (
                self.settings.energy == "thesis"
                or label in priors  # they speak of the object as a whole
                or np.ptp(own.coordinates, axis=0).max() < _GROUP_TILE
            ):
                groups.append(own)
                continue
            tiles = (own.coordinates - own.coordinates.min(axis=0)) // _GROUP_TILE
            tiles, tile_of = np.unique(tiles, axis=0, return_inverse=True)
            near = KDTree(tiles).query_pairs(2, p=np.inf, output_type="ndarray")
            links = coo_array((np.ones(len(near)), tuple(near.T)), shape=(len(tiles),) * 2)
            count, group_of = csgraph.connected_components(links, directed=False)
            groups += [own.where(group_of[tile_of.ravel()] == group) for group in range(count)]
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
        rivals = self.marks.where(self.marks.ids != label)

        def others(box: Box) -> np.ndarray:
            owners = rivals.mask(box) * np.uint8(RIVAL)
            for name, mask in self.masks.items():
                owners[np.asarray(mask[box]) != 0] = WALL if name == "locked" else RIVAL
            for patch in self.taken:
                if patch.label != label and boxes.size_of(both := boxes.overlap(patch.box, box)):
                    owners[boxes.within(both, box)][patch.mask[boxes.within(both, patch.box)]] = (
                        WALL
                    )
            return owners

        box = boxes.around(own.coordinates)
        mask = own.mask(box)
        if (clashes := others(box)[mask]).any():
            at = (*self.position[: -len(box)], *own.coordinates[clashes.argmax()].tolist())
            name = "locked" if clashes.max() == WALL else "background"
            raise ValueError(f"seeds and {name} both mark {at}. Remove one of the marks.")

        spacing = np.multiply(self.picture.spacing, pixel_size)
        extra = priors and CellPriors(priors, self.picture, self.position, spacing, own)
        reach, solution = int(np.abs(list(self.neighbours)).max()), None
        if settings.energy == "thesis":
            problem = thesis_problem(self.picture, own, others, self.neighbours, settings)
            solution = problem, outline(problem, reach, settings.clean_up, cancel)
        elif look := _appearance(self.picture, own, settings):
            result.estimates[label] = look.in_image_units(pixel_size)

            def at_reach(change: float) -> tuple[Problem, Outline]:
                odds = -settings.reach - change
                cell = find_cell(self.picture, look, own.coordinates, others, odds, cancel)
                cell = extra.roomy(cell) if extra else cell
                problem = regions_problem(self.picture, look, cell, own, self.neighbours, settings)
                return problem, outline(problem, reach, settings.clean_up, cancel)

            solution = extra.best(at_reach(0), at_reach) if extra else at_reach(0)
        if solution is not None:  # otherwise the image is blank here, and the marks are the object
            problem, found = solution
            if extra:
                found = extra.applied(problem, found, settings.clean_up, cancel)
            tight = boxes.around_mask(found.mask)
            box, mask = boxes.out_of(tight, problem.box), found.mask[tight]
            result.add_energy(found.energy)
            result.cleanup.update(found.cleanup)
        self.taken.append(Patch(box, mask, label))
        result.patches.append(self.taken[-1].lifted(self.position))


def _appearance(picture: Picture, marks: Marks, settings: EMSettings) -> Appearance | None:
    given = settings.membrane_width, settings.contrast, settings.noise
    return estimate(picture, marks.coordinates, *given)


def _scenes(
    picture: Picture, marks: Marks, masks: dict[str, Any], settings: EMSettings
) -> list[_Scene]:
    objects = marks.where(marks.ids > 0)
    as_one = len(picture.shape) == 2 or settings.extent == "volume"
    if not as_one and settings.extent == "auto":
        look = _appearance(picture, objects.where(np.array([0])), settings)
        as_one = look is not None and is_volume(picture, objects.coordinates[:1], look.width)
    if as_one:
        return [_Scene(picture, marks, masks, settings, (None,) * len(picture.shape))]
    scenes = []
    for z in np.unique(objects.coordinates[:, 0]).tolist():
        here, position = marks.coordinates[:, 0] == z, (z, None, None)
        flat = Marks(marks.coordinates[here, 1:], marks.ids[here])
        planes = {name: Plane(mask, position) for name, mask in masks.items()}
        scenes.append(_Scene(picture.slice(z), flat, planes, settings, position))
    return scenes
