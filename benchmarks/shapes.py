#!/usr/bin/env python3
"""The experiments of Vu (2008), chapter 4, on generated shapes, one JSON line each."""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np

import napari_graphcut_priors as gc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from figures import TEMPLATES, iou, occluded, overlapping, stroke_in

BARS = {"background's grey": 70, "object's grey": 160, "a third grey": 245}


def summary(scores, seconds):
    return {
        "mean_iou": round(float(np.mean(scores)), 3),
        "least_iou": round(float(np.min(scores)), 3),
        "reach_0.93": f"{np.sum(np.array(scores) >= 0.93)}/{len(scores)}",
        "ms": round(1000 * float(np.median(seconds))),
    }


def one_object(bar, seed, starts, settings):
    """Four shapes at four levels of noise, each from several strokes."""
    scores, seconds = [], []
    for i, (name, noise) in enumerate((n, s) for n in TEMPLATES for s in (0, 10, 20, 30)):
        image, truth, seen = occluded(name, 100 * seed + i, noise, bar)
        for start in range(starts):
            stroke = stroke_in(seen, np.random.default_rng(start))
            began = time.perf_counter()
            labels = gc.segment_shapes(image, stroke, TEMPLATES[name], **settings).labels
            seconds.append(time.perf_counter() - began)
            scores.append(iou(labels == 1, truth))
    return summary(scores, seconds)


def three_objects(seed, count, settings):
    scores, seconds, right = [], [], 0
    for scene in range(count):
        image, seeds, masks = overlapping(100 * seed + scene)
        began = time.perf_counter()
        result = gc.segment_shapes(image, seeds, list(TEMPLATES.values()), **settings)
        seconds.append(time.perf_counter() - began)
        scores += [iou(result.mask(k), mask) for k, mask in enumerate(masks, 1)]
        right += sum(found.template == k - 1 for k, found in result.objects.items())
    return summary(scores, seconds) | {"right_template": f"{right}/{len(scores)}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--set", type=json.loads, default={}, help="settings, as JSON")
    args = parser.parse_args()
    for name, bar in BARS.items():
        print(json.dumps({"bar": name} | one_object(bar, args.seed, args.starts, args.set)))
    print(json.dumps({"objects": 3} | three_objects(args.seed, 2 * args.starts, args.set)))


if __name__ == "__main__":
    main()
