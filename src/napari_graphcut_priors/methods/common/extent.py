"""How marks divide into separate problems: by slice, and by distance."""

from typing import Literal, NamedTuple

import numpy as np

from ...base.planes import Position, lift_points
from ...base.spacing import is_very_uneven
from ...cues.membranes import estimate
from ...cues.objects.choice import with_boundary_near
from ...cues.sections import is_volume
from ...image.picture import Picture
from .marks import Marks, on_plane

_TILE = 256


class Part(NamedTuple):
    """A whole image or one of its slices, with the marks there."""

    picture: Picture
    marks: Marks
    position: Position

    def lifted(self, point: np.ndarray) -> tuple[int, ...]:
        return tuple(lift_points(point[None], self.position)[0].tolist())


def parts(
    picture: Picture,
    marks: Marks,
    extent: Literal["auto", "slice", "volume"],
    given: tuple[float | None, ...],
) -> list[Part]:
    if not len(marks):
        return []
    as_one = len(picture.shape) == 2 or extent == "volume"
    if not as_one and extent == "auto" and not is_very_uneven(picture.spacing):
        probe = marks.coordinates[[np.argmax(marks.ids > 0)]]
        seen = with_boundary_near(picture, probe)
        look = estimate(seen, probe, *given)
        as_one = look is not None and is_volume(seen, probe, look.width)
    if as_one:
        return [Part(picture, marks, (None,) * len(picture.shape))]
    found = []
    for z in np.unique(marks.coordinates[:, 0]).tolist():
        found.append(Part(picture.slice(z), on_plane(marks, 0, z), (z, None, None)))
    return found


def clusters(marks: Marks) -> list[Marks]:
    """Marks split where they lie so far apart that one window for all would be wasteful."""
    if np.ptp(marks.coordinates, axis=0).max() < _TILE:
        return [marks]
    tiles = (marks.coordinates - marks.coordinates.min(axis=0)) // _TILE
    tiles, tile_of = np.unique(tiles, axis=0, return_inverse=True)
    cluster_of = _components(tiles, 2)[tile_of.ravel()]
    return [marks.where(cluster_of == cluster) for cluster in range(cluster_of.max() + 1)]


def stroke_numbers(marks: Marks) -> np.ndarray:
    """Per mark, its stroke: marks of one id that touch. They count from 0, by id and by place."""
    rank = np.unique(marks.ids, return_inverse=True)[1]
    points, point_of = np.unique(np.c_[2 * rank, marks.coordinates], axis=0, return_inverse=True)
    return _components(points, 1)[point_of.ravel()]


def _components(points: np.ndarray, reach: int) -> np.ndarray:
    """Per point, its connected group, where points up to `reach` apart on each axis connect."""
    from scipy.sparse import coo_array, csgraph  # slow to import
    from scipy.spatial import KDTree

    near = KDTree(points).query_pairs(reach, p=np.inf, output_type="ndarray")
    links = coo_array((np.ones(len(near)), tuple(near.T)), shape=(len(points),) * 2)
    return csgraph.connected_components(links, directed=False)[1]
