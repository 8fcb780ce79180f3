"""Checks on what the caller passes, shared by the segmenters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ...base.blocks import Blocks
from ...base.label_index import LabelIndex
from ...base.spacing import read_spacing
from ...base.stored import filled_blocks
from ...cues.membranes import WIDTHS_PER_OBJECT
from ...image.picture import Boundary, Picture
from ...models.object_model import ObjectModel
from .marks import as_ids, check_shape

_LARGEST_ZOOM = 16
"""Between a model's examples and an image. Beyond it, their units must differ."""


def as_array(given: Any) -> Any:
    """Anything with a shape stays as it is, so that a lazy array is not loaded."""
    return given if hasattr(given, "shape") else np.asarray(given)


def read_picture(
    image: Any,
    boundary: Boundary | Any,
    spacing: Sequence[float] | None,
    channel_axis: int | None,
    model: ObjectModel | None = None,
) -> tuple[Picture, float]:
    """The image, or the probability map if `boundary` is one, and the finest pixel size."""
    image = as_array(image)
    ndim = len(image.shape) - (channel_axis is not None)
    if ndim not in (2, 3) or 0 in image.shape or np.dtype(image.dtype).kind not in "buif":
        raise ValueError(
            f"image must be a 2D or 3D array of real numbers, not {image.dtype} of shape "
            f"{tuple(image.shape)}. Pick one time point, and set channel_axis if it has channels."
        )
    if channel_axis is not None:
        if not -ndim - 1 <= channel_axis <= ndim:
            raise ValueError(f"channel_axis {channel_axis} is not an axis of the image.")
        channel_axis %= ndim + 1
    sizes = read_spacing(spacing, ndim)
    relative = tuple(np.round(sizes / sizes.min(), 6).tolist())
    picture = Picture(image, "dark", relative, channel_axis)
    if model is not None:
        size = None if spacing is None else float(sizes.min())
        return _with_model(picture, boundary, model, size), float(sizes.min())
    if isinstance(boundary, str):
        return Picture(image, cast(Boundary, boundary), relative, channel_axis), float(sizes.min())
    check_shape(chances := as_array(boundary), picture.shape, "boundary")
    return Picture(chances, "bright", relative, may_be_padded=False), float(sizes.min())


def _with_model(
    picture: Picture, boundary: Any, model: ObjectModel, pixel_size: float | None
) -> Picture:
    if not isinstance(model, ObjectModel):
        raise ValueError("model must be what gc.learn gave. Open a saved one with gc.load_model.")
    lessons = model.lessons
    if not isinstance(boundary, str) or boundary not in ("auto", lessons.boundary):
        raise ValueError("model has learnt its own boundary. Leave out boundary, or the model.")
    if picture.channels != lessons.channels:
        raise ValueError(
            f"model learnt from {lessons.channels} channel(s), and the image has "
            f"{picture.channels}. Give the same channels, and set channel_axis."
        )
    zoom = lessons.pixel_size / pixel_size if lessons.pixel_size and pixel_size else 1.0
    if not 1 / _LARGEST_ZOOM <= zoom <= _LARGEST_ZOOM:
        raise ValueError(
            f"model learnt at a pixel size of {lessons.pixel_size:g}, and spacing gives "
            f"{pixel_size:g}. Use the same unit, or leave out spacing."
        )
    width = zoom * lessons.scale / (1 if model.has_lines else WIDTHS_PER_OBJECT)
    return replace(
        picture,
        boundary=lessons.boundary,
        network=model.network,
        width=width,
        outline=lessons.outline,
    )


def index_labels(labels: Any, name: str = "labels") -> LabelIndex:
    blocks = Blocks.of(tuple(labels.shape))
    return LabelIndex(lambda box: as_ids(labels[box], name), blocks, filled_blocks(labels, blocks))
