"""Training crops for the object network: simulated prompts on labelled objects, and the loss."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from ..base import boxes
from ..base.boxes import Box
from ..base.masks import dilated, id_changes
from ..image.filters import blur, resize
from .losses import cross_entropy, soft_iou
from .mlp import sigmoid
from .network import UNet
from .trainer import Batch
from .views import BEST_EXTENT, FINEST_STEP, KINDS, SIDE, Output, Prompts, View

_SURVEY_SHARE, _SURVEY_EXTENTS = 0.35, (7, 170)
"""Some crops are centred on the click and at any scale, as the first views of an object are."""
_TYPICAL_SPREAD = 0.35
_BOX_SHARE, _UNPROMPTED_SHARE, _CORRECTED_SHARE = 0.1, 0.15, 0.25
_USEFUL_EXTENTS = (9, 100)
"""Beyond these, a crop teaches nothing about other objects' outlines."""
_UNSEEN_WEIGHT = 0.15
"""Of pixels that nobody looked at, as weak examples of background, if there is no teacher."""
_MAP_WEIGHTS = {Output.OBJECT: 4.0, Output.BOUNDARY: 1.5, Output.FOREGROUND: 1.0}
_QUALITY_WEIGHT, _KIND_WEIGHT = 0.8, 0.4


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """A labelled 2D image. Ids are small numbers."""

    channels: np.ndarray
    labels: np.ndarray
    seen: np.ndarray | None = None
    """Where 0 means background. By default, everywhere."""
    kinds: np.ndarray | None = None
    """By id: an index into `KINDS`, if known."""
    cells: np.ndarray | None = None
    """By id: the id of the cell that an organelle lies in, and else the id itself."""
    teacher: UNet | None = None
    """Says where objects are, beyond what was `seen`. With few examples, taking that for background
    would teach that only they are objects."""

    @cached_property
    def places(self) -> dict[int, Box]:
        return {n: box for n, box in enumerate(ndi.find_objects(self.labels), 1) if box}

    def mask(self, label: int, box: Box) -> np.ndarray:
        labels = self.labels[box]
        own = labels == label
        return own if self.cells is None else own | (self.cells.take(labels) == label)


def object_crop(
    scene: TrainingImage,
    label: int,
    rng: np.random.Generator,
    noise: float,
    typical: float | None = None,
) -> Batch:
    """One view of an object, with random prompts, scale, turn and greys.

    `noise` is the most that is added, as a share of the view's own deviation. If objects have
    a `typical` length, first views are only at about the scale for it.
    """
    place, limits = scene.places[label], boxes.whole(scene.labels.shape)
    own = scene.labels[place] == label
    click, length = _click(own, rng) + boxes.starts(place), max(own.shape)
    if survey := rng.random() < _SURVEY_SHARE:
        extent, centre = np.exp(rng.uniform(*np.log(_SURVEY_EXTENTS))), click
        if typical is not None:
            extent = BEST_EXTENT * length / typical * np.exp(rng.normal(0, _TYPICAL_SPREAD))
    else:
        extent = BEST_EXTENT * np.exp(rng.normal(-0.05, 0.25))
        centre = boxes.centre(place) + rng.normal(0, 0.1 * length, 2)
    steps = max(length / extent, FINEST_STEP) * np.exp(rng.normal(0, 0.08, 2))
    view = View.around(np.clip(centre, 0, np.subtract(scene.labels.shape, 1)), steps, limits)
    prompts = Prompts(click[None]) if survey else _prompts(scene, label, click, rng)
    mask = scene.mask(label, view.box)
    visible = np.count_nonzero(mask) / np.count_nonzero(scene.mask(label, place))
    useful = _USEFUL_EXTENTS[0] < length / steps.mean() < _USEFUL_EXTENTS[1]
    kind = None if scene.kinds is None else int(scene.kinds[label])
    return _crop(scene, view, prompts, mask, min(visible, 1), kind, useful, noise, rng)


def background_crop(
    scene: TrainingImage,
    length: float,
    rng: np.random.Generator,
    noise: float,
    centre: np.ndarray | None = None,
) -> Batch:
    """A view of `centre` or of any place, at the scale for objects of that `length`.

    If the place is background, a click there is to give no object.
    """
    centre = rng.integers(scene.labels.shape) if centre is None else centre
    steps = max(length / BEST_EXTENT * np.exp(rng.normal(0.2, 0.35)), FINEST_STEP) * np.ones(2)
    view = View.around(centre, steps, boxes.whole(scene.labels.shape))
    near = boxes.grown(boxes.around(centre[None]), 2, view.box)
    empty = not scene.labels[near].any() and (scene.seen is None or scene.seen[near].all())
    prompts = Prompts(centre[None]) if empty and rng.random() < 0.5 else Prompts()
    nothing = np.zeros(boxes.shape_of(view.box), bool)
    return _crop(scene, view, prompts, nothing, 0.0, None, True, noise, rng)


def _click(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mostly well inside, as people click."""
    pixels = np.flatnonzero(mask)
    tries = np.column_stack(
        np.unravel_index(rng.choice(pixels, rng.choice([1, 4, 12])), mask.shape)
    )
    reach = 0.3 * np.sqrt(pixels.size)
    turns = np.exp(2j * np.pi * np.arange(8) / 8) * np.array([[0.4], [0.8], [1.3]]) * reach
    around = np.rint(tries[:, None] + np.column_stack([turns.real.ravel(), turns.imag.ravel()]))
    y, x = np.moveaxis(np.clip(around + 1, 0, np.add(mask.shape, 1)).astype(np.intp), -1, 0)
    return tries[np.pad(mask, 1)[y, x].sum(axis=1).argmax()]


def _prompts(
    scene: TrainingImage, label: int, click: np.ndarray, rng: np.random.Generator
) -> Prompts:
    place, draw = scene.places[label], rng.random()
    size = np.array(boxes.shape_of(place))
    if draw < _UNPROMPTED_SHARE:
        return Prompts()
    if draw < _UNPROMPTED_SHARE + _BOX_SHARE:
        slack = np.rint(rng.normal(0.06, 0.07, (2, 2)).clip(-0.15) * size)
        box = boxes.between(boxes.starts(place) - slack[0], boxes.stops(place) + slack[1])
        return Prompts(box=box)
    dab = click + np.rint(rng.uniform(-1, 1, (12, 2)) * rng.choice([0, 1.5, 2.5])).astype(np.intp)
    marks, rivals = [click[None], dab], [np.empty((0, 2), np.intp)]
    around = boxes.grown(place, 0.3 * size + 2, boxes.whole(scene.labels.shape))
    mask = scene.mask(label, around)
    for _ in range(rng.integers(1, 4) if rng.random() < _CORRECTED_SHARE else 0):
        inside = rng.random() < 0.5 or mask.all()
        point = _click(mask == inside, rng) + boxes.starts(around)
        if inside and rng.random() < 0.4:
            marks.append(np.linspace(click, point, 30).astype(np.intp))  # a stroke
        (marks if inside else rivals).append(point[None])
    points = np.concatenate(marks)
    points = points[boxes.holds(around, points)]
    return Prompts(points[mask[tuple((points - boxes.starts(around)).T)]], np.concatenate(rivals))


def _crop(
    scene: TrainingImage,
    view: View,
    prompts: Prompts,
    mask: np.ndarray,
    visible: float,
    kind: int | None,
    useful: bool,
    noise: float,
    rng: np.random.Generator,
) -> Batch:
    inputs = view.inputs(_jittered(view.shown(scene.channels[:, *view.box]), noise, rng), prompts)
    focus = view.dabbed(prompts.marks) if prompts.box is None else view.framed(prompts.box)
    maps = np.stack([view.shown(mask), focus, *_outlines(scene, view)])
    turns, flip = int(rng.integers(4)), rng.choice([1, -1])
    inputs, maps = (np.rot90(m[..., ::flip], turns, (1, 2)) for m in (inputs, maps))
    target, focus, outline, outline_seen, separate, seen, unseen = maps
    if useful and scene.teacher is not None and unseen.any():
        separate = separate + unseen * sigmoid(scene.teacher(inputs[None])[0, Output.FOREGROUND])
        seen, unseen = seen + unseen, np.zeros_like(unseen)

    def loss(outputs: np.ndarray) -> tuple[float, np.ndarray]:
        odds, error, total = outputs[0], np.zeros(outputs.shape, np.float32), 0.0

        def add(channel: int | slice, term: tuple[float, np.ndarray]) -> None:
            nonlocal total
            total += term[0]
            error[0, channel] += term[1]

        per_pixel = {output: weight / SIDE**2 for output, weight in _MAP_WEIGHTS.items()}
        if useful:
            weight = per_pixel[Output.BOUNDARY] * outline_seen
            add(Output.BOUNDARY, cross_entropy(odds[Output.BOUNDARY], outline, weight))
            # What already looks like an object may be one that is not labelled yet.
            doubt = unseen * np.where(odds[Output.FOREGROUND] > 0, 0.2, 1).astype(np.float32)
            weight = per_pixel[Output.FOREGROUND] * (seen + _UNSEEN_WEIGHT * doubt)
            add(Output.FOREGROUND, cross_entropy(odds[Output.FOREGROUND], separate, weight))
        if not focus.any():
            return total, error
        own = odds[Output.OBJECT]
        add(Output.OBJECT, cross_entropy(own, target, per_pixel[Output.OBJECT]))
        if visible:
            add(Output.OBJECT, soft_iou(own, target))
        found, wanted = own > 0, target > 0.5
        shared = np.count_nonzero(found & wanted)
        union = np.count_nonzero(found) + np.count_nonzero(wanted) / max(visible, 1e-3) - shared
        weight = _QUALITY_WEIGHT * focus / focus.sum()
        add(Output.QUALITY, cross_entropy(odds[Output.QUALITY], shared / max(union, 1), weight))
        if kind is not None and useful:
            right = (np.arange(len(KINDS)) == kind).astype(np.float32)[:, None, None]
            weight = _KIND_WEIGHT * target / (target.sum() + 1)
            add(slice(Output.KIND, None), cross_entropy(odds[Output.KIND :], right, weight))
        return total, error

    return inputs[None], loss


def _outlines(scene: TrainingImage, view: View) -> list[np.ndarray]:
    """All outlines and where they are known; separate objects, and where they are known or not."""
    spans = zip(view.box, boxes.shape_of(view.place), view.steps, strict=True)
    nearest = np.ix_(*((s.start + (np.arange(n) + 0.5) * d).astype(np.intp) for s, n, d in spans))
    labels = scene.labels[nearest]
    outline = id_changes(labels)
    separate = labels > 0
    seen = separate | (True if scene.seen is None else scene.seen[nearest])
    outline_seen = np.maximum(seen | outline, 0.2 * dilated(outline, 2))
    if scene.kinds is not None:
        separate &= scene.kinds.take(labels) > KINDS.index("bright")
    maps = np.zeros((5, SIDE, SIDE), np.float32)
    maps[:, *view.place] = outline, outline_seen, separate, seen, ~seen
    return list(maps)


def _jittered(shown: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """With another gamma, shading, blur and noise."""
    low = shown.min(axis=(1, 2), keepdims=True)
    shown = (shown - low + 1e-3) ** float(np.exp(rng.normal(0, 0.2)))
    spread = shown.std(axis=(1, 2), keepdims=True)
    if rng.random() < 0.2:
        shown = blur(shown, np.array([0, 1, 1]) * rng.uniform(0.4, 1))
    shown += spread * resize(rng.normal(0, rng.uniform(0, 0.3), (3, 3)), (SIDE, SIDE))
    if rng.random() < 0.4:
        shown += spread * rng.uniform(0, noise) * rng.standard_normal(shown.shape, np.float32)
    return shown
