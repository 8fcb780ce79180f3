"""How far one click's outline moves when the image is stored or magnified differently.

python benchmarks/invariance.py em-vnc --first-slice 10
"""

import argparse
import json
from itertools import islice

import numpy as np
import robot
from data import read
from em_tasks import shuffled_profiles

import napari_graphcut_priors as gc


def outline(image, seeds):
    return gc.segment_em(image, seeds).labels > 0


def doubled(array):
    return array.repeat(2, axis=0).repeat(2, axis=1)


def hot_pixel(image, seeds):
    image = image.astype(np.uint16)
    image[tuple(np.maximum(np.argwhere(seeds)[0] - 5, 0))] = 65535
    return outline(image, seeds)


CHANGES = {
    "16 bits": lambda image, seeds: outline(image * np.uint16(257), seeds),
    "contrast 0.4, in 8 bits": lambda image, seeds: outline(np.uint8(0.4 * image + 60), seeds),
    "hot pixel": hot_pixel,
    "black padding": lambda *both: outline(*(np.pad(a, 99) for a in both))[99:-99, 99:-99],
    "doubled": lambda image, seeds: outline(doubled(image), doubled(seeds)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--first-slice", type=int, default=0)
    args = parser.parse_args()
    images, truth = (
        read(f"{args.data}/{n}.tif")[args.first_slice :] for n in ("image", "profiles2d")
    )
    rng, scores = np.random.default_rng(0), {name: [] for name in CHANGES}
    for z, profile in islice(shuffled_profiles(truth, rng), 100):
        seeds = robot.click(profile, rng)
        plain = outline(images[z], seeds)
        for name, change in CHANGES.items():
            before, after = doubled(plain) if name == "doubled" else plain, change(images[z], seeds)
            scores[name].append((before & after).sum() / (before | after).sum())
    for name, ious in scores.items():
        row = np.median(ious), np.mean(ious), np.mean(np.array(ious) >= 0.95)
        print(
            name,
            json.dumps(
                dict(zip(("median", "mean", "share at 0.95"), np.round(row, 3), strict=True))
            ),
        )


if __name__ == "__main__":
    main()
