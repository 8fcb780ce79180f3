#!/usr/bin/env python3
"""One Split stroke on a false merge of two neurites in em-medulla, as a JSON line.

The stroke is a short line in one of the two. The peer is scikit-image's watershed of the whole
volume, from that stroke and from the deepest point of the other neurite's largest profile.
"""

import argparse
import json
import time

import numpy as np
import tifffile
from data import folder
from scipy import ndimage as ndi
from skimage.segmentation import watershed

import napari_graphcut_priors as gc


def merges(truth, least, count, rng):
    """Pairs of touching neurites that have at least `least` voxels each."""
    sizes = np.bincount(truth.ravel())
    pairs = np.column_stack([truth[::2, ::2, 1:].ravel(), truth[::2, ::2, :-1].ravel()])
    pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & ((sizes[pairs] > least) & (pairs > 0)).all(axis=1)]
    pairs, contact = np.unique(pairs, axis=0, return_counts=True)
    return rng.permutation(pairs[contact > 30])[:count]


def stroke_in(mask, z):
    depth = ndi.distance_transform_edt(np.pad(mask[z], 1))[1:-1, 1:-1]
    (y, x), half = np.unravel_index(depth.argmax(), depth.shape), int(0.6 * depth.max())
    return np.array([(z, y, u) for u in range(x - half, x + half + 1)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--least", type=int, default=100_000, help="voxels in each neurite")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peer", action="store_true", help="time the watershed once")
    args, scores, seconds = parser.parse_args(), [], []
    image, truth = (
        tifffile.imread(folder() / f"em-medulla/{n}.tif") for n in ("image", "neurons3d")
    )
    rng, new = np.random.default_rng(args.seed), int(truth.max()) + 1
    for own, other in merges(truth, args.least, args.count, rng):
        mask, labels = truth == own, np.where(truth == own, other, truth)
        stroke = stroke_in(mask, rng.choice(np.nonzero(mask[:, ::4, ::4])[0]))
        began = time.process_time()
        result = gc.edit(image, labels, gc.Marks(stroke, new), boundary="dark")
        seconds.append(time.process_time() - began)
        found = result.labels == new
        scores.append(round(float((found & mask).sum() / (found | mask).sum()), 2))
    figures = {"iou": round(np.mean(scores), 3), "each": scores}
    figures |= {"ms": round(1000 * np.median(seconds)), "most_ms": round(1000 * max(seconds[1:]))}
    if args.peer:
        markers = np.zeros(truth.shape, np.int32)
        markers[*stroke.T] = 1
        markers[*stroke_in(truth == other, (truth == other).sum(axis=(1, 2)).argmax()).T] = 2
        began = time.process_time()
        watershed(255 - ndi.gaussian_filter(image, 1), markers)
        figures["watershed_ms"] = round(1000 * (time.process_time() - began))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
