#!/usr/bin/env python3
"""Each prior with and without, on real data, one JSON line each.

python benchmarks/priors.py nuclei-dsb

An object gets one short robot stroke, and nothing else is marked. Targets come from the truth of
another object: the next slice's, or the next cell's. With --own they come from the object's own,
as they always do in em-vnc, where methods such as "em volume" give `segment_em` one dab.
"""

import argparse
import json
import time
from itertools import pairwise

import imageio.v3 as iio
import numpy as np
from data import folder
from scipy import ndimage as ndi

import napari_graphcut_priors as gc
from napari_graphcut_priors.priors import BinCounts, Histogram, Moments, Volume


def cardiac():
    """The left ventricle's blood pool."""
    for path in sorted((folder() / "cardiac-acdc").glob("*_image.tif")):
        images, pools = iio.imread(path), iio.imread(str(path).replace("_image", "_labels")) == 3
        for z in range(len(images) - 1):
            if min(pools[z].sum(), pools[z + 1].sum()) > 80:
                yield images[z], pools[z], images[z + 1], pools[z + 1]


def nuclei():
    """One nucleus among others, in the 128 px around it."""
    image, labels = (iio.imread(folder() / f"nuclei-dsb/{n}.tif") for n in ("image", "labels"))
    crops = []
    for label in np.setdiff1d(
        labels[1:-1, 1:-1], [0, *labels[[0, -1]].flat, *labels[:, [0, -1]].flat]
    ):
        y, x = np.argwhere(labels == label).mean(axis=0).astype(int).clip(64, 448)
        box = np.s_[y - 64 : y + 64, x - 64 : x + 64]
        crops.append((image[box], labels[box] == label))
    return [(*a, *b) for a, b in pairwise(crops)]


def blood():
    """A whole white blood cell."""
    cells = [
        (iio.imread(path)[..., :3], iio.imread(str(path).replace("_image", "_labels")) > 0)
        for path in sorted((folder() / "wbc-nested").glob("*_image.png"))
    ]
    return [(*a, *b) for a, b in pairwise(cells)]


def profiles():
    """A cell's profile in EM."""
    images, labels = (iio.imread(folder() / f"em-vnc/{n}.tif") for n in ("image", "profiles2d"))
    cases = []
    for image, ids in zip(images[::4], labels[::4], strict=True):
        large = np.flatnonzero(np.bincount(ids.ravel()) > 800)
        cases += [(image, ids == label) * 2 for label in large[large > 0][::4]]
    return cases


def stroke(truth):
    """Along the row through the deepest point, over the middle 70% of the object there."""
    y, x = np.unravel_index(ndi.distance_transform_edt(truth).argmax(), truth.shape)
    runs = ndi.label(truth[y])[0]
    xs = np.flatnonzero(runs == runs[x])
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[y, xs[round(0.15 * len(xs)) : round(0.85 * len(xs))]] = 1
    return seeds


DATA = {"cardiac-acdc": cardiac, "nuclei-dsb": nuclei, "wbc-nested": blood, "em-vnc": profiles}
PRIORS = {
    "none": lambda image, mask: [],
    "volume": lambda image, mask: [Volume.of(mask)],
    "volume range": lambda image, mask: [Volume.of(mask, tolerance=0.3)],
    "bin counts": lambda image, mask: [BinCounts.of(image, mask)],
    "histogram l2": lambda image, mask: [Histogram.of(image, mask, "l2")],
    "histogram kl": lambda image, mask: [Histogram.of(image, mask, "kl")],
    "histogram bhattacharyya": lambda image, mask: [Histogram.of(image, mask)],
    "moments geometric": lambda image, mask: [Moments.of(mask)],
    "moments tchebyshev": lambda image, mask: [Moments.of(mask, basis="tchebyshev")],
}


def segment(method, image, seeds, other_image, other):
    options = {"channel_axis": -1 if image.ndim == 3 else None}
    if method.startswith("em "):
        dab = np.argwhere(seeds)[[seeds.sum() // 2]]
        return gc.segment_em(image, gc.Marks(dab), priors=PRIORS[method[3:]](other_image, other))
    if method in PRIORS:
        return gc.segment_regions(
            image, seeds, priors=PRIORS[method](other_image, other), **options
        )
    extra = {
        "parts": None,
        "template": {},
        "template at weight 0": {"shape_weight": 0},
        "template and volume range": {"priors": PRIORS["volume range"](other_image, other)},
    }[method]
    if extra is None:
        return gc.segment_regions(image, seeds, sub_models=True, **options)
    return gc.segment_shapes(image, seeds, other, **extra, **options)


def main():
    methods = [*PRIORS, "parts", "template at weight 0", "template", "template and volume range"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=DATA)
    parser.add_argument("methods", nargs="*", default=methods)
    parser.add_argument("--count", type=int, default=19)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--own", action="store_true")
    args = parser.parse_args()
    cases = list(DATA[args.data]())
    chosen = np.random.default_rng(args.seed).permutation(len(cases))[: args.count]
    for method in args.methods:
        scores, seconds = [], []
        for image, truth, *other in (cases[i] for i in chosen):
            seeds, began = stroke(truth), time.perf_counter()
            mask = (
                segment(method, image, seeds, *((image, truth) if args.own else other)).labels == 1
            )
            seconds.append(time.perf_counter() - began)
            scores.append((mask & truth).sum() / (mask | truth).sum())
        figures = {"iou": round(np.mean(scores), 3), "ms": round(1000 * np.median(seconds))}
        print(json.dumps({"data": args.data, "method": method} | figures), flush=True)


if __name__ == "__main__":
    main()
