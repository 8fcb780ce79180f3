"""Whole neurites from the middle slice, against the true 3D labels.

    python benchmarks/neurites.py sections
    python benchmarks/neurites.py volume

`sections` propagates each profile of 400 pixels or more, alone and all together, and checks the
confidence. `volume` starts from one click in the isotropic data, and compares the two routes.
"""

import argparse
import json
import time

import numpy as np
import robot
from data import read
from sklearn.metrics import roc_auc_score

import napari_graphcut_priors as gc


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def report(name, ious, sizes, seconds):
    row = {"mean IoU": np.mean(ious), "by volume": np.average(ious, weights=sizes), "s": seconds}
    print(name, len(ious), json.dumps({k: round(float(v), 2) for k, v in row.items()}), flush=True)


def start_of(name, share):
    image, truth = (read(f"{name}/{part}.tif") for part in ("image", "neurons3d"))
    z = int(share * len(image))
    ids = [
        i
        for i, area in zip(*np.unique(truth[z], return_counts=True), strict=True)
        if i and area >= 400
    ]
    return image, truth, z, ids, [(truth == i).sum() for i in ids]


def sections(share):
    image, truth, z, ids, sizes = start_of("em-medulla-sections", share)
    key = np.zeros_like(truth)
    key[z] = truth[z]
    ious, confidences, wrong, found_first, seconds = [], [], [], [], 0
    for label in ids:
        start = time.perf_counter()
        result = gc.propagate(image, key == label)
        seconds += time.perf_counter() - start
        mask, true = result.labels > 0, truth == label
        ious.append(iou(mask, true))
        own = {at: value for at, value in result.confidence[1].items() if at != z}
        bad = [iou(mask[at], true[at]) < 0.5 for at in own]
        confidences += own.values()
        wrong += bad
        if any(bad):
            found_first.append((bad[np.argmin(list(own.values()))], np.mean(bad)))
    report("alone", ious, sizes, seconds / len(ids))
    start = time.perf_counter()
    labels = gc.propagate(image, key, ids=ids).labels
    seconds = (time.perf_counter() - start) / len(ids)
    report("together", [iou(labels == i, truth == i) for i in ids], sizes, seconds)
    hit, chance = np.mean(found_first, axis=0)
    print(f"confidence: area under ROC {roc_auc_score(wrong, -np.array(confidences)):.2f}; in runs")
    print(
        f"with a wrong slice, the least sure is one {hit:.0%} of the time, by chance {chance:.0%}"
    )


def volume(share):
    image, truth, z, ids, sizes = start_of("em-medulla", share)
    routes = {
        "3D cut": lambda click: gc.segment_em(image, click, extent="volume"),
        "propagate": lambda click: gc.propagate(image, gc.segment_em(image, click, extent="slice")),
    }
    for name, route in routes.items():
        ious, seconds = [], []
        for label in ids:
            dab = robot.click(robot.largest(truth[z] == label), np.random.default_rng(label))
            start = time.perf_counter()
            result = route(gc.Marks(np.insert(np.argwhere(dab), 0, z, axis=1)))
            seconds.append(time.perf_counter() - start)
            ious.append(iou(result.labels > 0, truth == label))
        report(name, ious, sizes, np.median(seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["sections", "volume"])
    parser.add_argument("--start", type=float, default=0.5, help="as a share of the depth")
    args = parser.parse_args()
    {"sections": sections, "volume": volume}[args.task](args.start)
