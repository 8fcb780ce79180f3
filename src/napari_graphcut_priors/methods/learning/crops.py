"""Random training crops from the caller's examples, for either network."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi

from ...base import boxes
from ...base.masks import dilated, id_changes
from ...cues.membranes import darkness, estimate
from ...image.filters import blur
from ...image.grids import downsampled, grid_shape, on_grid, sampled
from ...models.line_examples import LineMaps, line_crop
from ...models.mlp import sigmoid
from ...models.network import UNet
from ...models.object_examples import TrainingImage, background_crop, object_crop
from ...models.object_model import Lessons, untaught_network
from ...models.passes import line_maps, object_maps
from ...models.trainer import Batch
from ...models.views import BEST_EXTENT, grey_first
from .examples import Example, ExampleTile

Crops = Callable[[np.random.Generator], Batch]

_NOISE = 0.15
_BACKGROUND_SHARE, _BACKGROUND_SHARE_IF_COMPLETE = 0.08, 0.3
_FALSE_ALARM_SHARE = 0.7
"""Of the background crops, where the network sees an object that is known not to be one."""
_MOST_WORKING_PIXELS = 2**21
_SEARCHED = 1e6
"""For false alarms, in pixels of the working grid."""
_UNSEEN_WEIGHT = 0.3
"""Of pixels that nobody looked at, where the line network is held to what it said before."""
_MEMBRANE = 2
"""Its thickness, in working pixels."""


def object_crops(
    tiles: Sequence[ExampleTile], examples: Sequence[Example], lessons: Lessons, network: UNet
) -> Crops:
    """`network` shows where false alarms are to be expected."""
    scenes, alarms, teacher = {}, [], untaught_network(lessons)
    for tile, labels, complete in _shown(tiles, examples):
        picture = tile.picture
        corners = np.array([(0, 0), np.subtract(picture.shape, 1)])
        channels = picture.survey(picture.box, corners)[0].channels
        if picture.spacing != (1, 1):
            shape = grid_shape(picture.shape, np.reciprocal(picture.spacing))
            channels = downsampled(channels, shape)
            labels, complete = sampled(labels, shape), sampled(complete, shape)
        scenes[id(tile)] = scene = TrainingImage(
            grey_first(channels, network.inputs), labels, complete, teacher=teacher
        )
        if complete.any():
            spots = _false_alarms(scene, channels, lessons, network, _SEARCHED / len(tiles))
            alarms += [(scene, spot) for spot in spots]
    every = list(scenes.values())
    known = np.array([1.0 + np.asarray(scene.seen).sum() for scene in every])
    share = _BACKGROUND_SHARE_IF_COMPLETE if alarms else _BACKGROUND_SHARE
    chances = _chances(examples)

    def crop(rng: np.random.Generator) -> Batch:
        if rng.random() > share:
            example = examples[rng.choice(len(examples), p=chances)]
            return object_crop(scenes[id(example.tile)], example.label, rng, _NOISE, lessons.scale)
        if alarms and rng.random() < _FALSE_ALARM_SHARE:
            scene, spot = alarms[rng.integers(len(alarms))]
            return background_crop(scene, lessons.scale, rng, _NOISE, spot)
        scene = every[rng.choice(len(every), p=known / known.sum())]
        return background_crop(scene, lessons.scale, rng, _NOISE)

    return crop


def line_crops(
    tiles: Sequence[ExampleTile], examples: Sequence[Example], lessons: Lessons, network: UNet
) -> Crops:
    """`network` supplies the targets away from the examples."""
    maps: dict[int, LineMaps] = {}
    for tile, labels, _ in _shown(tiles, examples):
        if sum(own.line.size for own in maps.values()) > _MOST_WORKING_PIXELS:
            break
        picture = replace(tile.with_boundary(lessons.boundary), width=lessons.scale)
        if labels.any() and (look := estimate(picture, np.argwhere(labels)[::64])):
            corners = np.array([(0, 0), np.subtract(picture.shape, 1)])
            window = picture.read(picture.box, look.levels, corners)
            dark = darkness(picture, window, look.quantized())
            maps[id(tile)] = _line_targets(dark, sampled(labels, dark.shape), lessons, network)
    examples = [example for example in examples if id(example.tile) in maps]
    chances = _chances(examples)

    def crop(rng: np.random.Generator) -> Batch:
        example = examples[rng.choice(len(examples), p=chances)]
        own, box = maps[id(example.tile)], example.box
        spot = rng.integers(boxes.starts(box), boxes.stops(box))[None]
        centre = np.ravel(on_grid(example.tile.picture.box, spot, own.line.shape))
        return line_crop(own, centre + rng.normal(0, 8, 2), rng)

    return crop


def _shown(
    tiles: Sequence[ExampleTile], examples: Sequence[Example]
) -> list[tuple[ExampleTile, np.ndarray, np.ndarray]]:
    """Each tile with its labels and complete area, as if all other objects were not looked at."""
    kept = {id(tile): np.zeros(tile.labels.max() + 1, bool) for tile in tiles}
    for example in examples:
        kept[id(example.tile)][example.label] = True
    found = []
    for tile in tiles:
        shown = kept[id(tile)][tile.labels]
        found.append((tile, tile.labels * shown, tile.complete & (shown | (tile.labels == 0))))
    return found


def _chances(examples: Sequence[Example]) -> np.ndarray:
    roots = np.sqrt([example.length for example in examples])
    return roots / roots.sum()


def _false_alarms(
    scene: TrainingImage, channels: np.ndarray, lessons: Lessons, network: UNet, budget: float
) -> np.ndarray:
    """Up to 200 background pixels, each as likely as the network takes it for an object."""
    step, known = max(lessons.scale / BEST_EXTENT, 0.7), np.asarray(scene.seen)
    centre = boxes.around(boxes.centre(boxes.around_mask(known))[None])
    box = boxes.grown(centre, step * np.sqrt(budget) / 2, boxes.whole(known.shape))
    shape = grid_shape(boxes.shape_of(box), step)
    shown = downsampled(channels[:, *box], shape)
    alarm = sigmoid(object_maps(shown, network)[1]).astype(float) ** 2
    alarm *= ~dilated(sampled(scene.labels[box] > 0, shape), 3) & sampled(known[box], shape)
    if not alarm.any():
        return np.empty((0, 2), int)
    count = int(min(alarm.sum() / 20 + 1, 200))
    drawn = np.random.default_rng(0).choice(alarm.size, count, p=alarm.ravel() / alarm.sum())
    cells = np.column_stack(np.unravel_index(drawn, shape))
    return ((cells + 0.5) * boxes.shape_of(box) / shape).astype(np.intp) + boxes.starts(box)


def _line_targets(
    dark: np.ndarray, labels: np.ndarray, lessons: Lessons, network: UNet
) -> LineMaps:
    inside = labels > 0
    if lessons.outline == "middle":
        line = id_changes(labels)
    else:
        line = (dilated(inside, _MEMBRANE) & ~inside) | (
            inside & ~dilated(~inside) & id_changes(labels)
        )
    known = inside | line
    target = np.where(known, blur(line, 0.4), sigmoid(line_maps(dark, network)[0]))
    depth = ndi.distance_transform_edt(inside & ~line).astype(np.float32)
    weight = np.where(known, 1, np.float32(_UNSEEN_WEIGHT))
    return LineMaps(dark, target, weight, blur(depth, 0.7) * inside)
