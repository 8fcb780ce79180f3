"""A model of the caller's own objects, from a few finished ones."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np

from ...base.control import Cancel, Progress, stop_if
from ...base.parallel import on_two_threads
from ...models.file import StoredModel, read_model
from ...models.network import UNet
from ...models.object_model import ObjectModel, untaught_network
from ...models.trainer import Batch, Trainer, rates
from ..layers.learnt.model import LayersModel
from .checking import click_scores, first_lessons
from .crops import line_crops, object_crops
from .examples import Example, examples_in, read_tiles

STEPS = {"objects": 190, "lines": 90}
RATES = {"objects": 0.004, "lines": 0.002}
CROPS_PER_STEP = 8
_LAST_SHARE, _LAST_RATE = 0.3, 0.6
"""Of the steps and of the rate: the round that also learns from the examples held aside."""
_HELD_SHARE, _MOST_HELD, _FEWEST_TO_HOLD, _CHECK_CLICKS = 0.2, 12, 4, 12


def learn(
    images: Any,
    labels: Any,
    *,
    complete: Any = False,
    spacing: Sequence[float] | None = None,
    channel_axis: int | None = None,
    model: ObjectModel | None = None,
    progress: Progress = None,
    cancel: Cancel = None,
) -> ObjectModel:
    """Learn what the finished objects in `labels` look like.

    Parameters
    ----------
    images, labels
        Lists of 2D or 3D arrays that may differ in size, or one array each. In `labels`, 0 means
        "not looked at".
    complete
        True if 0 means background everywhere; or masks, one per image, of where it does.
    model
        An earlier model to go on from. The examples with the highest ids count as new to it.
    spacing, channel_axis, progress, cancel
        As for `segment_em`.

    Returns
    -------
    ObjectModel
        For ``model=``. Its `lessons` say what it found, and how it did on examples held aside.
        If learning did harm there, it keeps the weights that it started from.
    """
    if model is not None and not isinstance(model, ObjectModel):
        raise ValueError("model must be what gc.learn gave. Open a saved one with gc.load_model.")
    tiles, pixel_size = read_tiles(images, labels, complete, spacing, channel_axis, cancel)
    examples = examples_in(tiles)
    lessons = first_lessons(examples, tiles, cancel)
    network = untaught_network(lessons)
    if model is not None and all(
        getattr(model.lessons, name) == getattr(lessons, name) for name in ("boundary", "channels")
    ):
        network = model.network
    kind = "objects" if lessons.boundary == "texture" else "lines"
    crops = object_crops if kind == "objects" else line_crops
    last_steps = round(_LAST_SHARE * STEPS[kind])
    done = iter(range(1, STEPS[kind] + 1))

    def stepped() -> None:
        stop_if(cancel)
        if progress is not None:
            progress(next(done), STEPS[kind])

    held, rest = _split(examples, newest=model is not None)
    crop = crops(tiles, rest, lessons, network)
    learnt = _trained(network, crop, rates(RATES[kind], STEPS[kind] - last_steps), stepped)
    checked = held or examples
    clicks = -(-_CHECK_CLICKS // len(checked))
    before, after = (
        click_scores(ObjectModel(lessons, own), checked, clicks, cancel)
        for own in (network, learnt)
    )
    if _did_harm(after - before):
        after = before
    else:
        crop = crops(tiles, examples, lessons, learnt)
        network = _trained(learnt, crop, rates(_LAST_RATE * RATES[kind], last_steps), stepped)
    if progress is not None:
        progress(STEPS[kind], STEPS[kind])
    found: dict[str, Any] = {
        "pixel_size": None if spacing is None else pixel_size,
        "held_aside": len(held),
    }
    if held:
        found |= {"iou": float(after.mean()), "iou_before": float(before.mean())}
    return ObjectModel(lessons, network).with_lessons(**found)


def load_model(path: str | os.PathLike[str] | bytes) -> Any:
    """The model that `save` wrote to `path`, or that `to_bytes` gave."""
    kinds: list[type[StoredModel]] = [ObjectModel, LayersModel]
    if isinstance(path, bytes):
        return read_model(BytesIO(path), "The saved model", kinds)
    return read_model(path, str(path), kinds)


def _split(examples: list[Example], newest: bool) -> tuple[list[Example], list[Example]]:
    """Those to hold aside, and the rest."""
    count = min(round(_HELD_SHARE * len(examples)), _MOST_HELD) * (len(examples) >= _FEWEST_TO_HOLD)
    lengths = np.array([example.length for example in examples])
    order = np.random.default_rng(0).choice(
        len(examples), len(examples), replace=False, p=lengths / lengths.sum()
    )
    mixed = [examples[number] for number in order]
    if newest:
        mixed.sort(key=lambda example: -example.given_id)
    return mixed[:count], mixed[count:]


def _trained(
    network: UNet, crop: Callable[..., Any], schedule: list[float], stepped: Callable[[], None]
) -> UNet:
    """Rounded as in a file, so that a saved model gives the same results."""
    trainer, rng = Trainer(network), np.random.default_rng(len(schedule))

    def drawn() -> list[Batch]:
        return [crop(rng) for _ in range(CROPS_PER_STEP)]

    batches = drawn()
    for rate in schedule:
        _, batches = on_two_threads(partial(trainer.step, batches, rate), drawn)
        stepped()
    return UNet.of(trainer.network.halved())


def _did_harm(gains: np.ndarray) -> bool:
    """Whether the mean gain is below zero by more than its standard error, or than 0.01."""
    return bool(gains.mean() < -min(max(gains.std() / np.sqrt(gains.size), 0.01), 0.04))
