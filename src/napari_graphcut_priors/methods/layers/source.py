"""The caller's arrays for a layered problem: checked, and read into scenes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base import boxes
from ...base.planes import Plane, Position, position_of
from ...cues.layers import layout
from ...image.picture import Picture
from ...mincut.links import check_memory
from ..common.inputs import as_array, read_picture
from ..common.marks import Marks, check_shape
from ..common.result import Result
from .scene import LayerCut, Orientation, Scene
from .settings import LayersSettings

MAX_LAYERS = 255


@dataclass(frozen=True)
class LayerInputs:
    picture: Picture
    spacing: tuple[float, ...]
    settings: LayersSettings
    mask: Any = None
    probabilities: Any = None

    @classmethod
    def of(
        cls,
        image: Any,
        spacing: Sequence[float] | None,
        channel_axis: int | None,
        settings: LayersSettings,
        mask: Any = None,
        probabilities: Any = None,
    ) -> "LayerInputs":
        picture, _ = read_picture(image, "edge", spacing, channel_axis)
        ndim = len(picture.shape)
        if (axis := settings.stacked_along) is not None:
            if not -ndim <= axis < ndim:
                raise ValueError(f"stacked_along {axis} is not an axis of a {ndim}D image.")
            settings = settings.model_copy(update={"stacked_along": axis % ndim})
        if mask is not None:
            check_shape(mask := as_array(mask), picture.shape, "mask")
        if probabilities is not None:
            probabilities = as_array(probabilities)
            if tuple(probabilities.shape[1:]) != picture.shape:
                raise ValueError(
                    f"probabilities has shape {tuple(probabilities.shape)}. Give one map of "
                    f"shape {picture.shape} per layer, on the first axis."
                )
        sizes = (1.0,) * ndim if spacing is None else tuple(map(float, spacing))
        return cls(picture, sizes, settings, mask, probabilities)

    @property
    def slice_axis(self) -> int:
        """The first axis of a volume that its layers are not stacked along."""
        return int(self.settings.stacked_along == 0)

    def plane(self, axis: int, z: int) -> "LayerInputs":
        """One slice of a stack, still unread."""
        position, picture, along = position_of(axis, z), self.picture, self.settings.stacked_along
        if along == axis:
            raise ValueError(f"stacked_along is {axis}, the axis of the slices. Pick another.")
        along = None if along is None else along - (along > axis)
        return LayerInputs(
            picture.slice(z, axis),
            self.spacing[:axis] + self.spacing[axis + 1 :],
            self.settings.model_copy(update={"stacked_along": along}),
            None if self.mask is None else Plane(self.mask, position),
            None if self.probabilities is None else Plane(self.probabilities, (None, *position)),
        )

    def scene(
        self,
        marks: Marks,
        ids: list[int],
        orientation: Orientation | None = None,
        like: np.ndarray | None = None,
        whole: bool = False,
    ) -> Scene:
        """Without an `orientation`, stacking goes the way of the marks, or of the labels `like`,
        and the scene is cropped to the mask unless it must be `whole`.
        """
        shape, axis = self.picture.shape, self.settings.stacked_along
        box, mask = orientation.box if orientation else boxes.whole(shape), None
        if self.mask is not None:
            check_memory(2 * boxes.size_of(box))
            mask = np.asarray(self.mask[box]) != 0
            if not (held := mask[*(marks.coordinates - boxes.starts(box)).T]).all():
                at = tuple(marks.coordinates[held.argmin()].tolist())
                raise ValueError(f"seeds marks {at}, which is outside mask. Remove that mark.")
            if orientation is None and not mask.any():
                raise ValueError("mask is empty. Set it where the layers are.")
            if orientation is None and not whole:
                mask = mask[box := boxes.around_mask(mask)]
        channels = math.prod(self.picture.array.shape) // math.prod(shape)
        per_pixel = 40 + 24 * channels + 24 * len(ids)
        if axis is not None and self.probabilities is None:
            per_pixel = 8 + 20 * channels + len(ids) // 2
        check_memory(boxes.size_of(box) * per_pixel)

        points = marks.coordinates
        classes = np.searchsorted(np.array(ids, np.uint64), marks.ids.astype(np.uint64))
        given = self._costs(box)
        if orientation is None:
            flipped = False
            if axis is not None and (like is not None or given is not None):
                flipped = layout.falls(np.argmin(given, 0) if like is None else like, axis)  # type: ignore[arg-type]
            elif axis is not None:
                flipped = layout.descends(points, classes, axis) > 0.5
            orientation = Orientation(box, axis or 0, flipped)
        raw = self.picture.raw(box)
        scene = Scene(
            orientation, raw, self.spacing, ids, points, classes, self.settings, mask, given
        )
        return Scene.of(orientation, scene)

    def _costs(self, box: boxes.Box) -> np.ndarray | None:
        if self.probabilities is None:
            return None
        maps = np.asarray(self.probabilities[(slice(None), *box)], np.float32)
        if not np.isfinite(maps).all() or maps.min() < 0:
            raise ValueError("probabilities must be finite and not negative. Apply a softmax.")
        return -np.log(maps / np.maximum(maps.sum(axis=0), 1e-30) + np.float32(1e-4))


def checked_ids(ids: list[int], name: str) -> list[int]:
    if not 2 <= len(ids) <= MAX_LAYERS:
        raise ValueError(
            f"{name} has {len(ids)} layers. Mark from 2 to {MAX_LAYERS}, and count what lies "
            "outside the tissue as one."
        )
    return ids


def record(result: Result, scene: Scene, solution: LayerCut, position: Position) -> None:
    """Add a scene's layers to a result, which is as good an optimum as its weakest part."""
    labels, terms, optimum, dropped = solution
    if dropped:
        result.cleanup["dropped"] += dropped
    result.patches += [patch.lifted(position) for patch in scene.patches(labels, scene.mask)]
    result.add_energy(terms)
    result.optimum = max(result.optimum, optimum, key=["exact", "band", "local"].index)
