"""Every object of an image, block by block."""

import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...base import boxes
from ...base.blocks import Blocks
from ...base.boxes import Box
from ...base.control import Cancel, Progress, stop_if
from ...base.parallel import spread
from ...image.picture import Boundary
from ...models.object_model import ObjectModel
from ..common.inputs import as_array, index_labels, read_picture
from ..common.marks import Marks, as_ids, check_shape, holding, read_marks, seeds_with_background
from ..common.result import Patch
from .cue import find_cue
from .divider import Divider
from .mosaic import layout_for, mosaic_of, read_region
from .result import DenseResult, Hierarchy
from .settings import DenseSettings
from .store import TileStore


def segment_all(
    image: Any,
    *,
    model: ObjectModel | None = None,
    labels: Any = None,
    seeds: Any = None,
    background: Any = None,
    region: Any = None,
    boundary: Boundary | Any = "auto",
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    out: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> DenseResult:
    """Label every object.

    Parameters
    ----------
    image
        2D or 3D; NumPy, dask, zarr or the like. It is read a block at a time.
    model
        From `learn`. By default the shipped weights are used.
    labels
        Finished objects, in an array of the image's shape. The result holds them as they are,
        and new objects get higher ids.
    seeds, background
        As for `segment_em`. An object that holds a seed gets its id, and one that holds a mark
        of background is left out.
    region
        An index such as ``numpy.s_[5, :512, :512]``. Only objects in there are labelled.
    out
        An array of the image's shape that receives the labels block by block.
    checkpoint
        A folder that keeps finished blocks, so that the same call goes on where it was
        interrupted. By default it lies beside `out`, if that is a zarr on disk. It is removed
        once `out` is complete; without `out`, the result is drawn from it.
    scheduler
        The address of a `dask.distributed` cluster to share the blocks among. By default they
        are shared among this machine's threads. The result is the same.
    boundary, spacing, channel_axis, progress, cancel
        As for `segment_em`. Progress counts blocks, and again as they are written to `out`.
    **settings
        Any field of `DenseSettings`.

    Returns
    -------
    DenseResult
        A `Result` with `object_confidence`, whose `at` gives the result for another `reach`.
    """
    options = DenseSettings.with_boundary(boundary, **settings)
    picture, pixel_size = read_picture(image, boundary, spacing, channel_axis, model)
    shape, box = picture.shape, read_region(region, picture.shape)
    if labels is not None:
        check_shape(labels := as_array(labels), shape, "labels")
    marks = _read_marks(seeds, background, labels, shape)
    if out is not None:
        _check_out(out, shape, [image, labels, seeds, background, boundary])
    options.check_fit(picture)

    if (cue := find_cue(picture, box, options.given(pixel_size))) is None:
        result = _only_given(shape, marks, labels)
        if out is not None:
            blocks = Blocks.of(shape)
            _write(
                result,
                out,
                [blocks.box(block) for block in blocks.touching(box)],
                box,
                None,
                cancel,
            )
        return result
    options.applied_to(cue.picture)
    tiling, outline = layout_for(picture, cue, box, options), options.outline
    if outline == "auto":
        outline = "middle" if model is None else picture.outline
    inner = outline == "inner" and not cue.separate
    tiles = TileStore(_beside(out) if checkpoint is None else Path(checkpoint))
    cores = [tiling.core(block) for block in tiling.blocks.touching()]
    steps = len(cores) * (1 if out is None else 2)

    def counted(first: int) -> Progress:
        return progress and (lambda done, _: progress(first + done, steps))

    divider = Divider(cue, tiling, marks, labels, False, inner)
    mosaic = mosaic_of(divider, tiles, scheduler, counted(0), cancel)
    if labels is not None and box != picture.box:
        ids = index_labels(labels).table(cancel).ids
        mosaic = replace(mosaic, largest_kept=int(ids.max(initial=0)))
    hierarchy = Hierarchy(mosaic, marks, labels, inner)
    result = DenseResult(shape, hierarchy.dtype, "local", hierarchy=hierarchy).at(options.reach)
    if out is None:
        return result
    _check_room(out, max(hierarchy.first_new_id - 1, *result.object_confidence, 0))
    _write(result, out, cores, box, counted(len(cores)), cancel)
    if tiles.folder is None:
        return result
    tiles.clear()
    return replace(result, base=out, hierarchy=None)


def _read_marks(seeds: Any, background: Any, labels: Any, shape: tuple[int, ...]) -> Marks:
    marks = Marks(np.empty((0, len(shape)), int), np.empty(0, np.uint8))
    if seeds is not None:
        marks = read_marks(seeds, shape, "seeds")
    marks = seeds_with_background(marks, background, shape)
    if labels is not None:
        for rows in Blocks.of(shape).split(marks.coordinates):
            points, box = marks.coordinates[rows], boxes.around(marks.coordinates[rows])
            held = as_ids(labels[box], "labels")[tuple((points - boxes.starts(box)).T)]
            if (clashes := (held != 0) & (held != marks.ids[rows])).any():
                at = tuple(points[clashes.argmax()].tolist())
                raise ValueError(f"labels holds another object at the mark {at}. Remove the mark.")
    return marks


def _only_given(shape: tuple[int, ...], marks: Marks, labels: Any) -> DenseResult:
    """The result for a blank image."""
    dtype = holding(np.uint32 if labels is None else labels.dtype, int(marks.ids.max(initial=0)))
    result = DenseResult(shape, dtype, "local", base=labels)
    for label in np.unique(marks.ids[marks.ids > 0]).tolist():
        own = marks.where(marks.ids == label)
        result.patches.append(Patch(box := boxes.around(own.coordinates), own.mask(box), label))
    return result


def _folder_of(array: Any) -> Path | None:
    """Of the store, if it is a zarr on disk."""
    zarr = sys.modules.get("zarr")
    on_disk = zarr and isinstance(getattr(array, "store", None), zarr.storage.LocalStore)
    return Path(array.store.root).resolve() if on_disk else None


def _beside(out: Any) -> Path | None:
    if (folder := _folder_of(out)) is None:
        return None
    return folder.with_name(
        ".".join([folder.name, *filter(None, out.path.split("/")), "checkpoint"])
    )


def _check_out(out: Any, shape: tuple[int, ...], inputs: list[Any]) -> None:
    if not hasattr(out, "__setitem__") or not hasattr(out, "shape"):
        raise ValueError("out must be an array, such as zarr.create_array makes.")
    check_shape(out, shape, "out")
    _check_room(out, 1)
    if getattr(out, "read_only", False) or (
        isinstance(out, np.ndarray) and not out.flags.writeable
    ):
        raise ValueError("out is read-only. Open it for writing.")
    for given in inputs:
        stored = _folder_of(given) and _folder_of(out)
        same = stored and _folder_of(given) / given.path == _folder_of(out) / out.path
        both_in_memory = isinstance(given, np.ndarray) and isinstance(out, np.ndarray)
        if given is out or same or (both_in_memory and np.may_share_memory(given, out)):
            raise ValueError("out is also an input, which it would overwrite. Give a new array.")


def _check_room(out: Any, label: int) -> None:
    if np.dtype(out.dtype).kind not in "iu" or np.iinfo(out.dtype).max < label:
        raise ValueError(f"out, of {out.dtype}, cannot hold id {label}. Use a wider integer type.")


def _write(
    result: DenseResult,
    out: Any,
    places: list[Box],
    region: Box,
    progress: Progress,
    cancel: Cancel,
) -> None:
    lock = threading.Lock()  # two blocks may share a chunk

    def write(place: Box) -> None:
        stop_if(cancel)
        values = result[box := boxes.overlap(place, region)]
        with lock:
            out[box] = values

    with spread(write, None) as written:
        for done, _ in enumerate(written(places), 1):
            if progress is not None:
                progress(done, len(places))
