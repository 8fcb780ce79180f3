"""A stroke as a correction of the labels that are there."""

from collections.abc import Callable

import numpy as np

from ...base import boxes
from ...base.planes import Plane, Position, free_axes
from ...methods.common.marks import Marks
from ...methods.common.result import Patch
from ...methods.common.settings import EditSettings
from ...methods.edit.api import edit
from ..document.document import Document
from ..document.strokes import Stroke
from .scheduler import Job


def correct(
    doc: Document,
    stroke: Stroke,
    id_of_ink: dict[int, int],
    settings: EditSettings,
    is_locked: Callable[[np.ndarray], np.ndarray],
    *,
    preview: bool,
    before: Callable[[], None] = lambda: None,
) -> None:
    """Start the job. Its result is one undo step, in which `before` runs first."""
    image, labels, locked = doc.image, doc.committed(), doc.committed(is_locked)
    groups: dict[Position, list[Marks]] = {}
    for plane, _, _ in stroke.by_plane():
        position = _scope(plane, settings)
        here = stroke.lies_in(plane)
        for ink, label in id_of_ink.items():
            points = np.unique(stroke.points[here & (stroke.inks == ink)], axis=0)
            if len(points):
                marks = Marks(points[:, free_axes(position)], np.uint64(label))
                groups.setdefault(position, []).append(marks)

    def compute(cancel: Callable[[], bool]) -> list[Patch] | None:
        patches, any_free = [], False
        for position, parts in groups.items():
            points, ids = (
                np.concatenate([getattr(m, k) for m in parts]) for k in ("coordinates", "ids")
            )
            box, walls = boxes.around(points), Plane(locked, position)
            free = ~walls[box][tuple((points - boxes.starts(box)).T)]
            any_free |= bool(free.any())
            result = edit(
                **image.arguments(position),
                labels=Plane(labels, position),
                strokes=Marks(points[free], ids[free]),
                locked=walls,
                cancel=cancel,
                **settings.model_dump(),
            )
            patches += [patch.lifted(position) for patch in result.patches]
        return patches if any_free or not groups else None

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
            if patches:
                before()
            write(patches)
        if found is None:
            doc.notice.emit("That object is locked. Unlock or reopen it first.")
        doc.corrected.emit(patches)
        doc.scheduler.settle()

    doc.scheduler.start(Job(compute, apply, replaceable=preview))


def _scope(plane: Position, settings: EditSettings) -> Position:
    """The last three axes, if the plane lies in them and the settings allow; else the plane."""
    outer = len(plane) - 3
    if settings.extent == "slice" or outer < 0 or None in plane[:outer]:
        return plane
    return (*plane[:outer], None, None, None)
