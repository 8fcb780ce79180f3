"""A stroke as a correction of the labels that are there."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.boxes import Box
from ...base.control import Cancel
from ...base.masks import among, depth_in, parts_touching
from ...base.planes import Plane, Position, extent, free_axes
from ...image.pyramid import Sampled, enlarged
from ...io.arrays import LazyArray
from ...methods.cells.api import segment_em
from ...methods.common.marks import Marks
from ...methods.common.result import Patch, Result
from ...methods.common.settings import EditSettings, EMSettings, Settings, TissueSettings
from ...methods.dense.settings import DenseSettings
from ...methods.edit.api import edit
from ...methods.propagate.sweep import pieces, united
from ...models.memo import remembering
from ..document.document import Document
from ..document.learnt import note_rejected, with_model
from ..document.strokes import PlaneStrokes, Stroke
from ..document.turn import Turn
from .scheduler import Job

S = TypeVar("S", bound=Settings)

_CENTRAL = 0.5
"""A trim is in the middle of a piece within this share of the piece's radius."""
_FILLS = 0.7
"""A piece is one compartment if a click in it outlines this share of it."""
_CRUMBS = 0.25
"""What a trim leaves of a piece is crumbs below this share of its area, at half its thickness."""
_GRAZING, _NUDGE = 2.0, 1.5
"""A stroke grazes an outline if it goes less than the first beyond it, and then moves the outline
by the second at most. Both are in radii of the brush."""
_LEAST_RADIUS = 3.0
"""A finer brush counts as this wide, since compartments are found on a coarser grid."""
_MARGIN = 16
"""Around a change, in pixels: room to tell how thick the changed part is."""


def with_shared(settings: S, source: EMSettings) -> S:
    """`settings`, with the values that the panel shows once for all its methods."""
    own = {"extent", "reach"} if isinstance(settings, DenseSettings) else {"extent"}
    shared = source.model_dump(include=set(type(settings).model_fields) - own)
    return settings.model_copy(update=shared)


def repair_settings(doc: Document) -> EditSettings:
    own = doc.settings(EditSettings)
    return with_shared(own, doc.settings(EMSettings)) if EMSettings in doc.state else own


def tissue_arguments(doc: Document, position: Position, turn: Turn) -> dict[str, Any]:
    """The image and what the user has said about its membranes, for `segment_all` and `review`."""
    tissue = with_model(doc, TissueSettings(**doc.settings(EMSettings).in_common()))
    given = doc.image.arguments(position)
    given |= {"image": turn.array(given["image"]), "spacing": turn.each(given["spacing"])}
    return given | {k: v for k, v in tissue.items() if k != "reach"}


def outline_of(doc: Document, position: Position, marks: Marks | None, **arguments: Any) -> Result:
    """The panel's call of `segment_em`. Marks and patches are in the plane's own axes."""
    with remembering(doc.image.memo):
        return segment_em(**doc.image.arguments(position), seeds=marks, **arguments)


def coarse_outline(
    doc: Document, label: int, drawn: PlaneStrokes, marks: Marks | None, **settings: Any
) -> Result:
    """`segment_em` on the level of `drawn`. Marks and patches are on the plane's own pixels."""
    given, axes = doc.image.arguments(drawn.position, drawn.factors), free_axes(drawn.position)
    factors, shape = tuple(drawn.factors[axis] for axis in axes), given["image"].shape[:2]

    def on_level(points: np.ndarray) -> np.ndarray:
        return np.minimum(points // factors, np.subtract(shape, 1))

    seeds, frame = None, drawn.frame
    if marks is not None:  # where both brushes share a pixel, it is the object's
        ranked = marks.where(np.argsort(marks.ids == 0, kind="stable"))
        points, first = np.unique(on_level(ranked.coordinates), axis=0, return_index=True)
        seeds = Marks(points, ranked.ids[first])
    if frame:
        frame = boxes.around(on_level(np.array([boxes.starts(frame), boxes.stops(frame) - 1])))
    labels = Sampled(doc.labels, drawn.position, factors)

    def walls(box: Any) -> np.ndarray:
        others = ((values := labels[box]) != 0) & (values != label)
        return others if seeds is None else others & ~seeds.mask(box)

    locked = LazyArray(shape, np.dtype(bool), walls)
    given |= {"seeds": seeds, "boxes": frame and {1: frame}, "locked": locked}
    with remembering(doc.image.memo):
        result = segment_em(**given, **settings)
    plane = tuple(extent(drawn.position, doc.shape)[axis] for axis in axes)
    for number, (box, mask, _) in enumerate(result.patches):
        box, mask = enlarged(box, mask, factors, plane)
        if marks is not None:
            mask |= marks.where(marks.ids > 0).mask(box)
            mask &= ~marks.where(marks.ids == 0).mask(box)
        result.patches[number] = Patch(box, mask, 1).tight()
    return result


def profile_of(doc: Document, label: int, position: Position, labels: Any = None) -> Patch | None:
    """An object's pixels on a plane, in the whole array's axes."""
    labels = doc.committed() if labels is None else labels
    places = doc.label_index.find(label, extent(position, doc.shape)) + doc.previewed_boxes()
    places = [boxes.overlap(box, extent(position, doc.shape)) for box in places]
    parts = [Patch(box, np.asarray(labels[box]) == label, label) for box in places]
    parts = [part.tight() for part in parts if part.mask.any()]
    return united(parts) if parts else None


def flat(patch: Patch, position: Position) -> Patch:
    """The inverse of `Patch.lifted`."""
    box = tuple(patch.box[axis] for axis in free_axes(position))
    return Patch(box, patch.mask.reshape(boxes.shape_of(box)), patch.label)


def edited(
    doc: Document,
    position: Position,
    labels: Any,
    marks: Marks,
    locked: Any,
    settings: EditSettings,
    cancel: Cancel,
) -> list[Patch]:
    """The panel's call of `edit`. All is in the free axes of `position`."""
    arguments = doc.image.arguments(position) | with_model(doc, settings)
    with remembering(doc.image.memo):
        return edit(**arguments, labels=labels, strokes=marks, locked=locked, cancel=cancel).patches


def corrected(
    doc: Document,
    position: Position,
    outline: list[Patch],
    marks: Marks,
    walls: Plane,
    settings: EditSettings,
    cancel: Callable[[], bool],
) -> list[Patch]:
    """What marks of 1 and 0 make of an outline. All is in the plane's axes."""
    box = outline[0].box if outline else boxes.around(marks.coordinates)
    base = united([Patch(box, np.zeros(boxes.shape_of(box), bool), 1), *outline])
    labels = Result(walls.shape, np.dtype(np.uint8), "window", [base])
    marks = marks.where(~values_at(walls, marks.coordinates))
    if len(marks.ids):
        changes = edited(doc, position, labels, marks, walls, settings, cancel)
        changes = [_kept_near(patch, base, marks) for patch in changes]
        trimmed = [patch for patch in changes if patch.label == 0]
        labels.patches += whole_pieces(doc, position, base, marks, trimmed, settings, cancel)
        labels.patches += changes
    box = reduce(boxes.union, (patch.box for patch in labels.patches))
    return [Patch(box, mask, 1).tight()] if (mask := labels[box] > 0).any() else []


def _kept_near(change: Patch, outline: Patch, marks: Marks) -> Patch:
    """A change to an outline, less what strokes that only graze the outline must not reach.

    Such a stroke also touches the compartment across the membrane, and `edit` would take it all.
    Parts that are no thicker than the stroke is deep may still go, at any distance.
    """
    own = marks.where(marks.ids == change.label)
    box = boxes.union(change.box, boxes.around(own.coordinates))
    box = tuple(slice(span.start - _MARGIN, span.stop + _MARGIN) for span in box)
    changed, open_to_it = change.within(box), outline.within(box) != bool(change.label)
    if open_to_it.all():
        return change
    depth = ndi.distance_transform_edt(open_to_it)
    strokes, count = ndi.label(painted := own.mask(box))
    numbers = range(1, count + 1)
    deepest, radii = (
        np.array(ndi.maximum(x, strokes, numbers)) for x in (depth, depth_in(painted))
    )
    radii = radii.clip(_LEAST_RADIUS)
    if not (grazes := deepest < _GRAZING * radii).any():
        return change
    reach = deepest[grazes].max() + 1
    allowed = ~_near(depth > reach, reach) | _near(painted, _NUDGE * radii.max())
    allowed |= parts_touching(changed, np.append(False, ~grazes)[strokes])
    return change._replace(mask=(changed & allowed)[boxes.within(change.box, box)])


def whole_pieces(
    doc: Document,
    position: Position,
    profile: Patch,
    marks: Marks,
    trimmed: list[Patch],
    settings: EditSettings,
    cancel: Cancel,
) -> list[Patch]:
    """The pieces of a profile that a trim removes entirely. All is in the plane's axes.

    `edit` always leaves part of an object. A piece goes if that part is mere crumbs, or if the
    piece is one compartment and the trim lies in its middle or the profile has other pieces.
    """
    gone, parts = [], pieces(profile)
    for piece in parts:
        trim = marks.where(marks.ids == 0).mask(piece.box) & piece.mask
        if not trim.any() or (marks.where(marks.ids != 0).mask(piece.box) & piece.mask).any():
            continue
        rest, area = piece.mask & ~_covered(trimmed, piece.box), piece.mask.sum()
        depth = depth_in(piece.mask)
        if rest.sum() < _CRUMBS * area and depth_in(rest).max() < depth.max() / 2:
            gone.append(piece)
            continue
        pixels, dab = np.argwhere(piece.mask), np.argwhere(trim)
        middle = pixels[np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).argmin()]
        central = np.linalg.norm(dab - middle, axis=1).min() < _CENTRAL * np.sqrt(area / np.pi)
        if (central or len(parts) > 1) and depth[trim].max() > depth.max() / 2:
            click = Marks(dab + boxes.starts(piece.box))
            tissue = with_model(doc, TissueSettings(**settings.in_common()))
            found = outline_of(doc, position, click, cancel=cancel, **tissue).patches
            if (_covered(found, piece.box) & piece.mask).sum() > _FILLS * area:
                gone.append(piece)
    return [piece._replace(label=0) for piece in gone]


def _covered(patches: list[Patch], box: Box) -> np.ndarray:
    return united([Patch(box, np.zeros(boxes.shape_of(box), bool), 0), *patches]).within(box)


def _near(mask: np.ndarray, distance: float) -> np.ndarray:
    return ndi.distance_transform_edt(~mask) <= distance if mask.any() else mask


def values_at(labels: Any, points: np.ndarray) -> np.ndarray:
    box = boxes.around(points)
    return np.asarray(labels[box])[tuple((points - boxes.starts(box)).T)]


def correct(
    doc: Document,
    stroke: Stroke,
    id_of_ink: dict[int, int],
    locked_ids: np.ndarray,
    *,
    preview: bool,
    before: Callable[[list[Patch]], None],
) -> None:
    """Start the job. Its result is one undo step, in which `before` runs first."""

    def is_locked(values: np.ndarray) -> np.ndarray:
        return among(values.astype(np.uint64), locked_ids)

    settings, labels, locked = repair_settings(doc), doc.committed(), doc.committed(is_locked)
    used = np.isin(stroke.inks, list(id_of_ink))
    ids = np.array([id_of_ink[ink] for ink in stroke.inks[used].tolist()], np.uint64)
    planes = {plane: stroke.lies_in(plane)[used] for plane, *_ in stroke.by_plane()}
    points = stroke.points[used]

    def marks_on(position: Position, rows: np.ndarray) -> Marks:
        table = np.unique(np.column_stack([points[rows].astype(np.uint64), ids[rows]]), axis=0)
        return Marks(table[:, free_axes(position)].astype(np.intp), table[:, -1])

    def compute(cancel: Callable[[], bool]) -> list[Patch] | None:
        if not len(points):
            return []
        under = values_at(labels, points)
        if not (free := ~is_locked(under)).any():
            return None
        patches = []
        for scope in dict.fromkeys(_scope(plane, settings) for plane in planes):
            rows = free & np.any([planes[p] for p in planes if _scope(p, settings) == scope], 0)
            if rows.any():
                walls, marks = Plane(locked, scope), marks_on(scope, rows)
                found = edited(doc, scope, Plane(labels, scope), marks, walls, settings, cancel)
                patches += [patch.lifted(scope) for patch in found]
        for plane, rows in planes.items():
            whole = extent(plane, doc.shape)
            if any(boxes.overlap(patch.box, whole) != patch.box for patch in patches):
                continue  # a trim in 3D
            trimmed = [flat(patch, plane) for patch in patches if patch.label == 0]
            for victim in np.unique(under[rows & free & (ids == 0) & (under != 0)]).tolist():
                if profile := profile_of(doc, victim, plane, labels):
                    marks, profile = marks_on(plane, rows), flat(profile, plane)
                    gone = whole_pieces(doc, plane, profile, marks, trimmed, settings, cancel)
                    patches += [piece.lifted(plane) for piece in gone]
        return patches

    def write(patches: list[Patch]) -> None:
        for patch in patches:
            # The user's own brush may have locked a pixel since the job read it.
            free = ~is_locked(np.asarray(doc.labels[patch.box]))
            doc.write(patch._replace(mask=patch.mask & free))

    def apply(found: list[Patch] | None) -> None:
        patches = found or []
        if preview:
            doc.preview(patches, lambda: write(patches))
            return
        with doc.step():
            before(patches)
            write(patches)
            note_rejected(doc, (patch for patch in patches if patch.label == 0))
        if found is None:
            doc.notice.emit("That object is accepted, and so locked. Pick it with U to change it.")
        doc.corrected.emit(patches)
        doc.scheduler.settle()

    doc.scheduler.start(Job(compute, apply, replaceable=preview))


def _scope(plane: Position, settings: EditSettings) -> Position:
    """The last three axes, if the plane lies in them and the settings allow; else the plane."""
    outer = len(plane) - 3
    if settings.extent == "slice" or outer < 0 or None in plane[:outer]:
        return plane
    return (*plane[:outer], None, None, None)
