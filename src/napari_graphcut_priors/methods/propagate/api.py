"""Objects followed through a stack, from the slices on which they are known."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...base.boxes import Box
from ...base.control import Cancel, Progress
from ...base.label_index import LabelIndex
from ...base.parallel import spread
from ...base.stored import filled_blocks
from ...image.picture import Boundary, Picture
from ...models.object_model import ObjectModel
from ..common.given_priors import ObjectPriors, Priors, check_planar, read_priors
from ..common.inputs import as_array, index_labels, read_picture
from ..common.marks import as_ids, check_shape, holding
from ..common.result import Patch, Result
from ..common.settings import PropagateSettings
from .between import fill_between
from .step import Follower, style_of
from .sweep import Found, Front, Sweeper, pieces, united

Keys = dict[int, dict[int, Patch]]


def propagate(
    stack: Any,
    labels: Any,
    *,
    ids: Iterable[int] | None = None,
    background: Any = None,
    axis: int = 0,
    boundary: Boundary | Any = "auto",
    model: ObjectModel | None = None,
    priors: Priors = (),
    out: Any = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
    **settings: Any,
) -> Result:
    """Follow the objects in `labels` through the rest of the stack.

    Parameters
    ----------
    stack
        3D; NumPy, dask, zarr or memory-mapped. Only windows around the objects are read.
    labels
        Of the stack's shape, or the `Result` of another segmenter. What it holds is kept. A
        slice that holds an id is a key slice: that id's whole outline there.
    ids
        Those that travel; by default all. The others are walls.
    background
        An array of the stack's shape. Where it is not zero, no object may go.
    axis
        The one to travel along, not counting `channel_axis`.
    priors
        Terms from `gc.priors`, on each piece of an outline on each new slice. Arrays have the
        stack's shape. A list applies to every object; a dict gives a list per id.
    out
        An array that receives the labels block by block. It may be `labels` itself.
    scheduler
        The address of a `dask.distributed` cluster to share the objects among. By default they
        are shared among this machine's threads. The result is the same.
    boundary, model, spacing, channel_axis, progress, cancel
        As for `segment_em`. Progress counts slices.
    **settings
        Any field of `PropagateSettings`.

    Returns
    -------
    Result
        With `confidence` and `stops`. Its patches hold only what was added.
    """
    options = PropagateSettings.with_boundary(boundary, **settings)
    picture, pixel_size = read_picture(stack, boundary, spacing, channel_axis, model)
    if len(picture.shape) != 3 or not -3 <= axis < 3:
        raise ValueError(
            f"stack must be 3D and axis one of its axes, not {picture.shape} and {axis}."
        )
    axis %= 3
    check_shape(labels := as_array(labels), picture.shape, "labels")
    walls = [(labels, True)]
    if background is not None:
        check_shape(background := as_array(background), picture.shape, "background")
        walls.append((background, False))

    label_index = index_labels(labels)
    present = label_index.table(cancel).ids.tolist()
    chosen = present if ids is None else sorted(set(as_ids(list(ids), "ids").tolist()))
    if missing := set(chosen) - set(present):
        raise ValueError(
            f"ids has {min(missing)}, which labels does not hold. Paint it on a slice."
        )
    if not chosen:
        raise ValueError("labels holds no object to propagate. Paint one on a slice.")
    result = Result(picture.shape, holding(labels.dtype, present[-1]), "local", base=labels)
    if out is not None:
        check_shape(out, picture.shape, "out")
        if np.dtype(out.dtype).kind not in "iu" or np.iinfo(out.dtype).max < present[-1]:
            raise ValueError(
                f"out, of {out.dtype}, cannot hold id {present[-1]}. Use a wider type."
            )

    check_planar(by_id := read_priors(priors, chosen, chosen, picture.shape), axis)
    keys = {label: key_outlines(labels, label_index.find(label), label, axis) for label in chosen}
    follower = follower_for(picture, pixel_size, axis, walls, keys, options, by_id)
    reached: set[int] = set()

    def changed(z: int, _: dict[int, Found]) -> None:
        reached.add(z)
        if progress is not None:
            progress(len(reached), follower.depth)

    slices = reachable((z for outlines in keys.values() for z in outlines), follower.depth, options)
    sweeper = sweep(follower, keys, slices, changed, cancel, scheduler)
    for z, found in sorted(sweeper.found.items()):
        for label, outline in sorted(found.items()):
            result.patches.append(outline.patch.tight().lifted(follower.position(z)))
            result.confidence.setdefault(label, {})[z] = outline.confidence
            result.add_energy(outline.energy)
    for label, outlines in keys.items():
        known = result.confidence.get(label, {}) | dict.fromkeys(outlines, 1.0)
        result.confidence[label] = dict(sorted(known.items()))
    result.boundary = {label: style.boundary for label, style in follower.styles.items()}
    result.stops = sweeper.last_stops()
    if progress is not None:
        progress(follower.depth, follower.depth)
    if out is not None:
        _write(result, out, label_index)
    return result


def key_outlines(labels: Any, places: Iterable[Box], label: int, axis: int) -> dict[int, Patch]:
    """An object's outline on each slice, from the boxes that hold it."""
    parts = defaultdict(list)
    for box in places:
        masks = np.moveaxis(as_ids(labels[box], "labels") == label, axis, 0)
        for z, mask in enumerate(masks, box[axis].start):
            if mask.any():
                parts[z].append(Patch(box[:axis] + box[axis + 1 :], mask, label).tight())
    return {z: united(patches) for z, patches in sorted(parts.items())}


def follower_for(
    picture: Picture,
    pixel_size: float,
    axis: int,
    walls: list[tuple[Any, bool]],
    keys: Keys,
    settings: PropagateSettings,
    priors: dict[int, ObjectPriors] | None = None,
) -> Follower:
    picture = settings.applied_to(picture)
    pixel_size *= min(np.delete(picture.spacing, axis))
    styles, given = {}, settings.given(pixel_size)
    for label, outlines in keys.items():
        z, key = next(iter(outlines.items()))
        styles[label] = style_of(picture.slice(z, axis), key, given, settings.outline)
    return Follower(
        picture, axis, walls, styles, settings, priors=priors or {}, pixel_size=pixel_size
    )


def reachable(keys: Iterable[int], depth: int, settings: PropagateSettings) -> range:
    """The slices between the `keys`, and beyond them in the chosen direction."""
    known, reach = list(keys), settings.max_slices or depth
    first = min(known) - reach * (settings.direction != "down")
    last = max(known) + reach * (settings.direction != "up")
    return range(max(first, 0), min(last + 1, depth))


def sweep(
    follower: Follower,
    keys: Keys,
    slices: range,
    changed: Callable[[int, dict[int, Found]], None],
    cancel: Cancel,
    scheduler: str | None = None,
) -> Sweeper:
    """Fill `slices`, from the key slices in and next to them."""
    fronts: dict[int, list[Front]] = {1: [], -1: []}
    for outlines in keys.values():
        for (z, key), direction in itertools.product(outlines.items(), fronts):
            outermost = (max if direction == 1 else min)(outlines)
            unwanted = follower.settings.direction == ("up" if direction == 1 else "down")
            if z + direction in slices and not (unwanted and z == outermost):
                fronts[direction] += [Front(z, piece, 1.0, True) for piece in pieces(key)]
    follow = partial(follower.follow, cancel=None if scheduler else cancel)
    with spread(follow, scheduler, fewest=4) as advance:
        sweeper = Sweeper(follower, keys, slices, advance, changed, cancel)
        sweeper.run(fronts, follower.settings.sweeps)
    if follower.settings.energy != "thesis" and not follower.priors:
        fill_between(sweeper)
    return sweeper


def _write(result: Result, out: Any, label_index: LabelIndex) -> None:
    """In place only the patches; elsewhere every block that holds, or held, anything."""
    places = [patch.box for patch in result.patches]
    if out is not result.base:
        blocks = filled_blocks(result, label_index.blocks) | filled_blocks(out, label_index.blocks)
        places = [label_index.blocks.box(block) for block in sorted(blocks)]
    for box in places:
        out[box] = result[box]
