"""The surfaces of objects in a volume, as triangles."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..base.blocks import Block, Blocks
from ..base.boxes import Box
from ..base.control import Cancel, stop_if
from ..base.label_index import LabelIndex
from ..methods.common.inputs import as_array, index_labels

_BLOCK_SIDES = (64, 128, 128)
_SIGMA, _REACH = 1.0, 2
_KEPT = 0.51
"""The mask's share beside its blur. Above a half, every voxel stays on its side of the surface."""


class Mesh(NamedTuple):
    vertices: np.ndarray
    """As indices of the labels."""
    faces: np.ndarray
    """Three vertices each, anticlockwise when seen from outside, with the axes as x, y and z."""


def meshes(
    labels: Any,
    ids: Iterable[int] | None = None,
    *,
    index: LabelIndex | None = None,
    cancel: Cancel = None,
) -> dict[int, Mesh]:
    """A closed surface for each of `ids` that is in the 3D `labels`; by default, for all.

    The labels may be lazy. Their `index`, if there is one, saves a pass over them.
    """
    if len((labels := as_array(labels)).shape) != 3:
        raise ValueError(f"Meshes need labels with 3 axes, not of shape {tuple(labels.shape)}.")
    index = index or index_labels(labels)
    found = {}
    for label in index.table(cancel).ids.tolist() if ids is None else ids:
        if places := index.find(label, cancel=cancel):
            found[label] = _joined(list(_pieces(labels, label, places, cancel)))
    return found


def _pieces(labels: Any, label: int, places: list[Box], cancel: Cancel) -> Iterator[Mesh]:
    """Block by block, so that a long thin object costs far less than its bounding box."""
    from skimage.measure import marching_cubes  # slow to import

    # Cube i has the voxels i - 1 and i at its corners.
    blocks = Blocks(tuple(n + 1 for n in labels.shape), _BLOCK_SIDES)
    corners: dict[Block, list[np.ndarray]] = {}
    for place in places:
        cubes = tuple(slice(span.start, span.stop + 1) for span in place)
        for block in blocks.touching(cubes):
            own = boxes.overlap(cubes, blocks.box(block))
            first = boxes.starts(own)
            corners.setdefault(block, []).extend([first, first + boxes.shape_of(own)])
    for points in corners.values():
        stop_if(cancel)
        box = boxes.between(np.min(points, axis=0) - 1, np.max(points, axis=0))
        mask = boxes.read_padded(labels, box, [_REACH] * 3) == label
        blur = ndi.gaussian_filter(mask, _SIGMA, radius=_REACH, output=np.float32)
        field = (np.float32(_KEPT) * mask + (1 - _KEPT) * blur)[(slice(_REACH, -_REACH),) * 3]
        if field.min() < 0.5 < field.max():
            vertices, faces, *_ = marching_cubes(field, 0.5, gradient_direction="ascent")
            yield Mesh(vertices.astype(float) + boxes.starts(box), faces)


def _joined(pieces: list[Mesh]) -> Mesh:
    """With one vertex where two pieces each have their own."""
    firsts = np.cumsum([0] + [len(piece.vertices) for piece in pieces])
    vertices = np.concatenate([piece.vertices for piece in pieces])
    faces = np.concatenate([p.faces + first for p, first in zip(pieces, firsts, strict=False)])
    if len(pieces) == 1:
        return Mesh(vertices, faces)
    # A vertex lies strictly within an edge or a cube of the grid, and each holds at most one.
    cells = (np.floor(vertices) + np.ceil(vertices)).astype(int) + 2
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    _, kept, new = np.unique(keys, return_index=True, return_inverse=True)
    return Mesh(vertices[kept], new[faces])
