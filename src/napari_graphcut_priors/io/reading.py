"""Images and labels from files, with their axes in the order T or Z, Y, X, C."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..base.stored import filled_blocks
from ..image.geometry import UNNAMED, Geometry
from ..methods.common.marks import as_ids
from . import formats
from .arrays import Index, LazyArray, arranged, flipped, nbytes
from .image import FileImage, Storage, StoredImage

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
    stored = formats.read_stored(path, False, layout.select.get("R"))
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
            return replace(image, array=array[..., 0].copy())
    return replace(image, array=array)


def open_labels(
    path: Path, layout: Layout | None = None, like: FileImage | None = None, *, ids: bool = True
) -> FileImage:
    """The stored ids, whatever a palette shows. With `ids` false, any numbers are let through.

    A file that has the stored shape of the image `like` is arranged as that was, and the
    selection in `layout` applies to those axes that the file has. If both files say where they
    lie in space, the labels are flipped and turned to lie on the image.
    """
    layout = layout or Layout()
    is_labels = ids or not formats.has_suffix(path, formats.JPEG)
    stored = formats.read_stored(path, is_labels, layout.select.get("R"))
    if like is not None:
        stored = _aligned(path, stored, like.stored.space)
        # ImageJ files whose axes were never set call their slices channels.
        same = {UNNAMED, "C"} & set(stored.axes) and like.stored.shape == tuple(stored.array.shape)
        layout = Layout(like.stored.axes if same else None, None, layout.select)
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
    return replace(image, array=array)


def _aligned(path: Path, stored: StoredImage, space: Geometry | None) -> StoredImage:
    """With its axes named and running as those of the image that fills `space`."""
    own = stored.space
    if own is None or space is None or own.axes != space.axes or own.coincides(space):
        return stored
    axes = [stored.axes.index(axis) for axis in own.axes]
    moved, last = own.indices_in(space)[:-1], np.take(stored.array.shape, axes) - 1
    turn = np.rint(moved[:, :-1])
    # How far a corner is from where it would be, were the file only stored in another order.
    error = abs(moved[:, :-1] - turn) @ last + abs(moved[:, -1] - (turn < 0) @ last)
    if (turn @ turn.T == np.eye(len(axes))).all() and error.max() < 0.5:
        names, becomes = list(stored.axes), abs(turn).argmax(axis=0)
        for axis, to in zip(axes, becomes, strict=True):
            names[axis] = space.axes[to]
        backwards = [axis for axis, sign in zip(axes, turn.sum(axis=0), strict=True) if sign < 0]
        return StoredImage(flipped(stored.array, backwards), "".join(names), space)
    if own.is_placed and space.is_placed:  # or else one of them has lost its place on the way
        raise ValueError(
            f"{path} lies elsewhere in space than its image. Resample it onto the image's grid."
        )
    return stored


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


def _named(path: Path, stored: StoredImage, layout: Layout) -> str:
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


def _arrange(path: Path, stored: StoredImage, axes: str, select: Mapping[str, int]) -> FileImage:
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
    geometry = stored.geometry(axes).part([at for at in order if axes[at] != "C"], held)
    grid = [at for at, axis in enumerate(axes) if axis != "C"]
    storage = Storage(
        tuple(shape[at] for at in grid), "".join(axes[at] for at in grid), stored.space
    )
    return FileImage(arranged(stored.array, held, order), geometry, storage)
