"""Error against the number of strokes, in 3D, beside a plain brush.

    python benchmarks/corrections.py

The machine segmentation joins the watershed fragments of em-medulla's second half by mean
boundary brightness. Each stroke goes on the largest error, in its largest cross-section. The
error is the share of voxels with the wrong id, away from the true borders.
"""

import json
import time

import numpy as np
import robot
from data import read
from scipy import ndimage as ndi
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array, csgraph
from skimage import morphology

import napari_graphcut_priors as gc

STROKES, SHOWN = 40, (0, 1, 2, 5, 10, 20, 40)


def dense(labels):
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def machine_segmentation(image, fragments):
    count = fragments.max() + 1
    totals, lengths = np.zeros((2, count * count))
    for axis in range(3):
        ids, grey = np.moveaxis(fragments, axis, 0), np.moveaxis(image, axis, 0)
        border = ids[1:] != ids[:-1]
        one, other = ids[1:][border], ids[:-1][border]
        pair = np.minimum(one, other) * count + np.maximum(one, other)
        totals += np.bincount(pair, grey[1:][border], count * count)
        lengths += np.bincount(pair, minlength=count * count)
    bright = (totals > np.quantile(image, 0.6) * lengths) & (lengths > 50)
    joins = coo_array(bright.reshape(count, count))
    return csgraph.connected_components(joins, directed=False)[1][fragments]


def as_targets(machine, truth):
    """The truth in the machine's ids where they match, and in new ids elsewhere."""
    shape = truth.max() + 1, machine.max() + 1
    overlap = np.bincount(
        np.ravel_multi_index((truth, machine), shape).ravel(), minlength=np.prod(shape)
    )
    overlap = overlap.reshape(shape)
    ids = shape[1] + np.arange(shape[0])
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    ids[rows] = np.where(overlap[rows, columns] > 0, columns, ids[rows])
    return ids[truth]


def next_stroke(labels, target, judged):
    wrong = (labels != target) & judged
    base = int(target.max()) + 1
    pair = np.bincount(labels[wrong].astype(int) * base + target[wrong]).argmax()
    error = wrong & (labels == pair // base) & (target == pair % base)
    z = error.sum(axis=(1, 2)).argmax()
    points = np.argwhere(robot.stroke(robot.largest(error[z])))
    return gc.Marks(np.insert(points, 0, z, axis=1), pair % base)


def plugin(image, labels, stroke):
    return gc.edit(image, labels, stroke, boundary="dark").labels


def brush(image, labels, stroke):
    """A ball 11 voxels wide, moved along the same stroke."""
    points = stroke.coordinates[:, None] + np.argwhere(morphology.ball(5)) - 5
    labels[tuple(points.reshape(-1, 3).clip(0, np.subtract(labels.shape, 1)).T)] = stroke.ids[0]
    return labels


def main():
    image, fragments, truth = (
        read(f"em-medulla/{n}.tif")[125:] for n in ("image", "watershed", "neurons3d")
    )
    machine = machine_segmentation(image, dense(fragments))
    target = np.uint16(as_targets(machine, dense(truth)) + 1)
    judged = ndi.maximum_filter(truth, 3) == ndi.minimum_filter(truth, 3)
    for method in (plugin, brush):
        labels, errors, seconds = np.uint16(machine + 1), {}, []
        for strokes in range(STROKES + 1):
            if strokes in SHOWN:
                errors[strokes] = round(100 * ((labels != target) & judged).sum() / judged.sum(), 1)
            stroke, start = next_stroke(labels, target, judged), time.perf_counter()
            labels = method(image, labels, stroke)
            seconds.append(time.perf_counter() - start)
        ms = round(1000 * np.median(seconds))
        print(json.dumps({"method": method.__name__, "% wrong": errors, "ms": ms}), flush=True)


if __name__ == "__main__":
    main()
