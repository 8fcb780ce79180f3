"""Checks on what the caller passes, shared by the segmenters."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ...base.blocks import Blocks
from ...base.label_index import LabelIndex
from ...base.spacing import read_spacing
from ...base.stored import filled_blocks
from ...image.picture import Boundary, Picture
from .marks import as_ids, check_shape


def as_array(given: Any) -> Any:
    """Anything with a shape stays as it is, so that a lazy array is not loaded."""
    return given if hasattr(given, "shape") else np.asarray(given)


def read_picture(
    image: Any, boundary: Boundary | Any, spacing: Sequence[float] | None, channel_axis: int | None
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
    if isinstance(boundary, str):
        return Picture(image, cast(Boundary, boundary), relative, channel_axis), float(sizes.min())
    check_shape(chances := as_array(boundary), picture.shape, "boundary")
    return Picture(chances, "bright", relative, may_be_padded=False), float(sizes.min())


def index_labels(labels: Any, name: str = "labels") -> LabelIndex:
    blocks = Blocks.of(tuple(labels.shape))
    return LabelIndex(lambda box: as_ids(labels[box], name), blocks, filled_blocks(labels, blocks))
