"""Images and labels from files, with their axes in the order T or Z, Y, X, C."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..base.stored import filled_blocks
from ..methods.common.marks import as_ids
from . import formats
from .arrays import Index, LazyArray, arranged, nbytes
from .image import UNNAMED, FileImage

_ORDER = "RTZYXC"


@dataclass(frozen=True)
class Layout:
    """What the user says about a file's axes."""

    axes: str | None = None
    """A letter for each stored axis, in place of the file's own."""
    channel_axis: int | None = None
    select: Mapping[str, int] = field(default_factory=dict)
    """By letter, the one index to keep."""


def open_image(path: Path, layout: Layout | None = None) -> FileImage:
    """A 2D or 3D image, perhaps with channels. A large one stays on disk until it is sliced."""
    layout = layout or Layout()
    stored = formats.read_stored(path, is_labels=False)
    image = _arrange(path, stored, _named(path, stored, layout), layout.select)
    if nbytes(image.array) >= formats.LAZY_FROM:
        return image
    array = np.asarray(image.array)
    if "S" in stored.axes and image.channel_axis is not None and array.shape[-1] <= 4:
        colours = array[..., : 3 if array.shape[-1] > 2 else 1]
        alpha = array[..., colours.shape[-1] :]
        if (alpha == alpha.max(initial=0)).all() or formats.has_suffix(path, formats.PICTURES):
            array = colours
        if (array == array[..., :1]).all():
            return replace(image, array=array[..., 0].copy(), axes=image.grid)
    return replace(image, array=array)


def open_labels(
    path: Path, layout: Layout | None = None, like: FileImage | None = None, *, ids: bool = True
) -> FileImage:
    """The stored ids, whatever a palette shows. With `ids` false, any numbers are let through.

    A file that has the stored shape of the image `like` is arranged as that was, and the
    selection in `layout` applies to those axes that the file has.
    """
    layout = layout or Layout()
    stored = formats.read_stored(path, is_labels=ids or not formats.has_suffix(path, formats.JPEG))
    if like is not None:
        # ImageJ files whose axes were never set call their slices channels.
        same = {UNNAMED, "C"} & set(stored.axes) and like.stored[0] == tuple(stored.array.shape)
        layout = Layout(like.stored[1] if same else None, None, layout.select)
    axes = _named(path, stored, layout)
    select = {a: at for a, at in layout.select.items() if like is None or a in axes}
    image = _arrange(path, stored, axes, select)
    source, coloured = image.array, image.channel_axis is not None

    def read(index: Index) -> np.ndarray:
        values = _grey(source[index], path, "S" in stored.axes) if coloured else source[index]
        return as_ids(values, str(path)) if ids else values

    shape = source.shape[: len(image.grid)]
    if nbytes(source) < formats.LAZY_FROM:
        array: Any = np.ascontiguousarray(read((slice(None),) * len(shape)))
    else:
        widened = {"f": np.uint64, "b": np.uint8}.get(source.dtype.kind) if ids else None
        as_stored = axes.replace(UNNAMED, "") in ("", image.axes) and shape == stored.array.shape
        filled = partial(filled_blocks, stored.array) if as_stored else None
        array = LazyArray(shape, np.dtype(widened or source.dtype), read, filled)
    return replace(image, array=array, axes=image.grid)


def _grey(colours: np.ndarray, path: Path, may_have_alpha: bool) -> np.ndarray:
    count = colours.shape[-1]
    values = colours[..., : 3 if count > 2 else 1]
    alpha = colours[..., values.shape[-1] :]
    opaque = np.iinfo(colours.dtype).max if colours.dtype.kind == "u" else 1
    if may_have_alpha and count in (2, 4) and np.isin(alpha, (0, opaque)).all():
        colours = values * (alpha > 0)
    if count > 4 or (colours != colours[..., :1]).any():
        raise ValueError(
            f"{path} has colours or channels, and labels need one id per pixel. Save it as a "
            "grey or a palette image, or pick a channel with --select C=0."
        )
    return colours[..., 0]


def _named(path: Path, stored: FileImage, layout: Layout) -> str:
    """A letter for each stored axis, or a message where that would be a guess."""
    shape, given = tuple(stored.array.shape), (layout.axes or "").upper()
    if given and not (len(given) == len(set(given) & set(_ORDER)) == len(shape)):
        raise ValueError(
            f"--axes {given} does not fit {path}, of shape {shape}. Give each axis one of the "
            "letters T, Z, Y, X, C and R."
        )
    # Of two axes of channels, the one that has a single entry is dropped later.
    axes = list(given or stored.axes.replace("S", "C"))
    if (channel := layout.channel_axis) is not None:
        if not -len(shape) <= channel < len(shape):
            raise ValueError(f"--channel-axis {channel} is no axis of {path}, of shape {shape}.")
        if axes[channel] != "C":
            axes = [UNNAMED if a in "CYX" else a for a in axes]
        axes[channel] = "C"
    unnamed = [at for at, axis in enumerate(axes) if axis == UNNAMED]
    free = [axis for axis in "ZYX" if axis not in axes] or ["T"]
    if len(unnamed) > len(free):
        unnamed = [at for at in unnamed if shape[at] > 1]
    for at, axis in zip(unnamed[::-1], free[::-1], strict=False):
        axes[at] = axis
    long = [axis for axis, size in zip(axes, shape, strict=True) if size > 1]
    may_be_colours = len(shape) > 2 and len(shape) - 1 in unnamed and shape[-1] in (2, 3, 4)
    if UNNAMED in long or len(set(long)) < len(long) or may_be_colours or not {"Y", "X"} <= {*axes}:
        example = ("TZYXC" if may_be_colours else "TCZYX")[-len(shape) :]
        raise ValueError(
            f"{path} does not say what its axes of shape {shape} are. Name them with --axes, "
            f"such as --axes {example}."
        )
    return "".join(axes)


def _arrange(path: Path, stored: FileImage, axes: str, select: Mapping[str, int]) -> FileImage:
    shape = tuple(stored.array.shape)
    if np.dtype(stored.array.dtype).kind not in "buif":
        raise ValueError(f"{path} holds {stored.array.dtype}, and an image needs real numbers.")
    # A single slice stays a stack only if the file did not name its axis.
    held = {
        at: 0
        for at, axis in enumerate(axes)
        if shape[at] == 1 and axis not in "YX" and (stored.axes[at] != UNNAMED or axis != "Z")
    }
    for axis, index in select.items():
        at = max(
            (at for at, a in enumerate(axes) if a == axis), key=shape.__getitem__, default=None
        )
        if at is None or axis in "YX" or not 0 <= index < shape[at]:
            raise ValueError(
                f"--select {axis}={index} does not fit {path}, which has the axes {axes} of shape "
                f"{shape}. Indices start at 0."
            )
        held[at] = index
    order = sorted(set(range(len(axes))) - set(held), key=lambda at: _ORDER.index(axes[at]))
    kept = "".join(axes[at] for at in order)
    if "R" in kept or {"T", "Z"} <= set(kept):
        raise ValueError(
            f"{path} has the axes {axes} of shape {shape}, where T is time and R the position. "
            f"Pick one with --select {kept[0]}=0."
        )
    # A size belongs to the axis that the file gave it to, whatever that is now called.
    names = [old if old in "ZYX" else new for old, new in zip(stored.axes, axes, strict=True)]
    sizes = {axes[at]: stored.sizes.get(names[at]) for at in order if axes[at] in "ZYX"}
    known = {axis: size for axis, size in sizes.items() if size}
    grid = [at for at, axis in enumerate(axes) if axis != "C"]
    as_stored = tuple(shape[at] for at in grid), "".join(axes[at] for at in grid)
    unit = stored.unit if known else None
    return FileImage(arranged(stored.array, held, order), kept, known, unit, as_stored)
