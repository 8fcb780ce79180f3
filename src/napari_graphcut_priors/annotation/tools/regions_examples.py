"""Reading the example objects that become the Regions panel's targets and templates.

This is no gesture: only the packed example is logged, so a replay needs no other layer.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.memory import require
from ...base.planes import Plane, Position, free_axes
from ...methods.common.prior_choices import Target
from .regions import RegionPainter
from .scheduler import Job

MaskOf = Callable[[Position], np.ndarray]


def read_example(
    tool: RegionPainter, mask_of: MaskOf, position: Position, keep: Callable[[Target], None]
) -> None:
    """On the worker, once the present result is there."""

    def command() -> None:
        scope = tool.scope(position)
        arguments = tool.document.image.arguments(scope)
        whole = boxes.whole(arguments["image"].shape)
        require(16 * boxes.size_of(whole), "Taking an example", "Crop the image.")

        def compute(_: Callable[[], bool]) -> Target:
            return Target.of(arguments["image"][whole], mask_of(scope), arguments["spacing"])

        tool.scheduler.start(Job(compute, keep, replaceable=False))

    tool.scheduler.queue(command, after_result=True)


def piece_at(labels: Any, point: tuple[int, ...]) -> MaskOf:
    def piece(scope: Position) -> np.ndarray:
        plane, at = Plane(labels, scope), tuple(point[axis] for axis in free_axes(scope))
        values = plane[boxes.whole(plane.shape)]
        if not all(0 <= i < n for i, n in zip(at, values.shape, strict=True)) or not values[at]:
            raise ValueError("There is no object under the cursor.")
        pieces = ndi.label(values == values[at])[0]
        return pieces == pieces[at]

    return piece


def strokes_of(tool: RegionPainter, label: int) -> MaskOf:
    """A closed stroke counts with what it encloses."""

    def painted(scope: Position) -> np.ndarray:
        mask = np.zeros(Plane(tool.document.labels, scope).shape, bool)
        for drawn in tool.document.record(label).strokes:
            if tool.scope(drawn.position) == scope:
                mask[tuple(drawn.lifted()[:, free_axes(scope)].T)] = True
        if not mask.any():
            raise ValueError("This class has no strokes here to take a target from.")
        return ndi.binary_fill_holes(mask)

    return painted
