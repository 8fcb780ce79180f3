#!/usr/bin/env python3
"""The photos task on altered images, which no default was chosen on. One JSON line each."""

import json

import numpy as np
import product
from data import folder
from run import load, measure
from skimage.transform import rescale

rng = np.random.default_rng(0)


def scaled(case, factor):
    image = rescale(case["image"], factor, channel_axis=-1, preserve_range=True, order=1)
    others = {k: rescale(v, factor, order=0) for k, v in case.items() if k != "image"}
    return others | {"image": image.astype(np.uint8)}


def recoloured(case, change):
    return case | {"image": change(case["image"].astype(float)).clip(0, 255).astype(np.uint8)}


CHANGES = {
    "transposed": lambda case: {k: v.swapaxes(0, 1) for k, v in case.items()},
    "half the size": lambda case: scaled(case, 0.5),
    "twice the size": lambda case: scaled(case, 2),
    "a third of the contrast": lambda case: recoloured(case, lambda x: x / 3 + 85),
    "noise of 20": lambda case: recoloured(case, lambda x: x + rng.normal(0, 20, x.shape)),
    "16 bits": lambda case: case | {"image": case["image"] * np.uint16(257)},
    "grey": lambda case: recoloured(case, lambda x: x.mean(axis=-1, keepdims=True)),
}

if __name__ == "__main__":
    cases = load("photos", folder() / "photo-grabcut", 0)
    for name, change in CHANGES.items():
        scores = measure("photos", product.photos, [change(case) for case in cases])
        print(json.dumps({"change": name} | scores), flush=True)
