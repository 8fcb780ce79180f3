"""Train the two networks of `cues/layers/rings.py`, on generated images only.

python -m training.fit_rings sheaths
python -m training.fit_rings wall --images 8000 --steps 3000
"""

import sys
from functools import partial

import numpy as np

from napari_graphcut_priors.cues.layers.rings import sheath_inputs, wall_inputs
from napari_graphcut_priors.models.losses import class_entropy
from napari_graphcut_priors.models.network import UNet

from .descent import arguments, descend
from .generators import rings

CROP, WIDTHS = 72, (16, 32, 32, 32)


def sheath_example(rng, drawn):
    inputs, labels = drawn
    y, x = rng.integers(0, len(labels) - CROP + 1, 2)
    return inputs[:, y : y + CROP, x : x + CROP], labels[y : y + CROP, x : x + CROP]


def draw_sheaths(rng):
    image, labels = rings.fibres(rng)
    return sheath_inputs(image.astype(np.float32)), labels


def wall_example(rng, drawn):
    """From strokes, or from the slice before, whose labels are a little off."""
    images, depths = drawn
    images = images.clip(0) ** np.float32(np.exp(rng.normal(0, 0.2)))
    if rng.random() < 0.35 and depths[0, 1].max() > 2:
        inputs = wall_inputs(images[0], strokes=rings.wall_strokes(rng, depths[0]))
        return inputs, (depths[0] > 0).sum(axis=0)
    tilt = np.tensordot(rng.normal(0, 0.015, (2, 2)), np.indices(images[0].shape) - 32, 1)
    masks = (depths[0] + tilt + rng.normal(0, 0.5, (2, 1, 1)) + 0.5).clip(0, 1)
    return wall_inputs(images[1], before=(images[0], masks)), (depths[1] > 0).sum(axis=0)


def crop_from(pool, example, rng):
    turns, step = rng.integers(4), rng.choice([1, -1])
    inputs, labels = (
        np.rot90(array, turns, (-2, -1))[None, ..., ::step]
        for array in example(rng, pool[rng.integers(len(pool))])
    )
    return inputs, partial(class_entropy, classes=labels)


RECIPES = {"sheaths": (draw_sheaths, sheath_example, 2), "wall": (rings.wall_pair, wall_example, 7)}

if __name__ == "__main__":
    name, rng = sys.argv.pop(1), np.random.default_rng(0)
    args, (draw, example, inputs) = arguments(__doc__, 1000, 2500), RECIPES[name]
    pool = [draw(rng) for _ in range(args.images)]
    descend(name, UNet.random(inputs, WIDTHS, 3), partial(crop_from, pool, example), args)
